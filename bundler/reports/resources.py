"""Kernels build by build: their resources, their parameters and their places in the source."""

import sys
from collections.abc import Iterable
from typing import NamedTuple

from ...formats.base.errors import UsageError, within
from ...formats.code import kinds
from ...formats.code import resources as readers
from ...formats.code.usage import Declaration, Location, Parameter, Resources
from ..model.builds import Build, members, with_code
from ..model.filters import matching_kernels
from ..model.image import Image
from ..model.resources import UNKNOWN, resources_by_build
from ..model.signatures import parameter_types
from ..model.survey import survey
from ..system.collector import collecting_rarely

_LLVM_IR = (kinds.BITCODE, kinds.IR_TEXT)


class KernelResources(NamedTuple):
    """The registers and memory that one kernel needs on one target.

    Attributes:
        kernel: the kernel's mangled name.
        image: the image that holds this build of it.
        target: the image's target. In an image with code for several GPUs, the GPU of this build.
        ir: the kind of IR, such as `ptx` or `spirv`; None if the build is machine code.
        resources: the figures for registers, memory, spills and launch bounds.
    """

    kernel: str
    image: Image
    target: str
    ir: str | None
    resources: Resources


class KernelDetails(NamedTuple):
    """The resources, parameters and source location of one build of a kernel.

    Attributes:
        build: the kernel, its image and target, and its resources.
        parameters: the kernel's parameters, in order; None if the code does not state them.
        location: where the source defines the kernel; None without debug information.
    """

    build: KernelResources
    parameters: list[Parameter] | None
    location: Location | None


@collecting_rarely
def resources(
    images: Iterable[Image], kernel: str | Iterable[str] | None = None
) -> list[KernelResources]:
    """List the registers and memory that kernels need, for each target they are built for.

    Large files are read in forked worker processes.

    Args:
        images: the images to look in, such as `fat.images`.
        kernel: list only the kernels that match: one name or several, each as `select()` takes it.

    Returns:
        An entry for each build of each kernel, in the order of the images.

    Raises:
        FormatError: the code of an image is damaged.
    """
    images = list(images)
    found = [
        KernelResources(sys.intern(name), image, target, ir, figures)  # one copy for all targets
        for image, tables in zip(images, survey(images, _tables), strict=True)
        for target, ir, table in tables
        for name, figures in table.items()
    ]
    if kernel is None:
        return found
    wanted = set(matching_kernels((one.kernel for one in found), kernel, images))
    return [one for one in found if one.kernel in wanted]


def kernel_details(image: Image, kernel: str | Iterable[str]) -> list[KernelDetails]:
    """Return the resources, parameters and source location of kernels in one image.

    Args:
        image: the image to look in.
        kernel: the kernels to describe: one name or several, each as `select()` takes it.

    Returns:
        An entry for each matching kernel. An image with code for several GPUs gives one for each
        GPU.

    Raises:
        UsageError: no kernel of the image matches.
        FormatError: the image's code is damaged.
    """
    code = image.payload.region()
    names = matching_kernels(image.kernels_in(code), kernel, [image])
    found = []
    with within(image.origin):
        if not names:
            raise UsageError("has no such kernel")
        for build, member in with_code(image, code):
            if image.code_type in _LLVM_IR:
                stated = _of_ir(image, names)
                figures = {name: one for name, (one, _) in stated.items()}
                declared = {name: one for name, (_, one) in stated.items()}
            else:
                figures = readers.of_code(build.code_type, member) if member else {}
                declared = readers.declarations(build.code_type, member, names) if member else {}
            for name in names:
                used = KernelResources(
                    name, image, *_labels(image, build), figures.get(name, UNKNOWN)
                )
                parameters, location = declared.get(name, Declaration())
                found.append(KernelDetails(used, _typed(name, parameters), location))
    return found


def _tables(image: Image) -> list[tuple[str, str | None, dict[str, Resources]]]:
    """Return each build's target, its kind of IR, and its kernels' resources."""
    found = resources_by_build(image)
    if image.code_type in _LLVM_IR and (table := found[0][1]):
        table.update((name, one) for name, (one, _) in _of_ir(image, list(table)).items())
    return [(*_labels(image, build), table) for build, table in found]


def _of_ir(image: Image, names: list[str]) -> dict[str, tuple[Resources, Declaration]]:
    from ..ir.kernel_usage import stated

    return stated(image, names)


def _labels(image: Image, build: Build) -> tuple[str, str | None]:
    is_named = members(image) or image.built_for != image.target
    target = build.target.text if is_named else image.target
    return target, build.code_type.name if build.is_ir else None


def _typed(kernel: str, parameters: list[Parameter] | None) -> list[Parameter] | None:
    """Return the parameters with the types in the kernel's mangled name, if it has as many."""
    types = parameter_types(kernel)
    if types is None or parameters is None or len(types) != len(parameters):
        return parameters
    return [one._replace(type=type_) for one, type_ in zip(parameters, types, strict=True)]
