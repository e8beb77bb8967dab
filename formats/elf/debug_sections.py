"""A device image's debug sections, with their relocations applied."""

from collections.abc import Container

from ..base import limits
from ..base.errors import FormatError
from ..base.region import Region, encode_name
from . import structs as elf
from .file import SectionTable
from .references import REL
from .symbols import SymbolTable

_SECTION_SHIFT = 32
_SHF_COMPRESSED = 0x800


class DebugSections:
    """The debug sections of one image.

    In a cubin, a zebin or an object, each section of code starts at 0. Each gets a range of
    addresses of its own here, so that an address names one function.
    """

    def __init__(self, data: Region) -> None:
        self._data = data
        self._sections = sections = SectionTable(data)
        self._indices = {name: index for index, name in enumerate(sections.names())}
        self._symbols = sections.of_type(elf.SHT_SYMTAB) or sections.of_type(elf.SHT_DYNSYM)
        self._is_linked = sections.file_header.e_type == elf.ET_DYN
        self._allowance = limits.sharing(len(data), "its debug sections")
        self._contents: dict[str, bytes] = {}

    def __bool__(self) -> bool:
        """Whether there is a line table."""
        return ".debug_line" in self._indices

    def addresses(self, names: Container[str]) -> dict[int, str]:
        """Return the functions that have one of these names, by their address."""
        functions = SymbolTable(self._data).defined(functions=True)
        return {self._place(one.row)[0]: one.name for one in functions if one.name in names}

    def content(self, name: str) -> bytes:
        """Return a section's bytes; none if it is missing or compressed."""
        if name not in self._contents:
            index = self._indices.get(name)
            is_plain = index and not self._sections.header(index).sh_flags & _SHF_COMPRESSED
            self._contents[name] = self._relocated(index) if index and is_plain else b""
        return self._contents[name]

    def string(self, section: str, offset: int) -> bytes:
        """Return the string at an offset in a section."""
        text = Region(self.content(section)).string(offset, f"a string of {section}")
        self._allowance.spend(len(text))
        return encode_name(text)

    def _place(self, row: int) -> tuple[int, int]:
        """Return a symbol's value, and the bytes that a reference to it takes."""
        symbol = elf.SYM.parse(self._symbols or Region(b""), row * elf.SYM.size)
        home, flags = symbol.st_shndx, self._sections.column("sh_flags")
        if self._is_linked or home >= len(flags) or not flags[home] & elf.SHF_EXECINSTR:
            return symbol.st_value, 4
        return (home << _SECTION_SHIFT) + symbol.st_value, 8

    def _relocated(self, index: int) -> bytes:
        data = bytearray(self._sections.content(index).read())
        self._allowance.spend(len(data))
        columns = map(self._sections.column, ("sh_type", "sh_info"))
        for table, (type_, applies_to) in enumerate(zip(*columns, strict=True)):
            if type_ in (elf.SHT_REL, elf.SHT_RELA) and applies_to == index and not self._is_linked:
                self._apply(self._sections.content(table), type_ == elf.SHT_RELA, data)
        return bytes(data)

    def _apply(self, rows: Region, has_addends: bool, data: bytearray) -> None:
        """Apply relocations. Debug sections hold only addresses, and offsets into each other."""
        self._allowance.spend(len(rows))
        layout = elf.RELA if has_addends else REL
        offsets, symbols = layout.column(rows, "r_offset"), layout.column(rows, "r_sym")
        addends = layout.column(rows, "r_addend") if has_addends else None
        for number, (offset, row) in enumerate(zip(offsets, symbols, strict=True)):
            value, width = self._place(row)
            if offset + width > len(data):
                raise FormatError(f"a relocation at {offset:#x} lies outside its debug section")
            field = slice(offset, offset + width)
            value += addends[number] if addends else int.from_bytes(data[field], "little")
            data[field] = (value % (1 << 8 * width)).to_bytes(width, "little")
