"""The checked slice. Python's own slices come back short in silence, so every codec uses this."""

import io
import mmap
from collections.abc import Iterator
from typing import Any, BinaryIO

from .errors import FormatError

CHUNK = 4 << 20


def decode_name(raw: bytes) -> str:
    """Return a stored name as text. Bytes that are not UTF-8 survive `encode_name`."""
    return raw.decode("utf-8", "surrogateescape")


def encode_name(name: str) -> bytes:
    """Return the bytes of a name, exactly as `decode_name` took them."""
    return name.encode("utf-8", "surrogateescape")


def align(offset: int, alignment: int) -> int:
    """Return `offset`, rounded up to a multiple of `alignment`."""
    return offset + -offset % alignment


class FileBuffer:
    """A buffer that stands for a file, which may be overwritten or closed while it is in use."""

    can_change = False  # whether another process can write to it

    def check(self) -> None:
        """Raise an `OffbinError` if the buffer no longer has the bytes that it began with."""
        raise NotImplementedError

    def pieces(self, start: int, size: int) -> Iterator[bytes]:
        """Yield checked copies of a range. A change to the file meanwhile is only an error."""
        raise NotImplementedError

    def close_file(self) -> None:
        """Release the file. Every later check fails."""
        raise NotImplementedError


class Region:
    """A range of a buffer, which is usually a mapped file. Making one reads nothing."""

    __slots__ = ("__weakref__", "buffer", "size", "start")
    lane = None  # as a piece of output, it is only copied

    def __init__(self, buffer: bytes | mmap.mmap, start: int = 0, size: int | None = None) -> None:
        self.buffer = buffer
        self.start = start
        self.size = len(buffer) - start if size is None else size

    def __len__(self) -> int:
        return self.size

    def __reduce__(self) -> tuple[Any, ...]:
        self.check()
        return Region, (self.buffer, self.start, self.size)

    def check(self) -> None:
        """Raise an `OffbinError` if its file has been overwritten or closed.

        Whatever reads a region long after it was made calls this first, as `view` does. The small
        reads that follow are too many to check one by one.
        """
        if isinstance(self.buffer, FileBuffer):
            self.buffer.check()

    def slice(self, offset: int, size: int, what: str) -> "Region":
        """Return a part of the region, or raise a `FormatError` that names it as `what`."""
        if offset < 0 or size < 0 or offset + size > self.size:
            raise FormatError(
                f"{what} at {offset:#x} ({size} bytes) does not fit in the {self.size} bytes "
                "present: truncated or damaged"
            )
        return Region(self.buffer, self.start + offset, size)

    def view(self) -> memoryview:
        """Return the bytes without a copy, after checking that the file is unchanged."""
        if isinstance(buffer := self.buffer, FileBuffer):  # as `check`, which is a call more
            buffer.check()
        return memoryview(buffer)[self.start : self.start + self.size]

    def read(self) -> bytes:
        """Return a copy of the bytes."""
        return self.buffer[self.start : self.start + self.size]

    def head(self, size: int) -> bytes:
        """Return the first `size` bytes, or all if there are fewer."""
        return self.buffer[self.start : self.start + min(size, self.size)]

    def find(self, needle: bytes, offset: int = 0) -> int:
        """Return the first place of `needle` from `offset` on, or -1."""
        found = self.buffer.find(needle, self.start + offset, self.start + self.size)
        return found if found < 0 else found - self.start

    def places(self, needle: bytes) -> Iterator[int]:
        """Yield the offset of each occurrence of `needle`, in order, in memory that stays flat."""
        end = self.start + self.size
        for first in range(self.start, end, CHUNK):
            found, last = [], min(first + CHUNK + len(needle) - 1, end)
            while (last := self.buffer.rfind(needle, first, last)) >= 0:  # quicker than `find`
                found.append(last - self.start)
                last += len(needle) - 1
            yield from reversed(found)
            if self.size > CHUNK:
                self.release()

    def stream(self) -> BinaryIO:
        """Return the region as a readable file, for the libraries that want one."""
        return io.BufferedReader(_Stream(self))

    def string(self, offset: int, what: str) -> str:
        """Return the NUL-terminated string at `offset`. `what` names it in an error."""
        begin = self.start + offset
        end = self.buffer.find(b"\0", begin, self.start + self.size) if offset < self.size else -1
        if end < 0:
            raise FormatError(f"{what} at {offset:#x} runs past the end of its table")
        return decode_name(self.buffer[begin:end])

    def chunks(self) -> Iterator[bytes | memoryview]:
        """Yield the bytes, piece by piece, in memory that stays flat."""
        if isinstance(self.buffer, FileBuffer) and self.buffer.can_change:
            return self.buffer.pieces(self.start, self.size)
        return self.views()

    def views(self) -> Iterator[memoryview]:
        """Yield the bytes, piece by piece, without a copy.

        If the file may shrink meanwhile, pass them only to system calls: those fail with an error,
        where any other read would crash the process.
        """
        view = self.view()
        for offset in range(0, self.size, CHUNK):
            chunk = view[offset : offset + CHUNK]
            yield chunk
            self.check()
            if (self.start + offset) % CHUNK + len(chunk) >= CHUNK:
                self.release()

    def release(self) -> None:
        """Give back all pages of the mapped file; the kernel maps far more than were touched."""
        buffer = self.buffer
        if isinstance(buffer, mmap.mmap) and not buffer.closed and hasattr(mmap, "MADV_DONTNEED"):
            buffer.madvise(mmap.MADV_DONTNEED)


class _Stream(io.RawIOBase):
    def __init__(self, region: Region) -> None:
        self._region, self._position = region, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = (0, self._position, len(self._region))[whence] + offset
        if position < 0:
            raise ValueError("a position before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._region.view()[self._position : self._position + len(buffer)]
        buffer[: len(data)] = data
        if (self._region.start + self._position) % CHUNK + len(data) >= CHUNK:
            self._region.release()
        self._position += len(data)
        return len(data)
