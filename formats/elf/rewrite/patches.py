"""Small changes laid over a mapped file, which is never copied as a whole."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import pairwise
from operator import add

from ...base.errors import UnsupportedError
from ...base.layout import Layout, Record
from ...base.pieces import Piece
from ...base.region import CHUNK, Region

# Changes nearer than this share a piece, since each piece costs a system call.
_NEAR = 4096


class Zeros:
    """A span of zeros that takes no memory."""

    lane = None

    def __init__(self, size: int) -> None:
        self.size = size

    def __len__(self) -> int:
        return self.size

    def chunks(self) -> Iterator[memoryview]:
        block = memoryview(bytes(min(self.size, CHUNK)))
        for offset in range(0, self.size, CHUNK):
            yield block[: self.size - offset]


class Patches:
    """The changes to some bytes, by offset. Changes that overlap or disagree are refused."""

    def __init__(self, data: Region) -> None:
        self._data = data
        self._changes: dict[int, bytes] = {}
        self._offsets: list[int] | None = None

    def put(self, offset: int, content: bytes) -> None:
        """Replace the bytes at `offset`."""
        self.put_all({offset: content})

    def put_all(self, changes: Mapping[int, bytes]) -> None:
        """Replace the bytes at each of these offsets."""
        if not changes:
            return
        first, end = min(changes), max(map(add, changes, map(len, changes.values())))
        self._data.slice(first, end - first, "patch")
        for offset in changes.keys() & self._changes.keys():
            if self._changes[offset] != changes[offset]:
                raise UnsupportedError(f"two changes disagree at file offset {offset:#x}")
        self._changes.update(changes)
        self._offsets = None

    def put_record(self, offset: int, layout: Layout[Record], **fields: int) -> None:
        """Replace some fields of the record at `offset`."""
        self.put(offset, layout.pack(*layout.parse(self._data, offset)._replace(**fields)))

    def pieces(self, start: int, size: int) -> list[Piece]:
        """Return a range of the bytes, with the changes that start in it."""
        data, offsets, end = self._data, self._sorted(), start + size
        data.slice(start, size, "ELF file")
        pieces: list[Piece] = []
        run, position = bytearray(), start
        for offset in offsets[bisect_left(offsets, start) : bisect_left(offsets, end)]:
            if offset - position >= _NEAR:
                pieces += [bytes(run), data.slice(position, offset - position, "ELF file")]
                run.clear()
            elif offset > position:
                run += data.buffer[data.start + position : data.start + offset]
            run += (change := self._changes[offset])
            position = offset + len(change)
        pieces += [bytes(run), data.slice(position, end - position, "ELF file")]
        return [piece for piece in pieces if len(piece)]

    def _sorted(self) -> list[int]:
        if self._offsets is None:
            offsets = sorted(self._changes)
            for first, second in pairwise(offsets):
                if first + len(self._changes[first]) > second:
                    raise UnsupportedError(f"two changes overlap at file offset {second:#x}")
            self._offsets = offsets
        return self._offsets


def overlay(pieces: list[Piece], changes: Mapping[int, bytes]) -> list[Piece]:
    """Return new content with small changes, by offset. None may lie in a payload."""
    offsets, position = sorted(changes), 0
    result: list[Piece] = []
    for piece in pieces:
        end = position + len(piece)
        if own := offsets[bisect_left(offsets, position) : bisect_left(offsets, end)]:
            data = Region(piece) if isinstance(piece, bytes) else piece
            if not isinstance(data, Region):
                raise UnsupportedError(f"a pointer at offset {own[0]:#x} would be in a payload")
            patches = Patches(data)
            for offset in own:
                patches.put(offset - position, changes[offset])
            result += patches.pieces(0, len(data))
        else:
            result.append(piece)
        position = end
    return result
