"""OffloadBinary, the container of LLVM's new offload driver (llvm/Object/OffloadBinary.h).

Version 1 holds one image; several binaries stand in a row. Version 2 holds any number.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from construct import Bytes, Int16ul, Int32ul, Int64ul, Struct

from ..base.errors import FormatError, UnsupportedError, within
from ..base.layout import Layout, Number
from ..base.pieces import Piece, total_size
from ..base.region import Region, align, decode_name, encode_name

MAGIC = b"\x10\xff\x10\xad"
SECTION = ".llvm.offloading"
SYCL_SECTION = ".sycl_fatbin"  # linked SYCL code, which a later device link must not take again
ALIGNMENT = 8

IMG_NONE, IMG_OBJECT, IMG_BITCODE, IMG_CUBIN, IMG_FATBINARY, IMG_PTX = range(6)
IMG_SPIRV = IMG_SYCLBIN = 6  # upstream's meaning, and Intel's
IMAGE_EXTENSIONS = {"o": 1, "bc": 2, "cubin": 3, "fatbin": 4, "s": 5}
OFFLOAD_KINDS = {"none": 0, "openmp": 1, "cuda": 2, "hip": 4, "sycl": 8, "openacc": 16}
# HIP was 3 until the kinds became bits, with no change of version.
KIND_NAMES = {3: "hip"} | {number: name for name, number in OFFLOAD_KINDS.items()}
OIF_METADATA = 1


class HeaderRecord(NamedTuple):
    """The start of a binary."""

    Magic: bytes
    Version: int
    Size: int
    EntriesOffset: int
    EntriesCount: int


HEADER = Layout(
    "offload binary header",
    HeaderRecord,
    Struct(
        "Magic" / Bytes(4),
        "Version" / Int32ul,
        "Size" / Int64ul,
        "EntriesOffset" / Int64ul,
        "EntriesCount" / Int64ul,  # in version 1, the size of the one entry
    ),
)


class EntryRecord(NamedTuple):
    """A row of the table of entries. Its offsets count from the header."""

    TheImageKind: int
    TheOffloadKind: int
    Flags: int
    StringOffset: int
    NumStrings: int
    ImageOffset: int
    ImageSize: int


ENTRY = Layout(
    "offload binary entry",
    EntryRecord,
    Struct(
        "TheImageKind" / Int16ul,
        "TheOffloadKind" / Int16ul,
        "Flags" / Int32ul,
        "StringOffset" / Int64ul,
        "NumStrings" / Int64ul,
        "ImageOffset" / Int64ul,
        "ImageSize" / Int64ul,
    ),
)


class StringPair(NamedTuple):
    """A key and a value of version 1, where a NUL ends each."""

    KeyOffset: int
    ValueOffset: int


class SizedStringPair(NamedTuple):
    """A key and a value of version 2, where the value may hold NULs."""

    KeyOffset: int
    ValueOffset: int
    ValueSize: int


_PAIR = Struct("KeyOffset" / Int64ul, "ValueOffset" / Int64ul)
STRING_ENTRY: dict[int, Layout[StringPair | SizedStringPair]] = {
    1: Layout("string entry", StringPair, _PAIR),
    2: Layout("string entry", SizedStringPair, _PAIR + Struct("ValueSize" / Int64ul)),
}


class SymbolRecord(NamedTuple):
    """A name in the value of a SYCL image's key `symbols` (llvm/Frontend/Offloading/Utility.h)."""

    OffsetToSymbol: int
    SymbolSize: int


SYMBOL_COUNT = Layout("symbol count", Number, Struct("value" / Int32ul))
SYMBOL = Layout("symbol", SymbolRecord, Struct("OffsetToSymbol" / Int32ul, "SymbolSize" / Int32ul))

_NOT_ZERO = re.compile(rb"[^\0]")
# Entries may share strings, but not so often that reading them outgrows the file.
_MAX_SHARING = 64


class Entry(NamedTuple):
    """One image, with its kinds and its keys."""

    image_kind: int
    offload_kind: int
    flags: int
    strings: dict[str, str]
    image: Region


class Binary(NamedTuple):
    """One binary's entries, and all its bytes."""

    version: int
    entries: list[Entry]
    stored: Region


def parse(data: Region) -> Iterator[Binary]:
    """Yield each binary of a row. Linkers may put zeros between them."""
    position, end = data.start, data.start + data.size
    while match := _NOT_ZERO.search(data.buffer, position, end):
        offset = match.start() - data.start
        with within(f"offload binary at {offset:#x}"):
            binary = _binary(data.slice(offset, len(data) - offset, HEADER.name))
        yield binary
        position = match.start() + len(binary.stored)


