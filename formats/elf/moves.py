"""Where the old offsets of a section went, and the symbols that follow them."""

from bisect import bisect_right
from collections.abc import Iterable

from ..errors import UnsupportedError
from . import structs as elf
from .edits import Move
from .patches import Patches
from .relocations import Symbol


class Moved:
    """A section with a new content or a new address."""

    def __init__(self, address: int, old_size: int, size: int, moves: Iterable[Move]) -> None:
        self.address = address
        self.old_size = old_size
        self.size = size
        self.moves = sorted(moves)
        self._starts = [move.old_offset for move in self.moves]

    def offset(self, old: int) -> int | None:
        """None where no move explains it. Between two ranges, it is the start of the second."""
        move = self._last_from(old)
        if move is not None:
            into = old - move.old_offset
            if into == 0:
                return move.new_offset
            if into == move.old_size:
                return move.new_offset + move.new_size
            # A range that changed both its size and its place has no inside to speak of.
            alike = move.old_size == move.new_size or move.old_offset == move.new_offset
            if alike and into < move.old_size and move.new_offset + into <= self.size:
                return move.new_offset + into
        return self.size if old == self.old_size else None

    def symbol(self, symbol: Symbol) -> tuple[int, int]:
        """Its new offset and size. One whose content is gone stays, empty, at the start."""
        old, end = symbol.offset, symbol.offset + symbol.size
        if symbol.is_section:
            return 0, 0
        if old == self.old_size:
            return self.size, 0
        first, last = self._last_from(old), self._last_from(end - 1)
        if first is not None and (first.old_offset, first.old_size) == (old, symbol.size):
            return first.new_offset, first.new_size
        if (old, end) == (0, self.old_size):
            return 0, self.size
        start = self.offset(old)
        # At the end of one range may start the symbol of another that is gone.
        if start is None or first is None or (symbol.size and old >= _old_end(first)):
            if symbol.is_linked and not symbol.is_local and (old, end) != (0, 0):
                raise UnsupportedError(
                    f"the exported symbol at offset {old:#x} names content that the edit drops"
                )
            return 0, 0
        if not symbol.size or last is None:
            return start, 0
        # The symbol's own end comes first, since it may count padding after the range.
        if end < _old_end(last) and last.old_size == last.new_size:
            return start, max(last.new_offset + end - last.old_offset - start, 0)
        return start, max(last.new_offset + last.new_size - start, 0)

    def _last_from(self, old: int) -> Move | None:
        index = bisect_right(self._starts, old)
        return self.moves[index - 1] if index else None


def _old_end(move: Move) -> int:
    return move.old_offset + move.old_size


def update_symbols(symbols: Iterable[Symbol], moved: Moved, base: int, patches: Patches) -> None:
    """`base` is what their values count from."""
    for symbol in symbols:
        offset, size = moved.symbol(symbol)
        patches.put_record(symbol.position, elf.SYM, st_value=base + offset, st_size=size)
