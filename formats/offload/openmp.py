"""The records that a program hands to `__tgt_register_lib` (offload/include/Shared/APITypes.h)."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from construct import Int32sl, Int64ul, Padding, Struct

from ..base.errors import FormatError, within
from ..base.layout import Layout
from ..base.memory import Mapping, Memory, search
from ..base.region import Region
from ..elf import structs as elf
from ..llvm import bitcode
from . import offload_binary

Pointer = Int64ul


class DescriptorRecord(NamedTuple):
    """What a program registers, `__tgt_bin_desc`."""

    NumDeviceImages: int
    DeviceImages: int
    HostEntriesBegin: int
    HostEntriesEnd: int


DESCRIPTOR = Layout(
    "OpenMP descriptor",
    DescriptorRecord,
    Struct(
        "NumDeviceImages" / Int32sl,
        Padding(4),
        "DeviceImages" / Pointer,
        "HostEntriesBegin" / Pointer,
        "HostEntriesEnd" / Pointer,
    ),
)


class ImageRecord(NamedTuple):
    """One image of a descriptor, `__tgt_device_image`."""

    ImageStart: int
    ImageEnd: int
    EntriesBegin: int
    EntriesEnd: int


IMAGE = Layout(
    "OpenMP device image",
    ImageRecord,
    Struct(
        "ImageStart" / Pointer,
        "ImageEnd" / Pointer,
        "EntriesBegin" / Pointer,
        "EntriesEnd" / Pointer,
    ),
)

# An entry of size 0 is a kernel. The linker marks each section's ends with __start_ and __stop_.
SHORT_ENTRY_SECTION = "omp_offloading_entries"
LONG_ENTRY_SECTION = "llvm_offload_entries"

_MAGICS = (elf.MAGIC, bitcode.MAGIC, offload_binary.MAGIC)


class Descriptor(NamedTuple):
    """A descriptor that was found, with the code of its images."""

    address: int
    table: int  # the address of its images' records
    stored: Region
    images: list[Region]


def find(memory: Memory, areas: Iterable[Mapping]) -> Iterator[Descriptor]:
    """Yield the descriptors in these areas of a program's memory.

    Stripped files name none, so they are told by their shape: each image repeats its descriptor's
    range of entries.
    """
    for address, stored in search(DESCRIPTOR.pattern("NumDeviceImages"), areas):
        count, images, *entries = memory.record(DESCRIPTOR, address)
        if count < 0 or entries[0] > entries[1] or not memory.holds(images, IMAGE.size):
            continue
        start, end, *first_entries = memory.record(IMAGE, images)
        if first_entries != entries or start >= end or not memory.holds(start, end - start):
            continue
        # With no entries to compare, a count, a pointer and zeros are too common a shape.
        if not any(entries) and memory.region(start, min(end - start, 4), "").read() not in _MAGICS:
            continue
        with within(f"OpenMP descriptor at address {address:#x}"):
            records = memory.table(IMAGE, images, images + count * IMAGE.size)
            found = [_image(memory, record, entries) for record in records]
            yield Descriptor(address, images, stored, found)


def _image(memory: Memory, record: ImageRecord, entries: list[int]) -> Region:
    if [record.EntriesBegin, record.EntriesEnd] != entries:
        raise FormatError("an image has other entries than its descriptor")
    return memory.region(record.ImageStart, record.ImageEnd - record.ImageStart, "image")
