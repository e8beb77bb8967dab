"""Compressing payloads and bundles, on all cores, without holding them in memory."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from ...formats.base import limits, zstd
from ...formats.base.errors import within
from ...formats.base.pieces import Piece, chunks_of, total_size
from ...formats.base.region import CHUNK
from ...formats.offload import compressed
from ..system.spool import spooled, spooled_each
from ..system.threads import batched, in_order
from .payload import Payload

_TASK_SIZE = 64 << 10  # handing a tiny payload to a thread costs more than compressing it


def compress_all(payloads: Sequence[Payload], level: int) -> list[Payload]:
    """Return the payloads as zstd frames, in an unnamed temporary file that goes when they do."""
    frames = spooled_each(_frames(payloads, level))
    for payload, frame in zip(payloads, frames, strict=True):
        with within(f"{payload.origin}: could not be read again if compressed"):
            limits.packing(len(frame)).spend(len(payload))
    return [
        Payload(frame, "zstd", payload.origin, len(payload))
        for payload, frame in zip(payloads, frames, strict=True)
    ]


def _frames(payloads: Sequence[Payload], level: int) -> Iterator[Iterable[bytes]]:
    """Yield each frame. Small payloads run side by side; a large one uses zstd's threads."""

    def frame(payload: Payload) -> Iterator[bytes]:
        return zstd.compress(payload.chunks(), len(payload), level)

    for is_large, run in groupby(payloads, lambda payload: payload.size > CHUNK):
        if is_large:
            yield from map(frame, run)
        else:
            tasks = batched(run, lambda payload: payload.size, _TASK_SIZE)
            for frames in in_order(lambda some: [list(frame(one)) for one in some], tasks):
                yield from frames


def compress_bundle(
    pieces: Sequence[Piece], version: int, level: int, method: str = "zstd"
) -> list[Piece]:
    """Return the header and the stream of a compressed bundle. The pieces are read once."""
    from hashlib import md5

    digest, size = md5(usedforsecurity=False), total_size(pieces)
    compressed.build_header(version, 0, size, b"")  # too large a bundle fails before the work

    def chunks() -> Iterator[bytes | memoryview]:
        for piece in pieces:
            for chunk in chunks_of(piece):
                digest.update(chunk)
                yield chunk

    stream = spooled(compressed.compress(chunks(), size, method, level))
    return [compressed.build_header(version, len(stream), size, digest.digest(), method), stream]
