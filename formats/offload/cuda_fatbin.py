"""CUDA fatbins. NVIDIA does not document them: the names are ours, and cuobjdump is the judge."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from construct import Bytes, Int16ul, Int32ul, Int64ul, Struct

from ..base import limits, zstd
from ..base.errors import FormatError, UnsupportedError
from ..base.layout import Layout
from ..base.pieces import Piece, total_size
from ..base.region import CHUNK, Region, align

MAGIC = b"\x50\xed\x55\xba"
VERSION = 1
ALIGNMENT = 8
KIND_PTX, KIND_CUBIN, KIND_LTO = 1, 2, 8
FLAG_64_BIT, FLAG_LINUX, FLAG_LZ4, FLAG_ZSTD, FLAG_SM_100 = 0x1, 0x10, 0x2000, 0x8000, 0x1000000
SUFFIX_FLAGS = {"a": 0x100000, "f": 0x200000}
COMPRESSION_FLAGS = {"lz4": FLAG_LZ4, "zstd": FLAG_ZSTD}


class HeaderRecord(NamedTuple):
    """The start of a fatbin. `size` counts the entries that follow."""

    magic: bytes
    version: int
    header_size: int
    size: int


HEADER = Layout(
    "fatbin header",
    HeaderRecord,
    Struct("magic" / Bytes(4), "version" / Int16ul, "header_size" / Int16ul, "size" / Int64ul),
)


class EntryRecord(NamedTuple):
    """The start of an entry."""

    kind: int
    version: int
    header_size: int
    padded_size: int
    compressed_size: int
    options_offset: int
    code_minor: int
    code_major: int
    sm: int
    identifier_offset: int
    identifier_size: int
    flags: int
    key: int
    unpacked_size: int


# Offsets count from the entry. The strings lie between this record and `header_size`.
ENTRY = Layout(
    "fatbin entry",
    EntryRecord,
    Struct(
        "kind" / Int16ul,
        "version" / Int16ul,
        "header_size" / Int32ul,
        "padded_size" / Int64ul,
        "compressed_size" / Int32ul,
        "options_offset" / Int32ul,  # of a STRING
        "code_minor" / Int16ul,
        "code_major" / Int16ul,
        "sm" / Int32ul,
        "identifier_offset" / Int32ul,
        "identifier_size" / Int32ul,
        "flags" / Int64ul,
        "key" / Int64ul,
        "unpacked_size" / Int64ul,
    ),
)


class StringRecord(NamedTuple):
    """The place of an entry's options."""

    offset: int
    size: int


STRING = Layout("fatbin entry options", StringRecord, Struct("offset" / Int32ul, "size" / Int32ul))

_ENTRY_VERSION = 0x101
_SIGNATURE = HEADER.build(magic=MAGIC, version=VERSION, header_size=HEADER.size)[
    : HEADER.offsets["size"]
]
_NOT_ZERO = re.compile(rb"[^\0]")
_LZ4_MAX_RATIO, LZ4_MAX_SIZE = 255, 0x7E000000


class Header(NamedTuple):
    """What an entry says about its code."""

    kind: int
    sm: int
    code_version: tuple[int, int]
    flags: int
    identifier: bytes = b""
    # With the byte after them: a NUL after text, but in a cubin's attributes the last of the data.
    options: bytes = b""
    key: int = 0  # not zero where the code is scrambled
    unpacked_size: int = 0  # zero if it is not compressed

    @property
    def processor(self) -> str:
        return f"sm_{self.sm}" + "".join(s for s, bit in SUFFIX_FLAGS.items() if self.flags & bit)

    @property
    def compression(self) -> str | None:
        named = (name for name, bit in COMPRESSION_FLAGS.items() if self.flags & bit)
        return next(named, None) if self.unpacked_size else None

    @property
    def is_opaque(self) -> bool:
        """Whether only NVIDIA's tools can unpack the code."""
        return bool(
            self.kind == KIND_LTO or self.key or (self.unpacked_size and not self.compression)
        )

    def stored_as(self, compression: str | None, unpacked_size: int = 0) -> "Header":
        flags = self.flags & ~(FLAG_LZ4 | FLAG_ZSTD) | COMPRESSION_FLAGS.get(compression or "", 0)
        return self._replace(flags=flags, unpacked_size=unpacked_size)


