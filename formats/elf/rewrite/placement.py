"""New addresses for the changed sections of a linked file, and the segments that load them.

Nothing else moves, but for what makes way for the program headers. Freed addresses stay unmapped.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import NamedTuple

from ...base.errors import UnsupportedError, within
from ...base.pieces import total_size
from ...base.region import align
from .. import structs as elf
from ..file import ElfFile
from ..machines import edit_rules
from ..structs import Segment
from .edits import Content
from .program_headers import NoRoomError, Room, home_of_table, make_room, slide

# A smaller hole is not worth a program header, and is filled with zeros.
_SLACK = 3 * 4096  # beyond the segment's alignment
_SMALLEST_PAGE = 4096
_UNLIMITED = 1 << 63


class Placement(NamedTuple):
    """The new addresses and program headers of a linked file."""

    addresses: dict[int, int]  # by index, for the changed sections and those that made way
    segments: list[Segment]  # the program headers, with offsets yet to be given
    cleared: list[range]  # the addresses whose old bytes are not kept
    room: Room
    dropped_notes: int


class _Site(NamedTuple):
    """Where a changed section was, and what it still takes there."""

    load: Segment
    dead: range  # up to whatever comes next in the segment
    taken: range | None


def place(file: ElfFile, contents: Mapping[int, Content]) -> Placement:
    """Find addresses for the new contents of loaded sections, given by index."""
    sites = {}
    for index, content in contents.items():
        with within(f"section {file.sections[index].name}"):
            sites[index] = _site(file, index, content)
    # More headers may evict more tables, and these may need a header in turn.
    for capacity in count(len(file.segments)):
        try:
            placement = _place(file, contents, sites, make_room(file, capacity))
        except NoRoomError as error:
            room = make_room(file, capacity - 1)
            return _without_notes(_place(file, contents, sites, room), capacity - 1, error)
        if len(placement.segments) <= capacity:
            break
    return placement


def page_size(file: ElfFile) -> int:
    """Return the size of the largest page with which the file can be loaded."""
    linked_for = min((load.p_align for load in loads_of(file.segments)), default=0)
    return min(edit_rules(file.header.e_machine).page_size, max(linked_for, _SMALLEST_PAGE))


def loads_of(segments: Iterable[Segment]) -> list[Segment]:
    """Return the loadable segments, in order of address."""
    return sorted((s for s in segments if s.p_type == elf.PT_LOAD), key=lambda s: s.p_vaddr)


def remainder(load: Segment, cuts: Iterable[range]) -> Iterator[range]:
    """Yield the ranges of addresses that a segment takes from the file, less `cuts`."""
    position, end = load.p_vaddr, load.p_vaddr + load.p_filesz
    for cut in sorted(cuts, key=lambda cut: cut.start):
        if position < cut.start < end:
            yield range(position, cut.start)
        if cut.start < end:
            position = max(position, cut.stop)
    if position < end:
        yield range(position, end)


def _site(file: ElfFile, index: int, content: Content) -> _Site:
    header = file.sections[index].header
    start, end = header.sh_addr, header.sh_addr + header.sh_size
    if start == end:
        raise UnsupportedError("it is empty, so its address belongs to another")
    for other in file.segments:
        if other.p_type != elf.PT_LOAD and start - other.p_filesz < other.p_vaddr < end:
            raise UnsupportedError(f"it is part of a segment of type {other.p_type:#x}")
    loads = loads_of(file.segments)
    load = next(load for load in reversed(loads) if load.p_vaddr <= start)
    load_end = load.p_vaddr + load.p_filesz
    neighbours = [h.sh_addr for _, h, data in file.sections if h.sh_flags & elf.SHF_ALLOC and data]
    neighbours += [home_of_table(file)[1], load_end]
    limit = dead_end = min(address for address in neighbours if address >= end)
    if dead_end == load_end and load.p_memsz == load.p_filesz:
        # It may grow into unmapped addresses, but a page has only one protection.
        page = page_size(file)
        limits = (
            later.p_vaddr - (later.p_vaddr % page if later.p_flags != load.p_flags else 0)
            for later in loads
            if later.p_vaddr > start
        )
        limit = max(min(limits, default=_UNLIMITED), dead_end)
    address = start if content.pinned else align(start, content.alignment)
    taken = range(address, address + total_size(content.pieces))
    if taken.stop > limit and content.pinned:
        raise UnsupportedError(
            f"it must keep its address, where there is room for {limit - start} bytes "
            f"and not for {len(taken)}"
        )
    return _Site(load, range(start, dead_end), taken if taken.stop <= limit else None)


def _place(
    file: ElfFile, contents: Mapping[int, Content], sites: Mapping[int, _Site], room: Room
) -> Placement:
    addresses = {index: file.sections[index].header.sh_addr + room.distance for index in room.slid}
    addresses |= room.closed_up
    addresses |= {index: site.taken.start for index, site in sites.items() if site.taken}
    filled = [(site.load, site.taken) for site in sites.values() if site.taken]
    offsets, size, alignment = _pack(file, room.evicted)
    hole = _hole(sites.values(), size, alignment) if offsets else None
    if hole:
        filled.append(hole)
        addresses |= {index: hole[1].start + offset for index, offset in offsets.items()}

    dead, page = [site.dead for site in sites.values()], page_size(file)
    loads: list[Segment] = []
    for load in loads_of(file.segments):
        spans = [*remainder(load, dead), *(span for owner, span in filled if owner == load)]
        loads += _split(load._replace(p_align=_alignment(file, load, contents)), spans)
    if offsets and not hole:
        start = _append(loads, size, max(alignment, page), elf.PF_R)
        addresses |= {index: start + offset for index, offset in offsets.items()}
    for index, content in contents.items():
        if index not in addresses:
            header = file.sections[index].header
            flags = elf.PF_R | (elf.PF_W if header.sh_flags & elf.SHF_WRITE else 0)
            alignment = max(content.alignment, header.sh_addralign, page)
            addresses[index] = _append(loads, total_size(content.pieces), alignment, flags)
    return Placement(addresses, _table(file, loads, room), [*dead, room.cleared], room, 0)


def _pack(file: ElfFile, indices: Iterable[int]) -> tuple[dict[int, int], int, int]:
    """Lay these sections out in a block. Return their offsets, and its size and alignment."""
    offsets, size, alignment = {}, 0, 8
    for index in indices:
        header = file.sections[index].header
        alignment = max(alignment, header.sh_addralign)
        offsets[index] = align(size, header.sh_addralign or 1)
        size = offsets[index] + header.sh_size
    return offsets, size, alignment


def _hole(sites: Iterable[_Site], size: int, alignment: int) -> tuple[Segment, range] | None:
    """Find room in the addresses that a changed section freed, and return it with its segment.

    The room is at the end of the hole, so that the section before it still ends its own segment.
    """
    for load, dead, taken in sites:
        start = (dead.stop - size) // alignment * alignment
        if start >= (taken.stop if taken else dead.start):
            return load, range(start, start + size)
    return None


def _alignment(file: ElfFile, load: Segment, contents: Mapping[int, Content]) -> int:
    """Return a segment's new alignment: a page, or what one of its sections needs.

    Older linkers ask for 2 MiB, which pads the file.
    """
    old = max(load.p_align, page_size(file))
    if not contents:
        return old
    needs = [
        max(header.sh_addralign, contents[index].alignment if index in contents else 1)
        for index, (_, header, _) in enumerate(file.sections)
        if header.sh_flags & elf.SHF_ALLOC and 0 <= header.sh_addr - load.p_vaddr < load.p_memsz
    ]
    return min(max([page_size(file), *needs]), old)


def _split(load: Segment, spans: list[range]) -> list[Segment]:
    parts: list[range] = []
    for span in sorted(spans, key=lambda span: span.start):
        if parts and span.start - parts[-1].stop < load.p_align + _SLACK:
            parts[-1] = range(parts[-1].start, span.stop)
        else:
            parts.append(span)
    segments = [_covering(load, part) for part in parts]
    if zeroed := load.p_memsz - load.p_filesz:
        start = parts[-1].start if parts else load.p_vaddr
        last = _covering(load, range(start, load.p_vaddr + load.p_filesz))
        segments[-1:] = [last._replace(p_memsz=last.p_filesz + zeroed)]
    return segments


def _covering(load: Segment, span: range) -> Segment:
    start, size = span.start, len(span)
    return load._replace(p_vaddr=start, p_paddr=start, p_filesz=size, p_memsz=size)


def _append(loads: list[Segment], size: int, alignment: int, flags: int) -> int:
    """Add a segment above all others, and return its address."""
    start = align(loads[-1].p_vaddr + loads[-1].p_memsz, alignment)
    model = loads[-1]._replace(p_flags=flags, p_align=alignment)
    loads.append(_covering(model, range(start, start + size)))
    return start


def _table(file: ElfFile, loads: list[Segment], room: Room) -> list[Segment]:
    """Return all program headers in order. PT_PHDR and PT_INTERP must precede the loads."""
    first = next(n for n, segment in enumerate(file.segments) if segment.p_type == elf.PT_LOAD)
    before, after = file.segments[:first], list[Segment]()
    for segment in file.segments[first:]:
        if segment.p_type != elf.PT_LOAD:
            (before if segment.p_type in (elf.PT_PHDR, elf.PT_INTERP) else after).append(segment)
    return [slide(segment, room) for segment in (*before, *loads, *after)]


def _without_notes(placement: Placement, capacity: int, error: NoRoomError) -> Placement:
    """Drop the program headers of notes until the table fits, or else raise `error`.

    This is the last resort. The notes stay as sections, and the program runs without the headers.
    """
    segments = list(placement.segments)
    notes = [segment for segment in segments if segment.p_type == elf.PT_NOTE]
    # The note of the processor's features has a second header, which is the one that counts.
    doubled = {s.p_vaddr for s in segments if s.p_type == elf.PT_GNU_PROPERTY}
    notes.sort(key=lambda note: note.p_vaddr not in doubled)
    excess = len(segments) - capacity
    if excess > len(notes):
        raise error
    for note in notes[:excess]:
        segments.remove(note)
    return placement._replace(segments=segments, dropped_notes=excess)
