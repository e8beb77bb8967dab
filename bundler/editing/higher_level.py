"""What a higher level would gain on code that is compressed already, estimated from a sample."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from ...formats.base import zstd
from ...formats.base.errors import OffbinError
from ...formats.base.region import Region
from ..containers.format import Compression
from ..containers.rows import format_of
from ..model.file import Container, File
from ..model.notes import Note, stored_size
from ..model.payload import Payload
from ..system.threads import in_order
from . import fixed, read_only

LEVEL = 19  # the highest that needs no more memory to unpack than the default does
_QUICK_LEVEL = 3
_SAMPLES = 24
_SLICES, _SLICE = 2, 96 << 10  # what is taken of a larger image
_WORTHWHILE = 0.02


def notes(root: File) -> Iterator[Note]:
    """Yield the note on the code that `compress` leaves as it is unless a level is given."""
    packed = [
        image
        for container in _containers(root)
        if not fixed.why_fixed(container)
        and format_of(container).compression is not Compression.NOTHING
        for image in container.images
        if image.payload.compression and not image.is_opaque
    ]
    if not packed:
        return
    why = "the code that is compressed already"
    # What shares a stream, as in a HIP bundle, does not compress like its parts.
    alone = [
        image.payload
        for image in packed
        if image.payload.compression == "zstd" and image.payload.lane is image.payload
    ]
    total = stored_size(packed)
    if 2 * sum(payload.stored_size for payload in alone) < total:
        why += f"; --level {LEVEL} compresses it again, and --dry-run gives the size"
    elif (gain := saving(alone)) < _WORTHWHILE * total:
        why += f"; even --level {LEVEL} would gain little, by an estimate from a sample"
    else:
        why += (
            f"; --level {LEVEL} would save about {_rough(gain)} ({gain / total:.0%} of it), "
            "by an estimate from a sample"
        )
    yield Note.left(why, total).at(root.origin)


def saving(payloads: Sequence[Payload]) -> int:
    """Return about how many bytes the payloads would lose if they were compressed at `LEVEL`.

    The sample lies at even steps through their stored bytes, so each counts by its size.
    """
    # In order of their ratios, so that the sample has each kind of code.
    ordered = sorted(payloads, key=lambda payload: payload.size / max(payload.stored_size, 1))
    ends = list(accumulate(payload.stored_size for payload in ordered))
    step = ends[-1] / _SAMPLES
    hits = Counter(ordered[bisect_right(ends, (n + 0.5) * step)] for n in range(_SAMPLES))
    shares = in_order(_share_saved, hits)
    return round(step * sum(share * n for share, n in zip(shares, hits.values(), strict=True)))


def _share_saved(payload: Payload) -> float:
    try:
        code = payload.region()
    except OffbinError:
        return 0  # it is `verify` that reports damage, and an estimate must not undo the work
    if len(code) <= _SLICES * _SLICE:
        size: float = _packed_size(code, LEVEL)
    else:
        # A quick level takes the whole, and some slices show how much better the high one is.
        starts = (len(code) * (2 * n + 1) // (2 * _SLICES) - _SLICE // 2 for n in range(_SLICES))
        part = Region(b"".join(code.slice(at, _SLICE, "sample").read() for at in starts))
        size = _packed_size(code, _QUICK_LEVEL)
        size *= _packed_size(part, LEVEL) / _packed_size(part, _QUICK_LEVEL)
    return max(0, 1 - size / payload.stored_size)  # what would grow stays as it is


def _packed_size(code: Region, level: int) -> int:
    return sum(map(len, zstd.compress(code.chunks(), len(code), level)))


def _rough(size: int) -> str:
    """Return a size with two digits, which is all that a sample can tell."""
    unit, scale = ("MB", 10**6) if size >= 10**6 else ("kB", 10**3)
    return f"{float(f'{size / scale:.2g}'):g} {unit}"


def _containers(file: File) -> Iterator[Container]:
    if not read_only.reason(file):
        yield from file.containers
        for member in file.members:
            yield from _containers(member)
