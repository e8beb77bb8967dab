"""Compressing the device code of a finished file, and the inverse."""

from collections.abc import Mapping

from ...formats.base.errors import UsageError
from ..model.changes import Changes
from ..system.files import StrPath
from ..targets.releases import versions
from .apply import Outcome, apply

_LEVELS = range(1, 23)


def compress(
    path: StrPath,
    output: StrPath | None = None,
    *,
    level: int | None = None,
    runtimes: Mapping[str, str] | None = None,
    in_place: bool = False,
    dry_run: bool = False,
    pin: bool = False,
) -> Outcome:
    """`runtimes` has the oldest that must read the result, such as {"rocm": "6.4"}."""
    if level is not None and level not in _LEVELS:
        raise UsageError(f"the level must be from {_LEVELS[0]} to {_LEVELS[-1]}, not {level}")
    changes = Changes(compress=True, level=level, runtimes=versions(runtimes or {}), pin=pin)
    return apply(path, lambda _: changes, output, in_place=in_place, dry_run=dry_run)


def decompress(
    path: StrPath, output: StrPath | None = None, *, in_place: bool = False, dry_run: bool = False
) -> Outcome:
    """Store every image plainly."""
    changes = Changes(compress=False)
    return apply(path, lambda _: changes, output, in_place=in_place, dry_run=dry_run)