def _binary(data: Region) -> Binary:
    magic, version, size, entries_offset, count = HEADER.parse(data)
    if magic != MAGIC:
        raise FormatError(f"starts with {magic.hex()}, not {MAGIC.hex()}")
    if version not in STRING_ENTRY:
        raise UnsupportedError(f"has the unknown version {version}")
    if size < HEADER.size + ENTRY.size or not count:
        raise FormatError("has no entry")
    if version == 1 and count != ENTRY.size:
        raise FormatError(f"its entry has {count} bytes, not {ENTRY.size}")
    stored = data.slice(0, size, "its content")
    table = stored.slice(entries_offset, count * (1 if version == 1 else ENTRY.size), "entry table")
    entries, budget = [], size * _MAX_SHARING
    for record in ENTRY.parse_table(table.view()):
        strings = {}
        for key, value in _strings(stored, version, record.StringOffset, record.NumStrings):
            strings[key] = value
            budget -= len(key) + len(value) + _MAX_SHARING
            if budget < 0:
                raise FormatError("its strings overlap")
        image = stored.slice(record.ImageOffset, record.ImageSize, "image")
        entries.append(
            Entry(record.TheImageKind, record.TheOffloadKind, record.Flags, strings, image)
        )
    # A size that is too large would hide the next binaries of the row.
    end = align(max(e.image.start + len(e.image) for e in entries) - stored.start, ALIGNMENT)
    if end < size and stored.slice(end, size - end, "padding").head(len(MAGIC)) == MAGIC:
        raise FormatError(f"its size, {size}, takes in the next binary")
    return Binary(version, entries, stored)


def _strings(binary: Region, version: int, offset: int, count: int) -> Iterator[tuple[str, str]]:
    layout = STRING_ENTRY[version]
    for pair in layout.parse_table(binary.slice(offset, count * layout.size, "strings").view()):
        if isinstance(pair, StringPair):
            value = binary.string(pair.ValueOffset, "value")
        else:
            value = decode_name(binary.slice(pair.ValueOffset, pair.ValueSize, "value").read())
        yield binary.string(pair.KeyOffset, "key"), value


def is_symbol_table(value: str) -> bool:
    """Tell whether the value of the key `symbols` is a table, as after LLVM 22, and not text."""
    return encode_name(value[: SYMBOL_COUNT.size])[2 : SYMBOL_COUNT.size] == b"\0\0"


def symbols(value: str) -> list[str]:
    """Return the kernels in such a table, by which upstream's SYCL runtime finds an image."""
    data = Region(encode_name(value))
    size = SYMBOL_COUNT.parse(data).value * SYMBOL.size
    records = SYMBOL.parse_table(data.slice(SYMBOL_COUNT.size, size, "symbol table").view())
    if sum(record.SymbolSize for record in records) > len(data):
        raise FormatError("its symbols overlap")
    return [decode_name(data.slice(*record, "symbol").read()) for record in records]


def build(
    image: list[Piece],
    image_kind: int,
    offload_kind: int,
    strings: Mapping[str, str],
    flags: int = 0,
) -> list[Piece]:
    """Return one binary of version 1, which every release reads, in the same bytes as LLVM's."""
    pairs = [(encode_name(key), encode_name(value)) for key, value in strings.items()]
    table, offsets = _string_table({text for pair in pairs for text in pair})
    pairs_at = HEADER.size + ENTRY.size
    table_at = pairs_at + len(pairs) * STRING_ENTRY[1].size
    image_at, size = align(table_at + len(table), ALIGNMENT), total_size(image)
    total = align(image_at + size, ALIGNMENT)
    head = [
        HEADER.pack(MAGIC, 1, total, HEADER.size, ENTRY.size),
        ENTRY.pack(image_kind, offload_kind, flags, pairs_at, len(pairs), image_at, size),
        *(STRING_ENTRY[1].pack(table_at + offsets[k], table_at + offsets[v]) for k, v in pairs),
        table,
    ]
    return [b"".join(head).ljust(image_at, b"\0"), *image, bytes(total - image_at - size)]


def _string_table(texts: set[bytes]) -> tuple[bytes, dict[bytes, int]]:
    """Return the table and each string's offset. A string that ends another shares its bytes.

    Sorted from their ends, each follows any string that it is the tail of.
    """
    table, offsets = bytearray(1), {b"": 0}
    for text in sorted(texts - {b""}, key=lambda text: text[::-1], reverse=True):
        if b"\0" in text:
            raise UnsupportedError("an offload binary of version 1 cannot hold a NUL in a string")
        if not table.endswith(text + b"\0"):
            table += text + b"\0"
        offsets[text] = len(table) - len(text) - 1
    return bytes(table), offsets
