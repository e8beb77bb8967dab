"""The records that a program hands to `__sycl_register_lib` (sycl/source/detail/compiler.hpp)."""

from typing import NamedTuple

from construct import Int8ul, Int16ul, Int32ul, Int64ul, Padding, Struct

from ..base.layout import Layout

Pointer = Int64ul

DESCRIPTOR_VERSION = 1
MAX_IMAGES = 0xFFFF
KIND_SYCL = 4
# Upstream LLVM's images have the layout of version 3, but an OffloadBinary's kind and format.
KIND_UPSTREAM, VERSION_UPSTREAM = 8, 3
FORMAT_NONE, FORMAT_ZSTD = 0, 4
TYPE_UINT32, TYPE_BYTE_ARRAY, TYPE_STRING = 1, 2, 3

# A SYCL ABI is the major version of libsycl.so. The runtime crashes on the other one's layout.
VERSION_OF_ABI = {8: 2, 9: 3}
ABI_OF_VERSION = {1: 8, 2: 8, 3: 9}

BUNDLE_PREFIX = "__CLANG_OFFLOAD_BUNDLE__"
PAYLOAD_INDEX_SECTION = ".tgtimg"
SELECTOR_SECTION = ".offbin.selector"  # present if the file chooses its add-ons at start-up


class DescriptorRecord(NamedTuple):
    """What a program registers, `sycl_device_binaries_struct`."""

    Version: int
    NumDeviceBinaries: int
    DeviceBinaries: int
    HostEntriesBegin: int
    HostEntriesEnd: int


DESCRIPTOR = Layout(
    "descriptor",
    DescriptorRecord,
    Struct(
        "Version" / Int16ul,
        "NumDeviceBinaries" / Int16ul,
        Padding(4),
        "DeviceBinaries" / Pointer,
        "HostEntriesBegin" / Pointer,
        "HostEntriesEnd" / Pointer,
    ),
)


class ImageOfAbi8(NamedTuple):
    """One image, `sycl_device_binary_struct`, as DPC++ 2025 and earlier lay it out."""

    Version: int
    Kind: int
    Format: int
    DeviceTargetSpec: int
    CompileOptions: int
    LinkOptions: int
    ManifestStart: int
    ManifestEnd: int
    BinaryStart: int
    BinaryEnd: int
    EntriesBegin: int
    EntriesEnd: int
    PropertySetsBegin: int
    PropertySetsEnd: int


class ImageOfAbi9(NamedTuple):
    """One image as DPC++ 2026 lays it out, without the manifest."""

    Version: int
    Kind: int
    Format: int
    DeviceTargetSpec: int
    CompileOptions: int
    LinkOptions: int
    BinaryStart: int
    BinaryEnd: int
    EntriesBegin: int
    EntriesEnd: int
    PropertySetsBegin: int
    PropertySetsEnd: int


ImageRecord = ImageOfAbi8 | ImageOfAbi9

_IMAGE_HEAD = Struct(
    "Version" / Int16ul,
    "Kind" / Int8ul,
    "Format" / Int8ul,
    Padding(4),
    "DeviceTargetSpec" / Pointer,
    "CompileOptions" / Pointer,
    "LinkOptions" / Pointer,
)
_IMAGE_MANIFEST = Struct("ManifestStart" / Pointer, "ManifestEnd" / Pointer)
_IMAGE_TAIL = Struct(
    "BinaryStart" / Pointer,
    "BinaryEnd" / Pointer,
    "EntriesBegin" / Pointer,
    "EntriesEnd" / Pointer,
    "PropertySetsBegin" / Pointer,
    "PropertySetsEnd" / Pointer,
)
IMAGE: dict[int, Layout[ImageRecord]] = {
    8: Layout("device image", ImageOfAbi8, _IMAGE_HEAD + _IMAGE_MANIFEST + _IMAGE_TAIL),
    9: Layout("device image", ImageOfAbi9, _IMAGE_HEAD + _IMAGE_TAIL),
}

# What tells a long entry from a short one.
LONG_ENTRY_MARK = {"Reserved": 0, "Version": 1, "Kind": 8, "Flags": 0}


class PropertySetRecord(NamedTuple):
    """A named range of properties, `_sycl_device_binary_property_set_struct`."""

    Name: int
    PropertiesBegin: int
    PropertiesEnd: int


PROPERTY_SET = Layout(
    "property set",
    PropertySetRecord,
    Struct("Name" / Pointer, "PropertiesBegin" / Pointer, "PropertiesEnd" / Pointer),
)


class PropertyRecord(NamedTuple):
    """One property, `_sycl_device_binary_property_struct`."""

    Name: int
    ValAddr: int
    Type: int
    ValSize: int


# A uint32 is kept in ValSize, and ValAddr is null.
PROPERTY = Layout(
    "property",
    PropertyRecord,
    Struct(
        "Name" / Pointer, "ValAddr" / Pointer, "Type" / Int32ul, Padding(4), "ValSize" / Int64ul
    ),
)


class PayloadRecord(NamedTuple):
    """A row of `.tgtimg`, the section that lists every payload."""

    Start: int
    Size: int


# For a compressed image, Size is the size after decompression.
PAYLOAD_INDEX = Layout("payload index", PayloadRecord, Struct("Start" / Pointer, "Size" / Int64ul))

# The fields of the descriptor, image, property and index records that are no pointers.
PLAIN_FIELDS = frozenset(
    ("Version", "NumDeviceBinaries", "Kind", "Format", "Type", "ValSize", "Size")
)
