"""Finding descriptors in a program's memory, and reading their images (detail/compiler.hpp)."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

from ..base.errors import FormatError, UnsupportedError, within
from ..base.layout import Layout
from ..base.memory import Mapping, Memory, search
from ..base.region import Region
from . import structs as sycl
from .properties import ByteArray, CString, Value
from .structs import ImageRecord

_SHAPE = sycl.DESCRIPTOR.pattern(
    "NumDeviceBinaries", Version=sycl.DESCRIPTOR_VERSION, HostEntriesBegin=0, HostEntriesEnd=0
)
_mark_of, _LONG_ENTRY_MARK = attrgetter(*sycl.LONG_ENTRY_MARK), tuple(sycl.LONG_ENTRY_MARK.values())


class Descriptor(NamedTuple):
    """A descriptor that was found, with the records of its images."""

    address: int
    stored: Region
    abi: int
    images: list[ImageRecord]
    upstream: bool = False  # LLVM's own, for which `abi` only names the layout


def find(memory: Memory, areas: Iterable[Mapping]) -> Iterator[Descriptor]:
    """Yield the descriptors in these areas of a program's memory.

    Stripped files name none, so they are told by their shape and by what they point at.
    """
    smallest = sycl.IMAGE[9]
    for address, stored in search(_SHAPE, areas):
        _, count, images, *host_entries = memory.record(sycl.DESCRIPTOR, address)
        if any(host_entries) or not memory.holds(images, smallest.size):
            continue
        first = memory.record(smallest, images)
        if not memory.holds(first.DeviceTargetSpec, 1):
            continue
        upstream = (first.Kind, first.Version) == (sycl.KIND_UPSTREAM, sycl.VERSION_UPSTREAM)
        if upstream or first.Kind == sycl.KIND_SYCL:
            with within(f"descriptor at address {address:#x}"):
                yield Descriptor(address, stored, *_read(memory, images, count, first), upstream)


def _read(
    memory: Memory, address: int, count: int, first: ImageRecord
) -> tuple[int, list[ImageRecord]]:
    version, kind = first.Version, first.Kind
    if version not in sycl.ABI_OF_VERSION:
        raise UnsupportedError(f"its images have the unknown version {version}")
    abi = sycl.ABI_OF_VERSION[version]
    layout = sycl.IMAGE[abi]
    images = memory.table(layout, address, address + count * layout.size)
    for number, image in enumerate(images):
        if (image.Version, image.Kind) != (version, kind):
            raise FormatError(
                f"image {number} of {count} has version {image.Version} and kind {image.Kind}, "
                f"not {version} and {kind}"
            )
        if kind == sycl.KIND_SYCL and image.Format > sycl.FORMAT_ZSTD:
            raise FormatError(f"image {number} of {count} has the unknown format {image.Format}")
    return abi, images


def payload(memory: Memory, image: ImageRecord) -> Region:
    """Return an image's code as it is stored."""
    return memory.region(image.BinaryStart, image.BinaryEnd - image.BinaryStart, "payload")


def strings(memory: Memory, image: ImageRecord) -> tuple[str, str, str]:
    """Return an image's target, compile options and link options. Null options are ""."""
    compile_options, link_options = image.CompileOptions, image.LinkOptions
    return (
        memory.string(image.DeviceTargetSpec, "target"),
        memory.string(compile_options, "compile options") if compile_options else "",
        memory.string(link_options, "link options") if link_options else "",
    )


def manifest(memory: Memory, image: ImageRecord) -> bytes:
    """Return an image's manifest, which only ABI 8 has room for, or no bytes."""
    if not isinstance(image, sycl.ImageOfAbi8):
        return b""
    begin, end = image.ManifestStart, image.ManifestEnd
    return memory.region(begin, end - begin, "manifest").read() if begin or end else b""


def entry_names(memory: Memory, image: ImageRecord) -> list[str]:
    """Return the names in an image's table of entries, which has either layout."""
    begin, end = image.EntriesBegin, image.EntriesEnd
    layout, long = _entry_layouts()
    if end - begin >= long.size:
        first = memory.record(long, begin)
        if _mark_of(first) == _LONG_ENTRY_MARK:
            layout = long
    return [memory.string(entry.name, "entry name") for entry in memory.table(layout, begin, end)]


@cache
def _entry_layouts() -> tuple[Layout[Any], Layout[Any]]:
    from ..offload.entries import LONG_ENTRY, SHORT_ENTRY  # a listing reads no entries

    return SHORT_ENTRY, LONG_ENTRY


def property_sets(memory: Memory, image: ImageRecord) -> dict[str, Callable[[], dict[str, Value]]]:
    """Return a function that reads each set, by the set's name. Most jobs need one or two sets."""
    sets: dict[str, Callable[[], dict[str, Value]]] = {}
    table = memory.rows(sycl.PROPERTY_SET, image.PropertySetsBegin, image.PropertySetsEnd)
    for name_address, begin, end in table:
        name = memory.string(name_address, "property set name")
        if name in sets:
            raise FormatError(f"[{name}] occurs twice")
        sets[name] = _StoredSet(memory, begin, end)
    return sets


class _StoredSet:
    """The reader of one set. It is a third of the size of a `partial`, and an image has several."""

    __slots__ = ("_begin", "_end", "_memory")

    def __init__(self, memory: Memory, begin: int, end: int) -> None:
        self._memory, self._begin, self._end = memory, begin, end

    def __call__(self) -> dict[str, Value]:
        memory = self._memory
        values: dict[str, Value] = {}
        for at, address, kind, size in memory.rows(sycl.PROPERTY, self._begin, self._end):
            name = memory.string(at, "property name")
            if name in values:
                raise FormatError("a property occurs twice")
            values[name] = _value(memory, address, kind, size)
        return values


def _value(memory: Memory, address: int, kind: int, size: int) -> Value:
    if kind == sycl.TYPE_UINT32:
        if size >> 32:
            raise FormatError(f"the 32-bit property holds {size}")
        return size
    if kind == sycl.TYPE_BYTE_ARRAY:
        return ByteArray.parse(memory.region(address, size, "value").read())
    if kind == sycl.TYPE_STRING:
        return CString(memory.region(address, size, "value").read())
    raise FormatError(f"unknown property type {kind}")


def check_payload_index(
    memory: Memory, sections: list[Mapping], descriptors: list[Descriptor]
) -> None:
    """Refuse a file whose `.tgtimg` lists a payload of no image, as damage has hidden one."""
    sizes: dict[int, set[int | None]] = {}
    for descriptor in descriptors:
        for image in descriptor.images:
            packed = image.Format == sycl.FORMAT_ZSTD
            size = None if packed else image.BinaryEnd - image.BinaryStart
            sizes.setdefault(image.BinaryStart, set()).add(size)
    tables = (memory.table(sycl.PAYLOAD_INDEX, at, at + len(data)) for at, data in sections)
    for number, (start, size) in enumerate(chain.from_iterable(tables)):
        if size and sizes.get(start, set()).isdisjoint((size, None)):
            raise FormatError(
                f"{sycl.PAYLOAD_INDEX_SECTION} entry {number} lists a payload of {size} bytes that "
                "no descriptor has: the file is damaged, or its layout is unknown"
            )
