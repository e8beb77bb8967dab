"""The content of a compressed bundle: one stream, which all its entries share.

Reading in order continues where the last read ended. A reader that keeps going back pays for a
few passes; after those the content is unpacked to a temporary file.
"""

import threading
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from ....formats.base.errors import FormatError
from ....formats.base.region import Region
from ....formats.offload import compressed
from ...system.spool import spooled

_STEP, _READ_AHEAD = 1 << 20, 1 << 12
_PASSES = 2
_OPEN_STREAMS = 2  # in each thread; a stream holds a window of up to 128 MiB


class _Cursor:
    """A position in the stream.

    It keeps what it read last, since a look at an entry's head comes before its reading.
    """

    def __init__(self, bundle: compressed.Compressed) -> None:
        self._bundle, self._read = bundle, compressed.reader(bundle)
        self.start = self.end = 0
        self._last = b""

    def read(self, offset: int, size: int) -> memoryview:
        """Return at least one byte from `offset` on, and at most `size`."""
        while self.end <= offset:
            wanted = offset - self.end or max(size, _READ_AHEAD)
            self._last = self._read(min(wanted, _STEP, self._bundle.size - self.end))
            self.start, self.end = self.end, self.end + len(self._last)
            if not self._last or (self.end == self._bundle.size and self._read(1)):
                raise compressed.wrong_size(self._bundle)
            if self.end == self._bundle.size:
                del self._read  # and its window
        return memoryview(self._last)[offset - self.start : offset - self.start + size]


class _Open(threading.local):
    """The streams that one thread has open, the most recently used last."""

    def __init__(self) -> None:
        self.cursors: WeakKeyDictionary[Content, _Cursor] = WeakKeyDictionary()


_open = _Open()


class Content:
    """The unpacked bytes of one compressed bundle, read on demand."""

    def __init__(self, bundle: compressed.Compressed) -> None:
        self._bundle = bundle
        self._whole: Region | None = None
        self.unpacked = 0  # bytes, over all passes

    def whole(self) -> Region:
        """Return all the content, unpacked to a temporary file."""
        if self._whole is None:
            self._whole = spooled(compressed.content(self._bundle))
            self.unpacked += self._bundle.size
        return self._whole

    def slice(self, offset: int, size: int, what: str) -> Region:
        """Return a range of the content. `what` names it if it is past the end."""
        if offset + size > self._bundle.size:
            raise FormatError(f"{what} at {offset:#x} is past the end of the compressed bundle")
        return Region(b"".join(self.chunks(offset, size)))

    def chunks(self, offset: int, size: int) -> Iterator[bytes | memoryview]:
        """Yield a range of the content, in pieces of about a megabyte."""
        end = offset + size
        while offset < end and (chunk := self._next(offset, end - offset)):
            offset += len(chunk)
            yield chunk
        if offset < end:
            yield from self.whole().slice(offset, end - offset, "bundle entry").chunks()

    def _next(self, offset: int, size: int) -> memoryview | None:
        """Return the next piece, or None once the stream has been gone through too often."""
        cursors = _open.cursors
        cursor = cursors.pop(self, None)  # one that fails is not put back
        if cursor is None or offset < cursor.start:
            if self._whole is not None or self.unpacked >= _PASSES * self._bundle.size:
                return None
            cursor = _Cursor(self._bundle)
        while len(cursors) >= _OPEN_STREAMS:
            del cursors[next(iter(cursors))]
        before = cursor.end
        chunk = cursor.read(offset, size)
        self.unpacked += cursor.end - before
        cursors[self] = cursor
        return chunk
