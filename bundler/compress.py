"""Compressing payloads and bundles, on all cores, without holding them in memory."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from ..formats import compressed, zstd
from ..formats.pieces import Piece, total_size
from ..formats.region import CHUNK
from .payload import Payload
from .spool import spooled, spooled_each


def compress_all(payloads: Sequence[Payload], level: int) -> list[Payload]:
    """The results lie in an unnamed temporary file, which goes when they do."""
    frames = spooled_each(_frames(payloads, level))
    return [
        Payload(frame, "zstd", payload.origin, len(payload))
        for payload, frame in zip(payloads, frames, strict=True)
    ]


def _frames(payloads: Sequence[Payload], level: int) -> Iterator[Iterable[bytes]]:
    """Small payloads are compressed side by side. A large one is streamed, on zstd's threads."""
    workers = os.cpu_count() or 1
    pending: deque[Future[list[bytes]]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for payload in payloads:
            frame = zstd.compress(payload.chunks(), len(payload), level)
            large = payload.size > CHUNK
            while len(pending) > (0 if large else 2 * workers):
                yield pending.popleft().result()
            if large:
                yield frame
            else:
                pending.append(pool.submit(list, frame))
        yield from (future.result() for future in pending)


def compress_bundle(
    pieces: Sequence[Piece], version: int, level: int, method: str = "zstd"
) -> list[Piece]:
    """The hash is taken on the way to zstd's threads, so the pieces are read once."""
    from hashlib import md5

    digest, size = md5(usedforsecurity=False), total_size(pieces)
    compressed.build_header(version, 0, size, b"")  # too large a bundle fails before the work

    def chunks() -> Iterator[bytes | memoryview]:
        for piece in pieces:
            for chunk in [piece] if isinstance(piece, bytes) else piece.chunks():
                digest.update(chunk)
                yield chunk

    stream = spooled(compressed.compress(chunks(), size, method, level))
    return [compressed.build_header(version, len(stream), size, digest.digest(), method), stream]
