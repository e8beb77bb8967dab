"""The descriptors through which a linked OpenMP program hands its images to the runtime."""

from collections.abc import Callable, Sequence

from ....formats.base.errors import UnsupportedError
from ....formats.base.pieces import Piece
from ....formats.base.region import Region
from ....formats.elf.file import ElfFile
from ....formats.elf.memory import memory_of, pointer_areas
from ....formats.elf.rewrite.edits import Edit, Place
from ....formats.offload import openmp
from ...model.changes import Changes
from ...model.file import Container, Host
from ..rows import DEVICE_SECTIONS

# The start and end that a record is to have for an image. None if the image goes.
Relocate = Callable[[Region], tuple[Place, Place] | None]
_START, _END = (openmp.IMAGE.offsets[name] for name in ("ImageStart", "ImageEnd"))


def edit_file(data: Region, containers: Sequence[Container], changes: Changes) -> list[Piece]:
    """Refuse, since a descriptor is always inside a host file."""
    raise UnsupportedError("a descriptor can be edited only within its host file")


def edit_host(host: Host, containers: Sequence[Container], changes: Changes, edit: Edit) -> None:
    """Refuse, since these images lie among the program's other constants."""
    raise UnsupportedError(
        f"section {containers[0].origin.section}: OpenMP images among a program's constants, as "
        "LLVM 14 links them, cannot be edited"
    )


def repoint(file: ElfFile, section: int, relocate: Relocate, edit: Edit) -> None:
    """Edit the descriptors of the images in a section."""
    memory, areas = memory_of(file), pointer_areas(file, DEVICE_SECTIONS)
    name, _, content = file.sections[section]
    for found in openmp.find(memory, areas):
        inside = [0 <= image.start - content.start < len(content) for image in found.images]
        if not any(inside):
            continue
        if not all(inside):
            raise UnsupportedError(f"an OpenMP descriptor has images both in {name} and outside")
        # All records of a descriptor have the same entries, so only these two slots move.
        kept = list(filter(None, map(relocate, found.images)))
        spare: list[tuple[Place | int, Place | int]] = [(0, 0)] * (len(found.images) - len(kept))
        for number, (start, end) in enumerate([*kept, *spare]):
            record = found.table + number * openmp.IMAGE.size
            edit.pointers |= {record + _START: start, record + _END: end}
        count = openmp.DESCRIPTOR.build(NumDeviceImages=len(kept))
        edit.patches[found.address] = count[: openmp.DESCRIPTOR.offsets["DeviceImages"]]
