"""Zstandard frames that state their content size, which the SYCL runtime insists on."""

from collections.abc import Iterable, Iterator

from .errors import FormatError, UnsupportedError
from .region import CHUNK

MAGIC = b"\x28\xb5\x2f\xfd"
MAX_HEADER = 18
MAX_CONTENT_SIZE = 16 << 30
_THREADED_FROM = 2 * CHUNK


def content_size(head: bytes) -> int:
    import zstandard

    try:
        size = zstandard.frame_content_size(head)
    except zstandard.ZstdError:
        raise FormatError("the zstd frame header is damaged") from None
    if size < 0:
        raise FormatError("the zstd frame does not state its content size")
    if size > MAX_CONTENT_SIZE:
        raise UnsupportedError(
            f"the zstd frame unpacks to {size} bytes; the limit is {MAX_CONTENT_SIZE >> 30} GiB"
        )
    return size


class _Reader:
    """The `read` that zstandard pulls its input through."""

    def __init__(self, chunks: Iterable[bytes | memoryview]) -> None:
        self._chunks = iter(chunks)

    def read(self, _size: int) -> bytes:
        return bytes(next(self._chunks, b""))


def decompress(chunks: Iterable[bytes | memoryview], size: int) -> Iterator[bytes]:
    """The content, which must be `size` bytes, in pieces of bounded length."""
    import zstandard

    source = _Reader(chunks)
    reader = zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True)  # type: ignore[arg-type]
    total = 0
    try:
        while total <= size and (chunk := reader.read(min(CHUNK, size - total + 1))):
            total += len(chunk)
            yield chunk
    except zstandard.ZstdError as error:
        raise FormatError(f"damaged zstd data ({error})") from None
    if total != size:
        found = "more" if total > size else total
        raise FormatError(f"damaged zstd data: {size} bytes expected, {found} found")


def compress(chunks: Iterable[bytes | memoryview], size: int, level: int) -> Iterator[bytes]:
    """One frame. Its bytes do not depend on the number of cores."""
    import zstandard

    threads = -1 if size >= _THREADED_FROM else 0
    compressor = zstandard.ZstdCompressor(level=level, threads=threads)
    if size <= CHUNK:
        yield compressor.compress(b"".join(chunks))
        return
    stream = compressor.compressobj(size=size)
    for chunk in chunks:
        yield stream.compress(chunk)
    yield stream.flush()
