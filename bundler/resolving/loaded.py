"""Every image that a program may ask for on a device, which is what `prune` keeps."""

from collections.abc import Sequence
from dataclasses import replace

from ...formats.sycl.set_names import VIRTUAL_FUNCTIONS
from ..model import builds
from ..model.file import FatBinary
from ..model.image import Image, registered
from ..targets import intel, nvidia
from ..targets.device import Device
from ..targets.target import SPIRV, Kind, Misfit
from . import fit, native
from .coverage import later_ptx, portable_ptx
from .index import SearchPath, units, with_add_ons
from .resolve import resolve_in


def loaded_images(file: FatBinary, device: Device, drop_ir: bool = False) -> set[Image]:
    """Return all the registered images of a single file that the device may load, for any user.

    That takes in what a later link may need, and whatever is not known to be of no use.
    With `drop_ir`, SYCL's IR is left out where every kernel of it has native code.
    """
    linked = file.root.is_linked
    loaded = {i for unit in units(file.containers) for i in native.candidates(unit, device, linked)}
    if device.wants_ptx:
        served = [unit for unit in units(file.containers) if not loaded.isdisjoint(unit)]
        loaded.update(i for unit in served for i in later_ptx(unit, device) or _oldest_ptx(unit))
    # A live device states what our loader takes. The SYCL runtime may take more.
    views = {device, replace(device, backend="", loads=(), codes=())}
    return loaded.union(*(_loaded_sycl(file, view, drop_ir) for view in views))


def _oldest_ptx(unit: Sequence[Image]) -> list[Image]:
    """Return the PTX that serves the most GPUs. Later ones need it, if the device cannot use it."""
    ptx = portable_ptx(unit)
    numbers = [nvidia.number_and_suffix(image.parsed_target.processor) or (0, "") for image in ptx]
    return [image for image, number in zip(ptx, numbers, strict=True) if number == min(numbers)]


def may_try_member(name: str, build: builds.Build, device: Device) -> bool:
    """Return whether the driver may turn to a member of one of Intel's multi-device images."""
    verdict = device.fit(build.target, build)
    is_useless = isinstance(verdict, Misfit) and verdict.is_certain
    return not is_useless or intel.is_looked_up(name, device.processor)


def _loaded_sycl(own: FatBinary, device: Device, drop_ir: bool) -> list[Image]:
    """Return each image whose target fits.

    Which of them a program gets depends on how it asks: a submission, a bundle in each of the
    three states, and a set constant can all take a different one.
    """
    fitting = [
        image
        for image in registered(own.images)
        if image.kind == Kind.SYCL
        and (fit.is_open(image, device) or not fit.wrong_target(image, device))
    ]
    if drop_ir and fitting:
        spare = _spare_ir(own, fitting, device)
        # Add-on images stay only with their callers.
        fitting = [image for image in fitting if not (image in spare or image.properties.add_on)]
    return with_add_ons(own, fitting)


def _spare_ir(own: FatBinary, fitting: Sequence[Image], device: Device) -> set[Image]:
    """Return the IR that only an input bundle or the runtime's own compiler would ask for."""
    files = SearchPath(own, ())
    spare = {
        image
        for image in fitting
        if _is_ir(image)
        and not _serves_other_files(image)
        and all(_has_native_code(files, device, kernel) for kernel in image.kernels)
    }
    variables = {
        name for image in fitting if image not in spare for name in image.properties.device_globals
    }
    return {image for image in spare if variables.issuperset(image.properties.device_globals)}


def _is_ir(image: Image) -> bool:
    target = image.parsed_target
    return bool(target.family == SPIRV or target.embeds) and not image.before_link


def _serves_other_files(image: Image) -> bool:
    """Return whether it has exported or virtual functions, or no kernels: any file may use it."""
    sets = image.properties
    return bool(sets.exports or not image.kernels or VIRTUAL_FUNCTIONS in sets)


def _has_native_code(files: SearchPath, device: Device, kernel: str) -> bool:
    answer = resolve_in(files, device, kernel)
    # Where the runtime cannot turn to the IR instead, an unknown verdict does not need it.
    is_settled = answer.ok or (answer.ok is None and SPIRV not in device.targets)
    return bool(is_settled and answer.main and not (_is_ir(answer.main) or answer.is_rebuilt))
