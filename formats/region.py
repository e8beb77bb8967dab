"""The checked slice. Python's own slices come back short in silence, so every codec uses this."""

import mmap
from collections.abc import Iterator

from .errors import FormatError

CHUNK = 4 << 20


def decode_name(raw: bytes) -> str:
    """Names are bytes in every format; those that are not UTF-8 still survive a round trip."""
    return raw.decode("utf-8", "surrogateescape")


def encode_name(name: str) -> bytes:
    return name.encode("utf-8", "surrogateescape")


def align(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


class Region:
    """A range of a buffer, which is usually a mapped file. Making one reads nothing."""

    __slots__ = ("buffer", "size", "start")

    def __init__(self, buffer: bytes | mmap.mmap, start: int = 0, size: int | None = None) -> None:
        self.buffer = buffer
        self.start = start
        self.size = len(buffer) - start if size is None else size

    def __len__(self) -> int:
        return self.size

    def slice(self, offset: int, size: int, what: str) -> "Region":
        if offset < 0 or size < 0 or offset + size > self.size:
            raise FormatError(
                f"{what} at {offset:#x} ({size} bytes) does not fit in the {self.size} bytes "
                "present: truncated or damaged"
            )
        return Region(self.buffer, self.start + offset, size)

    def view(self) -> memoryview:
        return memoryview(self.buffer)[self.start : self.start + self.size]

    def read(self) -> bytes:
        return self.buffer[self.start : self.start + self.size]

    def head(self, size: int) -> bytes:
        """Up to `size` leading bytes."""
        return self.buffer[self.start : self.start + min(size, self.size)]

    def string(self, offset: int, what: str) -> str:
        """The NUL-terminated string at `offset`."""
        begin = self.start + offset
        end = self.buffer.find(b"\0", begin, self.start + self.size) if offset < self.size else -1
        if end < 0:
            raise FormatError(f"{what} at {offset:#x} runs past the end of its table")
        return decode_name(self.buffer[begin:end])

    def chunks(self) -> Iterator[memoryview]:
        """The bytes, piece by piece, in memory that stays flat."""
        view = self.view()
        for offset in range(0, self.size, CHUNK):
            chunk = view[offset : offset + CHUNK]
            yield chunk
            if (self.start + offset) % CHUNK + len(chunk) >= CHUNK:
                self.release()

    def release(self) -> None:
        """Give back all pages of the mapped file; the kernel maps far more than were touched."""
        if isinstance(self.buffer, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            self.buffer.madvise(mmap.MADV_DONTNEED)
