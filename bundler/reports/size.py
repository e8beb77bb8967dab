"""Where a file's bytes go."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from ...formats.base.region import Region
from ...formats.code import kinds
from ...formats.elf import structs as elf
from ..containers.rows import KPACK, format_of
from ..model.file import FatBinary, File, Packaging
from ..model.image import Image
from ..model.names import demangle, family
from .contents import Contents, contents_of

_Key = TypeVar("_Key")
RELOCATION_LIMIT = 1 << 31  # what a 32-bit displacement between code and data can span


class FileSize(NamedTuple):
    """Where the bytes of one file go. `host`, `device` and `overhead` add up to `total`.

    Attributes:
        file: its name.
        total: its size in bytes.
        host: all that is not device code or its containers.
        device: the payloads as stored, and device code that could not be opened.
        overhead: the containers' headers and padding.
        span: the range of a linked file's addresses; None for any other file.
    """

    file: str
    total: int
    host: int
    device: int
    overhead: int
    span: int | None


class Share(NamedTuple):
    """The bytes of one target, image, kernel or family of kernels.

    Attributes:
        name: which one.
        images: the number of images that it has bytes in.
        stored: its bytes in the file.
        unpacked: its bytes after decompression.
    """

    name: str
    images: int
    stored: int
    unpacked: int


class Duplicate(NamedTuple):
    """Images that have the same code.

    Attributes:
        images: all the copies.
        wasted: their stored bytes, beyond the first copy.
    """

    images: tuple[Image, ...]
    wasted: int


class Size(NamedTuple):
    """The result of `size`. Each list of shares has the largest first.

    Attributes:
        files: the split of each file into host code, device code and overhead.
        targets: the device code by target.
        images: the same by image.
        kernels: each kernel's own code, summed over its images, and one entry for the rest.
        families: the same, with the instances of a template taken together.
        duplicates: the images that are stored more than once.
    """

    files: list[FileSize]
    targets: list[Share]
    images: list[Share]
    kernels: list[Share]
    families: list[Share]
    duplicates: list[Duplicate]


OTHER = "(shared code, data and metadata)"


def size(fat: FatBinary, images: Sequence[Image] | None = None) -> Size:
    """Work out where a file's bytes go.

    Args:
        fat: the opened file, folder or wheel.
        images: the images to count, in all but `files`; all of them, if None.

    Returns:
        The sizes by file, target, image, kernel and family.

    Raises:
        FormatError: an image is damaged.
    """
    chosen = list(fat.images if images is None else images)
    contents = contents_of(chosen, checksums=False)
    stored = _stored_once(chosen) | _stream_shares(fat.images)
    whole = [(image, stored[image], contents[image].size) for image in chosen]
    parts = [part for image in chosen for part in _kernel_parts(contents[image], stored[image])]
    kernels = _shares(parts, str)
    return Size(
        _files(fat),
        _shares(whole, _target_of),
        _shares(whole, lambda image: f"{image.index} {_target_of(image)}"),
        kernels,
        _families(kernels),
        _duplicates(chosen, contents, stored),
    )


def _target_of(image: Image) -> str:
    form = " PTX" if image.payload.stated_code == kinds.PTX.name else ""
    return f"{image.kind} {image.built_for}{form}"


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


def _kernel_parts(contents: Contents, stored: int) -> list[tuple[str, int, int]]:
    """Share an image's bytes out among its kernels. A kernel that is alone gets them all."""
    sizes = {name: size for name, (size, _) in contents.bodies.items()}
    if len(contents.kernels) == 1:
        sizes = {contents.kernels[0]: contents.size}
    parts = [
        (name, stored * sizes.get(name, 0) // max(contents.size, 1), sizes.get(name, 0))
        for name in contents.kernels
    ]
    rest = (OTHER, stored - sum(part[1] for part in parts), contents.size - sum(sizes.values()))
    return [*parts, rest] if rest[1] or rest[2] else parts


def _shares(parts: Iterable[tuple[_Key, int, int]], name_of: Callable[[_Key], str]) -> list[Share]:
    counts, stored, unpacked = Counter[str](), Counter[str](), Counter[str]()
    for key, stored_size, unpacked_size in parts:
        name = name_of(key)
        counts[name] += 1
        stored[name] += stored_size
        unpacked[name] += unpacked_size
    return _largest_first(Share(key, n, stored[key], unpacked[key]) for key, n in counts.items())


def _families(kernels: Iterable[Share]) -> list[Share]:
    families: dict[str, list[Share]] = {}
    for share in kernels:
        name = OTHER if share.name == OTHER else family(demangle(share.name))
        families.setdefault(name, []).append(share)
    return _largest_first(
        Share(name, *map(sum, zip(*(share[1:] for share in shares), strict=True)))
        for name, shares in families.items()
    )


def _largest_first(shares: Iterable[Share]) -> list[Share]:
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


def _covered(regions: Iterable[Region]) -> int:
    total, ends = 0, Counter[int]()
    for buffer, start, length in sorted((id(r.buffer), r.start, r.size) for r in regions):
        total += max(0, start + length - max(start, ends[buffer]))
        ends[buffer] = max(ends[buffer], start + length)
    return total


def _files(fat: FatBinary) -> list[FileSize]:
    """Return the sizes of each file on disk or in a wheel that holds device code."""
    sizes: list[FileSize] = []
    for library in fat.root.libraries():
        for file in library.members if library.packaging is Packaging.THIN_ARCHIVE else [library]:
            sizes += _sizes_of(file)
    return sizes


def _sizes_of(file: File) -> Iterator[FileSize]:
    """Yield the size of the file, or those of the files that it lists, if it is a table."""
    device: list[Region] = []
    around: list[Region] = []
    archives = Counter[str]()  # a library's share of each kpack archive
    for container in (one for leaf in file.leaves() for one in leaf.containers):
        if file.host and format_of(container) is KPACK:
            for image in container.images:
                archives[str(image.origin.at(""))] += image.payload.stored_size
            continue
        stored = [image.payload.stored for image in container.images]
        for whole in (one for one in stored if not isinstance(one, Region)):
            yield FileSize(whole.path, whole.size, 0, whole.size, 0, None)
        inside = [one for one in stored if isinstance(one, Region) and one]
        outer = [container.stored] if container.stored else []
        device += inside or outer
        around += [*inside, *outer]
    if around or archives:
        own, held = _covered(device), _covered(around)
        total = len(file.data) if file.data else held
        span = _span(file.host.elf.segments) if file.host and file.host.elf else None
        yield FileSize(str(file.origin), total, total - held, own, held - own, span)
    yield from (FileSize(name, share, 0, share, 0, None) for name, share in archives.items())


def _span(segments: Iterable[Any]) -> int | None:
    loads = [segment for segment in segments if segment.p_type == elf.PT_LOAD]
    return (
        max(s.p_vaddr + s.p_memsz for s in loads) - min(s.p_vaddr for s in loads) if loads else None
    )
