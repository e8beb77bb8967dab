"""Who uses a section: what a planner must know before it changes anything there."""

from bisect import bisect_right
from collections.abc import Collection, Container, Iterator

from ...base.memory import WORD
from .. import structs as elf
from ..file import ElfFile
from ..machines.editing import Mentions, ObjectCode
from ..memory import loaded_sections, pointer_areas, section_address
from .edits import Reference
from .mentions import mentions, windows
from .relocations import Relocations, Use

# Numbers in code often fall somewhere in a large section, so they count only this near a start.
_HEAD_SIZE = 512
_HEADER_WORDS = range(0, 4 * WORD, WORD)  # loads arise more often still; these hold the sizes
_ELEMENT = 8  # for `array[i - 1]`, a compiler names the place of an element before the array


def references(
    file: ElfFile, section_index: int, starts: Collection[int], known: Container[int] = ()
) -> list[Reference]:
    """Return the relocations into a section, the symbols that it exports, and what a search finds.

    With `starts`, which are the offsets of the things in the section, the code is
    searched too. Any offset counts where code takes its address, while the forms that often arise
    by chance count only near `starts`. In a fixed-address file nothing marks a pointer, so such a
    `pointer` may be a number, unless the caller knows its record. Relocated pointers in the slots
    `known` are left out.
    """
    relocations = Relocations(file)
    header = file.section(section_index, "the edit").header
    base = section_address(file, section_index)
    uses = [use for use in relocations.into(section_index, known) if use.kind != "debug"]
    found = [Reference(use.kind, use.relocation.slot, use.offset) for use in uses]
    found += [
        Reference("symbol", symbol.position, symbol.offset)
        for symbol in relocations.symbols(section_index)
        if symbol.is_linked and not symbol.is_local
    ]
    if not starts or not header.sh_flags & elf.SHF_ALLOC:
        return found
    section = range(base, base + header.sh_size + 1)
    if file.is_object:
        named = _anchored(relocations, uses, section)
    else:
        named = mentions(file, range(base - _ELEMENT, section.stop))
    found += _from_code(named, section, {base + start for start in starts})
    if relocations.rules.knows_loads:
        loaded = sorted(filter(section.__contains__, named.read))
        found += [Reference("load", named.read[target], target - base) for target in loaded]
    if file.header.e_type == elf.ET_EXEC:
        found += unmarked_pointers(file, section_index, starts)
    return list(dict.fromkeys(found))


def unmarked_pointers(file: ElfFile, index: int, starts: Collection[int]) -> list[Reference]:
    """Return the words of a fixed-address file that equal the address of one of these offsets."""
    if not starts:
        return []
    base = section_address(file, index)
    areas = [area for area in pointer_areas(file, ()) if area.address != base]
    wanted, found = {base + start for start in starts}, []
    for address, window in windows(areas, WORD - 1):
        view = memoryview(window)[-address % WORD :]
        for value in sorted(wanted.intersection(view[: len(view) - len(view) % WORD].cast("Q"))):
            needle, position = elf.XWORD.pack(value), -1
            while (position := window.find(needle, position + 1)) >= 0:
                if (address + position) % WORD == 0:
                    found.append(Reference("pointer", address + position, value - base))
    return found


def symbol_name(file: ElfFile, symbol: Reference) -> str:
    """Return the name of the symbol that a reference of that kind stands for."""
    table = next(
        header
        for _, header, data in file.sections
        if 0 <= symbol.address - header.sh_offset < len(data)
    )
    names = file.section(table.sh_link, "the symbol table").data
    return names.string(elf.SYM.parse(file.data, symbol.address).st_name, "symbol name")


def _anchored(relocations: Relocations, uses: list[Use], section: range) -> Mentions:
    """Return what an object's code reaches in a section by adding to a relocated address."""
    if (anchors := relocations.rules.anchors) is None:
        return Mentions({}, {}, {}, {}, {})
    named = {
        use.relocation.slot: section.start + use.offset
        for use in uses
        if use.kind != "pointer" and use.relocation.r_type in anchors.types
    }
    if not named:
        return Mentions({}, {}, {}, {}, {})
    loaded = loaded_sections(relocations.file)
    code = [mapping for (_, header, _), mapping in loaded if header.sh_flags & elf.SHF_EXECINSTR]
    targets = dict(_targets(relocations, anchors.branches))
    return anchors.follow(ObjectCode(code, named, targets), section)


def _targets(relocations: Relocations, types: Collection[int]) -> Iterator[tuple[int, int]]:
    """Yield the place and the target of an object's relocations, with 0 for an undefined symbol."""
    file = relocations.file
    tables = [data for _, header, data in file.sections if header.sh_type == elf.SHT_SYMTAB]
    for slot, relocation in relocations.at(range(1 << 64)).items():
        if relocation.r_type in types:
            symbol = elf.SYM.parse(tables[0], relocation.r_sym * elf.SYM.size)
            if not symbol.st_shndx:
                yield slot, 0
            elif symbol.st_shndx < elf.SHN_LORESERVE:
                start = section_address(file, symbol.st_shndx)
                yield slot, start + symbol.st_value + relocation.r_addend


def _from_code(named: Mentions, section: range, addresses: set[int]) -> Iterator[Reference]:
    reach = range(section.start - _ELEMENT, section.stop)
    for target in sorted(filter(reach.__contains__, named.taken)):
        yield Reference("code", named.taken[target], target - section.start)
    formed = sorted(filter(reach.__contains__, named.formed))
    for target in sorted(addresses):
        first, last = (bisect_right(formed, target + n) for n in (-_ELEMENT - 1, _HEAD_SIZE))
        for inner in (one for one in formed[first:last] if one != target):
            yield Reference("number", named.formed[inner], inner - section.start)
        offset = target - section.start
        if target in named.formed:
            yield Reference("code", named.formed[target], offset)
        elif target in named.numbers:
            yield Reference("number", named.numbers[target], offset)
        for inner in (target + n for n in _HEADER_WORDS if target + n in named.read):
            yield Reference("load", named.read[inner], inner - section.start)
