"""The symbols and single sections of a device image.

A library holds thousands of images, of thousands of sections each, so only the table rows that
are asked for are decoded. Unlike `ElfFile`, this also takes the vendors' own file types.
"""

from collections.abc import Container, Iterator
from functools import cached_property
from itertools import compress, count
from typing import NamedTuple

from ..base import limits
from ..base.errors import FormatError
from ..base.region import Region
from . import structs as elf
from .file import parse_header


class Symbol(NamedTuple):
    name: str
    type: int
    is_local: bool
    row: int


class Tables:
    def __init__(self, data: Region) -> None:
        self.data = data
        self.header = header = parse_header(data)
        if not header.e_shoff or header.e_shentsize != elf.SHDR.size:
            raise FormatError("ELF header: no table of section headers")
        first = elf.SHDR.parse(data, header.e_shoff)
        size = (header.e_shnum or first.sh_size) * elf.SHDR.size
        self._headers = data.slice(header.e_shoff, size, "section header table")
        self._names = first.sh_link if header.e_shstrndx == elf.SHN_XINDEX else header.e_shstrndx

    def _header(self, index: int) -> elf.SectionHeader:
        return elf.SHDR.parse(self._headers, index * elf.SHDR.size)

    def _content(self, index: int) -> Region:
        header = self._header(index)
        return self.data.slice(header.sh_offset, header.sh_size, f"section {index}")

    def _index_of(self, *types: int) -> int | None:
        present = list(elf.SHDR.column(self._headers, "sh_type"))
        return next((present.index(type_) for type_ in types if type_ in present), None)

    def section_names(self) -> Iterator[str]:
        names, allowance = self._content(self._names), limits.sharing(len(self.data), "its names")
        for at in elf.SHDR.column(self._headers, "sh_name"):
            name = names.string(at, "section name")
            allowance.spend(len(name))
            yield name

    def named(self, name: str) -> Region | None:
        found = (index for index, own in enumerate(self.section_names()) if own == name)
        return next(map(self._content, found), None)

    def of_type(self, type_: int) -> Region | None:
        index = self._index_of(type_)
        return None if index is None else self._content(index)

    def functions(self, names: Container[str]) -> dict[str, Region]:
        """The code of those with these names."""
        wanted = [s for s in self.defined(functions=True) if s.name in names]
        if not wanted:
            return {}
        sections, values, sizes = (
            elf.SYM.column(self._symbols[0], field) for field in ("st_shndx", "st_value", "st_size")
        )
        offsets, addresses = (elf.SHDR.column(self._headers, f) for f in ("sh_offset", "sh_addr"))
        found = {
            name: self.data.slice(offsets[at] + values[row] - addresses[at], sizes[row], name)
            for name, _, _, row in wanted
            if (at := sections[row]) < min(len(offsets), elf.SHN_LORESERVE)
        }
        limits.sharing(len(self.data), "its functions").spend(sum(map(len, found.values())))
        return found

    @cached_property
    def _symbols(self) -> tuple[Region, Region]:
        """The table, and its names."""
        index = self._index_of(elf.SHT_SYMTAB, elf.SHT_DYNSYM)
        if index is None:
            return Region(b""), Region(b"")
        return self._content(index), self._content(self._header(index).sh_link)

    def defined(self, other: int = 0, functions: bool = False) -> Iterator[Symbol]:
        """The defined symbols; with `other`, those that have one of these bits in `st_other`."""
        table, names = self._symbols
        offsets, infos, others, sections = (
            elf.SYM.column(table, field) for field in ("st_name", "st_info", "st_other", "st_shndx")
        )
        allowance = limits.sharing(len(self.data), "its names")
        for row in compress(count(), map(other.__and__, others) if other else sections):
            binding, type_ = divmod(infos[row], 16)
            if sections[row] and (type_ == elf.STT_FUNC or not functions):
                name = names.string(offsets[row], "symbol name")
                allowance.spend(len(name))
                yield Symbol(name, type_, not binding, row)
