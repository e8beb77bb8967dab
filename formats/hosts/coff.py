"""The sections of COFF objects and PE files, as Microsoft's "PE Format" defines them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from construct import Bytes, Int16ul, Int32ul, Int64ul, Padding, Struct

from ..base import limits
from ..base.errors import FormatError
from ..base.layout import Layout, Number
from ..base.region import Region, decode_name

DOS_MAGIC, PE_SIGNATURE = b"MZ", b"PE\0\0"
# AMD64, ARM64, ARM64EC and ARM64X objects, and /bigobj ones with their class id.
OBJECT_START = (
    rb"(?s)(\x64[\x86\xaa]|[\x41\x4e]\xa6).{14}\0\0|\0\0\xff\xff[^\0]\0.{6}\xc7\xa1\xba\xd1"
)
LNK_REMOVE, _UNINITIALIZED_DATA = 0x800, 0x80


class DosHeader(NamedTuple):
    """The start of a PE file. `e_lfanew` is the offset of the PE signature."""

    e_magic: bytes
    e_lfanew: int


DOS_HEADER = Layout(
    "DOS header", DosHeader, Struct("e_magic" / Bytes(2), Padding(58), "e_lfanew" / Int32ul)
)


class FileHeader(NamedTuple):
    """The header of an ordinary object or of a PE file."""

    Machine: int
    NumberOfSections: int
    TimeDateStamp: int
    PointerToSymbolTable: int
    NumberOfSymbols: int
    SizeOfOptionalHeader: int
    Characteristics: int


FILE_HEADER = Layout(
    "COFF header",
    FileHeader,
    Struct(
        "Machine" / Int16ul,
        "NumberOfSections" / Int16ul,
        "TimeDateStamp" / Int32ul,
        "PointerToSymbolTable" / Int32ul,
        "NumberOfSymbols" / Int32ul,
        "SizeOfOptionalHeader" / Int16ul,
        "Characteristics" / Int16ul,
    ),
)


class BigHeader(NamedTuple):
    """The fields that are needed of a /bigobj object's header."""

    Machine: int
    NumberOfSections: int
    PointerToSymbolTable: int
    NumberOfSymbols: int


BIG_HEADER = Layout(
    "COFF header",
    BigHeader,
    Struct(
        Padding(6),
        "Machine" / Int16ul,
        Padding(36),
        "NumberOfSections" / Int32ul,
        "PointerToSymbolTable" / Int32ul,
        "NumberOfSymbols" / Int32ul,
    ),
)


class SectionHeader(NamedTuple):
    """A row of the section table."""

    Name: bytes
    VirtualSize: int
    VirtualAddress: int
    SizeOfRawData: int
    PointerToRawData: int
    PointerToRelocations: int
    PointerToLinenumbers: int
    NumberOfRelocations: int
    NumberOfLinenumbers: int
    Characteristics: int


SECTION_HEADER = Layout(
    "COFF section header",
    SectionHeader,
    Struct(
        "Name" / Bytes(8),
        "VirtualSize" / Int32ul,
        "VirtualAddress" / Int32ul,
        "SizeOfRawData" / Int32ul,
        "PointerToRawData" / Int32ul,
        "PointerToRelocations" / Int32ul,
        "PointerToLinenumbers" / Int32ul,
        "NumberOfRelocations" / Int16ul,
        "NumberOfLinenumbers" / Int16ul,
        "Characteristics" / Int32ul,
    ),
)


class OptionalHeader(NamedTuple):
    """The fields of a PE32+ optional header that give its size and the file's address."""

    Magic: int
    ImageBase: int
    NumberOfRvaAndSizes: int


PE32_PLUS_HEADER = Layout(
    "PE optional header",
    OptionalHeader,
    Struct(
        "Magic" / Int16ul,
        Padding(22),
        "ImageBase" / Int64ul,
        Padding(76),
        "NumberOfRvaAndSizes" / Int32ul,
    ),
)
STRING_TABLE = Layout("COFF string table", Number, Struct("value" / Int32ul))  # its size
_PE32, _PE32_PLUS, _DIRECTORY_SIZE, _USUAL_OPTIONAL_SIZE = 0x10B, 0x20B, 8, 240
_SYMBOL_SIZE, _BIG_SYMBOL_SIZE = 18, 20
BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"


class Section(NamedTuple):
    """A section. `loaded` is false if the linker is to drop it."""

    name: str  # cut to eight bytes in a linked file
    data: Region
    loaded: bool


def pe_header_offset(data: Region) -> int | None:
    """Return the offset of a PE file's COFF header, or None if the file is no PE file."""
    if data.head(len(DOS_MAGIC)) != DOS_MAGIC or len(data) < DOS_HEADER.size:
        return None
    start = DOS_HEADER.parse(data).e_lfanew
    if start > len(data):
        return None
    signature = data.slice(start, len(data) - start, "PE signature").head(len(PE_SIGNATURE))
    return start + len(PE_SIGNATURE) if signature == PE_SIGNATURE else None


