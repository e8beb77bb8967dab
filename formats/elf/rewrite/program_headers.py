"""Room for more program headers.

The table grows where it is: moved elsewhere it loads, but GNU strip and eu-strip break the file.
The notes and the interpreter's name slide up, and the loader's tables in their way are evicted.

In a fixed-address program, the other tables then close the gap. patchelf 0.14 moves `.dynamic` to
the start of such a file if it fits before the section that follows `.dynstr`, and leaves that
segment read-only, so that the loader crashes. Only where it does not fit is a writable one added.
"""

from itertools import takewhile
from typing import NamedTuple

from ...base.errors import UnsupportedError
from ...base.region import align
from .. import structs as elf
from ..file import ElfFile
from ..memory import dynamic_entries
from ..structs import Segment
from .patches import Patches

# The tables that nothing but a dynamic tag leads to.
_TAGS = {
    elf.SHT_HASH: elf.DT_HASH,
    elf.SHT_GNU_HASH: elf.DT_GNU_HASH,
    elf.SHT_DYNSYM: elf.DT_SYMTAB,
    elf.SHT_STRTAB: elf.DT_STRTAB,
    elf.SHT_GNU_VERSYM: elf.DT_VERSYM,
    elf.SHT_GNU_VERNEED: elf.DT_VERNEED,
    elf.SHT_GNU_VERDEF: elf.DT_VERDEF,
}
_RELOCATION_TAGS = {elf.DT_RELA: elf.DT_RELASZ, elf.DT_JMPREL: elf.DT_PLTRELSZ}
_SLIDING = (elf.PT_INTERP, elf.PT_NOTE, elf.PT_GNU_PROPERTY)


class Room(NamedTuple):
    """How the table of program headers gets its room: which sections slide, leave or close up."""

    cleared: range  # the addresses of the table and of all that made way
    slid: list[int]  # indices of sections
    distance: int
    evicted: list[int]
    closed_up: dict[int, int]  # the new addresses of the tables that stay in this segment


class NoRoomError(UnsupportedError):
    """The table of program headers cannot grow to the size asked for."""


def home_of_table(file: ElfFile) -> tuple[Segment, int]:
    """Return the segment that loads the program headers, and their address."""
    offset, size = file.header.e_phoff, len(file.segments) * elf.PHDR.size
    for load in file.segments:
        if load.p_type == elf.PT_LOAD and 0 <= offset - load.p_offset <= load.p_filesz - size:
            return load, load.p_vaddr + offset - load.p_offset
    raise UnsupportedError("the program headers are in no loadable segment")


def make_room(file: ElfFile, count: int) -> Room:
    """Plan room for `count` program headers, or raise `NoRoomError`."""
    load, start = home_of_table(file)
    end = start + count * elf.PHDR.size
    if count <= len(file.segments):
        return Room(range(start, start + len(file.segments) * elf.PHDR.size), [], 0, [], {})
    headers = {
        index: header
        for index, (_, header, data) in enumerate(file.sections)
        if header.sh_flags & elf.SHF_ALLOC and data and header.sh_addr >= start
    }
    following = sorted(headers, key=lambda index: headers[index].sh_addr)
    slid = list(takewhile(lambda index: _slides(file, index), following))
    distance = 0
    if slid and headers[slid[0]].sh_addr < end:
        step = max(8, *(headers[index].sh_addralign for index in slid))
        distance = align(end - headers[slid[0]].sh_addr, step)
        end = headers[slid[-1]].sh_addr + headers[slid[-1]].sh_size + distance
    else:
        slid = []
    rest, tags = following[len(slid) :], _tags_of_tables(file)
    limit = load.p_vaddr + load.p_filesz
    tables = list(takewhile(lambda i: i in tags and headers[i].sh_addr < limit, rest))
    if len(tables) < len(rest):
        index = rest[len(tables)]  # the first section that cannot move
        if headers[index].sh_addr < end:
            name = file.sections[index].name
            raise NoRoomError(f"no room for another program header: {name} is in the way")
        limit = min(limit, headers[index].sh_addr)
    if end > limit:
        raise NoRoomError("no room for another program header: their segment ends too soon")
    if file.header.e_type == elf.ET_EXEC and tables:
        evicted, closed_up = _close_up(file, tables, range(end, limit))
        return Room(range(start, limit), slid, distance, evicted, closed_up)
    evicted = [index for index in tables if headers[index].sh_addr < end]
    end = max([end, *(headers[index].sh_addr + headers[index].sh_size for index in evicted)])
    return Room(range(start, end), slid, distance, evicted, {})


def _tags_of_tables(file: ElfFile) -> dict[int, int]:
    """Return the dynamic tag that leads to each table that may move, by the table's index."""
    values = {tag: value for _, tag, value in dynamic_entries(file)}
    found = {}
    for index, (_, header, data) in enumerate(file.sections):
        tags = [_TAGS[header.sh_type]] if header.sh_type in _TAGS else []
        if header.sh_type == elf.SHT_RELA:
            tags = [tag for tag, size in _RELOCATION_TAGS.items() if values.get(size) == len(data)]
        for tag in tags:
            if header.sh_flags & elf.SHF_ALLOC and values.get(tag) == header.sh_addr:
                found[index] = tag
    return found


def _close_up(file: ElfFile, tables: list[int], room: range) -> tuple[list[int], dict[int, int]]:
    """Return the tables to evict, and addresses without gaps for the others.

    `.dynstr` and the table after it always stay, so that any free space lies behind those two.
    """
    types = [file.sections[index].header.sh_type for index in tables]
    names = types.index(elf.SHT_STRTAB) if elf.SHT_STRTAB in types else len(tables)
    spare = [*tables[:names], *reversed(tables[names + 2 :])]
    for count in range(len(spare) + 1):
        addresses, end = {}, room.start
        for index in tables:
            if index not in spare[:count]:
                header = file.sections[index].header
                addresses[index] = align(end, header.sh_addralign or 1)
                end = addresses[index] + header.sh_size
        if end <= room.stop:
            return spare[:count], addresses
    raise NoRoomError("no room for another program header: the loader's tables are too small")


def _slides(file: ElfFile, index: int) -> bool:
    name, header, _ = file.sections[index]
    return header.sh_type == elf.SHT_NOTE or name == ".interp"


def slide(segment: Segment, room: Room) -> Segment:
    """Return the header of a segment that is not loadable, once its sections have slid."""
    if segment.p_type not in _SLIDING or segment.p_vaddr not in room.cleared:
        return segment
    return segment._replace(
        p_vaddr=segment.p_vaddr + room.distance, p_paddr=segment.p_paddr + room.distance
    )


def update_tags(file: ElfFile, room: Room, addresses: dict[int, int], patches: Patches) -> None:
    """Patch the dynamic tags of the loader's tables that moved."""
    tags = _tags_of_tables(file)
    new = {tags[index]: addresses[index] for index in (*room.evicted, *room.closed_up)}
    for position, tag, _ in dynamic_entries(file):
        if tag in new:
            patches.put_record(position, elf.DYN, d_val=new[tag])
