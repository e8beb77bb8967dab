"""Rewriting an image's property tables: in place where they have room, and else anew.

New names and values go to the section of the image's payload. An old value is never overwritten,
since a linker may have merged it with an equal constant.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ....formats.base.errors import UnsupportedError, within
from ....formats.base.layout import Layout
from ....formats.base.memory import Memory
from ....formats.base.region import encode_name
from ....formats.elf.rewrite.edits import Place
from ....formats.sycl.builder import stored_value
from ....formats.sycl.properties import Value
from ....formats.sycl.structs import PROPERTY, PROPERTY_SET, ImageRecord
from .pool import Pool
from .records import Records, Target, advanced, plain_bytes


class Table(NamedTuple):
    """A table of property sets or of properties, as the file has it."""

    layout: Layout[Any]
    address: int
    records: dict[str, Any]  # by name

    def rows(self) -> Iterator[tuple[int, Any]]:
        """Yield the address and the content of each record."""
        for number, record in enumerate(self.records.values()):
            yield self.address + number * self.layout.size, record


class Tables(NamedTuple):
    """All the property tables of one image."""

    sets: Table
    properties: dict[str, Table]

    @classmethod
    def read(cls, memory: Memory, image: ImageRecord) -> "Tables":
        """Return the tables that an image's record leads to."""
        sets = _read(memory, PROPERTY_SET, image.PropertySetsBegin, image.PropertySetsEnd)
        properties = {
            name: _read(memory, PROPERTY, record.PropertiesBegin, record.PropertiesEnd)
            for name, record in sets.records.items()
        }
        return cls(sets, properties)

    def each(self) -> list[Table]:
        """Return the table of sets, and then the table of each set."""
        return [self.sets, *self.properties.values()]

    def ranges(self) -> Iterator[tuple[int, int]]:
        """Yield the address and the size of each table, name and value."""
        for table in self.each():
            yield table.address, len(table.records) * table.layout.size
            for name, record in table.records.items():
                yield record.Name, len(encode_name(name)) + 1
                if table.layout is PROPERTY and record.ValAddr:
                    yield record.ValAddr, record.ValSize


def _read(memory: Memory, layout: Layout[Any], begin: int, end: int) -> Table:
    records = memory.table(layout, begin, end)
    return Table(layout, begin, {memory.string(r.Name, layout.name): r for r in records})


class PropertyWriter(NamedTuple):
    """The writer of one image's property tables."""

    memory: Memory
    records: Records
    pool_at: Callable[[int], Pool | None]
    values: Pool
    room: Callable[[], Pool]  # for new tables; it raises where there can be none

    def write(self, old: Tables, sets: Mapping[str, Mapping[str, Value]]) -> tuple[Target, Target]:
        """Store the sets, and return where the image's table of sets begins and ends."""
        rows = []
        for name, values in sets.items():
            table = old.properties.get(name, Table(PROPERTY, 0, {}))
            with within(f"[{name}]"):
                new = [self._property(table, key, value) for key, value in values.items()]
                rows.append((self._name(old.sets, name), *self._table(table, new)))
        return self._table(old.sets, rows)

    def _kept(self, address: int) -> Target | None:
        """Return the pointer to old bytes from now on; None if they must be stored again."""
        pool = self.pool_at(address)
        if pool is None:
            return address
        return Place(pool.index, address - pool.address) if pool.pinned else None

    def _name(self, table: Table, name: str) -> Target:
        if "\0" in name:
            raise UnsupportedError("a name holds a NUL character")
        kept = self._kept(table.records[name].Name) if name in table.records else None
        return kept or self.values.store(encode_name(name) + b"\0")

    def _property(self, table: Table, key: str, value: Value) -> tuple[Any, ...]:
        kind, stored, size = stored_value(value)
        address: Target | None = 0
        if stored is not None:
            old = table.records.get(key)
            same = old and old.ValAddr and old.ValSize == size
            before = old and same and self.memory.region(old.ValAddr, size, "value").read()
            if old and before == stored[:size]:
                address = self._kept(old.ValAddr)
            address = address or self.values.store(stored)
        return self._name(table, key), address, kind, size

    def _table(self, old: Table, new: Sequence[Any]) -> tuple[Target, Target]:
        if not new:
            return 0, 0
        layout = old.layout
        begin: Target = old.address
        if len(new) <= len(old.records) and self.pool_at(old.address) is None:
            for (address, before), after in zip(old.rows(), new, strict=False):
                self.records.write(layout, address, before, after)
        else:
            begin = place = self.room().append(b"".join(plain_bytes(layout, r) for r in new))
            for number, record in enumerate(new):
                offset = place.offset + number * layout.size
                self.records.link(layout, place._replace(offset=offset), record)
        return begin, advanced(begin, len(new) * layout.size)
