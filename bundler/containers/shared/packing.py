"""Packing containers into their section, around those that must stay, and repointing their users.

Equal containers are never shared: the HIP runtime knows a module by its container's address, so
two users would get one set of device variables. NVIDIA does not say what its runtime does.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ....formats.base.errors import UnsupportedError, within
from ....formats.base.memory import WORD
from ....formats.base.pieces import Piece, total_size
from ....formats.base.region import CHUNK, Region, align
from ....formats.elf.file import ElfFile
from ....formats.elf.memory import memory_of, section_address
from ....formats.elf.rewrite.edits import Content, Edit, Move, Place
from ....formats.elf.rewrite.patches import Zeros
from ....formats.offload.runtimes import FATBIN_RECORD, Runtime
from ...model.file import Container, Host
from .records import fatbin_records


class Item(NamedTuple):
    """One container, before and after an edit."""

    stored: Region  # what it was
    pieces: Sequence[Piece]  # what it becomes

    @property
    def is_changed(self) -> bool:
        """Whether it gets other bytes."""
        return list(self.pieces) != [self.stored]


def among(containers: Sequence[Container], items: Sequence[Item]) -> list[Item]:
    """Return an item for each container. One that `items` lacks stays as it is."""
    given = {item.stored.start: item for item in items}
    regions = (container.stored for container in containers if container.stored)
    return [given.get(stored.start, Item(stored, [stored])) for stored in regions]


def in_file(data: Region, items: Sequence[Item], alignment: int, pin: bool) -> list[Piece]:
    """Return the new bytes of a file that is a row of containers."""
    if not any(item.is_changed for item in items):
        return [data]
    return list(pack(data, items, alignment, range(len(items) if pin else 0)).pieces)


def in_host(host: Host, items: Sequence[Item], runtime: Runtime, pin: bool, edit: Edit) -> None:
    """Add to `edit` the new content of each section in which a container changes."""
    if host.elf is None:
        raise UnsupportedError("only ELF files can be edited, not COFF or PE")
    for index, (name, header, data) in enumerate(host.elf.sections):
        own = [item for item in items if _offset(item.stored, data) is not None]
        if any(item.is_changed for item in own):
            fixed = {
                position
                for position, item in enumerate(own)
                if pin or item.stored.start in edit.held
            }
            alignment = min(max(header.sh_addralign, WORD), runtime.alignment)
            with within(f"section {name}"):
                edit.sections[index] = content = pack(data, own, alignment, fixed)
                _repoint(host.elf, index, content.moves, runtime, edit)


def pack(data: Region, items: Sequence[Item], alignment: int, fixed: Collection[int]) -> Content:
    """Return the containers in a row, in their old order, which keeps the numbers of the images.

    One at a position in `fixed` keeps its offset, and all the room up to the old place of the next.
    """
    offsets = [item.stored.start - data.start for item in items]
    pieces: list[Piece] = []
    moves, end, reserved = [], 0, 0
    for position, (stored, new) in enumerate(items):
        old = offsets[position]
        start = old if position in fixed else align(max(end, reserved), alignment)
        if start < end:
            raise UnsupportedError(
                f"the container at {old:#x} cannot move, "
                f"and those before it need {end - start} more bytes"
            )
        pieces += [*_zeros(start - end), *new]
        moves.append(Move(old, len(stored), start, total_size(new)))
        end = start + moves[-1].new_size
        if position in fixed:
            reserved = offsets[position + 1] if position + 1 < len(items) else len(data)
    return Content([*pieces, *_zeros(reserved - end)], alignment, moves, bool(fixed))


def _zeros(size: int) -> list[Piece]:
    return [bytes(size) if size < CHUNK else Zeros(size)] if size > 0 else []


def _offset(part: Piece, whole: Region) -> int | None:
    if isinstance(part, Region) and part.buffer is whole.buffer:
        offset = part.start - whole.start
        return offset if 0 <= offset < len(whole) else None
    return None


def _repoint(
    file: ElfFile, index: int, moves: Sequence[Move], runtime: Runtime, edit: Edit
) -> None:
    """Name the records' slots to the rewriter, since at a fixed address no relocation does."""
    base, memory = section_address(file, index), memory_of(file)
    places = {base + move.old_offset: move for move in moves}
    for section, offsets in fatbin_records(file, runtime):
        for record in (section_address(file, section) + offset for offset in offsets):
            move = places.get(memory.record(FATBIN_RECORD, record).data)
            if move and (move.new_offset != move.old_offset or not edit.sections[index].pinned):
                slot = record + FATBIN_RECORD.offsets["data"]
                edit.pointers[slot] = Place(index, move.new_offset)
