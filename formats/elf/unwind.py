"""Where a linked file's functions end, and where exceptions enter them, by its unwind tables.

The Linux Standard Base defines `.eh_frame_hdr` and `.eh_frame`. The table of call sites is the one
that GCC and LLVM write to `.gcc_except_table`.
"""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

from construct import (
    Const,
    Construct,
    ConstructError,
    CString,
    If,
    Int8ul,
    Int32sl,
    Int32ul,
    Int64sl,
    Struct,
    VarInt,
    this,
)

from ..base.errors import FormatError
from ..base.memory import Mapping
from .file import ElfFile
from .memory import loaded_sections

# DW_EH_PE_*: the low half of an encoding is a number's form, and the high half its origin.
_FORMS: dict[int, "Construct[int, int]"] = {
    0x0: Int64sl,
    0x1: VarInt,
    0x3: Int32ul,
    0x4: Int64sl,
    0xB: Int32sl,
    0xC: Int64sl,
}
_ABSOLUTE, _FROM_ITSELF, _OMITTED = 0x00, 0x10, 0xFF

# Every linker writes this form. A sorted pair of 32-bit distances follows for each function.
_INDEX = Struct(Const(b"\x01\x1b\x03\x3b"), "frames" / Int32sl, "count" / Int32ul)
_FDE = Struct("length" / Int32ul, "cie_distance" / Int32ul)
_CIE = Struct(
    "length" / Int32ul,
    Const(b"\0\0\0\0\x01"),  # the id and the version
    Const(b"z"),
    "augmentation" / CString("ascii"),
    "code_alignment" / VarInt,
    "data_alignment" / VarInt,
    "return_register" / Int8ul,
    "augmentation_size" / VarInt,
)
_CALL_SITES = Struct(
    Const(bytes([_OMITTED])),  # handlers count from the function's start
    "types_encoding" / Int8ul,
    "types" / If(this.types_encoding != _OMITTED, VarInt),
    "encoding" / Int8ul,
    "size" / VarInt,
)


class Frame(NamedTuple):
    """A function, or one part of a function that the compiler has split."""

    extent: range
    sites: Sequence[tuple[int, int, int]]  # in order: the start and end of code, and its handler

    def handler(self, at: int) -> int | None:
        """Return where an exception from an instruction enters the function, if it does."""
        index = bisect_right(self.sites, at, key=lambda site: site[0]) - 1
        return self.sites[index][2] if index >= 0 and at < self.sites[index][1] else None


class Frames:
    """The unwind tables of a file. Each function's entry is read when it is first needed."""

    def __init__(self, file: ElfFile) -> None:
        self._areas: list[Mapping] = []
        self._base = 0
        self._pairs: Sequence[int] = ()
        self._read: dict[int, Frame | None] = {}
        for section, area in loaded_sections(file):
            self._areas.append(area)
            if section.name == ".eh_frame_hdr":
                with suppress(ConstructError, FormatError):
                    size = 8 * _INDEX.parse(area.data.head(_INDEX.sizeof())).count
                    pairs = area.data.slice(_INDEX.sizeof(), size, section.name).read()
                    self._base, self._pairs = area.address, memoryview(pairs).cast("i")
        self._starts = self._pairs[::2]

    def around(self, at: int) -> Frame | None:
        """Return the function that has an instruction, or None where the tables do not tell."""
        if (index := bisect_right(self._starts, at - self._base) - 1) < 0:
            return None
        if index not in self._read:
            self._read[index] = None
            with suppress(ConstructError, FormatError, UnicodeError):
                self._read[index] = self._frame(self._base + self._pairs[2 * index + 1])
        frame = self._read[index]
        return frame if frame and at in frame.extent else None

    def _frame(self, address: int) -> Frame:
        entry = _Reader(self._areas, address)
        encodings = self._encodings(address + 4 - entry.parse(_FDE).cie_distance)
        start = entry.pointer(encodings.get("R", _ABSOLUTE))
        extent = range(start, start + entry.number(encodings.get("R", _ABSOLUTE)))
        entry.parse(VarInt)  # the size of what follows
        table = entry.pointer(encodings["L"]) if "L" in encodings else 0
        return Frame(extent, self._sites(table, extent) if table else ())

    def _encodings(self, address: int) -> dict[str, int]:
        """Return how a CIE's entries state their code (R) and their table of call sites (L)."""
        common, found = _Reader(self._areas, address), {}
        for letter in common.parse(_CIE).augmentation:
            if letter in "PLR":
                found[letter] = common.parse(Int8ul)
            elif letter not in "SBG":  # these have no data
                raise FormatError("unknown augmentation")
            if letter == "P":
                common.number(found[letter])
        return found

    def _sites(self, address: int, extent: range) -> list[tuple[int, int, int]]:
        table, sites = _Reader(self._areas, address), []
        header = table.parse(_CALL_SITES)
        end, last = table.address() + header.size, extent.start
        while table.address() < end:
            offset, size, handler = (table.number(header.encoding) for _ in range(3))
            table.parse(VarInt)  # the action
            start = extent.start + offset
            if not last <= start < start + size <= extent.stop:
                raise FormatError("call sites out of order")
            last = start + size
            if handler:
                sites.append((start, last, extent.start + handler))
        return sites


class _Reader:
    """A position in the loaded sections, which moves on with each field."""

    def __init__(self, areas: Sequence[Mapping], address: int) -> None:
        area = next((one for one in areas if 0 <= address - one.address < len(one.data)), None)
        if area is None:
            raise FormatError("an unwind table lies outside the file")
        self._base = area.address
        self._stream: BinaryIO = area.data.stream()
        self._stream.seek(address - area.address)

    def address(self) -> int:
        return self._base + self._stream.tell()

    def parse(self, schema: "Construct[Any, Any]") -> Any:
        return schema.parse_stream(self._stream)

    def number(self, encoding: int) -> int:
        if encoding & 0xF not in _FORMS:
            raise FormatError("unknown form of number")
        return int(self.parse(_FORMS[encoding & 0xF]))

    def pointer(self, encoding: int) -> int:
        if encoding & 0xF0 not in (_ABSOLUTE, _FROM_ITSELF):
            raise FormatError("unknown origin of a pointer")
        origin = self.address() if encoding & _FROM_ITSELF else 0
        number = self.number(encoding)
        return origin + number if number else 0
