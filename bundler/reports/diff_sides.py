"""The two files of a comparison: their libraries paired, and their code read."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ...formats.base.graph import reached
from ...formats.base.lazy import cached_property
from ...formats.base.region import Region
from ...formats.code.build_marks import unmarked_name
from ...formats.sycl import set_names
from ..model.describe import describe, plain
from ..model.file import FatBinary, State
from ..model.image import Image
from ..reading.unlinked import compiled_kernels
from ..system.spread import spread_small
from .contents import Contents, comparable, digest_of, names_only, read_all
from .diff_listings import Listing, listings
from .releases import libraries, successors

if TYPE_CHECKING:
    from ..resolving.index import SearchPath

NO_KERNEL = "(images without kernels)"
# Each compilation draws a new prefix for the names that have internal linkage.
_RANDOM_PREFIX = re.compile(r"^uid[0-9a-f]+___")
_BY_KERNEL = (
    set_names.PARAM_OPT,
    set_names.ASSERT_USED,
    set_names.KERNEL_NAMES,
    set_names.IMPLICIT_LOCAL_ARG,
)
_ADD_ON_SETS = (set_names.ADD_ON_IMAGES, set_names.ADD_ON_IMAGE)


class Copy(NamedTuple):
    """A kernel in one image. `place` is its position in the image's `Contents`, if it has one."""

    image: Image
    place: int | None


class Side:
    """One of the two files.

    Attributes:
        fat: the file.
        paths: the path of each image's library.
        images: those that are compared.
        labels: what each library that the other side has too is called on both.
        listings: what the containers say of the images.
        contents: the code of the images.
        twins: the images that the other side stores too, in the same library.
        unmarked: `unmarked_name`, with a cache that both sides share.
    """

    def __init__(self, fat: FatBinary, unmarked: Callable[[str], str]) -> None:
        self.fat = fat
        self.libraries = list(libraries(fat))
        self.paths = {image: path for path, file in self.libraries for image in file.images()}
        self.images: list[Image] = []
        self.labels: Mapping[str, str] = {}
        self.listings: Mapping[Image, Listing] = {}
        self.contents: Mapping[Image, Contents] = {}
        self.twins: set[Image] = set()
        self._add_on_lists: dict[tuple[object, ...], list[str]] = {}
        self._facts: dict[Image, dict[str, Any]] = {}
        self.unmarked = unmarked

    @cached_property
    def _program(self) -> "SearchPath":
        """The index of all kernels, which is large, and which only SYCL code calls for."""
        from ..resolving.index import SearchPath

        return SearchPath(self.fat, ())

    def place_of(self, image: Image) -> tuple[str, str]:
        """Return the target and library within which an image is compared.

        The libraries that only one side has count as one, since they may have been renamed.
        """
        target = f"{image.kind} {self.listings[image].built_for} {image.code}"
        return target, self.labels.get(self.paths[image], "")

    def target_name(self, image: Image) -> str:
        """Return what the summary calls an image's target."""
        return self.listings[image].target_name

    def kernels_of(self, image: Image) -> list[str]:
        """Return the names of an image's kernels, without the marks of the build."""
        return list(map(self.unmarked, self.contents[image].kernels))

    def all_kernels(self) -> set[str]:
        """Return the kernels of all images, and those that the host code has without an image."""
        unlinked = self._program.own.unlinked if compiled_kernels(self.fat.root.leaves()) else ()
        names = set(map(unmarked_name, unlinked))
        for image in self.images:
            names.update(self.kernels_of(image) or (name for name, _ in self._entries(image)))
        return names

    def copies(self, images: Sequence[Image]) -> dict[str, list[Copy]]:
        """Return where each kernel is in these images."""
        found: dict[str, list[Copy]] = {}
        for image in images:
            for name, place in self._entries(image):
                found.setdefault(name, []).append(Copy(image, place))
        return found

    def _entries(self, image: Image) -> Iterator[tuple[str, int | None]]:
        kernels = self.kernels_of(image)
        if not (kernels or self.listings[image].is_add_on):
            return iter([(NO_KERNEL, None)])
        return zip(kernels, range(len(kernels)), strict=True)

    def stored_name(self, copy: Copy) -> str:
        """Return the kernel's name as its image has it."""
        return NO_KERNEL if copy.place is None else self.contents[copy.image].kernels[copy.place]

    def facts(self, copy: Copy) -> dict[str, Any]:
        """Return the decoded properties and the options that hold for the kernel."""
        image = copy.image
        if image not in self._facts:
            self._facts[image] = dict(self._shared_facts(image))
        if not image.properties:
            return self._facts[image]
        stored = self.stored_name(copy)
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
            yield "add-ons", self._add_ons(image)

    def _add_ons(self, caller: Image) -> list[str]:
        """Return each half that an image reaches, by condition and content: ids are only numbers.

        Images that make the same calls share one list.
        """
        calls = tuple(self._calls(caller))
        if calls not in self._add_on_lists:
            callers = reached([caller], lambda one: (half for _, _, half in self._calls(one)))
            texts = (self._call_text(*call) for one in callers for call in self._calls(one))
            self._add_on_lists[calls] = sorted(map(sys.intern, texts))
        return self._add_on_lists[calls]

    def _calls(self, caller: Image) -> Iterator[tuple[str, bool, Image]]:
        for pair_id, condition in caller.properties.add_ons.items():
            for real, half in self._program.pair(caller, pair_id).items():
                yield str(condition), real, half

    def _call_text(self, condition: str, real: bool, half: Image) -> str:
        needs = " ".join(half.properties.requirements.aspects)
        digest = self.contents[half].digest.hex()[:12]
        return f"{condition}: {'real' if real else 'stub'} {digest} {needs}".strip()


