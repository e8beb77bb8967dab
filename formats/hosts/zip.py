"""Reading and writing zip files (PKWARE's APPNOTE.TXT).

`zipfile` reads the directory. It cannot copy a member without unpacking it, and its members share
one position in the file, so those are read and written here.
"""

import copy
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from construct import Int16ul, Int32ul, Int64ul, Struct

from ..base.errors import FormatError, UnsupportedError
from ..base.layout import Layout, RawLayout
from ..base.pieces import Piece
from ..base.region import Region

_SHARED = Struct(
    "version_needed" / Int16ul,
    "flags" / Int16ul,
    "method" / Int16ul,
    "time" / Int16ul,
    "date" / Int16ul,
    "crc" / Int32ul,
    "compressed_size" / Int32ul,
    "size" / Int32ul,
    "name_length" / Int16ul,
    "extra_length" / Int16ul,
)


class LocalHeader(NamedTuple):
    """The header before each member's data."""

    signature: int
    version_needed: int
    flags: int
    method: int
    time: int
    date: int
    crc: int
    compressed_size: int
    size: int
    name_length: int
    extra_length: int


LOCAL = Layout("local file header", LocalHeader, Struct("signature" / Int32ul) + _SHARED)
CENTRAL = RawLayout(
    "central directory header",
    Struct("signature" / Int32ul, "version_made_by" / Int16ul)
    + _SHARED
    + Struct(
        "comment_length" / Int16ul,
        "disk" / Int16ul,
        "internal_attributes" / Int16ul,
        "external_attributes" / Int32ul,
        "offset" / Int32ul,
    ),
)


class EndRecord(NamedTuple):
    """The record that ends the file, but for its comment."""

    signature: int
    disks: int
    entries_here: int
    entries: int
    size: int
    offset: int
    comment_length: int


END = Layout(
    "end of central directory",
    EndRecord,
    Struct(
        "signature" / Int32ul,
        "disks" / Int32ul,
        "entries_here" / Int16ul,
        "entries" / Int16ul,
        "size" / Int32ul,
        "offset" / Int32ul,
        "comment_length" / Int16ul,
    ),
)
END64 = RawLayout(
    "zip64 end of central directory, and its locator",
    Struct(
        "signature" / Int32ul,
        "record_size" / Int64ul,
        "version_made_by" / Int16ul,
        "version_needed" / Int16ul,
        "disks" / Int64ul,
        "entries_here" / Int64ul,
        "entries" / Int64ul,
        "size" / Int64ul,
        "offset" / Int64ul,
        "locator_signature" / Int32ul,
        "locator_disk" / Int32ul,
        "record_offset" / Int64ul,
        "disk_count" / Int32ul,
    ),
)
EXTRA = RawLayout("extra field", Struct("id" / Int16ul, "size" / Int16ul))

_LOCAL, _CENTRAL, _END = 0x04034B50, 0x02014B50, 0x06054B50
_END64, _LOCATOR, _END64_SIZE = 0x06064B50, 0x07064B50, 44
_ZIP64, _ZIP64_VERSION, _UNICODE_PATH = 1, 45, 0x7075
_ENCRYPTED_FLAG, _DESCRIPTOR_FLAG, _UTF8_FLAG = 0x1, 0x8, 0x800
_PIECE = 256 << 10
_FULL16, _FULL32 = 0xFFFF, 0xFFFFFFFF
_WIDE_FROM = _FULL32


class Member(NamedTuple):
    """A member to write, with its data already compressed."""

    entry: ZipInfo  # with the method, sizes and CRC of `stored`
    stored: Piece


def directory(data: Region) -> list[ZipInfo]:
    """Return the entries, and refuse the damage that `zipfile` lets pass."""
    try:
        with ZipFile(data.stream()) as file:
            entries, comment = file.infolist(), file.comment
    except (BadZipFile, ValueError, RuntimeError, OverflowError) as error:
        raise FormatError(f"damaged zip file: {error}") from None
    end = END.parse(data, max(len(data) - len(comment) - END.size, 0))
    if end.signature == _END and end.entries not in (len(entries) & _FULL16, _FULL16):
        raise FormatError(f"damaged zip file: it lists {len(entries)} of {end.entries} members")
    if not entries:
        raise FormatError("damaged zip file: its directory is empty")
    if sum(entry.compress_size for entry in entries) > len(data):
        raise FormatError("damaged zip file: its members overlap or do not fit")
    return entries


def stored(data: Region, entry: ZipInfo) -> Region:
    """Return a member's data as it is stored, without unpacking it."""
    if entry.flag_bits & _ENCRYPTED_FLAG:
        raise UnsupportedError("the zip member is encrypted")
    header, name = LOCAL.parse(data, entry.header_offset), _name(entry)
    start = entry.header_offset + LOCAL.size
    if header.signature != _LOCAL or data.slice(start, header.name_length, "name").read() != name:
        raise FormatError("damaged zip file: the member's header differs from the directory")
    start += header.name_length + header.extra_length
    return data.slice(start, entry.compress_size, "zip member")


