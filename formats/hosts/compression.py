"""Unpacking gzip, bzip2, xz and zstd files in bounded memory. A cut one is always an error.

The libraries' file classes either end in silence at a cut or at a damaged second stream, or read in
portions too small for a thread. So their decompressors are driven here.
"""

import bz2
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import Protocol

from construct import Int32ul, Padding, Struct

from ..base import zstd
from ..base.errors import FormatError
from ..base.layout import Layout, Number
from ..base.region import Region
from . import compression_of
from .stream import Chunks, Stream

PIECE = 1 << 20
_INPUT = 256 << 10
_MAGIC_SIZE = 10
XZ_MEMORY = 1 << 30  # `xz -9` needs 65 MiB
_ZSTD_BLOCK = 128 << 10  # the most that one block unpacks to
_SKIPPABLE = Layout("skippable zstd frame", Number, Struct(Padding(4), "value" / Int32ul))


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...

    @property
    def unused_data(self) -> bytes: ...

    def decompress(self, data: bytes | memoryview, max_length: int, /) -> bytes: ...


class _Gzip:
    """zlib's decompressor, made to keep its unread input as those of bz2 and lzma do."""

    def __init__(self) -> None:
        self._inflate = zlib.decompressobj(16 + zlib.MAX_WBITS)
        self.eof, self.unused_data = False, b""

    def decompress(self, data: bytes | memoryview, max_length: int, /) -> bytes:
        inflate = self._inflate
        piece = inflate.decompress(inflate.unconsumed_tail + data, max_length)
        self.eof, self.unused_data = inflate.eof, inflate.unused_data
        return piece


_DECOMPRESSORS: dict[str, Callable[[], _Decompressor]] = {
    "gzip": _Gzip,
    "bzip2": bz2.BZ2Decompressor,
    "xz": lambda: lzma.LZMADecompressor(memlimit=XZ_MEMORY),
}


def unpacked(chunks: Chunks, piece: int = PIECE) -> Iterator[bytes | memoryview]:
    """Yield the content of a compressed file in parts of about `piece` bytes; or else the file."""
    stream = Stream(chunks)
    name = compression_of(stream.peek(_MAGIC_SIZE))
    if name is None:
        yield from stream.rest()
    elif name == "zstd":
        yield from _frames(stream, piece)
    else:
        yield from _streams(stream, name, piece)


def head(chunks: Chunks, size: int) -> bytes:
    """Return the first `size` bytes of the content, and unpack little more."""
    return Stream(unpacked(chunks, size)).peek(size)


def _streams(stream: Stream, name: str, piece: int) -> Iterator[bytes]:
    """Yield the content of one stream after another. Zeros may lie between and after them."""
    pending = b""
    while pending or not stream.at_end():
        if not (pending := (pending or bytes(stream.some(_INPUT))).lstrip(b"\0")):
            continue
        decompressor = _DECOMPRESSORS[name]()
        data: bytes | memoryview = pending
        while True:
            try:
                part = decompressor.decompress(data, piece)
            except (zlib.error, lzma.LZMAError, OSError) as error:
                raise FormatError(f"damaged {name} data ({error})") from None
            yield part
            if decompressor.eof:
                break
            if len(part) == piece:  # more may come of the input that it has
                data = b""
            elif not (data := stream.some(_INPUT)):
                raise FormatError(f"truncated: the {name} data ends after {stream.position} bytes")
        pending = decompressor.unused_data


def _frames(stream: Stream, piece: int) -> Iterator[bytes]:
    """Yield the content of zstd frames (RFC 8878), a few blocks at a time.

    zstandard's decompressor takes no limit on its output, so the limit is on the blocks it is fed.
    """
    import zstandard

    context = zstd.decompressor()
    try:
        while start := stream.peek(zstd.MAX_HEADER):
            if compression_of(start) != "zstd":
                raise FormatError(f"damaged zstd data: no frame starts at {stream.position:#x}")
            if not start.startswith(zstd.MAGIC):  # a skippable frame
                size = _SKIPPABLE.parse(Region(stream.read(_SKIPPABLE.size))).value
                stream.skip_to(stream.position + size)
                continue
            has_checksum = zstandard.get_frame_parameters(start).has_checksum
            frame = context.decompressobj()
            blocks, is_last = [stream.read(zstandard.frame_header_size(start))], False
            while not is_last:
                size, is_last = zstd.block_size(stream.peek(zstd.BLOCK_HEADER))
                blocks.append(stream.read(size))
                if is_last or len(blocks) * _ZSTD_BLOCK >= piece:
                    yield frame.decompress(b"".join(blocks))
                    blocks = []
            if has_checksum:
                yield frame.decompress(stream.read(zstd.CHECKSUM))
    except zstandard.ZstdError as error:
        raise zstd.failure(error) from None
