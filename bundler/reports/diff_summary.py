"""Two releases in figures: their libraries, their targets and their sizes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from ..model.image import Image
from .diff_sides import Side
from .size import stored_sizes


class Totals(NamedTuple):
    """The amount of device code in a file, a library or a target.

    Attributes:
        stored: its size in the file, in bytes.
        unpacked: its size after decompression, in bytes.
        images: the number of images.
        kernels: the number of kernels, each counted once however many images have it.
    """

    stored: int
    unpacked: int
    images: int
    kernels: int


class Tally(NamedTuple):
    """The amount of code that one library or target has in the old file and in the new.

    Attributes:
        name: the target, or the library's path. If the path has changed, this is the new one.
        old: the old amount; None if only the new file has this library or target.
        new: the new amount; None if only the old file has it.
        gained: for a library in both files, the targets that it has gained.
        lost: for a library in both files, the targets that it has lost.
    """

    name: str
    old: Totals | None
    new: Totals | None
    gained: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()


class Summary(NamedTuple):
    """The sizes and counts of the device code that `diff()` compared.

    Attributes:
        old: the totals for the old file.
        new: the totals for the new file.
        old_size: the size of the old file or package, in bytes; None for a folder.
        new_size: the size of the new file or package, in bytes; None for a folder.
        libraries: the totals for each library in either file.
        targets: the totals for each target in either file.
    """

    old: Totals
    new: Totals
    old_size: int | None
    new_size: int | None
    libraries: list[Tally]
    targets: list[Tally]


def summary(before: Side, after: Side, pairs: Mapping[str, str]) -> Summary:
    """Sum up both sides. `pairs` has the new path of each old library that both have."""
    count_old, count_new = _counter(before), _counter(after)

    def tallies(
        old: Mapping[str, Sequence[Image]], new: Mapping[str, Sequence[Image]]
    ) -> list[Tally]:
        found = []
        for name in {**new, **old}:
            was, now = old.get(name, ()), new.get(name, ())
            tally = Tally(name, count_old(was) if was else None, count_new(now) if now else None)
            if was and now:
                had = dict.fromkeys(map(before.target_name, was))
                has = dict.fromkeys(map(after.target_name, now))
                gained = tuple(target for target in has if target not in had)
                tally = tally._replace(gained=gained, lost=tuple(t for t in had if t not in has))
            found.append(tally)
        return found

    old_libraries = _grouped(before, lambda i: pairs.get(before.paths[i], before.paths[i]))
    old_size, new_size = (
        None if (data := side.fat.root.data) is None else len(data) for side in (before, after)
    )
    return Summary(
        count_old(before.images),
        count_new(after.images),
        old_size,
        new_size,
        tallies(old_libraries, _grouped(after, after.paths.__getitem__)),
        tallies(_grouped(before, before.target_name), _grouped(after, after.target_name)),
    )


def _grouped(side: Side, name_of: Callable[[Image], str]) -> dict[str, list[Image]]:
    groups: dict[str, list[Image]] = {}
    for image in side.images:
        groups.setdefault(name_of(image), []).append(image)
    return groups


def _counter(side: Side) -> Callable[[Iterable[Image]], Totals]:
    sizes = stored_sizes(side.fat, side.images)

    @cache  # one library, or one target, often has all the images
    def count(images: tuple[Image, ...]) -> Totals:
        stored = unpacked = number = 0
        kernels: set[str] = set()
        for image in images:
            stored += sizes[image]
            unpacked += side.contents[image].size
            number += 1
            kernels.update(side.kernels_of(image))
        return Totals(stored, unpacked, number, len(kernels))

    return lambda images: count(tuple(images))
