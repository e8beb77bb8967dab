"""What the editors of CUDA and HIP share when an image gets other bytes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from operator import call

from ....formats.base.errors import UsageError, within
from ....formats.base.pieces import Piece, chunks_of
from ....formats.base.region import Region
from ...model import identify
from ...model.image import Image
from ...system.spool import spooled_each
from ...system.threads import in_order
from . import conversion

_MAX_WORKERS = 4  # each may hold two windows of 128 MiB


def replacement(old: Image, new: Image, holder: str) -> Image | None:
    """Return `old` with the payload of `new`, or None if that is the same.

    Raises a `UsageError` if `new` differs in anything else, which `holder` could not store.
    """
    changed = {
        "property sets": new.properties,
        "another target for an image": new.target != old.target,
        "other options for an image": (new.compile_options, new.link_options)
        != (old.compile_options, old.link_options),
    }
    conversion.refuse(replace(new, origin=old.origin, description=None), holder, changed)
    if new.payload is old.payload:
        return None
    new = replace(old, payload=new.payload)
    with within(old.origin):
        _check(old, new)
    return new


def _check(old: Image, new: Image) -> None:
    """Refuse code of another kind or processor, as a runtime chooses by the container's word."""
    if new.code_type is not old.code_type:
        raise UsageError(
            f"is a {old.code_type.suffix} file, and its replacement a {new.code_type.suffix} file"
        )
    found = identify.processors(new)
    if found and old.target not in found and found != identify.processors(old):
        raise UsageError(f"is for {old.target}, and its replacement for {found[0]}")


def side_by_side(jobs: Sequence[Callable[[], Sequence[Piece]]]) -> list[Region]:
    """Run the jobs on several cores, and return their results in one temporary file."""
    made = in_order(call, jobs, _MAX_WORKERS)
    return spooled_each(chain.from_iterable(map(chunks_of, pieces)) for pieces in made)
