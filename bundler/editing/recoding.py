"""What the planners of CUDA and HIP share when an image gets other bytes."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from ...formats.errors import UsageError, within
from ...formats.pieces import Piece, total_size
from ...formats.region import Region
from .. import target as targets
from ..containers import foreign
from ..model import Image
from ..spool import spooled

_MAX_WORKERS = 4  # each may hold two windows of 128 MiB


def replacement(old: Image, new: Image, holder: str) -> Image | None:
    """With nothing left that described the old code; None if the code is the same."""
    changed = {
        "property sets": new.properties,
        "another target for an image": new.target != old.target,
        "other options for an image": (new.compile_options, new.link_options)
        != (old.compile_options, old.link_options),
    }
    foreign.refuse(replace(new, origin=old.origin, fields={}), holder, changed)
    if new.payload is old.payload:
        return None
    kept = {name: old.fields[name] for name in ("entry_flags", "identifier") if name in old.fields}
    new = replace(old, payload=new.payload, fields=kept)
    with within(old.origin):
        _check(old, new)
    return new


def _check(old: Image, new: Image) -> None:
    """A runtime chooses by what the container says, and then fails on other code."""
    if new.code_type is not old.code_type:
        raise UsageError(
            f"is a {old.code_type.suffix} file, and its replacement a {new.code_type.suffix} file"
        )
    found = targets.processors(new)
    if found and old.target not in found and found != targets.processors(old):
        raise UsageError(f"is for {old.target}, and its replacement for {found[0]}")


def side_by_side(jobs: Sequence[Callable[[], Sequence[Piece]]]) -> list[Region]:
    """What each job makes, on several cores. All results share one temporary file."""
    sizes = []

    def chunks() -> Iterator[bytes | memoryview]:
        for pieces in _in_order(jobs):
            sizes.append(total_size(pieces))
            for piece in pieces:
                yield from [piece] if isinstance(piece, bytes) else piece.chunks()

    whole, results, offset = spooled(chunks()), [], 0
    for size in sizes:
        results.append(whole.slice(offset, size, "compressed code"))
        offset += size
    return results


def _in_order(jobs: Sequence[Callable[[], Sequence[Piece]]]) -> Iterator[Sequence[Piece]]:
    workers = min(os.cpu_count() or 1, _MAX_WORKERS)
    pending: deque[Future[Sequence[Piece]]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for job in jobs:
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
            pending.append(pool.submit(job))
        yield from (future.result() for future in pending)
