"""What writers return: pieces of a file, in order, which nobody joins in memory."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple, Protocol


class Span(Protocol):
    """Bytes that stay where they are, such as in another file, until they are written."""

    @property
    def size(self) -> int:
        """The approximate length. Unlike `len`, it never has to unpack anything."""

    @property
    def lane(self) -> Hashable:
        """A key that is equal for spans which share a packed stream; None for plain copies."""

    def __len__(self) -> int: ...

    def chunks(self) -> Iterator[bytes | memoryview]:
        """Yield the bytes, part by part."""


Piece = bytes | Span


def chunks_of(piece: Piece) -> Iterable[bytes | memoryview]:
    """Return the bytes of either kind of piece, part by part."""
    return [piece] if isinstance(piece, bytes) else piece.chunks()


def total_size(pieces: Iterable[Piece]) -> int:
    """Return the exact length of the pieces together."""
    return sum(map(len, pieces))


class Pointers(NamedTuple):
    """Words of one block of output that must point into the block named `target`."""

    target: str
    slots: list[int]
    offsets: list[int]
