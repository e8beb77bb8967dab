"""Room for more program headers.

The table grows where it is: moved elsewhere it loads, but GNU strip and eu-strip break the file.
The notes and the interpreter's name slide up, and the loader's tables in their way are evicted.
"""

from itertools import takewhile
from typing import Any, NamedTuple

from ..errors import UnsupportedError
from ..region import align
from . import structs as elf
from .file import ElfFile
from .memory import dynamic_entries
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
_SLIDING = (elf.PT_INTERP, elf.PT_NOTE, elf.PT_GNU_PROPERTY)


class Room(NamedTuple):
    cleared: range  # the addresses of the table and of all that made way
    slid: list[int]  # indices of sections
    distance: int
    evicted: list[int]


class NoRoomError(UnsupportedError):
    pass


def home_of_table(file: ElfFile) -> tuple[Any, int]:
    """The segment that loads the table, and the table's address."""
    offset, size = file.header.e_phoff, len(file.segments) * elf.PHDR.size
    for load in file.segments:
        if load.p_type == elf.PT_LOAD and 0 <= offset - load.p_offset <= load.p_filesz - size:
            return load, load.p_vaddr + offset - load.p_offset
    raise UnsupportedError("the program headers are in no loadable segment")


def make_room(file: ElfFile, count: int) -> Room:
    load, start = home_of_table(file)
    end = start + count * elf.PHDR.size
    if count <= len(file.segments):
        return Room(range(start, start + len(file.segments) * elf.PHDR.size), [], 0, [])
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
    evicted = [index for index in following[len(slid) :] if headers[index].sh_addr < end]
    tags = {(tag, value) for _, tag, value in dynamic_entries(file)}
    for index in evicted:
        header = headers[index]
        if (_TAGS.get(header.sh_type), header.sh_addr) not in tags:
            name = file.sections[index].name
            raise NoRoomError(f"no room for another program header: {name} is in the way")
        end = max(end, header.sh_addr + header.sh_size)
    if end > load.p_vaddr + load.p_filesz:
        raise NoRoomError("no room for another program header: their segment ends too soon")
    return Room(range(start, end), slid, distance, evicted)


def _slides(file: ElfFile, index: int) -> bool:
    name, header, _ = file.sections[index]
    return bool(header.sh_type == elf.SHT_NOTE or name == ".interp")


def slide(segment: Any, room: Room) -> Any:
    """The header of a segment that is not loadable, once its sections have slid."""
    if segment.p_type not in _SLIDING or segment.p_vaddr not in room.cleared:
        return segment
    return segment._replace(
        p_vaddr=segment.p_vaddr + room.distance, p_paddr=segment.p_paddr + room.distance
    )


def update_tags(file: ElfFile, room: Room, addresses: dict[int, int], patches: Patches) -> None:
    new = {_TAGS[file.sections[index].header.sh_type]: addresses[index] for index in room.evicted}
    for position, tag, _ in dynamic_entries(file):
        if tag in new:
            patches.put_record(position, elf.DYN, d_val=new[tag])