def header_layout(data: Region) -> tuple[Layout[FileHeader | BigHeader], int]:
    """Return the layout of the file's header and the size of its symbols, which /bigobj changes."""
    if data.head(2) == b"\0\0":
        return BIG_HEADER, _BIG_SYMBOL_SIZE
    return FILE_HEADER, _SYMBOL_SIZE


class CoffFile:
    """An object, program or DLL, with its headers read and checked.

    Attributes:
        is_object: whether it is an input of the linker, and so has no addresses yet.
        optional: the optional header of a linked 64-bit file; None for any other.
        directories: the table of that header's data directories.
        sections: its sections, in order.
        rows: the header of each.
    """

    def __init__(self, data: Region, full_names: Mapping[str, str] | None = None) -> None:
        """Read the headers. `full_names` restores the names that were cut to eight bytes."""
        self.data = data
        start = pe_header_offset(data) or 0
        layout, self.symbol_size = header_layout(data)
        self.header = header = layout.parse(data, start)
        self.is_object = not start
        self.optional: OptionalHeader | None = None
        self.directories = Region(b"")
        first = start + layout.size
        if isinstance(header, FileHeader):
            if start:
                self._read_optional_header(first, header.SizeOfOptionalHeader)
            first += header.SizeOfOptionalHeader
        size = header.NumberOfSections * SECTION_HEADER.size
        self.rows = SECTION_HEADER.parse_table(data.slice(first, size, "COFF section table").view())
        self.sections = self._read_sections(full_names or {})
        _check_count(data, first + size, self.sections)

    def _read_optional_header(self, offset: int, size: int) -> None:
        optional = PE32_PLUS_HEADER.parse(self.data, offset)
        if optional.Magic == _PE32:
            return
        if optional.Magic != _PE32_PLUS:
            raise FormatError(f"PE optional header: the magic {optional.Magic:#x} is unknown")
        # Its size alone locates the section table.
        expected = PE32_PLUS_HEADER.size + optional.NumberOfRvaAndSizes * _DIRECTORY_SIZE
        if size not in (expected, _USUAL_OPTIONAL_SIZE):
            raise FormatError(f"COFF header: an optional header of {size} bytes, not {expected}")
        self.optional = optional
        self.directories = self.data.slice(
            offset + PE32_PLUS_HEADER.size,
            min(size, expected) - PE32_PLUS_HEADER.size,
            "PE data directories",
        )

    def _read_sections(self, full_names: Mapping[str, str]) -> list[Section]:
        data, header = self.data, self.header
        strings = header.PointerToSymbolTable + header.NumberOfSymbols * self.symbol_size
        found, allowance = [], limits.sharing(len(data), "its sections")
        for entry in self.rows:
            # Microsoft's assembler for Arm leaves stray bytes after the NUL.
            name = _name(entry.Name.partition(b"\0")[0], data, strings)
            name = full_names.get(name, name)
            size, place = entry.SizeOfRawData, entry.PointerToRawData
            if not self.is_object:  # a linked file pads its raw data
                size = min(size, entry.VirtualSize or size)
            if entry.Characteristics & _UNINITIALIZED_DATA and not (size and place):
                size = 0
            elif size and not place:
                raise FormatError(f"COFF section {name} has {size} bytes, but no place in the file")
            allowance.spend(len(name) + size)
            content = data.slice(place, size, f"section {name}")
            found.append(Section(name, content, not entry.Characteristics & LNK_REMOVE))
        return found


def sections(data: Region) -> list[Section]:
    """Return the sections of an object or a PE file."""
    return CoffFile(data).sections


def _check_count(data: Region, end: int, found: list[Section]) -> None:
    """Refuse a count of sections that is too low, which leaves a header at the table's `end`."""
    first = min((s.data.start - data.start for s in found if s.data), default=len(data))
    if end + SECTION_HEADER.size <= first:
        after = SECTION_HEADER.parse(data, end)
        named = re.fullmatch(rb"[./_][!-~]+\0*", after.Name)
        if named and after.Characteristics and after.PointerToRawData <= len(data):
            raise FormatError(f"COFF header: {len(found)} sections, but their table has more")


def _name(short: bytes, data: Region, strings: int) -> str:
    """Return a section's full name.

    A long name is stored as `/` and its decimal offset in the string table, or as `//` and base64.
    """
    if short.startswith(b"//") and all(byte in BASE64 for byte in short[2:]):
        offset = sum(BASE64.index(byte) << 6 * i for i, byte in enumerate(reversed(short[2:])))
    elif short.startswith(b"/") and short[1:].isdigit():
        offset = int(short[1:])
    elif short.startswith(b"/"):
        raise FormatError(f"the COFF section name {short!r} is damaged")
    else:
        return decode_name(short)
    table = data.slice(strings, STRING_TABLE.parse(data, strings).value, STRING_TABLE.name)
    return table.string(offset, "COFF section name")
