"""Which library of one release is which of the next."""

import os
from collections.abc import Callable, Collection, Hashable, Iterator

from ..model.file import FatBinary, File, Packaging
from ..model.release_marks import lasting_parts


def libraries(fat: FatBinary) -> Iterator[tuple[str, File]]:
    """Yield each library with its path in the folder or package, or else with its own name."""
    root = fat.root
    for library in root.libraries():
        file, members = library.origin.file, library.origin.members
        folder = [os.path.relpath(file, fat.name)] if root.packaging is Packaging.FOLDER else []
        yield "/".join([*folder, *members]) or os.path.basename(file), library


def successors(old: Collection[str], new: Collection[str]) -> dict[str, str]:
    """Return the new path of each old library that has just one.

    That is the same path; or else the same but for the marks of a release; or else such a name in
    another folder.
    """
    found: dict[str, str] = {}
    likenesses: list[Callable[[str], Hashable]] = [
        str,
        lambda path: tuple(lasting_parts(path)),
        lambda path: lasting_parts(path)[-1],
    ]
    for likeness in likenesses:
        taken = set(found.values())
        before = _alone([path for path in old if path not in found], likeness)
        after = _alone([path for path in new if path not in taken], likeness)
        found |= {path: after[key] for key, path in before.items() if key in after}
    return found


def _alone(paths: Collection[str], likeness: Callable[[str], Hashable]) -> dict[Hashable, str]:
    """Return the paths that are like no other, by their likeness."""
    groups: dict[Hashable, list[str]] = {}
    for path in paths:
        groups.setdefault(likeness(path), []).append(path)
    return {key: group[0] for key, group in groups.items() if len(group) == 1}
