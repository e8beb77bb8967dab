"""What changed between two fat binaries, kernel by kernel. Order and numbering do not count."""

import os
import re
from collections import Counter
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from ...formats.code.build_marks import unmarked_name
from ...formats.sycl import set_names
from ..model.describe import describe, plain
from ..model.file import FatBinary, File, Packaging, State
from ..model.filters import matching_kernels
from ..model.image import Image
from ..model.salvage import UNREADABLE, without_damaged
from ..resolving.index import SearchPath
from .contents import Contents, comparable_contents

# Each compilation draws a new prefix for the names that have internal linkage.
_RANDOM_PREFIX = re.compile(r"^uid[0-9a-f]+___")
_BY_KERNEL = (
    set_names.PARAM_OPT,
    set_names.ASSERT_USED,
    set_names.KERNEL_NAMES,
    set_names.IMPLICIT_LOCAL_ARG,
)
_ADD_ON_SETS = (set_names.ADD_ON_IMAGES, set_names.ADD_ON_IMAGE)


class Change(NamedTuple):
    """One thing that differs for one kernel.

    Attributes:
        target: the kind, target and code of the images concerned.
        what: `code`; `image`, if the kernel's own bytes may be the same; `copies`; or the name of
            an option or a property.
        old: the size, count or value before.
        new: the same afterwards.
    """

    target: str
    what: str
    old: Any = None
    new: Any = None


class Difference(NamedTuple):
    """The result of `diff`.

    Attributes:
        added: the mangled names of the kernels that only the new file has.
        removed: those that only the old file has.
        changed: the changes, by kernel.
        not_compared: the device code that could not be opened, and why; or that there is none.
    """

    added: list[str]
    removed: list[str]
    changed: dict[str, list[Change]]
    not_compared: list[str]

    @property
    def same(self) -> bool:
        """Whether everything was compared, and nothing differs."""
        return not (self.added or self.removed or self.changed or self.not_compared)

    def of_kernels(self, images: Sequence[Image], kernel: Sequence[str]) -> "Difference":
        """Return the part about the kernels that `kernel` names among those of `images`."""
        stored = [name for image in images for name in image.kernels]
        names = [*stored, *self.added, *self.removed, *self.changed]
        # A stored name also selects the kernel in another build.
        wanted = set(map(unmarked_name, matching_kernels(names, kernel, images)))
        return self._replace(
            added=[name for name in self.added if name in wanted],
            removed=[name for name in self.removed if name in wanted],
            changed={name: found for name, found in self.changed.items() if name in wanted},
        )


NO_KERNEL = "(images without kernels)"
_Holders = dict[str, dict[str, list[Image]]]  # by kernel, then by target


class _Side:
    """One of the two files, seen kernel by kernel."""

    def __init__(
        self,
        fat: FatBinary,
        images: Sequence[Image],
        contents: Mapping[Image, Contents],
        paired: Container[str],
    ) -> None:
        self.contents = contents
        # Kernels go by their names without the marks of the build.
        self.stored_names: dict[tuple[Image, str], str] = {}
        self._program = SearchPath(fat, ())
        self._facts: dict[Image, dict[str, Any]] = {}
        self.holders: _Holders = {unmarked_name(name): {} for name in self._program.own.unlinked}
        unmarked, paths = cache(unmarked_name), _paths(fat)
        for image in images:
            label = f"{image.kind} {image.built_for} {image.code}"
            if (file := paths.get(image, "")) in paired:
                label = f"{file}: {label}"
            for name in image.kernels or ([] if image.properties.add_on else [NO_KERNEL]):
                kernel = unmarked(name)
                if kernel != name:
                    self.stored_names[image, kernel] = name
                self.holders.setdefault(kernel, {}).setdefault(label, []).append(image)

    def body(self, image: Image, kernel: str) -> tuple[int, int] | None:
        """Return the size and the checksum of the kernel's own bytes, if they are known."""
        return self.contents[image].bodies.get(self.stored_names.get((image, kernel), kernel))

    def facts(self, image: Image, kernel: str) -> dict[str, Any]:
        """Return the decoded properties and the options that hold for the kernel."""
        if image not in self._facts:
            self._facts[image] = dict(self._shared_facts(image))
        if not image.properties:
            return self._facts[image]
        stored = self.stored_names.get((image, kernel), kernel)
        own = {
            f"[{name}]": plain(image.properties.decoded_one(name, stored)) for name in _BY_KERNEL
        }
        return self._facts[image] | {
            what: value for what, value in own.items() if value is not None
        }

    def _shared_facts(self, image: Image) -> Iterator[tuple[str, Any]]:
        for name, values in describe(image.properties, skip=(*_BY_KERNEL, *_ADD_ON_SETS)).items():
            yield from ((f"[{name}] {_RANDOM_PREFIX.sub('', key)}", v) for key, v in values.items())
        yield from (
            ("compile options", image.compile_options),
            ("link options", image.link_options),
        )
        yield "SYCL ABI", image.sycl_abi
        if image.properties.add_ons:
            yield "add-ons", sorted(self._add_ons(image, {image}))

    def _add_ons(self, caller: Image, seen: set[Image]) -> Iterator[str]:
        """Yield each add-on half by its condition and its content, as ids are only numbers."""
        for pair_id, condition in caller.properties.add_ons.items():
            for real, half in self._program.pair(caller, pair_id).items():
                needs = " ".join(half.properties.requirements.aspects)
                digest = self.contents[half].digest.hex()[:12]
                yield f"{condition}: {'real' if real else 'stub'} {digest} {needs}".strip()
                if half not in seen:
                    seen.add(half)
                    yield from self._add_ons(half, seen)


