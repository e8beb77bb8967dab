"""What the functions and variables of a device image refer to, as its relocations show."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from construct import Int32ul, Int64ul, Struct

from ..base import limits
from ..base.errors import FormatError
from ..base.layout import RawLayout
from ..base.lazy import cached_property
from ..base.region import Region
from . import structs as elf
from .file import SectionTable

REL = RawLayout("relocation", Struct("r_offset" / Int64ul, "r_type" / Int32ul, "r_sym" / Int32ul))
_STT_SECTION = 3


class Extent(NamedTuple):
    """A symbol's place. `start` is an address in a linked file, else an offset in `section`."""

    section: int
    start: int
    size: int
    row: int  # its index in the symbol table
    is_code: bool


class _Relocation(NamedTuple):
    offset: int
    table: int  # the section of its symbol table
    symbol: int
    addend: int


class References:
    """The symbols of one ELF image, and the relocations between them."""

    def __init__(self, data: Region) -> None:
        self.sections = sections = SectionTable(data)
        # A cubin is an executable by its header, but each of its sections starts at 0.
        header = sections.file_header
        self.is_linked = header.e_type != elf.ET_REL and header.e_machine != elf.EM_CUDA
        table = sections.index_of(elf.SHT_SYMTAB, elf.SHT_DYNSYM)
        if table is None:
            raise FormatError("the image has no symbol table")
        self._table = table
        self._allowance = limits.sharing(len(data), "its names and relocations")
        self._relocations: dict[int, list[_Relocation]] = {}

    @cached_property
    def _extents(self) -> list[Extent]:
        """The defined symbols that have a size, in order of place."""
        rows, flags = self.sections.content(self._table), self.sections.column("sh_flags")
        columns = (elf.SYM.column(rows, field) for field in ("st_shndx", "st_value", "st_size"))
        homes, values, sizes = columns
        if elf.SHN_XINDEX in homes and (more := self.sections.of_type(elf.SHT_SYMTAB_SHNDX)):
            wide = more.view()[: len(more) // 4 * 4].cast("I")
            homes = [w if h == elf.SHN_XINDEX else h for h, w in zip(homes, wide, strict=False)]
        return sorted(
            Extent(home, value, size, row, bool(flags[home] & elf.SHF_EXECINSTR))
            for row, (home, value, size) in enumerate(zip(homes, values, sizes, strict=False))
            if size and 0 < home < len(flags)
        )

    @cached_property
    def _by_name(self) -> dict[str, Extent]:
        return {self.name(extent): extent for extent in self._extents}

    @cached_property
    def _by_row(self) -> dict[int, Extent]:
        return {extent.row: extent for extent in self._extents}

    def _symbol_name(self, table: int, row: int) -> str:
        symbol = elf.SYM.parse(self.sections.content(table), row * elf.SYM.size)
        names = self.sections.content(self.sections.header(table).sh_link)
        name = names.string(symbol.st_name, "symbol name")
        self._allowance.spend(len(name))
        return name

    def name(self, extent: Extent) -> str:
        """Return the name of a symbol."""
        return self._symbol_name(self._table, extent.row)

    def named(self, name: str) -> Extent | None:
        """Return the defined symbol that has this name, or None."""
        return self._by_name.get(name)

    def holding(self, section: int, place: int) -> Extent | None:
        """Return the symbol that covers a place in a section, or None."""
        after = bisect_right(self._extents, (section, place), key=lambda one: one[:2])
        last = self._extents[after - 1] if after else None
        return last if last and last.section == section and place < last.start + last.size else None

    def unnamed(self, section: int, address: int, data_size: int) -> Extent:
        """Return what no symbol covers in a linked file. Code lasts up to the next symbol."""
        header = self.sections.header(section)
        if not header.sh_flags & elf.SHF_EXECINSTR:
            return Extent(section, address, data_size, 0, False)
        starts = (one.start for one in self._extents if one.start > address)
        end = min((header.sh_addr + header.sh_size, *starts))
        return Extent(section, address, end - address, 0, True)

    def section_at(self, address: int) -> int:
        """Return the section of a linked file that holds an address, or 0."""
        columns = map(self.sections.column, ("sh_addr", "sh_size"))
        places = enumerate(zip(*columns, strict=True))
        return next((n for n, (start, size) in places if 0 < start <= address < start + size), 0)

    def referred_to(self, extent: Extent) -> Iterator[Extent]:
        """Yield the defined symbols that the relocations inside `extent` name."""
        relocations = self._relocations_of(0 if self.is_linked else extent.section)
        first, end = (
            bisect_left(relocations, place, key=lambda one: one.offset)
            for place in (extent.start, extent.start + extent.size)
        )
        return filter(None, map(self._target, relocations[first:end]))

    def _target(self, relocation: _Relocation) -> Extent | None:
        _, table, row, addend = relocation
        if not row:
            return self.holding(self.section_at(addend), addend) if self.is_linked else None
        if table != self._table:
            return self.named(self._symbol_name(table, row))
        symbol = elf.SYM.parse(self.sections.content(table), row * elf.SYM.size)
        if symbol.st_info % 16 != _STT_SECTION:
            return self._by_row.get(row)
        # On x86 an address is relative to the end of its four bytes, which the addend makes up for.
        bias = 4 if self.sections.file_header.e_machine == elf.EM_X86_64 else 0
        return self.holding(symbol.st_shndx, addend + bias)

    @cached_property
    def _tables(self) -> dict[int, list[int]]:
        """The tables of relocations by the section that they apply to; all under 0 if linked."""
        found: dict[int, list[int]] = {}
        columns = map(self.sections.column, ("sh_type", "sh_info"))
        for index, (type_, applies_to) in enumerate(zip(*columns, strict=True)):
            if type_ in (elf.SHT_REL, elf.SHT_RELA):
                found.setdefault(0 if self.is_linked else applies_to, []).append(index)
        return found

    def _relocations_of(self, section: int) -> list[_Relocation]:
        if section not in self._relocations:
            tables = self._tables.get(section, ())
            self._relocations[section] = sorted(one for t in tables for one in self._read(t))
        return self._relocations[section]

    def _read(self, index: int) -> Iterator[_Relocation]:
        header, rows = self.sections.header(index), self.sections.content(index)
        self._allowance.spend(len(rows))
        layout = elf.RELA if header.sh_type == elf.SHT_RELA else REL
        offsets, symbols = layout.column(rows, "r_offset"), layout.column(rows, "r_sym")
        addends = [0] * len(offsets) if layout is REL else layout.column(rows, "r_addend")
        for offset, symbol, addend in zip(offsets, symbols, addends, strict=True):
            yield _Relocation(offset, header.sh_link, symbol, addend)
