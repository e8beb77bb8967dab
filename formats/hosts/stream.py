"""Bytes that can only be read forwards, and the entries that tar and cpio files make of them."""

from collections.abc import Iterable, Iterator
from enum import Enum
from typing import NamedTuple

from ..base.errors import FormatError

Chunks = Iterable[bytes | memoryview]


class Stream:
    """A reader of chunks, in portions of any size. What it skips is never copied."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")
        self.position = 0

    def at_end(self) -> bool:
        """Return whether no byte is left."""
        if not self._rest:
            self._rest = memoryview(next(self._chunks, b""))
        return not self._rest

    def some(self, size: int) -> memoryview:
        """Return at most `size` bytes, and none only at the end."""
        self.at_end()
        part, self._rest = self._rest[:size], self._rest[size:]
        self.position += len(part)
        return part

    def peek(self, size: int) -> bytes:
        """Return the next `size` bytes, or all if there are fewer, and stay before them."""
        while len(self._rest) < size and (more := next(self._chunks, b"")):
            self._rest = memoryview(b"".join((self._rest, more)) if self._rest else more)
        return bytes(self._rest[:size])

    def take(self, size: int) -> Iterator[memoryview]:
        """Yield exactly `size` bytes, or raise a `FormatError` if the stream ends first."""
        while size:
            if not (part := self.some(size)):
                raise FormatError(f"truncated: the data ends after {self.position} bytes")
            size -= len(part)
            yield part

    def read(self, size: int) -> bytes:
        """Return exactly `size` bytes."""
        return b"".join(self.take(size))

    def skip_to(self, position: int) -> None:
        """Pass over all bytes before `position`."""
        if position < self.position:
            raise FormatError(f"damaged: a header before {self.position:#x} points backwards")
        for _ in self.take(position - self.position):
            pass

    def rest(self) -> Iterator[memoryview]:
        """Yield all that is left."""
        while not self.at_end():
            yield self.some(len(self._rest))


class EntryKind(Enum):
    """What an entry makes when it is installed."""

    FILE = "file"  # a device or a pipe counts as an empty one
    FOLDER = "folder"
    SYMBOLIC_LINK = "symbolic link"
    HARD_LINK = "hard link"


class Entry(NamedTuple):
    """One entry of a package. Its content can be read only until the next entry is."""

    name: str
    kind: EntryKind
    link: str = ""  # where a link leads
    size: int = 0  # in the stream; without an `offset`, the content may be longer
    content: Chunks = ()
    offset: int | None = None  # of the content in the stream, where it is one range
