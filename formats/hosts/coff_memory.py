"""Addresses and relocated pointers of COFF objects and PE files (Microsoft's "PE Format")."""

from collections.abc import Iterator
from typing import NamedTuple

from construct import Int16ul, Int32ul, Int64ul, Padding, Struct

from ..base import limits
from ..base.errors import FormatError
from ..base.layout import Layout, Number
from ..base.memory import Mapping, Memory
from ..base.region import Region
from ..elf.memory import SECTION_SHIFT
from .coff import CoffFile, SectionHeader

# The relocation for a 64-bit address, by machine: AMD64, ARM64, ARM64EC and ARM64X.
_ADDR64 = {0x8664: 0x1, 0xAA64: 0xE, 0xA641: 0xE, 0xA64E: 0xE}
_LNK_NRELOC_OVFL, _MEM_DISCARDABLE, _MEM_EXECUTE = 0x1000000, 0x2000000, 0x20000000
_MASK = (1 << 64) - 1


class Relocation(NamedTuple):
    """A row of a section's relocations. Its addend is the word that it applies to."""

    VirtualAddress: int
    SymbolTableIndex: int
    Type: int


RELOCATION = Layout(
    "COFF relocation",
    Relocation,
    Struct("VirtualAddress" / Int32ul, "SymbolTableIndex" / Int32ul, "Type" / Int16ul),
)


class Symbol(NamedTuple):
    """The fields that give a symbol's place. Sections count from 1."""

    Value: int
    SectionNumber: int


# By their size, since /bigobj has a wider section number.
_SYMBOLS = {
    layout.size: layout
    for layout in (
        Layout(
            "COFF symbol",
            Symbol,
            Struct(Padding(8), "Value" / Int32ul, "SectionNumber" / number, Padding(4)),
        )
        for number in (Int16ul, Int32ul)
    )
}
_ADDEND = Layout("relocated pointer", Number, Struct("value" / Int64ul))


def has_wide_pointers(file: CoffFile) -> bool:
    """Tell whether the file is for a 64-bit machine, as `Memory` needs."""
    return file.header.Machine in _ADDR64 if file.is_object else file.optional is not None


def memory_of(file: CoffFile) -> Memory:
    """Return the file's loaded data, to be read by address.

    A linked file stores its pointers as they are at its preferred address, so none needs a change.
    """
    mappings = [mapping for _, _, mapping in loaded_sections(file)]
    stored = Memory(mappings, dict)
    if not file.is_object:
        return stored
    return Memory(mappings, lambda: stored.relocated(_object_pointers(file)))


def loaded_sections(file: CoffFile) -> list[tuple[str, SectionHeader, Mapping]]:
    """Return the name, header and place in memory of each section that is loaded and has bytes.

    In an object, a section's address is its number shifted by `SECTION_SHIFT`.
    """
    base = file.optional.ImageBase if file.optional else 0
    found = []
    for number, (section, row) in enumerate(zip(file.sections, file.rows, strict=True), 1):
        address = number << SECTION_SHIFT if file.is_object else row.VirtualAddress
        if section.loaded and section.data:
            found.append((section.name, row, Mapping(base + address, section.data)))
    return found


def can_hold_pointers(row: SectionHeader) -> bool:
    """Tell whether a section is data, and neither code nor debug information."""
    return not row.Characteristics & (_MEM_EXECUTE | _MEM_DISCARDABLE)


def _object_pointers(file: CoffFile) -> Iterator[tuple[int, int]]:
    header, layout = file.header, _SYMBOLS[file.symbol_size]
    size = header.NumberOfSymbols * layout.size
    symbols = file.data.slice(header.PointerToSymbolTable, size, "COFF symbol table")
    absolute, allowance = _ADDR64[header.Machine], limits.sharing(len(file.data), "its relocations")
    for name, row, (address, data) in loaded_sections(file):
        if not can_hold_pointers(row):
            continue
        table = _relocations(file, name, row)
        allowance.spend(len(table))
        for offset, index, kind in RELOCATION.parse_table(table.view()):
            if kind != absolute:
                continue
            if index >= header.NumberOfSymbols:
                raise FormatError(
                    f"section {name} names symbol {index} of {header.NumberOfSymbols}"
                )
            value, number = layout.parse(symbols, index * layout.size)
            target = (number << SECTION_SHIFT) + value + _ADDEND.parse(data, offset).value
            yield address + offset, target & _MASK


def _relocations(file: CoffFile, name: str, row: SectionHeader) -> Region:
    start, count = row.PointerToRelocations, row.NumberOfRelocations
    if row.Characteristics & _LNK_NRELOC_OVFL:
        # The first row holds a count that is too large for the header, and counts itself.
        count = RELOCATION.parse(file.data, start).VirtualAddress - 1
        start += RELOCATION.size
    return file.data.slice(start, count * RELOCATION.size, f"relocations of {name}")