class Entry(NamedTuple):
    header: Header
    stored: Region


class Fatbin(NamedTuple):
    stored: Region
    entries: list[Entry]


def parse(data: Region, offset: int = 0) -> Fatbin:
    header = HEADER.parse(data, offset)
    if header.magic != MAGIC or header.header_size < HEADER.size:
        raise FormatError(f"no fatbin header at {offset:#x}: damaged")
    if header.version != VERSION:
        raise UnsupportedError(f"the fatbin at {offset:#x} has version {header.version}, not 1")
    stored = data.slice(offset, header.header_size + header.size, "fatbin")
    entries, at = [], header.header_size
    try:
        while at < len(stored):
            entry, at = _entry(stored, at)
            entries.append(entry)
    except FormatError as error:
        raise error.at(f"fatbin at {offset:#x}, entry {len(entries)}") from None
    return Fatbin(stored, entries)


def parse_all(data: Region) -> Iterator[Fatbin]:
    """The fatbins of a file or section. Zeros may lie between them."""
    view, offset = data.view(), 0
    while match := _NOT_ZERO.search(view, offset):
        fatbin = parse(data, match.start())
        yield fatbin
        offset = match.start() + len(fatbin.stored)
        if offset // CHUNK > match.start() // CHUNK:
            data.release()


def search(data: Region) -> Iterator[Fatbin]:
    """The fatbins among other data, where only a sound chain of entries tells them from chance."""
    offset, allowance = 0, limits.sharing(len(data), "its fatbins")
    while (offset := data.find(_SIGNATURE, offset)) >= 0:
        try:
            fatbin = parse(data, offset)
        except FormatError:
            left = len(data) - offset
            if left >= HEADER.size and (size := HEADER.parse(data, offset).size) < left:
                allowance.spend(size)
            offset += len(_SIGNATURE)
            continue
        if fatbin.entries:
            yield fatbin
        offset += len(fatbin.stored)


def whole_entries(fatbin: Region) -> Iterator[tuple[Header, Region]]:
    """Each entry with all its bytes: record, strings, code and padding."""
    start = HEADER.parse(fatbin).header_size
    while start < len(fatbin):
        entry, end = _entry(fatbin, start)
        yield entry.header, fatbin.slice(start, end - start, "entry")
        start = end


def _entry(fatbin: Region, offset: int) -> tuple[Entry, int]:
    """With the offset of the next."""
    record = ENTRY.parse(fatbin, offset)
    if record.header_size < ENTRY.size or not record.kind:
        raise FormatError("the header is damaged")
    head = fatbin.slice(offset, record.header_size, "header")
    stored = fatbin.slice(offset + len(head), record.padded_size, "code")
    end = offset + len(head) + len(stored)
    options = b""
    if record.options_offset:
        place = STRING.parse(head, record.options_offset)
        size = place.size + (place.offset + place.size < len(head))
        options = head.slice(place.offset, size, "options").read().ljust(place.size + 1, b"\0")
    if record.compressed_size:
        stored = stored.slice(0, record.compressed_size, "compressed code")
        if not 0 < record.unpacked_size <= zstd.MAX_CONTENT_SIZE:
            raise FormatError(f"the unpacked size, {record.unpacked_size}, is damaged")
    header = Header(
        record.kind,
        record.sm,
        (record.code_major, record.code_minor),
        record.flags,
        head.slice(record.identifier_offset, record.identifier_size, "identifier").read(),
        options,
        record.key,
        record.unpacked_size if record.compressed_size else 0,
    )
    if header.kind == KIND_PTX and not (header.unpacked_size or header.key):
        length = stored.find(b"\0")
        stored = stored if length < 0 else stored.slice(0, length, "code")
    return Entry(header, stored), end


