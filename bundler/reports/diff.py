"""What changed between two fat binaries, kernel by kernel. Order and numbering do not count."""

from collections import Counter
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from ...formats.code.build_marks import unmarked_name
from ..model.describe import describe
from ..model.file import FatBinary, Packaging, State
from ..model.filters import any_of, matching_kernels
from ..model.image import Image
from ..model.names import short_name
from ..model.resources import Resources
from ..model.salvage import UNREADABLE, without_damaged
from ..system.collector import collecting_rarely
from .contents import comparable, read_all
from .diff_resources import Regression, redeclared, regressions, resources_in
from .diff_sides import Copy, Side, read_sides, said_alike
from .diff_sources import swapped
from .diff_summary import Summary, summary


class Change(NamedTuple):
    """One difference that `diff()` found for a kernel.

    Attributes:
        target: a label for the images that differ, made of their kind, target and kind of code.
        what: `code` if the kernel's code changed; `image` if its image changed, though the kernel's
            own bytes may be the same; `copies` if the number of its images changed. Otherwise, the
            name of an option, a property or a field of `Resources`.
        old: the size, count or value in the old file.
        new: the size, count or value in the new file.
    """

    target: str
    what: str
    old: Any = None
    new: Any = None


class Pair(NamedTuple):
    """An old and a new image between which a kernel's code differs. `code_diff()` takes the two.

    Attributes:
        target: the same label as in the `Change`.
        old: the image in the old file.
        new: the image in the new file.
    """

    target: str
    old: Image
    new: Image


class Difference(NamedTuple):
    """The result of `diff()`.

    Attributes:
        added: the mangled names of the kernels that only the new file has.
        removed: the mangled names of the kernels that only the old file has.
        changed: the changes to each of the other kernels, by mangled name.
        not_compared: sentences that say which device code could not be read, or that a file has
            none.
        summary: the libraries, targets and sizes of both files.
        regressions: the kernels that now need more registers or memory, the most serious first.
        pairs: by mangled name, the images behind each kernel's `code` and `image` changes.
    """

    added: list[str]
    removed: list[str]
    changed: dict[str, list[Change]]
    not_compared: list[str]
    summary: Summary
    regressions: list[Regression]
    pairs: dict[str, list[Pair]]

    @property
    def same(self) -> bool:
        """Whether everything was compared, and nothing differs."""
        return not (self.added or self.removed or self.changed or self.not_compared)

    def of_kernels(self, images: Sequence[Image], kernel: Sequence[str]) -> "Difference":
        """Return a copy that is limited to some kernels. Its `summary` still covers all.

        Args:
            images: the images of both files, in which the names are looked up.
            kernel: the kernels' names, each as `select()` takes it.
        """
        return self.about(self.named(images, kernel))

    def named(self, images: Sequence[Image], kernel: Sequence[str]) -> set[str]:
        """Return the kernels that `kernel` names, in `images` or here, without build marks."""
        stored = dict.fromkeys(name for image in images for name in image.kernels)
        plain = [*map(unmarked_name, stored), *self.added, *self.removed, *self.changed]
        found: set[str] = set()
        for pattern in any_of(kernel, "kernel"):
            # A stored name also selects the kernel in another build.
            for names in ([pattern] if pattern in stored else [], plain, stored):
                if matches := matching_kernels(names, pattern, images):
                    found.update(map(unmarked_name, matches))
                    break
        return found

    def about(self, wanted: Container[str]) -> "Difference":
        """Return the part about the kernels of these names, as `named` gives them."""
        return self._replace(
            added=[name for name in self.added if name in wanted],
            removed=[name for name in self.removed if name in wanted],
            changed={name: found for name, found in self.changed.items() if name in wanted},
            regressions=[one for one in self.regressions if unmarked_name(one.kernel) in wanted],
            pairs={name: found for name, found in self.pairs.items() if name in wanted},
        )