def said_alike(before: Side, one: Copy, after: Side, other: Copy) -> bool:
    """Return True if two copies are sure to have the same `facts`, without decoding them."""
    old, new = before.listings[one.image], after.listings[other.image]
    if old.digest != new.digest or old.calls_add_ons:
        return False
    return before.stored_name(one) == after.stored_name(other)


def read_sides(
    old: FatBinary,
    new: FatBinary,
    old_images: Sequence[Image] | None,
    new_images: Sequence[Image] | None,
) -> tuple[Side, Side, dict[str, str]]:
    """Read both files. Return them, and the new path of each old library that both have."""
    unmarked = cache(unmarked_name)
    before, after = Side(old, unmarked), Side(new, unmarked)
    old_paths, new_paths = (dict(side.libraries) for side in (before, after))
    pairs = successors(old_paths, new_paths)
    is_one_each = len(old_paths) == len(new_paths) == 1
    if not is_one_each:
        before.labels, after.labels = pairs, {path: path for path in pairs.values()}
    elif not (old.root.packaging.is_tree and new.root.packaging.is_tree):
        pairs = dict(zip(old_paths, new_paths, strict=True))
    old_unread, new_unread = _unread(before, after, pairs), _unread(after, before, _reversed(pairs))
    _choose(before, old_images, old_unread)
    _choose(after, new_images, new_unread)
    _read(before, after)
    return before, after, pairs


def _reversed(pairs: Mapping[str, str]) -> dict[str, str]:
    return {new: old for old, new in pairs.items()}


def _unread(side: Side, other: Side, pairs: Mapping[str, str]) -> set[str]:
    """Return the libraries of `side` that a side cannot read. Their kernels are not compared."""
    own, others = _damaged(side), _damaged(other)
    root = other.fat.root
    breaks_off = root.packaging.is_tree and any(c.origin == root.origin for c in other.fat.unopened)
    return own | {
        path
        for path, _ in side.libraries
        if (pairs[path] in others if path in pairs else breaks_off)
    }


def _damaged(side: Side) -> set[str]:
    if not side.fat.root.packaging.is_tree:
        return set()
    return {
        path
        for path, file in side.libraries
        if any(container.state is State.DAMAGED for container in file.containers)
    }


