"""The records that a program hands to `__tgt_register_lib` (offload/include/Shared/APITypes.h)."""


from construct import Int32sl, Int64ul, Padding, Struct

from .layout import Layout
from .sycl.structs import LONG_ENTRY, SHORT_ENTRY

__all__ = ["LONG_ENTRY", "SHORT_ENTRY"]

Pointer = Int64ul

DESCRIPTOR = Layout(
    "OpenMP descriptor",
    Struct(
        "NumDeviceImages" / Int32sl,
        Padding(4),
        "DeviceImages" / Pointer,
        "HostEntriesBegin" / Pointer,
        "HostEntriesEnd" / Pointer,
    ),
)
IMAGE = Layout(
    "OpenMP device image",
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
LONG_ENTRY_MARK = {"Reserved": 0, "Version": 1, "Kind": 1}
