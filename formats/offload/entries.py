"""The entries by which host code names kernels and variables (llvm/Frontend/Offloading/Utility.h).

SYCL, OpenMP, and CUDA and HIP under LLVM's new driver all use them.
"""

from construct import Int16ul, Int32sl, Int32ul, Int64ul, Struct

from ..base.layout import Layout

Pointer = Int64ul

SHORT_ENTRY = Layout(
    "offload entry",
    Struct(
        "addr" / Pointer,
        "name" / Pointer,
        "size" / Int64ul,
        "flags" / Int32sl,
        "reserved" / Int32sl,
    ),
)
LONG_ENTRY = Layout(
    "offload entry",
    Struct(
        "Reserved" / Int64ul,
        "Version" / Int16ul,
        "Kind" / Int16ul,
        "Flags" / Int32ul,
        "addr" / Pointer,
        "name" / Pointer,
        "size" / Int64ul,
        "Data" / Int64ul,
        "AuxAddr" / Pointer,
    ),
)
