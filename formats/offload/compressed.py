"""Compressed bundles, versions 1 to 3, as llvm/lib/Object/OffloadBundle.cpp defines them."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from construct import Bytes, Int16ul, Int32ul, Int64ul, Struct

from ..base import zstd
from ..base.errors import FormatError, UnsupportedError
from ..base.layout import Layout
from ..base.region import Region

MAGIC = b"CCOB"
METHODS = ("zlib", "zstd")
HASH_SIZE = 8  # the leading bytes of the content's MD5
DEFAULT_LEVEL = 3
_FEED, _DRAIN = 1 << 14, 1 << 20

_NAME = "compressed bundle header"
_START = Struct("Magic" / Bytes(4), "Version" / Int16ul, "Method" / Int16ul)


class _Start(NamedTuple):
    """The fields that all versions of the header share."""

    Magic: bytes
    Version: int
    Method: int


class FirstHeader(NamedTuple):
    """The header of version 1, which does not state the size of the file."""

    Magic: bytes
    Version: int
    Method: int
    UncompressedFileSize: int
    Hash: bytes


class SizedHeader(NamedTuple):
    """The header of versions 2 and 3, which differ in the width of the sizes."""

    Magic: bytes
    Version: int
    Method: int
    FileSize: int
    UncompressedFileSize: int
    Hash: bytes


_COMMON = Layout(_NAME, _Start, _START)
_HASH = Struct("Hash" / Bytes(HASH_SIZE))
_SIZES_32 = Struct("FileSize" / Int32ul, "UncompressedFileSize" / Int32ul)
_SIZES_64 = Struct("FileSize" / Int64ul, "UncompressedFileSize" / Int64ul)
HEADERS: dict[int, Layout[FirstHeader | SizedHeader]] = {
    1: Layout(_NAME, FirstHeader, _START + Struct("UncompressedFileSize" / Int32ul) + _HASH),
    2: Layout(_NAME, SizedHeader, _START + _SIZES_32 + _HASH),
    3: Layout(_NAME, SizedHeader, _START + _SIZES_64 + _HASH),
}


class Compressed(NamedTuple):
    """A compressed bundle that is not yet unpacked."""

    version: int
    method: str
    size: int  # of the content
    hash: bytes
    stream: Region
    stored: Region  # the header and the stream


def parse(data: Region) -> Compressed:
    """Return the compressed bundle at the start of `data`."""
    _, version, method = _COMMON.parse(data)
    if version not in HEADERS:
        raise UnsupportedError(f"compressed bundle version {version} is not one of 1 to 3")
    if method >= len(METHODS):
        raise UnsupportedError(f"compression method {method} is neither zlib nor zstd")
    layout = HEADERS[version]
    header = layout.parse(data)
    size = header.UncompressedFileSize
    if size > zstd.MAX_CONTENT_SIZE:
        limit = zstd.MAX_CONTENT_SIZE >> 30
        raise UnsupportedError(f"the bundle unpacks to {size} bytes; the limit is {limit} GiB")
    if isinstance(header, SizedHeader):
        length = header.FileSize - layout.size
    else:  # it states no length
        rest = data.slice(layout.size, len(data) - layout.size, "compressed bundle")
        length = zstd.stream_size(rest) if METHODS[method] == "zstd" else _zlib_size(rest, size)
    stream = data.slice(layout.size, length, "compressed bundle")
    stored = data.slice(0, layout.size + length, "compressed bundle")
    return Compressed(version, METHODS[method], size, header.Hash, stream, stored)


def build_header(
    version: int, stream_size: int, size: int, digest: bytes, method: str = "zstd"
) -> bytes:
    """Return the header for a stream of `stream_size` bytes that unpacks to `size` bytes."""
    layout = HEADERS[version]
    if not fits(version, max(size, layout.size + stream_size)):
        raise UnsupportedError(f"version {version} of the compressed bundle holds less than 4 GiB")
    return layout.build(
        Magic=MAGIC,
        Version=version,
        Method=METHODS.index(method),
        UncompressedFileSize=size,
        Hash=digest[:HASH_SIZE],
        **({"FileSize": layout.size + stream_size} if version > 1 else {}),
    )


def compress(
    chunks: Iterable[bytes | memoryview], size: int, method: str, level: int
) -> Iterator[bytes]:
    """Yield the stream for the `size` bytes of `chunks`. `method` is one of `METHODS`."""
    if method == "zstd":
        yield from zstd.compress(chunks, size, level, long_distance=True)
        return
    import zlib

    state = zlib.compressobj(min(max(level, 1), zlib.Z_BEST_COMPRESSION))
    yield from map(state.compress, chunks)
    yield state.flush()


def fits(version: int, size: int) -> bool:
    """Tell whether a version's header can state this size."""
    return version >= 3 or size < 1 << 32


def reader(bundle: Compressed) -> Callable[[int], bytes]:
    """Return a function that unpacks up to so many more bytes, and gives none at the end."""
    return zstd.reader(bundle.stream) if bundle.method == "zstd" else _Inflater(bundle.stream).read


def content(bundle: Compressed) -> Iterator[bytes]:
    """Yield the whole content, and raise `FormatError` unless it has the size stated."""
    read, left = reader(bundle), bundle.size
    while left and (chunk := read(min(left, _DRAIN))):
        left -= len(chunk)
        yield chunk
    if left or read(1):
        raise wrong_size(bundle)


def wrong_size(bundle: Compressed) -> FormatError:
    """Return the error for a stream that does not unpack to the size stated."""
    return FormatError(f"damaged {bundle.method} data: it is not the {bundle.size} bytes stated")


def digest(chunks: Iterable[bytes | memoryview]) -> bytes:
    """Return the hash that the header holds for this content."""
    from hashlib import md5

    state = md5(usedforsecurity=False)
    for chunk in chunks:
        state.update(chunk)
    return state.digest()[:HASH_SIZE]


class _Inflater:
    def __init__(self, stream: Region) -> None:
        import zlib

        self._view, self._state = stream.view(), zlib.decompressobj()
        self.position = 0

    def read(self, size: int) -> bytes:
        """Return up to `size` more bytes of the content; none at its end."""
        import zlib

        while not self._state.eof:
            feed = self._view[self.position : self.position + _FEED]
            try:
                chunk = self._state.decompress(feed, size)
            except zlib.error as error:
                raise FormatError(f"damaged zlib data ({error})") from None
            left = self._state.unused_data if self._state.eof else self._state.unconsumed_tail
            self.position += len(feed) - len(left)
            if chunk:
                return chunk
            if not feed:
                raise FormatError("damaged zlib data: truncated")
        return b""


def _zlib_size(data: Region, limit: int) -> int:
    """Return the size of the zlib stream that starts `data`, which only inflating it shows."""
    inflater = _Inflater(data)
    while chunk := inflater.read(_DRAIN):
        limit -= len(chunk)
        if limit < 0:
            raise FormatError("damaged zlib data: there is more than the header states")
    return inflater.position
