"""DLPack's records, in which array libraries describe the memory that a kernel is given."""

from construct import Int8ul, Int16ul, Int32sl, Int32ul, Int64ul, Padding, Struct

from ..base.layout import RawLayout

VERSIONED = RawLayout(
    "the head of DLManagedTensorVersioned",
    Struct("major" / Int32ul, "minor" / Int32ul, Padding(16), "flags" / Int64ul),
)
TENSOR = RawLayout(
    "DLTensor",
    Struct(
        "data" / Int64ul,
        "device_type" / Int32sl,
        "device_id" / Int32sl,
        "ndim" / Int32sl,
        "code" / Int8ul,
        "bits" / Int8ul,
        "lanes" / Int16ul,
        "shape" / Int64ul,
        "strides" / Int64ul,
        "byte_offset" / Int64ul,
    ),
)
