"""Deflating a member on all cores, and only once where several wheels share its bytes.

A stream is made of segments that are packed on their own and end on a byte boundary. So each can
have a core, and a segment of one stream can stand in any other.
"""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import groupby

from ...formats.base.pieces import Piece
from ...formats.base.region import Region
from ..system.spool import spooled
from ..system.streams import blocks
from ..system.threads import in_order

_MAX_STREAMS = 64  # each one that is remembered holds an open file, or up to a megabyte of memory
_shared: ContextVar["Deflater | None"] = ContextVar("deflater", default=None)


def segments(pieces: Sequence[Piece], size: int) -> Iterator[bytes]:
    """Yield the content in segments of at most `size` bytes.

    A large piece, such as the host code, starts one. It is then cut alike in each device's wheel,
    whatever comes before it.
    """
    for is_large, run in groupby(pieces, lambda piece: len(piece) >= size):
        for own in ([piece] for piece in run) if is_large else [list(run)]:
            yield from blocks(own, size)


class Deflater:
    """Makes deflate streams, and knows where the segments of the largest ones lie."""

    def __init__(self) -> None:
        self._streams: list[Region] = []
        self._known: dict[bytes, tuple[Region, int, int]] = {}  # by the plain bytes' digest

    @staticmethod
    def current() -> "Deflater":
        """Return the deflater of `sharing`, or outside that, a new one."""
        return _shared.get() or Deflater()

    def stream(self, parts: Iterable[bytes]) -> Region:
        """Return one stream of the parts. Its bytes do not depend on what was packed before."""
        places: list[tuple[bytes, int, int]] = []

        def packed() -> Iterator[bytes]:
            start = 0
            for key, segment in in_order(self._segment, parts):
                places.append((key, start, len(segment)))
                start += len(segment)
                yield segment
            yield _deflate(b"", zlib.Z_FINISH)

        whole = spooled(packed())
        self._remember(whole, places)
        return whole

    def _remember(self, stream: Region, places: Iterable[tuple[bytes, int, int]]) -> None:
        for key, start, size in places:
            self._known.setdefault(key, (stream, start, size))
        self._streams.append(stream)
        if len(self._streams) > _MAX_STREAMS:
            self._streams.sort(key=len, reverse=True)
            smallest = self._streams.pop()
            self._known = {k: at for k, at in self._known.items() if at[0] is not smallest}

    def _segment(self, part: bytes) -> tuple[bytes, bytes]:
        key = hashlib.sha256(part).digest()
        if (known := self._known.get(key)) is None:
            return key, _deflate(part, zlib.Z_SYNC_FLUSH)
        stream, start, size = known
        segment = stream.slice(start, size, "segment").read()
        stream.release()
        return key, segment


@contextmanager
def sharing() -> Iterator[None]:
    """Let all the wheels that are made in this block share their packed segments."""
    token = _shared.set(Deflater())
    try:
        yield
    finally:
        _shared.reset(token)


def _deflate(part: bytes, ending: int) -> bytes:
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return packer.compress(part) + packer.flush(ending)