@collecting_rarely
def diff(
    old: FatBinary,
    new: FatBinary,
    old_images: Sequence[Image] | None = None,
    new_images: Sequence[Image] | None = None,
) -> Difference:
    """Compare two files' kernels and properties, and return what changed.

    Args:
        old: the earlier file, folder or package, as `open()` returns it.
        new: the later one.
        old_images: compare only these images of `old`, such as the result of `select()`. The
            default is all.
        new_images: compare only these images of `new`. The default is all.

    Returns:
        The kernels that were added, removed or changed, with a summary of the sizes. Test its
        `same` for a yes or no.

    Raises:
        FormatError: `old` or `new` is a single file, and is damaged. A damaged member of a folder,
            archive or package is listed in `not_compared` instead.
    """
    try:
        return _diff(old, new, old_images, new_images)
    except UNREADABLE:
        if Packaging.SINGLE in (old.root.packaging, new.root.packaging):
            raise
    old, new = (without_damaged(fat, _try_reading) for fat in (old, new))
    return _diff(old, new, old_images, new_images)


def _try_reading(member: FatBinary) -> None:
    # Against itself, a file's code and properties would be found equal without being decoded.
    read_all(member.images, comparable)
    for image in member.images:
        describe(image.properties)
    _diff(member, member, None, None)


def _diff(
    old: FatBinary,
    new: FatBinary,
    old_images: Sequence[Image] | None,
    new_images: Sequence[Image] | None,
) -> Difference:
    before, after, pairs = read_sides(old, new, old_images, new_images)
    had, has = before.all_kernels(), after.all_kernels()
    renamed = redeclared(had - has, has - had) if had - has and has - had else {}
    found = _Comparison(before, after, had & has, renamed)
    old_places, new_places = _by_place(before), _by_place(after)
    for target in sorted(old_places.keys() | new_places.keys()):
        found.compare(target, old_places.get(target, {}), new_places.get(target, {}))
    not_compared = _not_compared(old, new) + sorted(found.not_compared)
    if not (old.images or new.images or had or has or not_compared):
        not_compared = [f"there is no device code to compare in {old.name} or {new.name}"]
    return Difference(
        sorted(has - had),
        sorted(had - has),
        dict(sorted(found.changed.items())),
        not_compared,
        summary(before, after, pairs),
        sorted(found.regressions, key=lambda one: (one.gravity, one.kernel, one.target)),
        found.pairs,
    )


def _by_place(side: Side) -> dict[str, dict[str, list[Image]]]:
    """Return the images by target, and then by library."""
    places: dict[str, dict[str, list[Image]]] = {}
    for image in side.images:
        target, library = side.place_of(image)
        places.setdefault(target, {}).setdefault(library, []).append(image)
    return places


def _not_compared(old: FatBinary, new: FatBinary) -> list[str]:
    """Return what could not be opened, unless its bytes are the same on both sides."""

    def marks(fat: FatBinary) -> list[Hashable]:
        return [
            c.stored.read() if c.stored and c.state is not State.DAMAGED else c
            for c in fat.unopened
        ]

    if marks(old) == marks(new) and all(isinstance(mark, bytes) for mark in marks(old)):
        return []
    return [
        f"{container.origin}: {container.unopened}" for container in (*old.unopened, *new.unopened)
    ]


