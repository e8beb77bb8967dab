"""The descriptors through which a linked OpenMP program hands its images to the runtime."""

from collections.abc import Callable, Sequence

from ...formats import openmp
from ...formats.elf.edits import Edit, Place
from ...formats.elf.file import ElfFile
from ...formats.elf.memory import memory_of, pointer_areas
from ...formats.errors import UnsupportedError
from ...formats.memory import Mapping
from ...formats.region import Region
from ..containers import DEVICE_SECTIONS, Host
from ..model import Container
from .changes import Changes

# The start and end that a record is to have for an image. None if the image goes.
Relocate = Callable[[Region], tuple[Place, Place] | None]
_START, _END = (openmp.IMAGE.offsets[name] for name in ("ImageStart", "ImageEnd"))


def edit_host(host: Host, containers: Sequence[Container], changes: Changes, edit: Edit) -> None:
    raise UnsupportedError(
        f"section {containers[0].origin.section}: OpenMP images among a program's constants, as "
        "LLVM 14 links them, cannot be edited"
    )


def repoint(file: ElfFile, section: int, relocate: Relocate, edit: Edit) -> set[int]:
    """Edit the descriptors of the images in a section. Returns the slots that they have."""
    memory, areas = memory_of(file), pointer_areas(file, DEVICE_SECTIONS)
    name, _, content = file.sections[section]
    slots: set[int] = set()
    for found in openmp.find(memory, areas):
        inside = [0 <= image.start - content.start < len(content) for image in found.images]
        if not any(inside):
            continue
        if not all(inside):
            raise UnsupportedError(f"an OpenMP descriptor has images both in {name} and outside")
        address = _address(areas, found.stored)
        table = memory.record(openmp.DESCRIPTOR, address).DeviceImages
        # All records of a descriptor have the same entries, so only these two slots move.
        kept = list(filter(None, map(relocate, found.images)))
        spare = [(Place(section, 0),) * 2] * (len(found.images) - len(kept))
        for number, (start, end) in enumerate([*kept, *spare]):
            record = table + number * openmp.IMAGE.size
            edit.pointers |= {record + _START: start, record + _END: end}
            slots |= {record + _START, record + _END}
        count = openmp.DESCRIPTOR.build(NumDeviceImages=len(kept))
        edit.patches[address] = count[: openmp.DESCRIPTOR.offsets["DeviceImages"]]
    return slots


def _address(areas: Sequence[Mapping], stored: Region) -> int:
    return next(
        address + stored.start - data.start
        for address, data in areas
        if 0 <= stored.start - data.start < len(data)
    )
