"""Telling apart the kernels that several sources each define privately under one name.

Without its build marks, such a name no longer shows its source. Two sources could then swap their
kernels' bodies, and each body would still find its equal in the other file.
"""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence

from .diff_sides import Copy, Side

_PRIVATE = re.compile("_GLOBAL__N_|_INTERNAL_|__nv_static_|^_ZL")
# nvcc's name for a source starts with a hash of its path, and ends with what the source exports.
_PATH_HASH = re.compile(r"_[0-9a-f]{8}(?=_\d{1,3}_)")
_Marks = Mapping[Copy, Hashable]  # equal for copies with equal code and properties


def swapped(
    kernel: str, before: Side, old: _Marks, after: Side, new: _Marks
) -> list[tuple[Copy, Copy]] | None:
    """Return the copies of a kernel that differ within their source, or None if that is unknown.

    Each of the copies in `old` has its equal in `new`. They are in the order of their images.
    """
    if not _PRIVATE.search(kernel):
        return []
    found: list[tuple[Copy, Copy]] = []
    others = _by_neighbours(after, new)
    for kernels, was in _by_neighbours(before, old).items():
        now = others.get(kernels, [])
        if len({old[copy] for copy in was}) < 2:
            continue
        if pairs := _by_source(before, was, after, now):
            found += ((one, other) for one, other in pairs if old[one] != new[other])
        elif [old[copy] for copy in was] != [new[copy] for copy in now]:
            return None  # either the bodies or the sources have changed places
    return found


def _by_neighbours(side: Side, copies: _Marks) -> dict[frozenset[str], list[Copy]]:
    """Group the copies by all the kernels of their image. Other kernels tell sources apart."""
    groups: dict[frozenset[str], list[Copy]] = {}
    for copy in copies:
        groups.setdefault(frozenset(side.kernels_of(copy.image)), []).append(copy)
    return groups


def _by_source(
    before: Side, was: Sequence[Copy], after: Side, now: Sequence[Copy]
) -> list[tuple[Copy, Copy]]:
    """Pair the copies by what their stored names say of the source; none if that is too little."""
    keys: list[Callable[[str], str]] = [str, lambda name: _PATH_HASH.sub("", name)]
    for key in keys:
        old = {key(before.stored_name(copy)): copy for copy in was}
        new = {key(after.stored_name(copy)): copy for copy in now}
        if old.keys() == new.keys() and len(old) == len(was) == len(now):
            return [(old[source], new[source]) for source in old]
    return []
