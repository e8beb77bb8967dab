"""What loads of CUDA, HIP or OpenMP sources that have variables or functions, but no kernels."""

from ..model.file import FatBinary, State
from ..model.image import Image
from ..targets.device import Device
from . import coverage, native, needs
from .index import SearchPath
from .problem import Cause, Problem
from .resolution import Resolution


def resolve_definitions(fat: FatBinary, device: Device) -> list[Resolution]:
    """Return a resolution for each variable and function of the sources without kernels.

    Beside kernels, only the sources for this kind of device that do not load on it are answered
    for. A container whose definitions cannot be named, as in LTO IR, goes by its place,
    and so does a file whose device link made no image at all.
    """
    files = SearchPath(fat, ())
    served = coverage.kinds_for(fat.images, device)
    holders: dict[str, list[Image]] = {}
    for unit in coverage.units_without_kernels(fat):
        if files.own.kernels and (unit[0].kind not in served or _loads(files, device, unit)):
            continue
        names = coverage.definitions(unit)
        for name in [f"the code at {unit[0].origin}"] if names is None else names:
            holders.setdefault(name, []).extend(unit)
    answers = [native.resolve(files, device, name, holders[name]) for name in sorted(holders)]
    for mark in (one for one in fat.unopened if one.state is State.UNLINKED):
        problem = Problem(Cause.NO_IMAGES, subject=mark.unopened)
        answers.append(Resolution(f"the kernels of {mark.origin}", device, None, causes=(problem,)))
    return answers


def _loads(files: SearchPath, device: Device, unit: tuple[Image, ...]) -> bool:
    """Return whether an image of the unit loads, or may do so after a later link."""
    taken = native.candidates(unit, device, linked=False)
    return any(not needs.too_new(files, image, device) for image in taken)
