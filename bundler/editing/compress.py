"""Compressing the device code of a finished file, and the inverse."""

import re
from collections.abc import Mapping

from ...formats.errors import UsageError
from ..files import StrPath
from .apply import Outcome, apply
from .changes import Changes

RUNTIMES = ("cuda", "dpcpp", "rocm")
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


def versions(runtimes: Mapping[str, str]) -> dict[str, tuple[int, ...]]:
    for name, version in runtimes.items():
        if name not in RUNTIMES:
            raise UsageError(f"unknown runtime {name!r}; choose from {', '.join(RUNTIMES)}")
        if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,6}){0,3}", version):
            raise UsageError(f"{name}={version} is no runtime and version, such as rocm=6.4")
    # 7 is 7.0, which as a tuple it would precede.
    whole = {name: text if "." in text else f"{text}.0" for name, text in runtimes.items()}
    return {name: tuple(map(int, text.split("."))) for name, text in whole.items()}
