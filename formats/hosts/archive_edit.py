"""Giving members of an `ar` archive other contents. All else keeps its bytes.

The format is that of binutils' include/aout/ar.h.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from ..base.errors import FormatError, UnsupportedError
from ..base.pieces import Piece, total_size
from ..base.region import Region, align
from .archive import HEADER, INDEX_WORDS, MAGIC, MAX_MEMBER_SIZE


def replace(data: Region, contents: Sequence[tuple[Region, Sequence[Piece]]]) -> list[Piece]:
    """Return the archive with some members replaced, and its index adjusted.

    `contents` pairs each old content with its new one, in file order. A new content must define the
    same symbols as the old.
    """
    first = HEADER.parse(data, len(MAGIC))
    if first.ar_name.startswith((b"#1/", b"__.SYMDEF")):
        raise UnsupportedError(
            "BSD archives cannot be edited; make it again with `ar --format=gnu`"
        )
    word = INDEX_WORDS.get(first.ar_name.rstrip(b" "))
    body = len(MAGIC) + HEADER.size
    position = body + int(first.ar_size) if word else 0
    pieces: list[Piece] = []
    starts, growths = [], []
    for old, new in contents:
        start, size = old.start - data.start - HEADER.size, total_size(new)
        header = HEADER.parse(data, start)
        if header.ar_size.strip() != b"%d" % len(old) or size > MAX_MEMBER_SIZE:
            raise UnsupportedError(f"the member at {start:#x} has a BSD name, or is too large")
        pieces.append(data.slice(position, start - position, "archive"))
        pieces += [HEADER.pack(*header._replace(ar_size=b"%-10d" % size)), *new, b"\n" * (size % 2)]
        position = min(start + HEADER.size + align(len(old), 2), len(data))
        starts.append(start)
        growths.append(align(size, 2) - align(len(old), 2))
    pieces.append(data.slice(position, len(data) - position, "archive"))
    if not word:
        return pieces
    index = data.slice(body, int(first.ar_size), "archive symbol index")
    if HEADER.parse(data, align(body + len(index), 2)).ar_name.rstrip(b" ") == b"/":
        raise UnsupportedError("Windows libraries, which have a second index, cannot be edited")
    return [data.head(body), *_moved_index(index, word.sizeof(), starts, growths), *pieces]


def _moved_index(index: Region, width: int, starts: list[int], growths: list[int]) -> list[Piece]:
    """Return the index with new offsets. It holds a count, each symbol's member, and the names."""
    end = width * (1 + int.from_bytes(index.head(width), "big"))
    table = index.slice(0, end, "archive symbol index").read()
    shifts = list(accumulate(growths, initial=0))
    old = [int.from_bytes(table[at : at + width], "big") for at in range(width, end, width)]
    new = [offset + shifts[bisect_left(starts, offset)] for offset in old]
    if min(new, default=0) < 0:
        raise FormatError("the archive symbol index points into a member: damaged")
    if max(new, default=0) >> 8 * width:
        raise UnsupportedError("the archive would outgrow its 32-bit symbol index")
    words = b"".join([offset.to_bytes(width, "big") for offset in new])
    return [table[:width], words, index.slice(end, len(index) - end, "archive symbol index")]