def diff(
    old: FatBinary,
    new: FatBinary,
    old_images: Sequence[Image] | None = None,
    new_images: Sequence[Image] | None = None,
) -> Difference:
    """Compare two files' kernels and properties, and return what changed.

    Args:
        old: the earlier file, folder or wheel.
        new: the later one.
        old_images: the images of `old` to compare; all, if None.
        new_images: likewise for `new`.

    Returns:
        The kernels that were added, removed or changed, and what could not be compared.

    Raises:
        FormatError: a single file is damaged. A damaged member is listed as not compared.
    """
    try:
        return _diff(old, new, old_images, new_images)
    except UNREADABLE:
        if Packaging.SINGLE in (old.root.packaging, new.root.packaging):
            raise
    old, new = (without_damaged(fat, lambda one: _diff(one, one, None, None)) for fat in (old, new))
    return _diff(old, new, old_images, new_images)


def _diff(
    old: FatBinary,
    new: FatBinary,
    old_images: Sequence[Image] | None,
    new_images: Sequence[Image] | None,
) -> Difference:
    # A library that both sides have is compared with itself; the rest may have been renamed.
    old_files, new_files = (set(_paths(fat).values()) for fat in (old, new))
    paired = old_files & new_files if len(old_files | new_files) > 1 else set()
    # The kernels of a library that only one side can read are neither added nor removed.
    unread = _unread_paths(old, new_files) | _unread_paths(new, old_files)
    contents = comparable_contents(old.images, new.images)
    before = _Side(old, _compared(old, old_images, unread), contents[0], paired)
    after = _Side(new, _compared(new, new_images, unread), contents[1], paired)
    common = sorted(before.holders.keys() & after.holders.keys())
    changes = {name: list(_changes(before, after, name)) for name in common}
    not_compared = _not_compared(old, new)
    if not (old.images or new.images or before.holders or after.holders or not_compared):
        not_compared = [f"there is no device code to compare in {old.name} or {new.name}"]
    return Difference(
        sorted(after.holders.keys() - before.holders.keys()),
        sorted(before.holders.keys() - after.holders.keys()),
        {name: found for name, found in changes.items() if found},
        not_compared,
    )


def _members(fat: FatBinary) -> Iterator[tuple[str, File]]:
    """Yield each file of a folder or package with its path there. Any other input has none."""
    root = fat.root
    for member in root.members:
        if root.packaging is Packaging.FOLDER:
            yield os.path.relpath(member.origin.file, fat.name), member
        elif root.packaging.is_tree:
            yield member.origin.members[-1], member


def _paths(fat: FatBinary) -> dict[Image, str]:
    return {image: path for path, member in _members(fat) for image in member.images()}


def _unread_paths(fat: FatBinary, expected: set[str]) -> set[str]:
    """Return the paths of the damaged files, and those `expected` of a package that breaks off."""
    members = dict(_members(fat))
    unread = {
        path
        for path, member in members.items()
        if any(container.state is State.DAMAGED for container in member.containers)
    }
    breaks_off = any(mark.origin == fat.root.origin for mark in fat.unopened)
    return unread | (expected - members.keys()) if members and breaks_off else unread


def _compared(fat: FatBinary, chosen: Sequence[Image] | None, unread: set[str]) -> list[Image]:
    """Return the chosen images that the file still has, less those at the `unread` paths."""
    paths, wanted = _paths(fat), set(fat.images if chosen is None else chosen)
    return [image for image in fat.images if image in wanted and paths.get(image) not in unread]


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


def _changes(before: _Side, after: _Side, kernel: str) -> Iterator[Change]:
    old_targets, new_targets = before.holders[kernel], after.holders[kernel]
    for target in sorted(old_targets.keys() | new_targets.keys()):
        old, new = _unmatched(
            before, after, kernel, old_targets.get(target, []), new_targets.get(target, [])
        )
        if len(old) != len(new):
            counts = (len(targets.get(target, ())) for targets in (old_targets, new_targets))
            yield Change(target, "copies", *counts)
        for one, other in zip(old, new, strict=False):
            bodies = before.body(one, kernel), after.body(other, kernel)
            yield from _code_change(target, before.contents[one], after.contents[other], *bodies)
            facts, other_facts = before.facts(one, kernel), after.facts(other, kernel)
            for what in {**facts, **other_facts}:
                if facts.get(what) != other_facts.get(what):
                    yield Change(target, what, facts.get(what), other_facts.get(what))


def _unmatched(
    before: _Side, after: _Side, kernel: str, old: list[Image], new: list[Image]
) -> tuple[list[Image], list[Image]]:
    """Return the images that have no exact twin on the other side."""
    if len(old) == len(new) == 1:
        return old, new

    def marks(side: _Side, images: list[Image]) -> Mapping[Image, Hashable]:
        return {
            i: (side.contents[i].digest, repr(sorted(side.facts(i, kernel).items())))
            for i in images
        }

    def without(own: Mapping[Image, Hashable], others: Mapping[Image, Hashable]) -> list[Image]:
        twins = Counter(others.values())
        left = []
        for image, mark in sorted(own.items(), key=lambda item: repr(item[1])):
            twins[mark] -= 1
            if twins[mark] < 0:
                left.append(image)
        return left

    old_marks, new_marks = marks(before, old), marks(after, new)
    return without(old_marks, new_marks), without(new_marks, old_marks)


def _code_change(
    target: str,
    old: Contents,
    new: Contents,
    body: tuple[int, int] | None,
    other: tuple[int, int] | None,
) -> Iterator[Change]:
    if old.digest == new.digest:
        return
    if body and other and body != other:
        yield Change(target, "code", body[0], other[0])
    else:  # what it calls, or its data, may have changed
        yield Change(
            target,
            "code" if len(old.kernels) == len(new.kernels) == 1 else "image",
            old.size,
            new.size,
        )
