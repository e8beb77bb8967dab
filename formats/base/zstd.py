"""Zstandard frames (RFC 8878) that state their content size, which the SYCL runtime insists on."""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from .errors import FormatError, UnsupportedError
from .region import CHUNK, Region

if TYPE_CHECKING:
    import zstandard

MAGIC = b"\x28\xb5\x2f\xfd"
MAX_HEADER = 18
MAX_CONTENT_SIZE = 16 << 30
# The most that the library takes, and so LLVM's tools. Its default for streams is only 128 MiB.
MAX_WINDOW = 2 << 30
PIECE = 256 << 10  # small enough for the allocator to reuse, which saves page faults
_THREADED_FROM = 2 * CHUNK
BLOCK_HEADER, CHECKSUM = 3, 4  # their sizes
_RLE_BLOCK = 1
# Each thread keeps its last decompressor, as the pages of a new one's window cost a fault each.
_idle, _MAX_IDLE = threading.local(), 16 << 20


def content_size(head: bytes) -> int:
    """Return the unpacked size that a frame states in its first `MAX_HEADER` bytes."""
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


def stream_size(data: Region) -> int:
    """Return the size of the frames that start `data`."""
    position = frame_size(data)
    while (rest := data.slice(position, len(data) - position, "zstd frame")).head(4) == MAGIC:
        position += frame_size(rest)
    return position


def frame_size(data: Region) -> int:
    """Return the size of the first frame, by its block headers (3.1.1.2)."""
    import zstandard

    head = data.head(MAX_HEADER)
    try:
        has_checksum = zstandard.get_frame_parameters(head).has_checksum
        position: int = zstandard.frame_header_size(head)
    except zstandard.ZstdError:
        raise FormatError("the zstd frame header is damaged") from None
    is_last = False
    while not is_last:
        header = data.slice(position, BLOCK_HEADER, "zstd block").read()
        if not any(header):  # no encoder writes this, and a run of zeros must not be walked
            raise FormatError("damaged zstd data: an empty block")
        size, is_last = block_size(header)
        position += size
    return len(data.slice(0, position + (CHECKSUM if has_checksum else 0), "zstd frame"))


def block_size(header: bytes) -> tuple[int, bool]:
    """Return the stored size of a block with its header, and whether it ends its frame."""
    bits = int.from_bytes(header, "little")
    is_last, kind, size = bool(bits & 1), bits >> 1 & 3, bits >> 3
    return BLOCK_HEADER + (1 if kind == _RLE_BLOCK else size), is_last


def decompressor() -> "zstandard.ZstdDecompressor":
    """Return a decompressor for windows up to `MAX_WINDOW`. Only the part in use takes memory."""
    import zstandard

    return zstandard.ZstdDecompressor(max_window_size=MAX_WINDOW)


def failure(error: Exception) -> FormatError | UnsupportedError:
    """Return our error for one that a `decompressor` raised."""
    if "too much memory" in str(error):  # zstandard gives no error codes
        return UnsupportedError(f"the zstd window is past the limit of {MAX_WINDOW >> 30} GiB")
    return FormatError(f"damaged zstd data ({error})")


def reader(stream: Region) -> Callable[[int], bytes]:
    """Return a function that unpacks up to so many more bytes, reading only the input it needs."""
    import zstandard

    source = decompressor().stream_reader(stream.view(), read_across_frames=True)

    def read(size: int) -> bytes:
        before = source.tell()
        try:
            chunk = source.read(size)
        except zstandard.ZstdError as error:
            raise failure(error) from None
        if before // (4 * CHUNK) != source.tell() // (4 * CHUNK):
            stream.release()
        return chunk

    return read


class _Reader:
    """The file-like object through which zstandard pulls its input."""

    def __init__(self, chunks: Iterable[bytes | memoryview]) -> None:
        self._chunks = iter(chunks)

    def read(self, _size: int) -> bytes:
        return bytes(next(self._chunks, b""))


def decompress(
    chunks: Iterable[bytes | memoryview], size: int, piece: int = PIECE
) -> Iterator[bytes]:
    """Yield the content in parts of at most `piece` bytes. It must be `size` bytes in all."""
    import zstandard

    source, state = _Reader(chunks), vars(_idle).pop("state", None) or decompressor()
    reader = state.stream_reader(source, read_across_frames=True)  # type: ignore[arg-type]
    total = 0
    try:
        while total <= size and (chunk := reader.read(min(piece, size - total + 1))):
            total += len(chunk)
            yield chunk
    except zstandard.ZstdError as error:
        raise failure(error) from None
    finally:
        if state.memory_size() <= _MAX_IDLE:
            _idle.state = state
    if total != size:
        found = "more" if total > size else total
        raise FormatError(f"damaged zstd data: {size} bytes expected, {found} found")


def compress(
    chunks: Iterable[bytes | memoryview], size: int, level: int, long_distance: bool = False
) -> Iterator[bytes]:
    """Yield one frame for the `size` bytes of `chunks`, the same on any number of cores.

    `long_distance` finds repeats up to 128 MiB apart, as between builds for similar processors.
    """
    import zstandard

    threads = -1 if size >= _THREADED_FROM else 0
    if long_distance:
        parameters = zstandard.ZstdCompressionParameters(
            compression_level=level, enable_ldm=True, write_content_size=True, threads=threads
        )
        compressor = zstandard.ZstdCompressor(compression_params=parameters)
    else:
        compressor = zstandard.ZstdCompressor(level=level, threads=threads)
    if size <= CHUNK:
        yield compressor.compress(b"".join(chunks))
        return
    stream = compressor.compressobj(size=size)
    for chunk in chunks:
        yield stream.compress(chunk)
    yield stream.flush()
