"""One Construct schema gives a record's reader, its writer and both for whole tables.

Construct interprets a schema field by field, some 50 times slower than `struct`. Fixed-size
schemas are therefore translated to a `struct` format once; the schema stays the only definition.
"""

import re
import struct
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any, Generic, NamedTuple, TypeVar

from construct import FormatField, Struct

from .errors import FormatError
from .region import Region

Record = TypeVar("Record", bound=NamedTuple, covariant=True)


class RawLayout:
    """A fixed-size, little-endian record of integers, byte strings and padding.

    It gives sizes, offsets, columns and new records. To parse whole records, use `Layout`.
    """

    def __init__(self, name: str, schema: Struct) -> None:
        self.name = name
        self.schema = schema
        self.offsets: dict[str, int] = {}
        self._codes: dict[str, str] = {}
        layout = "<"
        for field in schema.subcons:
            if field.name is None:
                layout += f"{field.sizeof()}x"
                continue
            kind = field.subcon
            code = kind.fmtstr[1:] if isinstance(kind, FormatField) else f"{kind.sizeof()}s"
            code = code.replace("l", "i").replace("L", "I")  # 32 bits in native mode too
            self.offsets[field.name] = struct.calcsize(layout)
            self._codes[field.name] = code
            layout += code
        self._struct = struct.Struct(layout)
        self.size = self._struct.size
        # Positional and unchecked, for callers in a hot loop that have checked the size.
        self.pack = self._struct.pack
        self.pack_into = self._struct.pack_into
        self.iter_unpack = self._struct.iter_unpack
        self.unpack_from = self._struct.unpack_from

    def count(self, size: int) -> int:
        """Return how many records fill `size` bytes, or raise `FormatError` if some are left."""
        if size < 0 or size % self.size:
            raise FormatError(f"{size} bytes are no whole number of {self.name} records")
        return size // self.size

    def column(self, data: Region, name: str, unsigned: bool = False) -> Sequence[int]:
        """Return one integer field of every record of a table, without decoding the others."""
        self.count(data.size)
        code: Any = self._codes[name].upper() if unsigned else self._codes[name]
        width = struct.calcsize(code)
        return data.view().cast(code)[self.offsets[name] // width :: self.size // width]

    def build(self, **fields: int | bytes) -> bytes:
        """Return one record. Fields that are left out are zero."""
        return self.build_table(1, **fields)

    def build_table(self, count: int, **columns: Iterable[int] | int | bytes) -> bytes:
        """Return `count` records.

        A column is one value for all records, or one for each. Fields that are left out are zero.
        """
        values = [
            columns.pop(name, b"" if code.endswith("s") else 0)
            for name, code in self._codes.items()
        ]
        if columns:
            raise KeyError(f"{self.name} has no field {', '.join(columns)}")
        filled = [repeat(v, count) if isinstance(v, int | bytes) else v for v in values]
        return b"".join(map(self._struct.pack, *filled))

    def pattern(self, nonzero: str, **fixed: int) -> re.Pattern[bytes]:
        """Return a pattern that finds records by their shape.

        It matches where the fields in `fixed` have those values, the field named `nonzero` is not
        zero, and the padding is zero.
        """
        parts = [b"\\x%02x" % byte for byte in self.build(**fixed)]
        for name, offset in self.offsets.items():
            if name not in fixed:
                width = struct.calcsize(self._codes[name])
                parts[offset : offset + width] = [b"."] * width
                if name == nonzero:
                    parts[offset] = b"(?!\\x00{%d})." % width
        return re.compile(b"".join(parts), re.DOTALL)


class Layout(RawLayout, Generic[Record]):
    """A layout whose records are parsed into a `NamedTuple` class.

    The class only gives the fields their types. One that disagrees with the schema on their names,
    order or types raises `TypeError`, so the two cannot drift apart.
    """

    def __init__(self, name: str, record: type[Record], schema: Struct) -> None:
        super().__init__(name, schema)
        expected = [(field, bytes if "s" in code else int) for field, code in self._codes.items()]
        if list(record.__annotations__.items()) != expected:
            fields = ", ".join(f"{field}: {type_.__name__}" for field, type_ in expected)
            raise TypeError(f"{record.__name__} must have the fields of its schema: {fields}")
        self._record = record

    def parse(self, data: Region, offset: int = 0) -> Record:
        """Return the record at `offset`, or raise `FormatError` if it does not fit."""
        stored = data.slice(offset, self.size, self.name)
        return tuple.__new__(self._record, self._struct.unpack_from(stored.buffer, stored.start))

    def parse_table(self, data: bytes | bytearray | memoryview) -> list[Record]:
        """Return the records that fill `data`, or raise `FormatError` if bytes are left over."""
        self.count(len(data))
        return list(map(tuple.__new__, repeat(self._record), self._struct.iter_unpack(data)))


class Number(NamedTuple):
    """The record of every layout that is one integer."""

    value: int
