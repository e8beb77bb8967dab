"""Files as buffers that notice when the file is overwritten, and need few descriptors.

A mapping shows whatever the file holds now, and touching it past a new end kills the process. So
each lazy read first compares the file's status with what it was on opening. Payloads are then read
by system calls, which fail cleanly even if the file shrinks at that moment.
"""

import mmap
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self
from weakref import WeakSet

from ...formats.base.errors import FormatError, UsageError
from ...formats.base.region import FileBuffer

READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_PIECE = 256 << 10  # small enough to stay in the CPU's cache
_MAX_HOLDERS = 128
_MAP_FIXED = 0x10  # on Linux, macOS and the BSDs
_CLOCK_TICK_NS = 10_000_000


def changed(path: str) -> FormatError:
    """Return the error for a file that is no longer the one that was opened."""
    return FormatError("has changed since it was opened; open it again").at(path)


def wait_for_next_tick(status: os.stat_result) -> None:
    """Wait until a write to the file would give it other times than `status` has."""
    age = time.time_ns() - status.st_ctime_ns
    if 0 <= age < _CLOCK_TICK_NS:
        time.sleep((_CLOCK_TICK_NS - age) / 1e9)


class Stamp:
    """A file's status when it was opened, by which a later write to it is noticed."""

    __slots__ = ("_status", "path")

    def __init__(self, path: str, status: os.stat_result) -> None:
        self.path = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
        self._status = status

    def check(self, descriptor: int) -> None:
        """Raise a `FormatError` if the open file has been written to."""
        self._compare(os.fstat(descriptor))

    def _compare(self, new: os.stat_result) -> None:
        old = self._status
        if new.st_ctime_ns == old.st_ctime_ns and new.st_size == old.st_size:
            return
        same_times = (new.st_size, new.st_mtime_ns) == (old.st_size, old.st_mtime_ns)
        # `cp -p` restores the time of modification, so the status needs another reason to change.
        if not (same_times and (_attributes(new) != _attributes(old) or not self._has_its_name())):
            raise changed(self.path)
        self._status = new

    def read(self, descriptor: int, start: int, size: int) -> bytes:
        """Return up to `size` bytes, and at least one, that the file had when it was opened."""
        piece = os.pread(descriptor, size, start)
        self.check(descriptor)
        if not piece:
            raise changed(self.path)
        return piece

    def _has_its_name(self) -> bool:
        try:
            return os.path.samestat(os.stat(self.path), self._status)
        except OSError:
            return False

    @contextmanager
    def reopened(self) -> Iterator[int]:
        """Open the file by its name, or raise a `FormatError` if that has other content now."""
        try:
            descriptor = os.open(self.path, READ_FLAGS | getattr(os, "O_NONBLOCK", 0))
        except (FileNotFoundError, NotADirectoryError):
            raise changed(self.path) from None
        try:
            status = os.fstat(descriptor)
            if not os.path.samestat(status, self._status):
                raise changed(self.path)
            self._compare(status)
            yield descriptor
        finally:
            os.close(descriptor)


def _attributes(status: os.stat_result) -> tuple[int, ...]:
    return status.st_nlink, stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid


class CopiedFile(bytes, FileBuffer):
    """A small file that was read whole, so that nothing can change it."""

    path = ""
    _is_closed = False

    def check(self) -> None:
        if self._is_closed:
            raise UsageError("has been closed").at(self.path)

    def close_file(self) -> None:
        self._is_closed = True


_holders: "WeakSet[MappedFile]" = WeakSet()


class MappedFile(mmap.mmap, FileBuffer):
    """A read-only mapping of a whole file. `stamp` is None for a file that has no name.

    While descriptors are plentiful, a mapping holds one, and so outlives a file that is renamed or
    deleted. Later mappings hold none, and find their file by its name.
    """

    _descriptor: int | None = None
    _stamp: Stamp | None = None
    _is_closed = False

    def __new__(cls, descriptor: int, size: int, stamp: Stamp | None) -> Self:
        if _may_hold_descriptors():
            self = super().__new__(cls, descriptor, size, access=mmap.ACCESS_READ)
            self._descriptor = os.dup(descriptor) if stamp else None
            _holders.add(self)
        else:
            self = super().__new__(cls, -1, size, mmap.MAP_PRIVATE, mmap.PROT_READ)
            _map_over(self, descriptor)
        self._stamp = stamp
        self.can_change = stamp is not None and hasattr(os, "pread")  # Windows locks mapped files
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (b"".join(self.pieces(0, len(self))),)

    def _drop_descriptor(self, close: Any = os.close) -> None:  # `os` goes early as Python exits
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            close(descriptor)

    __del__ = _drop_descriptor

    def check(self) -> None:
        if self._descriptor is not None and self._stamp:
            self._stamp.check(self._descriptor)
        elif self._is_closed:
            raise UsageError("has been closed").at(self._stamp.path if self._stamp else "the file")
        elif self._stamp:
            with self._stamp.reopened():
                pass

    def close_file(self) -> None:
        self._is_closed = True
        self._drop_descriptor()
        try:
            self.close()
        except BufferError:  # a caller still has a view, and the mapping goes when that does
            return
        _holders.discard(self)

    def pieces(self, start: int, size: int) -> Iterator[bytes]:
        end = start + size
        while start < end:
            piece = self._read(start, min(_PIECE, end - start))
            start += len(piece)
            yield piece

    def _read(self, start: int, size: int) -> bytes:
        if self._is_closed or not (self._stamp and self.can_change):
            self.check()
            return self[start : start + size]
        if self._descriptor is not None:
            return self._stamp.read(self._descriptor, start, size)
        with self._stamp.reopened() as descriptor:
            return self._stamp.read(descriptor, start, size)


def _may_hold_descriptors() -> bool:
    """Return whether one more mapping may keep its file open.

    Each takes two descriptors, and together they take at most a quarter of the process's limit.
    """
    if not hasattr(os, "sysconf"):  # Windows maps files by handles, which are not scarce
        return True
    limit = os.sysconf("SC_OPEN_MAX")
    return len(_holders) < (_MAX_HOLDERS if limit < 0 else min(_MAX_HOLDERS, limit // 8))


def _map_over(placeholder: mmap.mmap, descriptor: int) -> None:
    """Put the file's pages in place of the placeholder's.

    Python's own mapping keeps a descriptor for as long as it lives (`trackfd=False` needs 3.13).
    """
    import ctypes

    buffer = (ctypes.c_void_p * 16)()  # room for a Py_buffer, whose first field is the address
    ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(placeholder), buffer, 0)
    address = buffer[0]
    ctypes.pythonapi.PyBuffer_Release(buffer)
    system_map = ctypes.CDLL(None, use_errno=True).mmap
    system_map.restype = ctypes.c_void_p
    place = ctypes.c_void_p(address), ctypes.c_size_t(len(placeholder))
    flags = mmap.MAP_SHARED | _MAP_FIXED
    if system_map(*place, mmap.PROT_READ, flags, descriptor, ctypes.c_long(0)) != address:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
