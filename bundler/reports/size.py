"""Where a file's bytes go."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ...formats.base.region import Region
from ...formats.code import kinds
from ..model.file import FatBinary
from ..model.image import Image
from ..model.names import demangle, family
from ..system.collector import collecting_rarely
from .contents import Contents, contents_of
from .size_files import FileSize as FileSize
from .size_files import PackageSize, file_sizes, package_sizes

RELOCATION_LIMIT = 1 << 31  # what a 32-bit displacement between code and data can span


class Share(NamedTuple):
    """The size of one target, image, kernel or family of kernels.

    Attributes:
        name: the name of the target, image, kernel or family.
        images: the number of images that contribute to it.
        stored: its size in the file, in bytes.
        unpacked: its size after decompression, in bytes.
    """

    name: str
    images: int
    stored: int
    unpacked: int


class Duplicate(NamedTuple):
    """A set of images whose code is identical.

    Attributes:
        images: all the copies.
        wasted: the bytes that all copies but the first take in the file.
    """

    images: tuple[Image, ...]
    wasted: int


class DuplicateKernel(NamedTuple):
    """A kernel that several source files of one library each compiled for the same target.

    Attributes:
        name: the kernel's mangled name.
        target: the target, as `Size.targets` names it.
        images: the images that hold a copy. Of identical images, only the first is listed.
        wasted: the bytes that all copies but the largest take in the file.
    """

    name: str
    target: str
    images: tuple[Image, ...]
    wasted: int


class Size(NamedTuple):
    """The result of `size()`. In each list of `Share` entries, the largest comes first.

    Attributes:
        files: how each file divides into host code, device code and overhead.
        targets: the size of the device code for each target.
        images: the size of each image.
        kernels: the size of each kernel's own code, summed over its images. One more entry has the
            bytes that belong to no kernel.
        families: the same as `kernels`, but with all instances of a template added up.
        duplicates: the images that are stored more than once.
        duplicate_kernels: the kernels that are stored more than once, in images that otherwise
            differ.
        relocatable: the part of `targets` that is only input to a device link, such as code
            compiled with `-rdc`.
        packages: the download size of the wheel or package, or of each one in the folder.
    """

    files: list[FileSize]
    targets: list[Share]
    images: list[Share]
    kernels: list[Share]
    families: list[Share]
    duplicates: list[Duplicate]
    duplicate_kernels: list[DuplicateKernel]
    relocatable: list[Share]
    packages: list[PackageSize]


OTHER = "(shared code, data and metadata)"
_Part = tuple[str, int, int]  # a name, and its stored and unpacked bytes in one image


@collecting_rarely
def size(fat: FatBinary, images: Sequence[Image] | None = None) -> Size:
    """Break down the size of a file by target, image and kernel, and find duplicated code.

    Args:
        fat: a `FatBinary`, as `open()` returns it.
        images: count only these images, such as the result of `select()`. The default is all.
            `Size.files` always covers the whole files.

    Returns:
        The sizes by file, target, image, kernel and family of kernels, and the duplicates.

    Raises:
        FormatError: an image is damaged.
    """
    chosen = list(fat.images if images is None else images)
    libraries = [library.images() for library in fat.root.libraries()]
    alone = {own[0] for own in libraries if len(own) == 1}
    stored = stored_sizes(fat, chosen)
    contents: dict[Image, Contents] = {}
    by_kernel, by_family = _Sums(), _Sums()

    def whole(images: Iterable[Image], name_of: Callable[[Image], str]) -> list[Share]:
        sums = _Sums()
        for image in images:
            sums.add([(name_of(image), stored[image], contents[image].size)])
        return sums.shares()

    @cache
    def family_of(name: str) -> str:
        return OTHER if name == OTHER else family(demangle(name))

    def parts(image: Image) -> list[_Part]:
        return _kernel_parts(contents[image], stored[image])

    # Each image is added up as it arrives, while workers read further ones.
    for image, found in contents_of(chosen, alone):
        contents[image] = found
        own = parts(image)
        by_kernel.add(own)
        by_family.add([(family_of(name), packed, plain) for name, packed, plain in own])

    duplicates = _duplicates(chosen, contents, stored)
    originals = set(chosen).difference(*(one.images[1:] for one in duplicates))
    return Size(
        file_sizes(fat),
        whole(chosen, target_of),
        whole(chosen, lambda image: f"{image.index} {target_of(image)}"),
        by_kernel.shares(),
        by_family.shares(),
        duplicates,
        sorted(
            (
                copies
                for own in libraries
                for rivals in _rivals(i for i in own if i in originals)
                for copies in _duplicate_kernels(rivals, contents, parts)
            ),
            key=lambda one: -one.wasted,
        ),
        whole((image for image in chosen if image.before_link), target_of),
        list(package_sizes(fat.root)),
    )


def target_of(image: Image) -> str:
    """Return what an image is for, such as `cuda sm_90` or `cuda sm_90 PTX`."""
    form = " PTX" if image.payload.stated_code == kinds.PTX.name else ""
    return f"{image.kind} {image.built_for}{form}"


def stored_sizes(fat: FatBinary, images: Iterable[Image]) -> dict[Image, int]:
    """Return the bytes that each of some images takes in the file, with no byte counted twice."""
    return _stored_once(images) | _stream_shares(fat.images)


def _stored_once(images: Iterable[Image]) -> dict[Image, int]:
    """Return each image's stored size, counting bytes that images share for the first alone."""
    seen: set[Hashable] = set()
    sizes = {}
    for image in images:
        stored, packing = image.payload.stored, image.payload.packing
        shared = isinstance(stored, Region) and not (packing and packing.lane)
        place = (
            (id(stored.buffer), stored.start) if shared and isinstance(stored, Region) else image
        )
        sizes[image] = 0 if place in seen else image.payload.stored_size
        seen.add(place)
    return sizes


