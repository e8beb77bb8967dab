"""What loads of a CUDA, HIP or OpenMP file that has variables or functions, but no kernels."""

from ..model.file import FatBinary
from ..model.image import Image
from ..targets.device import Device
from . import coverage, native
from .index import SearchPath
from .resolution import Resolution


def resolve_definitions(fat: FatBinary, device: Device) -> list[Resolution]:
    """Return a resolution for each variable and function, or none if the file has kernels.

    A container whose definitions cannot be named, as in LTO IR, goes by its place.
    """
    files = SearchPath(fat, ())
    if files.own.kernels or files.own.missing:
        return []
    holders: dict[str, list[Image]] = {}
    for unit in coverage.units_without_kernels(fat):
        names = coverage.definitions(unit)
        for name in [f"the code at {unit[0].origin}"] if names is None else names:
            holders.setdefault(name, []).extend(unit)
    return [native.resolve(files, device, name, holders[name]) for name in sorted(holders)]
