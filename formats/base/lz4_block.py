"""LZ4 blocks, as lz4/doc/lz4_Block_format.md defines them.

A block is a row of sequences: a token, literal bytes, and a match that copies earlier output. The
last has no match. The library unpacks only whole blocks, so a large one is cut into small ones.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from .errors import FormatError
from .region import CHUNK, Region

MAX_SIZE = 0x7E000000
_MAX_RATIO = 255
_WHOLE_UP_TO = 32 << 20  # cutting is several times slower
_STEP = 64 << 10  # the stored bytes of one part
_WINDOW = 64 << 10  # how far back a match can reach
_MORE = 15  # in either half of a token: more bytes of the length follow
_MIN_MATCH, _DISTANCE_SIZE = 4, 2
_PADDING = 14  # a block must end in literals, so each part gets these
_ENDING = bytes([_PADDING << 4]) + bytes(_PADDING)
_LONG_LENGTH = re.compile(rb"\xff*+[^\xff]")


def decompress(stored: Region, size: int) -> Iterator[bytes]:
    """Yield the content of a block, which must be `size` bytes in all."""
    if size > min(len(stored) * _MAX_RATIO, MAX_SIZE):
        raise FormatError(f"damaged LZ4 data: {len(stored)} bytes cannot hold {size}")
    total = 0
    for part in [_unpacked(stored.view(), size)] if size <= _WHOLE_UP_TO else _parts(stored):
        total += len(part)
        if total > size:
            raise _damaged()
        yield part
    if total != size:
        raise FormatError(f"damaged LZ4 data: {size} bytes expected, {total} found")


def _damaged() -> FormatError:
    return FormatError("damaged LZ4 data")


def _unpacked(block: bytes | memoryview, at_most: int, window: bytes = b"") -> bytes:
    import lz4.block

    try:
        content: bytes = lz4.block.decompress(block, uncompressed_size=at_most, dict=window)
    except lz4.block.LZ4BlockError:
        raise _damaged() from None
    return content


class _Sequence(NamedTuple):
    """A sequence that has been measured."""

    literals: Region
    distance: int
    length: int  # of the match; 0 in the last sequence
    end: int


def _parts(stored: Region) -> Iterator[bytes]:
    start, window = 0, b""
    while True:
        end, following = _run(stored, start)
        if end > start:
            block = stored.slice(start, end - start, "LZ4 data").read() + _ENDING
            part = _unpacked(block, len(block) * _MAX_RATIO, window)[:-_PADDING]
            window = _slid(window, part)
            yield part
        else:  # one sequence that is too long for a part, or the last
            for part in map(bytes, following.literals.chunks()):
                window = _slid(window, part)
                yield part
            if not following.length:
                return
            for done in range(0, following.length, CHUNK):
                part = _repeated(window, following.distance, min(following.length - done, CHUNK))
                window = _slid(window, part)
                yield part
            end = following.end
        if start // CHUNK != end // CHUNK:
            stored.release()
        start = end


def _slid(window: bytes, part: bytes) -> bytes:
    return (window + part[-_WINDOW:])[-_WINDOW:]


def _repeated(window: bytes, distance: int, length: int) -> bytes:
    if not 0 < distance <= len(window):
        raise _damaged()
    return (window[-distance:] * (length // distance + 1))[:length]


def _run(stored: Region, start: int) -> tuple[int, _Sequence]:
    """Return where the sequences that fit in one part end, and the sequence after them."""
    view, end = stored.view(), start
    while True:
        short = _short_sequences().match(view, end, start + _STEP)
        end = short.end() if short else end
        following = _sequence(stored, view, end)
        if not following.length or following.end > start + _STEP:
            return end, following
        end = following.end


def _sequence(stored: Region, view: memoryview, start: int) -> _Sequence:
    if start >= len(view):
        raise _damaged()
    count, length = divmod(view[start], 16)
    count, at = _length(view, start + 1, count)
    literals = stored.slice(at, count, "LZ4 literals")
    at += count
    if at == len(view):
        return _Sequence(literals, 0, 0, at)
    distance = int.from_bytes(stored.slice(at, _DISTANCE_SIZE, "LZ4 match").read(), "little")
    length, end = _length(view, at + _DISTANCE_SIZE, length)
    return _Sequence(literals, distance, length + _MIN_MATCH, end)


def _length(view: memoryview, at: int, in_token: int) -> tuple[int, int]:
    """Return a length, and the offset after the bytes at `at` that add to it."""
    if in_token < _MORE:
        return in_token, at
    if not (more := _LONG_LENGTH.match(view, at)):
        raise _damaged()
    return in_token + 0xFF * (more.end() - at - 1) + view[more.end() - 1], more.end()


@cache
def _short_sequences() -> re.Pattern[bytes]:
    """Return a pattern that skips sequences of few literals, ten times as fast as `_sequence`."""
    counted = b"|".join(b"\\x%02x.{%d}" % (n, _MORE + n) for n in range(0xFF))
    forms = []
    for count in range(_MORE + 1):
        literals = b"." * count if count < _MORE else b"(?:%b)" % counted
        first, last = count << 4, count << 4 | _MORE
        forms.append(b"[\\x%02x-\\x%02x]%b.." % (first, last - 1, literals))
        forms.append(b"\\x%02x%b..%b" % (last, literals, _LONG_LENGTH.pattern))
    return re.compile(b"(?:(?>%b))*+" % b"|".join(forms), re.DOTALL)
