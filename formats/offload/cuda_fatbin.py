"""CUDA fatbins. NVIDIA does not document them: the names are ours, and cuobjdump is the judge."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from construct import Bytes, Int16ul, Int32ul, Int64ul, Struct

from ..base import zstd
from ..base.errors import FormatError, UnsupportedError
from ..base.layout import Layout
from ..base.region import CHUNK, Region

MAGIC = b"\x50\xed\x55\xba"
VERSION = 1
ENTRY_VERSION = 0x0101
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

_NOT_ZERO = re.compile(rb"[^\0]")


class Header(NamedTuple):
    """What an entry says about its code."""

    kind: int
    sm: int
    code_version: tuple[int, int]
    flags: int
    identifier: bytes = b""
    # This includes the byte past the stated size: a NUL after text, or for a cubin more data.
    options: bytes = b""
    key: int = 0  # not zero where the code is scrambled
    unpacked_size: int = 0  # zero if it is not compressed

    @property
    def processor(self) -> str:
        """The processor with its suffix, such as `sm_90a`."""
        return f"sm_{self.sm}" + "".join(s for s, bit in SUFFIX_FLAGS.items() if self.flags & bit)

    @property
    def compression(self) -> str | None:
        """`lz4` or `zstd`; None if the code is plain or its method is unknown."""
        named = (name for name, bit in COMPRESSION_FLAGS.items() if self.flags & bit)
        return next(named, None) if self.unpacked_size else None

    @property
    def is_opaque(self) -> bool:
        """Whether only NVIDIA's tools can unpack the code."""
        return bool(
            self.kind == KIND_LTO or self.key or (self.unpacked_size and not self.compression)
        )

    def stored_as(self, compression: str | None, unpacked_size: int = 0) -> "Header":
        """Return the header of the same code with another compression, or with none."""
        flags = self.flags & ~(FLAG_LZ4 | FLAG_ZSTD) | COMPRESSION_FLAGS.get(compression or "", 0)
        return self._replace(flags=flags, unpacked_size=unpacked_size)


class Entry(NamedTuple):
    """An entry's header, and its code as it is stored."""

    header: Header
    stored: Region


class Fatbin(NamedTuple):
    """A fatbin's bytes, and the entries in them."""

    stored: Region
    entries: list[Entry]


def parse(data: Region, offset: int = 0) -> Fatbin:
    """Return the fatbin at `offset`."""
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
    """Yield the fatbins of a file or section. Zeros may lie between them."""
    view, offset = data.view(), 0
    while match := _NOT_ZERO.search(view, offset):
        fatbin = parse(data, match.start())
        yield fatbin
        offset = match.start() + len(fatbin.stored)
        if offset // CHUNK > match.start() // CHUNK:
            data.release()


def is_start(data: Region) -> bool:
    """Return whether a fatbin follows the magic number, sound or not, and not just any data."""
    if len(data) < HEADER.size + ENTRY.size:
        return False
    header, first = HEADER.parse(data), ENTRY.parse(data, HEADER.size)
    is_usual = (header.version, header.header_size) == (VERSION, HEADER.size)
    fits = ENTRY.size <= first.header_size <= header.size < len(data)
    return first.version == ENTRY_VERSION or (is_usual and fits)


def whole_entries(fatbin: Region) -> Iterator[tuple[Header, Region]]:
    """Yield each entry's header and all its bytes: record, strings, code and padding."""
    start = HEADER.parse(fatbin).header_size
    while start < len(fatbin):
        entry, end = _entry(fatbin, start)
        yield entry.header, fatbin.slice(start, end - start, "entry")
        start = end


def _entry(fatbin: Region, offset: int) -> tuple[Entry, int]:
    """Return the entry at `offset`, and the offset of the next."""
    record = ENTRY.parse(fatbin, offset)
    if record.header_size < ENTRY.size or not record.kind:
        raise FormatError("the header is damaged")
    head = fatbin.slice(offset, record.header_size, "header")
    stored = fatbin.slice(offset + len(head), record.padded_size, "code")
    end = offset + len(head) + len(stored)
    options = b""
    if record.options_offset:
        place = STRING.parse(head, record.options_offset)
        has_last_byte = place.offset + place.size < len(head)
        size = place.size + 1 if has_last_byte else place.size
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
    """Yield the code of a compressed entry. PTX ends at its first NUL."""
    header, stored = entry
    if header.compression == "lz4":
        from ..base import lz4_block  # a listing unpacks nothing

        chunks = lz4_block.decompress(stored, header.unpacked_size)
    else:
        chunks = zstd.decompress(stored.chunks(), header.unpacked_size)
    ended = False
    for chunk in chunks:  # to the last, where damage shows
        if not ended:
            end = chunk.find(b"\0") if header.kind == KIND_PTX else -1
            ended = end >= 0
            yield chunk[:end] if ended else chunk
