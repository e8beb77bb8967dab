"""The symbols of a device image (the gABI's "Symbol Table"), decoded only as they are asked for."""

from collections.abc import Container, Iterable, Iterator
from itertools import compress, count
from operator import not_
from typing import NamedTuple

from ..base import limits
from ..base.region import Region
from . import structs as elf
from .file import SectionTable


class Symbol(NamedTuple):
    """A defined symbol. `type` is an `STT_` value, and `row` its index in the table."""

    name: str
    type: int
    is_local: bool
    row: int


class SymbolTable:
    """The static symbol table of a file; or its dynamic one, if asked for or the only one."""

    def __init__(self, data: Region, dynamic: bool = False) -> None:
        self._data = data
        self._sections = sections = SectionTable(data)
        self._rows = self._names = Region(b"")
        types = (elf.SHT_DYNSYM,) if dynamic else (elf.SHT_SYMTAB, elf.SHT_DYNSYM)
        self._index = index = sections.index_of(*types)
        if index is not None:
            self._rows = sections.content(index)
            self._names = sections.content(sections.header(index).sh_link)

    def function_sizes(self, names: Container[str]) -> dict[str, int]:
        """Return the size of each function that has one of these names."""
        sizes = elf.SYM.column(self._rows, "st_size")
        return {name: sizes[row] for name, row in self._named(functions=True) if name in names}

    def functions(self, names: Container[str]) -> dict[str, Region]:
        """Return the code of each function that has one of these names."""
        wanted = [(name, row) for name, row in self._named(functions=True) if name in names]
        if not wanted:
            return {}
        sections, values, sizes = (
            elf.SYM.column(self._rows, field) for field in ("st_shndx", "st_value", "st_size")
        )
        offsets, addresses = map(self._sections.column, ("sh_offset", "sh_addr"))
        found = {
            name: self._data.slice(offsets[at] + values[row] - addresses[at], sizes[row], name)
            for name, row in wanted
            if (at := sections[row]) < min(len(offsets), elf.SHN_LORESERVE)
        }
        limits.sharing(len(self._data), "its functions").spend(sum(map(len, found.values())))
        return found

    def defined(self, other: int = 0, functions: bool = False) -> Iterator[Symbol]:
        """Yield the defined symbols, or with `functions` only the functions.

        With `other`, yield only those that have one of its bits in `st_other`.
        """
        infos = elf.SYM.column(self._rows, "st_info")
        for name, row in self._named(other, functions):
            binding, type_ = divmod(infos[row], 16)
            yield Symbol(name, type_, not binding, row)

    def function_names(self, other: int) -> list[str]:
        """Return the defined functions that have one of the bits of `other` in `st_other`."""
        return [name for name, _ in self._named(other, functions=True)]

    def _named(self, other: int = 0, functions: bool = False) -> Iterator[tuple[str, int]]:
        """Yield the name and the row of each symbol that `defined` does."""
        infos, others, sections = (
            elf.SYM.column(self._rows, field) for field in ("st_info", "st_other", "st_shndx")
        )
        rows = [
            row
            for row in compress(count(), map(other.__and__, others) if other else sections)
            if sections[row] and (infos[row] % 16 == elf.STT_FUNC or not functions)
        ]
        return zip(self._names_of(rows), rows, strict=True)

    def _names_of(self, rows: Iterable[int]) -> list[str]:
        offsets = elf.SYM.column(self._rows, "st_name")
        spend, string = limits.sharing(len(self._data), "its names").spend, self._names.string
        names = []
        for row in rows:
            names.append(name := string(offsets[row], "symbol name"))
            spend(len(name))
        return names

    def undefined(self, type_: int | None = None) -> list[str]:
        """Return the global symbols that are left to other files, or those of one `STT_` type."""
        sections = elf.SYM.column(self._rows, "st_shndx")
        return self._global_names(compress(count(), map(not_, sections)), type_)

    def unresolved(self) -> list[str]:
        """Return the undefined global symbols that a loader must find, for a relocation."""
        sections, rows = elf.SYM.column(self._rows, "st_shndx"), set[int]()
        allowance = limits.sharing(len(self._data), "its relocations")
        links = self._sections.column("sh_link")
        for index, type_ in enumerate(self._sections.column("sh_type")):
            if type_ == elf.SHT_RELA and links[index] == self._index:
                table = self._sections.content(index)
                allowance.spend(len(table))
                rows.update(elf.RELA.column(table, "r_sym"))
        return self._global_names(r for r in sorted(rows) if r < len(sections) and not sections[r])

    def _global_names(self, rows: Iterable[int], wanted: int | None = None) -> list[str]:
        infos = elf.SYM.column(self._rows, "st_info")
        return self._names_of(
            row
            for row in rows
            if infos[row] // 16 == elf.STB_GLOBAL and wanted in (None, infos[row] % 16)
        )
