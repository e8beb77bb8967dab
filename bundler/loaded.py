"""Every image that a program may ask for on a device, which is what `prune` keeps."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from ..formats.sycl.set_names import VIRTUAL_FUNCTIONS
from . import fit, native, target
from .device import Device
from .model import FatBinary, Image
from .resolve import resolve_in
from .symbols import Program, units, with_add_ons


def loaded_images(fat: FatBinary, device: Device, drop_ir: bool = False) -> set[Image]:
    """Return all that the device may load: for any kernel, by any runtime, or for another file.

    That takes in what a later link may need, and whatever is not known to be of no use.
    With `drop_ir`, SYCL's IR is left out where every kernel of it has native code.
    """
    linked = {origin[:2] for origin, host in fat.hosts if host.elf and not host.elf.is_object}
    loaded = {
        image
        for unit in units(fat.containers)
        for image in native.candidates(unit, device, unit[0].origin[:2] in linked)
    }
    sycl = [
        container for container in fat.containers if any(i.kind == "sycl" for i in container.images)
    ]
    # A live device states what our loader takes. The SYCL runtime may take more.
    views = {device, replace(device, backend="", loads=(), codes=())}
    # A kernel's copy in one library or archive member is no substitute for its copy in another.
    for _, group in groupby(sycl, lambda container: (container.origin[:2], container.scope)):
        own = FatBinary(list(group), fat.name)
        for view in views:
            loaded.update(_loaded_sycl(own, view, drop_ir))
    return loaded


def _loaded_sycl(own: FatBinary, device: Device, drop_ir: bool) -> list[Image]:
    """Return each image whose target fits.

    Which of them a program gets depends on how it asks: a submission, a bundle in each of the
    three states, and a set constant can all take a different one.
    """
    fitting = [
        image
        for image in own.images
        if image.kind == "sycl"
        and (fit.is_open(image, device) or not fit.wrong_target(image, device))
    ]
    if drop_ir:
        spare = _spare_ir(own, fitting, device)
        # Add-on images stay only with their callers.
        fitting = [image for image in fitting if not (image in spare or image.properties.add_on)]
    return with_add_ons(own, fitting)


def _spare_ir(own: FatBinary, fitting: Sequence[Image], device: Device) -> set[Image]:
    """Return the IR that only an input bundle or the runtime's own compiler would ask for."""
    program = Program(own, ())
    spare = {
        image
        for image in fitting
        if _is_ir(image)
        and not _serves_other_files(image)
        and all(_has_native_code(program, device, kernel) for kernel in image.kernels)
    }
    variables = {
        name for image in fitting if image not in spare for name in image.properties.device_globals
    }
    return {image for image in spare if variables.issuperset(image.properties.device_globals)}


def _is_ir(image: Image) -> bool:
    is_portable = target.family(image.target) in ("spir64", *target.EMBEDDED_IR)
    return is_portable and not image.fields.get("before_link")


def _serves_other_files(image: Image) -> bool:
    """Exported and virtual functions, device libraries and variables have unknown users."""
    sets = image.properties
    return bool(sets.exports or not image.kernels or VIRTUAL_FUNCTIONS in sets)


def _has_native_code(program: Program, device: Device, kernel: str) -> bool:
    answer = resolve_in(program, device, kernel)
    # Where the runtime cannot turn to the IR instead, an unknown verdict does not need it.
    is_settled = answer.ok or (answer.ok is None and "spir64" not in device.targets)
    return bool(is_settled and answer.main and not _is_ir(answer.main))
