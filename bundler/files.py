"""Input files: mapped, read whole, or left on disk until they are copied."""

import mmap
import os
import stat
from collections.abc import Iterator

from ..formats.code import HEAD_SIZE
from ..formats.errors import FormatError
from ..formats.region import CHUNK, Region

StrPath = str | os.PathLike[str]
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_SMALL = 1 << 16


def map_file(path: str) -> Region:
    with open(path, "rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        # A map holds a descriptor for as long as it lives, which small files are not worth.
        if stat.S_ISREG(status.st_mode) and status.st_size > _SMALL:
            return Region(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return Region(file.readall())


def read_file(path: str) -> bytes:
    """Half the system calls of `open(path).read()`, which tells on a table of thousands."""
    descriptor = os.open(path, _READ)
    try:
        chunks = []
        while chunk := os.read(descriptor, _SMALL):
            chunks.append(chunk)
        return b"".join(chunks)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(descriptor)


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


class WholeFile:
    """A file that is opened only while it is read, so that a table may list any number."""

    __slots__ = ("_head", "_stamp", "path", "size")

    def __init__(self, path: str) -> None:
        self.path = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
        descriptor = os.open(path, _READ | getattr(os, "O_NONBLOCK", 0))
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise FormatError(f"{path} is not a regular file")
            self._head = os.read(descriptor, HEAD_SIZE)
        finally:
            os.close(descriptor)
        self.size = status.st_size
        self._stamp = _stamp(status)

    def __len__(self) -> int:
        return self.size

    def changed(self) -> FormatError:
        return FormatError(f"{self.path} has changed since it was opened")

    def open(self) -> int:
        descriptor = os.open(self.path, _READ)
        if _stamp(os.fstat(descriptor)) != self._stamp:
            os.close(descriptor)
            raise self.changed()
        return descriptor

    def head(self, size: int) -> bytes:
        return self._head[:size]

    def read(self) -> bytes:
        return b"".join(self.chunks())

    def chunks(self) -> Iterator[bytes]:
        descriptor, left = self.open(), self.size
        try:
            while left:
                chunk = os.read(descriptor, min(left, CHUNK))
                if not chunk:
                    raise self.changed()
                left -= len(chunk)
                yield chunk
        finally:
            os.close(descriptor)