def _choose(side: Side, chosen: Sequence[Image] | None, unread: set[str]) -> None:
    wanted = set(side.fat.images if chosen is None else chosen)
    side.images = [i for i in side.fat.images if i in wanted and side.paths[i] not in unread]


def _read(before: Side, after: Side) -> None:
    """Read each image once: in full if it has to be compared, and of two twins only one."""
    # A file that is compared with itself has the same images on both sides.
    images = list(dict.fromkeys([*before.fat.images, *after.fat.images]))
    before.listings = after.listings = listed = listings(images)
    twins = _twins(before, after)
    before.twins, after.twins = set(twins), set(twins.values())
    in_full = {*_rivalled(before, after), *_rivalled(after, before)}
    in_full.update(image for image in images if listed[image].is_add_on)
    wanted = {*in_full, *before.images, *(set(after.images) - after.twins)}
    # Of these, a worker could find out nothing more. Compressed code may still prove damaged.
    contents = {
        image: Contents(image.payload.size, b"", tuple(dict.fromkeys(kernels)))
        for image in wanted - in_full
        if (kernels := listed[image].kernels) is not None and not image.payload.compression
    }
    contents |= read_all(
        [image for image in images if image in wanted and image not in contents],
        lambda image: comparable(image) if image in in_full else names_only(image),
    )
    before.contents = contents
    after.contents = contents | {new: contents[old] for old, new in twins.items()}
    for old, new in twins.items():
        new.payload.findings = old.payload.findings._replace(code_type=old.code_type)


def _rivalled(side: Side, other: Side) -> Iterator[Image]:
    """Yield the images that have no twin, and of whose kernels the other side may have one."""
    listed: dict[str, set[str]] = {}
    unlisted = set()
    for image in other.images if len(side.twins) < len(side.images) else ():
        target, kernels = other.listings[image].built_for, other.listings[image].kernels
        names = listed.setdefault(target, set())
        if kernels is None:
            unlisted.add(target)
        else:
            names.update(map(other.unmarked, kernels))
    for image in side.images:
        target, kernels = side.listings[image].built_for, side.listings[image].kernels
        if image in side.twins or target not in listed:
            continue
        if (
            target in unlisted
            or not kernels
            or not listed[target].isdisjoint(map(side.unmarked, kernels))
        ):
            yield image


def _twins(before: Side, after: Side) -> dict[Image, Image]:
    """Return the old images that are stored with the same bytes in the same place, and as often."""
    old, new = _by_shape(before), _by_shape(after)
    shapes = old.keys() & new.keys()
    lanes = {i.payload.lane: i.payload.stored for s in shapes for i in (*old[s], *new[s])}
    hashed = spread_small(
        lambda stored: digest_of(stored.chunks()), list(lanes.values()), lambda one: one.size
    )
    digests = dict(zip(lanes, hashed, strict=True))

    def by_bytes(images: Sequence[Image]) -> dict[bytes, list[Image]]:
        groups: dict[bytes, list[Image]] = {}
        for image in images:
            groups.setdefault(digests[image.payload.lane], []).append(image)
        return groups

    twins: dict[Image, Image] = {}
    for shape in shapes:
        others = by_bytes(new[shape])
        for digest, same in by_bytes(old[shape]).items():
            if len(same) == len(others.get(digest, ())):
                twins.update(zip(same, others[digest], strict=True))
    return twins


def _by_shape(side: Side) -> dict[Hashable, list[Image]]:
    """Group the images that no add-on concerns, by all that is known without reading the code."""
    groups: dict[Hashable, list[Image]] = {}
    chosen, turns = set(side.images), Counter[Hashable]()
    for image in side.fat.images:
        payload = image.payload
        turns[payload.lane] += 1
        listing = side.listings[image]
        stands_alone = not (listing.is_add_on or listing.calls_add_ons)
        if image in chosen and stands_alone and isinstance(payload.stored, Region):
            place = image.kind, image.target, side.labels.get(side.paths[image])
            stored = payload.stated_code, payload.size, payload.stored.size, turns[payload.lane]
            groups.setdefault((*place, *stored, listing.digest), []).append(image)
    return groups
