"""Where the bytes of each file go, and how large its package is."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ...formats.base.region import Region
from ...formats.elf import structs as elf
from ..containers.rows import KPACK, format_of
from ..model.file import FatBinary, File, Packaging
from ..model.image import Origin


class FileSize(NamedTuple):
    """How the size of one file divides up. `host`, `device` and `overhead` add up to `total`.

    Attributes:
        file: the file's name.
        total: its size in bytes.
        host: the bytes that are neither device code nor part of a container.
        device: the bytes of the images as stored, and of device code that could not be read.
        overhead: the bytes of the containers' headers and padding.
        span: the bytes of address space that an executable or shared library covers; None for any
            other file.
        compressed: its compressed size in its wheel or zip file; None if it is not in one.
    """

    file: str
    total: int
    host: int
    device: int
    overhead: int
    span: int | None
    compressed: int | None = None


class PackageSize(NamedTuple):
    """The download size of a wheel or another package.

    Attributes:
        file: the package's name.
        compressed: the size of the package file, in bytes.
    """

    file: str
    compressed: int


def package_sizes(file: File) -> Iterator[PackageSize]:
    """Yield the size of a package, or of each outermost package in a folder."""
    if file.packaging.is_tree and file.data is not None:
        yield PackageSize(str(file.origin), len(file.data))
    elif file.packaging.is_tree:
        for member in file.members:
            yield from package_sizes(member)


def _zipped_sizes(file: File) -> Iterator[tuple[Origin, int]]:
    """Yield the compressed size of each member of the zip files that `file` is or holds."""
    if file.packaging is Packaging.WHEEL and file.data is not None:
        from ...formats.hosts.zip import directory

        for entry in directory(file.data):
            yield file.origin.inside(entry.filename), entry.compress_size
    for member in file.members:
        yield from _zipped_sizes(member)


def _covered(regions: Iterable[Region]) -> int:
    total, ends = 0, Counter[int]()
    for buffer, start, length in sorted((id(r.buffer), r.start, r.size) for r in regions):
        total += max(0, start + length - max(start, ends[buffer]))
        ends[buffer] = max(ends[buffer], start + length)
    return total


def file_sizes(fat: FatBinary) -> list[FileSize]:
    """Return the sizes of each file on disk or in a wheel that holds device code."""
    sizes: list[FileSize] = []
    for library in fat.root.libraries():
        for file in library.members if library.packaging is Packaging.THIN_ARCHIVE else [library]:
            sizes += _sizes_of(file)
    zipped = {str(origin): size for origin, size in _zipped_sizes(fat.root)}
    return [one._replace(compressed=zipped.get(one.file)) for one in sizes]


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
