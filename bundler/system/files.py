"""Input files: mapped, read whole, or left on disk until they are copied."""

import io
import os
import stat
from collections.abc import Iterator

from ...formats.base.errors import FormatError
from ...formats.base.region import CHUNK, Region
from ...formats.code.kinds import HEAD_SIZE
from .mapping import READ_FLAGS, CopiedFile, MappedFile, Stamp, changed, wait_for_next_tick

StrPath = str | os.PathLike[str]
# In the name of each file and folder that offbin has not finished writing.
TEMPORARY_PREFIX = ".offbin-"
STANDARD_STREAM = "-"  # as a path: standard input or output
_SMALL = 1 << 16


def real_prefix(path: str) -> str:
    """Return the real path with a separator at its end, with which all paths inside it start."""
    return os.path.join(os.path.realpath(path), "")


def lies_in(path: str, folder: str) -> bool:
    """Return whether a path is the folder or inside it, once all links are followed."""
    return real_prefix(path).startswith(real_prefix(folder))


def map_file(path: str) -> Region:
    """Return a file's bytes as a region. A large file is mapped, and a small one is read."""
    with open(path, "rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            return Region(file.readall())
        if status.st_size <= _SMALL:
            copy = CopiedFile(file.readall())
            copy.path = path
            return Region(copy)
        if TEMPORARY_PREFIX not in path:  # nobody else writes to those
            wait_for_next_tick(status)
        return Region(MappedFile(file.fileno(), status.st_size, Stamp(path, status)))


def read_file(path: str) -> bytes:
    """Return all the bytes of a file.

    This takes half the system calls of `open(path).read()`, which matters for thousands of files.
    """
    descriptor = os.open(path, READ_FLAGS)
    try:
        chunks = []
        while chunk := os.read(descriptor, _SMALL):
            chunks.append(chunk)
        return b"".join(chunks)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(descriptor)


class WholeFile:
    """A file that is opened only while it is read, so that a table may list any number."""

    __slots__ = ("_head", "path", "size", "stamp")
    lane = None

    def __init__(self, path: str) -> None:
        descriptor = os.open(path, READ_FLAGS | getattr(os, "O_NONBLOCK", 0))
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise FormatError(f"{path} is not a regular file")
            wait_for_next_tick(status)
            self._head = os.read(descriptor, HEAD_SIZE)
        finally:
            os.close(descriptor)
        self.size = status.st_size
        self.stamp = Stamp(path, status)
        self.path = self.stamp.path

    def __len__(self) -> int:
        return self.size

    def head(self, size: int) -> bytes:
        """Return the first `size` bytes. Up to `HEAD_SIZE`, the file is not opened again."""
        if size <= HEAD_SIZE or self.size <= HEAD_SIZE:
            return self._head[:size]
        head = bytearray(min(size, self.size))
        self.read_into(memoryview(head))
        return bytes(head)

    def read_into(self, buffer: memoryview) -> None:
        """Fill `buffer` from the file's start, or raise a `FormatError` if the file has changed."""
        with self.stamp.reopened() as descriptor:
            file = io.FileIO(descriptor, closefd=False)
            while buffer:
                if not (count := file.readinto(buffer)):
                    raise changed(self.path)
                buffer = buffer[count:]
            self.stamp.check(descriptor)

    def read(self) -> bytes:
        """Return all the bytes."""
        return b"".join(self.chunks())

    def chunks(self) -> Iterator[bytes]:
        """Yield the bytes in pieces, or raise a `FormatError` if the file has changed."""
        left = self.size
        with self.stamp.reopened() as descriptor:
            while left:
                chunk = os.read(descriptor, min(left, CHUNK))
                self.stamp.check(descriptor)
                if not chunk:
                    raise changed(self.path)
                left -= len(chunk)
                yield chunk