def content(
    data: Region, entry: ZipInfo, on_read: Callable[[int], object] = int
) -> Iterator[bytes | memoryview]:
    """Yield a member's bytes, and then check them. `on_read` is told of the stored bytes read."""
    packed = stored(data, entry)
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise UnsupportedError(f"zip method {entry.compress_type} is neither stored nor deflate")
    inflater = zlib.decompressobj(-zlib.MAX_WBITS) if entry.compress_type == ZIP_DEFLATED else None
    size = crc = 0
    for chunk in packed.chunks():
        on_read(len(chunk))
        for piece in _inflated(inflater, chunk) if inflater else (chunk,):
            size, crc = size + len(piece), zlib.crc32(piece, crc)
            if size > entry.file_size:
                raise FormatError("is longer than the zip file states: damaged")
            yield piece
    if size < entry.file_size:
        raise FormatError("is shorter than the zip file states: damaged")
    if crc != entry.CRC:
        raise FormatError("damaged zip file: the member does not have its stated CRC")


def _inflated(inflater: "zlib._Decompress", chunk: bytes | memoryview) -> Iterator[bytes]:
    while not inflater.eof:
        try:
            piece = inflater.decompress(chunk, _PIECE)
        except zlib.error as error:
            raise FormatError(f"damaged zip file: {error}") from None
        yield piece
        if len(piece) < _PIECE:
            return
        chunk = inflater.unconsumed_tail


def _name(entry: ZipInfo) -> bytes:
    return entry.orig_filename.encode("utf-8" if entry.flag_bits & _UTF8_FLAG else "cp437")


def renamed(member: Member, name: str) -> Member:
    """Return the member under another name."""
    entry = copy.copy(member.entry)
    entry.filename = entry.orig_filename = name
    entry.extra = _without(_UNICODE_PATH, entry.extra)  # it repeats the old name
    if not name.isascii():
        entry.flag_bits |= _UTF8_FLAG
    return member._replace(entry=entry)


def build(members: Sequence[Member], comment: bytes = b"") -> list[Piece]:
    """Return a zip file of these members, with zip64 records where they are needed."""
    pieces: list[Piece] = []
    directory, offset = bytearray(), 0
    for entry, content in members:
        local, central = _headers(entry, offset)
        pieces += [local, content]
        directory += central
        offset += len(local) + len(content)
    count, size = len(members), len(directory)
    if count >= _FULL16 or offset + size >= _WIDE_FROM:
        directory += END64.pack(
            *(_END64, _END64_SIZE, _ZIP64_VERSION, _ZIP64_VERSION, 0, count, count, size, offset),
            *(_LOCATOR, 0, offset + size, 1),
        )
    count, size, offset = min(count, _FULL16), min(size, _FULL32), min(offset, _FULL32)
    end = END.pack(_END, 0, count, count, size, offset, len(comment))
    return [*pieces, bytes(directory), end + comment]


def _headers(entry: ZipInfo, offset: int) -> tuple[bytes, bytes]:
    name = _name(entry)
    numbers = (entry.file_size, entry.compress_size, offset)
    wide = max(numbers) >= _WIDE_FROM
    local_extra = extra = _without(_ZIP64, entry.extra)
    if wide:
        local_extra = _zip64((entry.file_size, entry.compress_size)) + extra
        extra = _zip64(numbers) + extra
    size, compressed_size, offset = (_FULL32,) * 3 if wide else numbers
    year, month, day, hour, minute, second = entry.date_time
    shared = {
        "version_needed": max(entry.extract_version, _ZIP64_VERSION if wide else 0),
        "flags": entry.flag_bits & ~_DESCRIPTOR_FLAG,
        "method": entry.compress_type,
        "time": hour << 11 | minute << 5 | second // 2,
        "date": (year - 1980) << 9 | month << 5 | day,
        "crc": entry.CRC,
        "compressed_size": compressed_size,
        "size": size,
        "name_length": len(name),
    }
    local = LOCAL.build(signature=_LOCAL, extra_length=len(local_extra), **shared)
    central = CENTRAL.build(
        signature=_CENTRAL,
        version_made_by=entry.create_system << 8 | entry.create_version,
        extra_length=len(extra),
        comment_length=len(entry.comment),
        internal_attributes=entry.internal_attr,
        external_attributes=entry.external_attr,
        offset=offset,
        **shared,
    )
    return local + name + local_extra, central + name + extra + entry.comment


def _zip64(numbers: Sequence[int]) -> bytes:
    body = b"".join(map(Int64ul.build, numbers))
    return EXTRA.pack(_ZIP64, len(body)) + body


def _without(unwanted: int, extra: bytes) -> bytes:
    kept = b""
    while len(extra) >= EXTRA.size:
        kind, size = EXTRA.unpack_from(extra)
        kept += b"" if kind == unwanted else extra[: EXTRA.size + size]
        extra = extra[EXTRA.size + size :]
    return kept
