"""The records that a program hands to `__sycl_register_lib`."""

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

DESCRIPTOR = Layout(
    "descriptor",
    Struct(
        "Version" / Int16ul,
        "NumDeviceBinaries" / Int16ul,
        Padding(4),
        "DeviceBinaries" / Pointer,
        "HostEntriesBegin" / Pointer,
        "HostEntriesEnd" / Pointer,
    ),
)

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
IMAGE = {
    8: Layout("device image", _IMAGE_HEAD + _IMAGE_MANIFEST + _IMAGE_TAIL),
    9: Layout("device image", _IMAGE_HEAD + _IMAGE_TAIL),
}

# What tells a long entry from a short one.
LONG_ENTRY_MARK = {"Reserved": 0, "Version": 1, "Kind": 8, "Flags": 0}

PROPERTY_SET = Layout(
    "property set",
    Struct("Name" / Pointer, "PropertiesBegin" / Pointer, "PropertiesEnd" / Pointer),
)
# A uint32 is kept in ValSize, and ValAddr is null.
PROPERTY = Layout(
    "property",
    Struct(
        "Name" / Pointer, "ValAddr" / Pointer, "Type" / Int32ul, Padding(4), "ValSize" / Int64ul
    ),
)
BYTE_ARRAY_HEAD = Layout("byte array", Struct("bits" / Int64ul))

# For a compressed image, Size is the size after decompression.
PAYLOAD_INDEX = Layout("payload index", Struct("Start" / Pointer, "Size" / Int64ul))

# The fields of the descriptor, image, property and index records that are no pointers.
PLAIN_FIELDS = frozenset(
    ("Version", "NumDeviceBinaries", "Kind", "Format", "Type", "ValSize", "Size")
)
