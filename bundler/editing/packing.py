"""Packing containers into their section, around those that must stay, and repointing their users.

Equal containers are never shared: the HIP runtime knows a module by its container's address, so
two users would get one set of device variables. NVIDIA does not say what its runtime does.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...formats.elf import structs as elf
from ...formats.elf.edits import Content, Edit, Move, Place, Reference
from ...formats.elf.file import ElfFile
from ...formats.elf.references import references
from ...formats.errors import UnsupportedError, within
from ...formats.memory import WORD
from ...formats.pieces import Piece, total_size
from ...formats.region import CHUNK, Region, align
from ...formats.registration import FATBIN_RECORD, Runtime
from ..containers import Host

_REASONS = {
    "code": "named from code",
    "immediate": "named by a number that may be an address",
    "symbol": "named by an exported symbol",
    "inner": "reached by a pointer past the start",
    "none": "without a known user",
}


class Item(NamedTuple):
    stored: Region  # what it was
    pieces: Sequence[Piece]  # what it becomes

    @property
    def is_changed(self) -> bool:
        return list(self.pieces) != [self.stored]


def in_file(data: Region, items: Sequence[Item], alignment: int) -> list[Piece]:
    if not any(item.is_changed for item in items):
        return [data]
    return list(pack(data, items, alignment).pieces)


def in_host(host: Host, items: Sequence[Item], runtime: Runtime, pin: bool, edit: Edit) -> None:
    """A section in which nothing changes is left alone."""
    if host.elf is None:
        raise UnsupportedError("only ELF files can be edited, not COFF or PE")
    for index, (name, _, data) in enumerate(host.elf.sections):
        own = [item for item in items if _offset(item.stored, data) is not None]
        if any(item.is_changed for item in own):
            with within(f"section {name}"):
                _in_section(host.elf, index, own, runtime, pin, edit)


def pack(
    data: Region, items: Sequence[Item], alignment: int, pinned: Mapping[int, str] | None = None
) -> Content:
    """The order stays, and with it the numbers of the images. `pinned` has reasons, by position."""
    pieces: list[Piece] = []
    moves, end = [], 0
    for position, (stored, new) in enumerate(items):
        old = stored.start - data.start
        reason = (pinned or {}).get(position)
        start = old if reason else align(end, alignment)
        if start < end:
            raise UnsupportedError(
                f"the container at {old:#x} cannot move ({reason}), "
                f"and those before it need {end - start} more bytes"
            )
        blocks, rest = divmod(start - end, CHUNK)
        pieces += [bytes(CHUNK)] * blocks if blocks else []
        pieces += [bytes(rest), *new]
        moves.append(Move(old, len(stored), start, total_size(new)))
        end = start + moves[-1].new_size
    return Content(pieces, alignment, moves, bool(pinned))


def _offset(part: Piece, whole: Region) -> int | None:
    if isinstance(part, Region) and part.buffer is whole.buffer:
        offset = part.start - whole.start
        return offset if 0 <= offset < len(whole) else None
    return None


def _in_section(
    file: ElfFile, index: int, items: Sequence[Item], runtime: Runtime, pin: bool, edit: Edit
) -> None:
    name, header, data = file.sections[index]
    starts = [item.stored.start - data.start for item in items]
    users: list[list[Reference]] = [[] for _ in items]
    for user in _certain(file, references(file, index, set(starts)), runtime):
        users[max(bisect_right(starts, user.offset) - 1, 0)].append(user)
    pinned = {}
    for position, (item, start, own) in enumerate(zip(items, starts, users, strict=True)):
        _check_inner(item, start, own)
        if reason := _reason(start, own):
            pinned[position] = reason
    # In an object, the first container has nowhere else to go, so its pin costs nothing.
    counts = Counter(r for at, r in pinned.items() if starts[at] or not file.is_object)
    if pin:
        pinned = {at: pinned.get(at, "all are pinned") for at in range(len(items))}
    elif counts:
        reasons = ", ".join(f"{count} {reason}" for reason, count in counts.items())
        edit.notes.append(f"{name}: {counts.total()} of {len(items)} containers pinned: {reasons}")
    alignment = min(max(header.sh_addralign, WORD), runtime.alignment)
    edit.sections[index] = content = pack(data, items, alignment, pinned)
    for position, (move, own) in enumerate(zip(content.moves, users, strict=True)):
        if position not in pinned:
            edit.pointers |= {user.address: Place(index, move.new_offset) for user in own}


def _certain(file: ElfFile, found: Sequence[Reference], runtime: Runtime) -> list[Reference]:
    """At a fixed address no relocation marks a pointer, so only those of records are sure."""
    if file.header.e_type != elf.ET_EXEC:
        return list(found)
    slots = {
        header.sh_addr + offset + FATBIN_RECORD.offsets["data"]
        for name, header, data in file.sections
        if name == runtime.record_section
        for offset in range(0, len(data) - FATBIN_RECORD.size + 1, WORD)
        if FATBIN_RECORD.parse(data, offset).magic == runtime.magic
    }
    return [
        user._replace(kind="immediate")
        if user.kind == "pointer" and user.address not in slots
        else user
        for user in found
    ]


def _reason(start: int, users: Sequence[Reference]) -> str | None:
    for user in users:
        if user.kind != "pointer":
            return _REASONS[user.kind]
        if user.offset != start:
            return _REASONS["inner"]
    return None if users else _REASONS["none"]


def _check_inner(item: Item, start: int, users: Sequence[Reference]) -> None:
    """A pin keeps the start in place. What lies further in must stay where it was, too."""
    for user in users:
        inside = user.offset - start
        if user.kind != "immediate" and 0 < inside < len(item.stored) and not _stays(item, inside):
            raise UnsupportedError(
                f"the container at {start:#x} cannot change: a {user.kind} reference leads to "
                f"its byte {inside:#x}, which would be another"
            )


def _stays(item: Item, offset: int) -> bool:
    position = 0
    for piece in item.pieces:
        if offset < position + len(piece):
            return _offset(piece, item.stored) == position
        position += len(piece)
    return False
