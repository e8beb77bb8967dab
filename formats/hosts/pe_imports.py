"""The DLLs that a PE file asks the loader for (Microsoft's "PE Format", ".idata")."""

from itertools import count
from typing import NamedTuple

from construct import Int32ul, Padding, Struct

from ..base.layout import Layout, Number
from ..base.region import Region
from .coff import CoffFile
from .coff_memory import memory_of


class _Directory(NamedTuple):
    """A data directory: the place of a table, counted from the file's address."""

    VirtualAddress: int
    Size: int


_DIRECTORY = Layout(
    "PE data directory", _Directory, Struct("VirtualAddress" / Int32ul, "Size" / Int32ul)
)
# The rows of the import and the delay-load table, by their directory. Only the name is needed.
_ROWS = {
    1: Layout("import table", Number, Struct(Padding(12), "value" / Int32ul, Padding(4))),
    13: Layout("delay-load table", Number, Struct(Padding(4), "value" / Int32ul, Padding(24))),
}


def imported_libraries(file: CoffFile) -> list[str]:
    """Return the DLLs that a linked 64-bit file imports from, at once or on first use."""
    if file.optional is None:
        return []
    base, memory = file.optional.ImageBase, memory_of(file)
    names = []
    for number, layout in _ROWS.items():
        if not (table := _table_address(file.directories, number)):
            continue
        for address in count(base + table, layout.size):
            name = layout.parse(memory.region(address, layout.size, layout.name)).value
            if not name:
                break
            names.append(memory.string(base + name, "name of a DLL"))
    return names


def _table_address(directories: Region, number: int) -> int:
    offset = number * _DIRECTORY.size
    return _DIRECTORY.parse(directories, offset).VirtualAddress if offset < len(directories) else 0