def unpack(entry: Entry) -> Iterator[bytes]:
    """The code of a compressed entry. PTX ends at its first NUL."""
    header, stored = entry
    if header.compression == "lz4":
        chunks = iter([_lz4_decompress(stored, header.unpacked_size)])
    else:
        chunks = zstd.decompress(stored.chunks(), header.unpacked_size)
    ended = False
    for chunk in chunks:  # to the last, where damage shows
        if not ended:
            end = chunk.find(b"\0") if header.kind == KIND_PTX else -1
            ended = end >= 0
            yield chunk[:end] if ended else chunk


def _lz4_decompress(stored: Region, size: int) -> bytes:
    import lz4.block

    if size > min(len(stored) * _LZ4_MAX_RATIO, LZ4_MAX_SIZE):
        raise FormatError(f"damaged LZ4 data: {len(stored)} bytes cannot hold {size}")
    try:
        content: bytes = lz4.block.decompress(stored.view(), uncompressed_size=size)
    except lz4.block.LZ4BlockError:
        raise FormatError("damaged LZ4 data") from None
    if len(content) != size:
        raise FormatError(f"damaged LZ4 data: {size} bytes expected, {len(content)} found")
    return content


def lz4_compress(content: bytes) -> bytes:
    import lz4.block

    return bytes(lz4.block.compress(content, store_size=False))


def build(entries: Sequence[tuple[Header, Piece]]) -> list[Piece]:
    """One fatbin. Each piece is code as it is stored; plain PTX gets its NUL here."""
    pieces = [piece for header, stored in entries for piece in build_entry(header, stored)]
    size = total_size(pieces)
    return [HEADER.build(magic=MAGIC, version=VERSION, header_size=HEADER.size, size=size), *pieces]


def rebuild(fatbin: Region, entries: Sequence[Piece]) -> list[Piece]:
    """`fatbin` with other entries, or itself if they are the ones that it has."""
    header, size = HEADER.parse(fatbin), total_size(entries)
    if size == header.size and all(
        isinstance(piece, Region) and piece.buffer is fatbin.buffer for piece in entries
    ):
        return [fatbin]
    rest = fatbin.slice(HEADER.size, header.header_size - HEADER.size, HEADER.name).read()
    return [HEADER.pack(*header._replace(size=size)) + rest, *entries]


def _padded(string: bytes) -> bytes:
    return string.ljust(align(len(string), ALIGNMENT), b"\0")


def build_entry(header: Header, stored: Piece, before: Region | None = None) -> list[Piece]:
    """From `before`, the same entry in another form, it takes all but the sizes and flags."""
    size = len(stored)
    if header.unpacked_size and size >> 32:
        raise UnsupportedError("a compressed fatbin entry holds less than 4 GiB")
    terminated = header.kind == KIND_PTX and not (header.unpacked_size or header.key)
    padded_size = align(size + terminated, ALIGNMENT)
    form = {
        "padded_size": padded_size,
        "compressed_size": size if header.unpacked_size else 0,
        "flags": header.flags,
        "unpacked_size": header.unpacked_size,
    }
    if before:
        old = ENTRY.parse(before)
        strings = before.slice(ENTRY.size, old.header_size - ENTRY.size, "header").read()
        return [ENTRY.pack(*old._replace(**form)) + strings, stored, bytes(padded_size - size)]
    strings = _padded(header.identifier + b"\0") if header.identifier else b""
    options_offset = ENTRY.size + len(strings) if header.options else 0
    if header.options:
        strings += STRING.build(offset=options_offset + STRING.size, size=len(header.options) - 1)
        strings += _padded(header.options)
    record = ENTRY.build(
        kind=header.kind,
        version=_ENTRY_VERSION,
        header_size=ENTRY.size + len(strings),
        options_offset=options_offset,
        code_major=header.code_version[0],
        code_minor=header.code_version[1],
        sm=header.sm,
        identifier_offset=ENTRY.size if header.identifier else 0,
        identifier_size=len(header.identifier),
        key=header.key,
        **form,
    )
    return [record + strings, stored, bytes(padded_size - size)]