class _Comparison:
    """Gathers the changes of the kernels that both sides have, one target at a time."""

    def __init__(
        self, before: Side, after: Side, common: set[str], renamed: Mapping[str, str]
    ) -> None:
        self._before, self._after, self._common, self._renamed = before, after, common, renamed
        self.changed: dict[str, list[Change]] = {}
        self.not_compared: list[str] = []
        self.regressions: list[Regression] = []
        self.pairs: dict[str, list[Pair]] = {}
        # Thousands of kernels have the same change, or lie in the same two images.
        self._change, self._pair = cache(Change), cache(Pair)

    def compare(
        self, target: str, old: Mapping[str, list[Image]], new: Mapping[str, list[Image]]
    ) -> None:
        """Compare one target's images, which are given by library."""
        before, after = self._before, self._after
        gone: dict[str, list[Copy]] = {}
        come: list[tuple[str, str, list[Copy]]] = []
        for library in sorted(old.keys() | new.keys()):
            label = f"{library}: {target}" if library else target
            old_images, new_images = old.get(library, []), new.get(library, [])
            if before.twins.issuperset(old_images) and after.twins.issuperset(new_images):
                continue
            was, now = before.copies(old_images), after.copies(new_images)
            for kernel in (was.keys() | now.keys()) & self._common:
                self._compare_kernel(kernel, label, was.get(kernel, []), now.get(kernel, []))
                if kernel not in now:
                    gone.setdefault(kernel, []).extend(was[kernel])
                elif kernel not in was:
                    come.append((kernel, label, now[kernel]))
            for kernel in was.keys() & self._renamed.keys():
                copies = now.get(self._renamed[kernel], [])
                self.regressions += regressions(label, before, was[kernel], after, copies)
        for kernel, label, copies in come:
            if kernel in gone:  # it has moved to another library
                self.regressions += regressions(label, before, gone[kernel], after, copies)

    def _compare_kernel(self, kernel: str, label: str, was: list[Copy], now: list[Copy]) -> None:
        changes = (
            [self._change(label, "copies", len(was), len(now))] if len(was) != len(now) else []
        )
        old, new = self._unmatched(kernel, label, was, now)
        took_otherwise = False
        for one, other in zip(old, new, strict=False):
            if code := self._code_change(label, one, other):
                figures = list(self._resource_changes(label, one, other))
                changes += [code, *figures]
                took_otherwise |= bool(figures)
                self.pairs.setdefault(kernel, []).append(self._pair(label, one.image, other.image))
            if said_alike(self._before, one, self._after, other):
                continue
            facts, other_facts = self._before.facts(one), self._after.facts(other)
            if facts != other_facts:
                changes += [
                    Change(label, what, facts.get(what), other_facts.get(what))
                    for what in {**facts, **other_facts}
                    if facts.get(what) != other_facts.get(what)
                ]
        if changes:
            self.changed.setdefault(kernel, []).extend(changes)
        if took_otherwise or len(old) != len(new) or len(old) > 1:
            self.regressions += regressions(label, self._before, old, self._after, new)

    def _unmatched(
        self, kernel: str, label: str, was: list[Copy], now: list[Copy]
    ) -> tuple[list[Copy], list[Copy]]:
        """Return the copies that have no equal on the other side."""
        before, after = self._before, self._after
        old = [copy for copy in was if copy.image not in before.twins]
        new = [copy for copy in now if copy.image not in after.twins]
        if len(old) == len(new) == 1 or not (old and new):
            return old, new

        def marks(side: Side, copies: list[Copy]) -> Mapping[Copy, Hashable]:
            return {
                copy: (side.contents[copy.image].digest, repr(sorted(side.facts(copy).items())))
                for copy in copies
            }

        def without(
            side: Side, own: Mapping[Copy, Hashable], others: Mapping[Copy, Hashable]
        ) -> list[Copy]:
            equals = Counter(others.values())
            left = []
            # In the order of their own code, so that equal functions meet.
            for copy in sorted(own, key=lambda copy: (_body(side, copy), repr(own[copy]))):
                equals[own[copy]] -= 1
                if equals[own[copy]] < 0:
                    left.append(copy)
            return left

        old_marks, new_marks = marks(before, old), marks(after, new)
        old, new = without(before, old_marks, new_marks), without(after, new_marks, old_marks)
        if old or new:
            return old, new
        pairs = swapped(kernel, before, old_marks, after, new_marks)
        if pairs is None:
            self.not_compared.append(
                f"{label}: several sources define {short_name(kernel)}, and nothing tells whether "
                "they have changed their order or swapped its code"
            )
        return [one for one, _ in pairs or ()], [other for _, other in pairs or ()]

    def _code_change(self, label: str, one: Copy, other: Copy) -> Change | None:
        old, new = self._before.contents[one.image], self._after.contents[other.image]
        if old.digest == new.digest:
            return None
        (size, checksum), (new_size, new_checksum) = (
            _body(self._before, one),
            _body(self._after, other),
        )
        if size and new_size and checksum != new_checksum:
            return self._change(label, "code", size, new_size)
        # What it calls, or its data, may have changed.
        what = "code" if len(old.kernels) == len(new.kernels) == 1 else "image"
        return self._change(label, what, old.size, new.size)

    def _resource_changes(self, label: str, one: Copy, other: Copy) -> Iterator[Change]:
        old, new = resources_in(self._before, one), resources_in(self._after, other)
        if old != new:
            for figure, was, now in zip(Resources._fields, old, new, strict=True):
                if was != now:
                    yield self._change(label, figure, was, now)


def _body(side: Side, copy: Copy) -> tuple[int, int]:
    """Return the size and the checksum of a kernel's own bytes; zeros if they are not known."""
    contents, place = side.contents[copy.image], copy.place
    return (0, 0) if place is None else (contents.sizes[place], contents.checksums[place])
