"""The content of an output section while it is built: pieces, and the pointers in them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, compress, repeat
from operator import is_not

from .layout import RawLayout
from .memory import WORD
from .pieces import Piece, Pointers

TABLES = ".data.rel.ro"  # the section for records that hold pointers


class Block:
    """The content of one output section, and the pointers in it that need relocations."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.pieces: list[Piece] = []
        self.pointers: list[Pointers] = []
        self.size = 0

    def add(self, piece: Piece, alignment: int = WORD) -> int:
        """Append `piece` at the next multiple of `alignment`, and return its offset."""
        if gap := -self.size % alignment:
            self.pieces.append(bytes(gap))
        start = self.size + gap
        self.pieces.append(piece)
        self.size = start + len(piece)
        return start

    def add_each(self, parts: Sequence[bytes]) -> list[int]:
        """Append each of many small parts on a word boundary, and return their offsets."""
        padded = [part + bytes(-len(part) % WORD) for part in parts[:-1]]
        start = self.add(b"".join([*padded, *parts[-1:]])) if parts else 0
        return list(accumulate(map(len, padded), initial=start))[: len(parts)]

    def add_table(
        self,
        layout: RawLayout,
        count: int,
        pointers: Mapping[str, tuple[str | Sequence[str], Sequence[int | None]]],
        **columns: Iterable[int] | int,
    ) -> int:
        """Append `count` records, and return the offset of the first.

        `columns` gives the plain fields, as for `RawLayout.build_table`. `pointers` gives two
        things for each pointer field: the name of the block that it leads into, once or for each
        record, and each record's offset in that block. An offset of None is a null pointer.
        """
        start = self.add(layout.build_table(count, **columns))
        for field, (targets, offsets) in pointers.items():
            slots = range(start + layout.offsets[field], self.size, layout.size)
            if isinstance(targets, str):
                selections = {targets: list(map(is_not, offsets, repeat(None)))}
            else:
                selections = {t: list(map(t.__eq__, targets)) for t in dict.fromkeys(targets)}
            for target, wanted in selections.items():
                chosen: list[int] = list(compress(offsets, wanted))  # type: ignore[arg-type]
                self.pointers.append(Pointers(target, list(compress(slots, wanted)), chosen))
        return start
