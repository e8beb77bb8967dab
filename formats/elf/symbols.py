"""The symbols of a device image (the gABI's "Symbol Table"), decoded only as they are asked for."""

from collections.abc import Container, Iterator
from itertools import compress, count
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
    """The static symbol table of a file, or its dynamic one if that is all it has."""

    def __init__(self, data: Region) -> None:
        self._data = data
        self._sections = sections = SectionTable(data)
        self._rows = self._names = Region(b"")
        index = sections.index_of(elf.SHT_SYMTAB, elf.SHT_DYNSYM)
        if index is not None:
            self._rows = sections.content(index)
            self._names = sections.content(sections.header(index).sh_link)

    def functions(self, names: Container[str]) -> dict[str, Region]:
        """Return the code of each function that has one of these names."""
        wanted = [s for s in self.defined(functions=True) if s.name in names]
        if not wanted:
            return {}
        sections, values, sizes = (
            elf.SYM.column(self._rows, field) for field in ("st_shndx", "st_value", "st_size")
        )
        offsets, addresses = map(self._sections.column, ("sh_offset", "sh_addr"))
        found = {
            name: self._data.slice(offsets[at] + values[row] - addresses[at], sizes[row], name)
            for name, _, _, row in wanted
            if (at := sections[row]) < min(len(offsets), elf.SHN_LORESERVE)
        }
        limits.sharing(len(self._data), "its functions").spend(sum(map(len, found.values())))
        return found

    def defined(self, other: int = 0, functions: bool = False) -> Iterator[Symbol]:
        """Yield the defined symbols, or with `functions` only the functions.

        With `other`, yield only those that have one of its bits in `st_other`.
        """
        table, names = self._rows, self._names
        offsets, infos, others, sections = (
            elf.SYM.column(table, field) for field in ("st_name", "st_info", "st_other", "st_shndx")
        )
        allowance = limits.sharing(len(self._data), "its names")
        for row in compress(count(), map(other.__and__, others) if other else sections):
            binding, type_ = divmod(infos[row], 16)
            if sections[row] and (type_ == elf.STT_FUNC or not functions):
                name = names.string(offsets[row], "symbol name")
                allowance.spend(len(name))
                yield Symbol(name, type_, not binding, row)
