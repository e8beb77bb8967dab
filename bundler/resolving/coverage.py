"""The kernels and variables that must have code for a device, and the images that show a lack."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from ...formats.base.errors import within
from ...formats.elf import structs as elf
from ...formats.elf.symbols import SymbolTable
from ..containers.shared.wrapping import Wrapping
from ..model.file import FatBinary
from ..model.image import Image, registered
from ..model.survey import read_kernels
from ..targets.device import Device
from ..targets.target import HOST_CPU, Kind
from . import fit, native
from .index import SearchPath
from .sources import Build


class Witness(NamedTuple):
    """An image that a device does not load, but without which nothing would show what it lacks."""

    image: Image
    device: Device
    names: tuple[str, ...]  # the kernels or variables that have no code for the device


def kinds_for(images: Iterable[Image], device: Device) -> set[str]:
    """Return the runtimes, such as `cuda`, that have an image for this kind of device."""
    return {image.kind for image in registered(images) if _serves(image, device)}


def _serves(image: Image, device: Device) -> bool:
    if image.kind != Kind.SYCL and image.parsed_target.family == HOST_CPU:
        return device.target.family == HOST_CPU  # code for the host is not of an Intel GPU's kind
    return device.is_served_by(image.parsed_target) or fit.is_generic(image)


def units_without_kernels(file: FatBinary) -> list[tuple[Image, ...]]:
    """Return the units of variables, functions or LTO IR, less a linked file's link inputs.

    The parts of a program in a wrapping are left out too: they stand or fall with its kernels.
    """
    linked = file.root.is_linked
    return [
        unit
        for unit in dict.fromkeys(SearchPath(file, ()).own.alternatives.values())
        if not any(i.kernels or (linked and i.before_link) or Wrapping.of(i) for i in unit)
    ]


def definitions(unit: Sequence[Image]) -> list[str] | None:
    """Return a unit's variables and functions; None if it may have some that cannot be named."""
    from ...formats.code.interface import is_generated

    image = _most_readable(unit)
    data = image.payload.region()
    if image.code == "ptx" and all(data.find(w) < 0 for w in (b".func", b".global", b".const")):
        return []
    if image.code != "elf":
        return None
    with within(image.origin):
        return [
            symbol.name
            for symbol in SymbolTable(data).defined()
            if symbol.type in (elf.STT_OBJECT, elf.STT_FUNC) and not is_generated(symbol.name)
        ]


def _most_readable(unit: Sequence[Image]) -> Image:
    return next((image for image in unit if image.code == "elf"), unit[0])


def portable_ptx(unit: Sequence[Image]) -> list[Image]:
    """Return a source's PTX that is not bound to one processor or family."""
    return [image for image in unit if Build.of(image).is_ptx and not Build.of(image).is_specific]


def later_ptx(unit: Sequence[Image], device: Device) -> list[Image]:
    """Return a source's newest PTX that the device and every later GPU can take, if it has any."""
    return list(native.pick(portable_ptx(unit), device).images)


def witnesses(
    file: FatBinary, device: Device, kinds: Collection[str], kept: Collection[Image]
) -> Iterator[Witness]:
    """Yield the images that must stay beside `kept`, for `check` to fail wherever it failed.

    The host code registers a kernel whether or not the device has code for it, but only an
    image shows its name.
    """
    if all(image in kept for image in registered(file.images) if image.kind in kinds):
        return
    read_kernels(file.images)
    files = SearchPath(file, ())
    names: dict[Image, list[str]] = {}
    sycl = [image for image in registered(file.images) if image.kind == Kind.SYCL]
    units = [sycl, *dict.fromkeys(files.own.alternatives.values())]
    at_risk = {kernel for unit in units for kernel in _lost_kernels(unit, kept)}
    for kernel in filter(at_risk.__contains__, files.own.held):
        holders = [image for image in registered(files.own.held[kernel]) if image.kind in kinds]
        for rivals in _by_unit(files, holders, device):
            if not any(image in kept for image in rivals):
                chosen = next((image for image in rivals if image in names), None)
                chosen = chosen or min(rivals, key=lambda image: image.payload.stored_size)
                names.setdefault(chosen, []).append(kernel)
    for unit in units_without_kernels(file):
        is_lost = unit[0].kind in kinds and not any(image in kept for image in unit)
        if is_lost and (defined := definitions(unit)) != []:
            names[_most_readable(unit)] = defined or []
    yield from (Witness(image, device, tuple(found)) for image, found in names.items())


def _lost_kernels(unit: Sequence[Image], kept: Collection[Image]) -> set[str]:
    """Return the kernels that one of the images has, and none that is kept."""
    lost = set[str]().union(*(image.kernels for image in unit if image not in kept))
    return lost.difference(*(image.kernels for image in unit if image in kept))


def _by_unit(files: SearchPath, holders: Sequence[Image], device: Device) -> Iterable[list[Image]]:
    """Group a kernel's images into the sets that `resolve` judges one by one."""
    groups: dict[object, list[Image]] = {}
    for image in native.judged_holders(holders, device, files):
        unit = files.own.alternatives.get(image)
        groups.setdefault(unit and unit[0], []).append(image)
    return groups.values()
