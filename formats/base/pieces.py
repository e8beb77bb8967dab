"""What writers return: pieces of a file, in order, which nobody joins in memory."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple, Protocol


class Span(Protocol):
    """Bytes that stay where they are, such as in another file, until they are written."""

    @property
    def size(self) -> int:
        """About its length, at no cost."""

    @property
    def lane(self) -> Hashable:
        """None if its bytes are only copied. Else equal for spans that share a packed stream."""

    def __len__(self) -> int: ...

    def chunks(self) -> Iterator[bytes | memoryview]: ...


Piece = bytes | Span


def chunks_of(piece: Piece) -> Iterable[bytes | memoryview]:
    return [piece] if isinstance(piece, bytes) else piece.chunks()


def total_size(pieces: Iterable[Piece]) -> int:
    return sum(map(len, pieces))


class Pointers(NamedTuple):
    """Words of one block of output that must point into the block named `target`."""

    target: str
    slots: list[int]
    offsets: list[int]
