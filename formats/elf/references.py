"""Who uses a section: what a planner must know before it moves anything there."""

import re
from collections.abc import Collection, Iterable, Iterator

from ..memory import WORD, Mapping
from ..region import CHUNK
from . import structs as elf
from .edits import Reference
from .file import ElfFile
from .memory import loaded_sections, pointer_areas, section_address
from .relocations import Relocations

# lea, then a ModRM byte that says "relative to the next instruction", then the distance.
_LEA = re.compile(rb"\x8d(?=[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](....))", re.DOTALL)
_LEA_SIZE = 6
_IMMEDIATE_SIZE = 4
# movabs and a distance of less than 1 TiB, after one of two prefixes.
_MOVABS = re.compile(rb"[\xb8-\xbf](?<=[\x48\x49].)(?=(.{5}(?:\0\0\0|\xff\xff\xff)))", re.DOTALL)
_MOVABS_SIZE = 10
_GOT_SECTIONS = (".got", ".got.plt")


def references(file: ElfFile, section_index: int, starts: Collection[int]) -> list[Reference]:
    """Every relocation into the section, and every symbol that it exports.

    Linked code is not decoded but searched, so only hits on the offsets `starts` count there. The
    same holds for the data of a fixed-address file, where nothing marks a pointer: such a
    `pointer` may be a number, unless the caller knows the record that it is in.
    """
    relocations = Relocations(file)
    header = file.section(section_index, "the edit").header
    base = section_address(file, section_index)
    found = [
        Reference(use.kind, use.relocation.slot, use.offset)
        for use in relocations.into(section_index)
        if use.kind != "debug"
    ]
    found += [
        Reference("symbol", base + symbol.offset, symbol.offset)
        for symbol in relocations.symbols(section_index)
        if symbol.is_linked and not symbol.is_local
    ]
    if file.is_object or not starts or not header.sh_flags & elf.SHF_ALLOC:
        return found
    offsets = {base + start: start for start in starts}
    code = [m for s, m in loaded_sections(file) if s.header.sh_flags & elf.SHF_EXECINSTR]
    found += _address_loads(code, offsets)
    found += _distances_from_got(file, code, offsets)
    if file.header.e_type == elf.ET_EXEC:
        low_halves = {address & 0xFFFFFFFF: offset for address, offset in offsets.items()}
        for address, value in _numbers(code, low_halves, _IMMEDIATE_SIZE, step=1):
            found.append(Reference("immediate", address, low_halves[value]))
        found += unmarked_pointers(file, section_index, starts)
    return list(dict.fromkeys(found))


def unmarked_pointers(file: ElfFile, index: int, starts: Collection[int]) -> list[Reference]:
    """The words of a fixed-address file that equal the address of one of these offsets."""
    base = section_address(file, index)
    areas = [area for area in pointer_areas(file, ()) if area.address != base]
    hits = _numbers(areas, {base + start for start in starts}, WORD, step=WORD)
    return [Reference("pointer", address, value - base) for address, value in hits]


def _windows(areas: Iterable[Mapping], overlap: int) -> Iterator[tuple[int, bytes]]:
    """Copies of a few megabytes, so that the pages of a large file do not stay resident."""
    for address, data in areas:
        for offset in range(0, len(data), CHUNK):
            size = min(CHUNK + overlap, len(data) - offset)
            yield address + offset, data.slice(offset, size, "section").read()
            if len(data) >= CHUNK:
                data.release()


def _address_loads(code: Iterable[Mapping], offsets: dict[int, int]) -> Iterator[Reference]:
    for address, window in _windows(code, _LEA_SIZE - 1):
        after = address + _LEA_SIZE
        for match in _LEA.finditer(window):
            target = after + match.start() + int.from_bytes(match[1], "little", signed=True)
            if target in offsets:
                yield Reference("code", address + match.start(), offsets[target])


def _distances_from_got(
    file: ElfFile, code: Iterable[Mapping], offsets: dict[int, int]
) -> Iterator[Reference]:
    """How the medium and large code models name data. Linkers differ in where the GOT's base is."""
    bases = {
        header.sh_addr + end
        for name, header, _ in file.sections
        if name in _GOT_SECTIONS
        for end in (0, header.sh_size)
    }
    distances = {address - base: offset for address, offset in offsets.items() for base in bases}
    for address, window in _windows(code, _MOVABS_SIZE - 1):
        for match in _MOVABS.finditer(window):
            if (distance := int.from_bytes(match[1], "little", signed=True)) in distances:
                yield Reference("code", address + match.start(), distances[distance])


def _numbers(
    areas: Iterable[Mapping], values: Collection[int], size: int, step: int
) -> Iterator[tuple[int, int]]:
    """The address and value of each such number, at addresses that are multiples of `step`."""
    wanted = set(values)
    for address, window in _windows(areas, size - 1) if wanted else ():
        present: set[int] = set()
        for first in range(-address % step, size, step):
            view = memoryview(window)[first:]
            view = view[: len(view) - len(view) % size]
            present |= wanted.intersection(view.cast("Q") if size == WORD else view.cast("I"))
        for value in sorted(present):
            needle, position = value.to_bytes(size, "little"), -1
            while (position := window.find(needle, position + 1)) >= 0:
                if (address + position) % step == 0:
                    yield address + position, value
