"""Where the old offsets of a section went, and the symbols that follow them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

from ...base.errors import UnsupportedError
from ...base.pieces import Piece, total_size
from ...base.region import Region
from .. import structs as elf
from .edits import Content, Move
from .patches import Patches
from .relocations import Symbol


class Moved:
    """A section with a new content or a new address, and where its old offsets went.

    The planner's moves decide first. Otherwise, a piece of the new content that is a part of the
    old one shows where those bytes are now.
    """

    def __init__(self, address: int, old: Region, content: Content) -> None:
        self.address = address
        self.old_size = len(old)
        self.size = total_size(content.pieces)
        self.moves = sorted(content.moves)
        self._copies = sorted(_copies(old, content.pieces))

    def offset(self, old: int) -> int | None:
        """Return the new offset for an old one, or None if no move or copy covers it.

        The end of a range counts only at the end of the section: elsewhere it may as well be the
        start of something that is gone.
        """
        if move := _last_from(self.moves, old):
            into = old - move.old_offset
            if into == 0 or (into < move.old_size == move.new_size):
                return move.new_offset + into
            if old == _old_end(move) == self.old_size:
                return move.new_offset + move.new_size
        if old == self.old_size:
            copied = self.copied(old, 0)
            return self.size if copied is None else copied
        return self.copied(old, 1)

    def copied(self, old: int, size: int) -> int | None:
        """Return the new offset of these old bytes, or None unless they were copied unchanged."""
        copy = _last_from(self._copies, old)
        if copy is None or old + size > _old_end(copy):
            return None
        return copy.new_offset + old - copy.old_offset

    def symbol(self, symbol: Symbol) -> tuple[int, int]:
        """Return a symbol's new offset and size.

        A symbol whose content is gone stays, empty, at the start of the section.
        """
        old, end = symbol.offset, symbol.offset + symbol.size
        if symbol.is_section:
            return 0, 0
        if old == self.old_size:
            return self.size, 0
        first, last = _last_from(self.moves, old), _last_from(self.moves, end - 1)
        if first and (first.old_offset, first.old_size) == (old, symbol.size):
            return first.new_offset, first.new_size
        if symbol.size and (copied := self.copied(old, symbol.size)) is not None:
            return copied, symbol.size
        if (old, end) == (0, self.old_size):
            return 0, self.size
        start = self.offset(old)
        if start is None:
            if first and not symbol.size and old == _old_end(first):
                return first.new_offset + first.new_size, 0
            if symbol.is_linked and not symbol.is_local and end:
                raise UnsupportedError(
                    f"the exported symbol at offset {old:#x} names content that the edit drops"
                )
            return 0, 0
        if not symbol.size or last is None:
            return start, 0
        # It spans several ranges, or a range and its padding.
        return start, max(last.new_offset + last.new_size - start, 0)


def _old_end(move: Move) -> int:
    return move.old_offset + move.old_size


def _last_from(moves: Sequence[Move], old: int) -> Move | None:
    index = bisect_right(moves, old, key=lambda move: move.old_offset)
    return moves[index - 1] if index else None


def offset_in(whole: Region, piece: Piece) -> int | None:
    """Return the offset of `piece` in `whole`, or None unless it is a part of those very bytes."""
    if isinstance(piece, Region) and piece.buffer is whole.buffer and piece.size:
        offset = piece.start - whole.start
        return offset if 0 <= offset <= len(whole) - len(piece) else None
    return None


def _copies(old: Region, pieces: Iterable[Piece]) -> Iterator[Move]:
    position = 0
    for piece in pieces:
        if (offset := offset_in(old, piece)) is not None:
            yield Move(offset, len(piece), position, len(piece))
        position += len(piece)


def update_symbols(symbols: Iterable[Symbol], moved: Moved, base: int, patches: Patches) -> None:
    """Patch the values and sizes of a moved section's symbols. Values count from `base`."""
    for symbol in symbols:
        offset, size = moved.symbol(symbol)
        patches.put_record(symbol.position, elf.SYM, st_value=base + offset, st_size=size)
