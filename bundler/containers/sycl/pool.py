"""The new content of a section that holds SYCL payloads, and the values that edits put there."""

from collections.abc import Iterator
from typing import NamedTuple

from ....formats.base.memory import WORD
from ....formats.base.pieces import Piece
from ....formats.base.region import CHUNK, Region, align
from ....formats.elf.rewrite.edits import Content, Move, Place
from ....formats.elf.rewrite.patches import Zeros
from ....formats.sycl.builder import PAYLOAD_ALIGNMENT


class Extent(NamedTuple):
    """A range of bytes within a section."""

    offset: int
    size: int

    @property
    def end(self) -> int:
        """The offset after its last byte."""
        return self.offset + self.size


class Pool:
    """One section, with what it held and what it is to hold.

    The caller first fills `payloads` and `values` with what lies there, and then adds the new.
    A pool is packed anew from its start, unless it is `pinned`. Then all keeps its offset, dead
    payloads become zeros, and only what outgrows its place goes to the end.
    """

    def __init__(self, index: int, name: str, address: int, data: Region) -> None:
        self.index, self.name, self.address, self.data = index, name, address, data
        self.payloads: set[Extent] = set()
        self.values: set[Extent] = set()
        self.pinned = False
        self._items: dict[int, Piece] = {}
        self._stored: dict[bytes, int] = {}
        self._moves: dict[Extent, Move] = {}
        self._end = 0

    def holds(self, address: int) -> bool:
        """Return whether an address lies in the section."""
        return 0 <= address - self.address < self.data.size

    def others(self, known: set[Extent]) -> Iterator[Extent]:
        """Yield the ranges that are outside `known`, and are not all zeros."""
        position = 0
        for extent in [*sorted(known), Extent(len(self.data), 0)]:
            gap = Extent(position, extent.offset - position)
            if gap.size > 0 and not self._is_zeros(gap):
                yield gap
            position = max(position, extent.end)

    def _is_zeros(self, gap: Extent) -> bool:
        old = self._old(gap)
        # Padding follows each payload, and `chunks` would cost system calls for each.
        parts = [old.read()] if gap.size < PAYLOAD_ALIGNMENT else old.chunks()
        return not any(bytes(part).strip(b"\0") for part in parts)

    def _old(self, extent: Extent) -> Region:
        return self.data.slice(*extent, self.name)

    def pin(self) -> None:
        """Keep the section's size, and all that is no payload where it is."""
        self.pinned = True
        for gap in self.others(self.payloads):
            self._put(gap.offset, self._old(gap))
        self._end = len(self.data)

    def _put(self, offset: int, piece: Piece) -> Place:
        self._items[offset] = piece
        self._end = max(self._end, offset + len(piece))
        return Place(self.index, offset)

    def append(self, piece: Piece, alignment: int = WORD) -> Place:
        """Put a piece at the end, and return its place."""
        return self._put(align(self._end, alignment), piece)

    def store(self, data: bytes) -> Place:
        """Return the place of a name or a value. Equal ones are stored once."""
        if data not in self._stored:
            self._stored[data] = self.append(data).offset
        return Place(self.index, self._stored[data])

    def is_old(self, piece: Piece, extent: Extent) -> bool:
        """Return whether a piece is the very bytes that the section had at `extent`."""
        return (
            isinstance(piece, Region)
            and piece.buffer is self.data.buffer
            and (piece.start - self.data.start, len(piece)) == extent
        )

    def add_payloads(self, payloads: list[tuple[Extent, Piece]]) -> list[Place]:
        """Add payloads, each with the extent of the one that it succeeds; return their places.

        A piece that is given twice is stored once.
        """
        places: dict[int, Place] = {}
        if self.pinned:
            # Those that stay come first, since an edited image may have shared their place.
            for old, piece in sorted(payloads, key=lambda p: not self.is_old(p[1], p[0])):
                free = old.offset not in self._items and 0 < len(piece) <= old.size
                if free and id(piece) not in places:
                    places[id(piece)] = self._put(old.offset, piece)
        for old, piece in sorted(payloads, key=lambda payload: payload[0]):
            if id(piece) not in places:
                places[id(piece)] = self.append(piece, PAYLOAD_ALIGNMENT)
            self._moves.setdefault(old, Move(*old, places[id(piece)].offset, len(piece)))
        return [places[id(piece)] for _, piece in payloads]

    def content(self) -> Content | None:
        """Return the section's new content, or None if it stays as it is."""
        same = all(self.is_old(p, Extent(at, len(p))) for at, p in self._items.items())
        whole = all(old.offset in self._items for old in self.payloads if old.size)
        if same and whole and (self.pinned or not self.values):
            return None
        moves = list(self._moves.values())
        return Content(self._pieces(0), PAYLOAD_ALIGNMENT, moves, self.pinned)

    def start_tail(self) -> None:
        """Keep all that the section holds, so that it only gains at its end."""
        self._end = len(self.data)

    def tail(self) -> list[Piece]:
        """Return what was appended after `start_tail`."""
        return self._pieces(len(self.data))

    def _pieces(self, position: int) -> list[Piece]:
        pieces: list[Piece] = []
        for offset, piece in [*sorted(self._items.items()), (self._end, b"")]:
            gap = offset - position
            pieces += filter(len, [bytes(gap) if gap < CHUNK else Zeros(gap), piece])
            position = offset + len(piece)
        return pieces