def _stream_shares(images: Iterable[Image]) -> dict[Image, int]:
    """Share each compressed stream out among its images, with its header and padding."""
    lanes: dict[Hashable, list[Image]] = {}
    for image in images:
        if (packing := image.payload.packing) and packing.lane:
            lanes.setdefault(packing.lane, []).append(image)
    shares = {}
    for sharing in lanes.values():
        left, unpacked = sharing[0].payload.stored.size, sum(i.payload.size for i in sharing)
        for image in sharing:
            shares[image] = left * image.payload.size // max(unpacked, 1)
            left, unpacked = left - shares[image], unpacked - image.payload.size
    return shares


def _kernel_parts(contents: Contents, stored: int) -> list[_Part]:
    """Share an image's bytes out among its kernels. A kernel that is alone gets them all."""
    sizes = [contents.size] if len(contents.kernels) == 1 else contents.sizes
    whole = max(contents.size, 1)
    parts = [
        (name, stored * size // whole, size)
        for name, size in zip(contents.kernels, sizes, strict=True)
    ]
    rest = (OTHER, stored - sum(part[1] for part in parts), contents.size - sum(sizes))
    return [*parts, rest] if rest[1] or rest[2] else parts


class _Sums:
    """The parts of some images, added up by name."""

    def __init__(self) -> None:
        self._images = Counter[str]()
        self._bytes = defaultdict[str, list[int]](lambda: [0, 0])

    def add(self, parts: Sequence[_Part]) -> None:
        """Add the parts of one image."""
        self._images.update({name for name, _, _ in parts})
        for name, stored, unpacked in parts:
            own = self._bytes[name]
            own[0] += stored
            own[1] += unpacked

    def shares(self) -> list[Share]:
        """Return the sums, the largest first."""
        shares = (Share(name, self._images[name], *own) for name, own in self._bytes.items())
        return sorted(shares, key=lambda share: (-share.stored, -share.unpacked))


def _duplicates(
    images: Iterable[Image], contents: dict[Image, Contents], stored: dict[Image, int]
) -> list[Duplicate]:
    copies: dict[bytes, list[Image]] = {}
    for image in images:
        copies.setdefault(contents[image].digest, []).append(image)
    found = (
        Duplicate(tuple(same), sum(stored[image] for image in same[1:])) for same in copies.values()
    )
    return sorted((one for one in found if one.wasted), key=lambda one: -one.wasted)


def _rivals(images: Iterable[Image]) -> Iterator[list[Image]]:
    """Yield the groups of a library's images in which one copy of a kernel would do."""
    groups: dict[Hashable, list[Image]] = {}
    for image in images:
        # Code before and after a link, or with constants set, comes from one source.
        form = image.code_type, image.before_link, image.properties.has_frozen_constants
        groups.setdefault((target_of(image), form), []).append(image)
    return (group for group in groups.values() if len(group) > 1)


def _duplicate_kernels(
    images: Sequence[Image], contents: dict[Image, Contents], parts: Callable[[Image], list[_Part]]
) -> Iterator[DuplicateKernel]:
    uses = Counter(name for image in images for name in contents[image].kernels)
    repeated = {name for name, count in uses.items() if count > 1}
    copies: dict[tuple[str, Hashable], list[tuple[Image, int]]] = {}
    for image in (one for one in images if not repeated.isdisjoint(contents[one].kernels)):
        bodies = zip(contents[image].sizes, contents[image].checksums, strict=True)
        for (name, stored, _), body in zip(parts(image), bodies, strict=False):
            if name in repeated:
                # Sources may each have another static kernel of one name, which its code tells.
                is_template = name.startswith("_Z") and "<" in demangle(name)
                copies.setdefault((name, is_template or body), []).append((image, stored))
    for (name, _), found in copies.items():
        if len(found) > 1:
            holders, sizes = zip(*found, strict=True)
            yield DuplicateKernel(name, target_of(images[0]), holders, sum(sizes) - max(sizes))
