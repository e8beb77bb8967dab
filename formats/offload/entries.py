"""The entries by which host code names kernels and variables (llvm/Frontend/Offloading/Utility.h).

SYCL, OpenMP, and CUDA and HIP under LLVM's new driver all use them.
"""

from typing import NamedTuple

from construct import Int16ul, Int32sl, Int32ul, Int64ul, Struct

from ..base.layout import Layout

Pointer = Int64ul


class ShortEntry(NamedTuple):
    """An entry in the older layout, as in LLVM 19."""

    addr: int
    name: int
    size: int
    flags: int
    reserved: int


SHORT_ENTRY = Layout(
    "offload entry",
    ShortEntry,
    Struct(
        "addr" / Pointer,
        "name" / Pointer,
        "size" / Int64ul,
        "flags" / Int32sl,
        "reserved" / Int32sl,
    ),
)


class LongEntry(NamedTuple):
    """An entry in the newer layout, as in LLVM 22, which also names its offload model."""

    Reserved: int
    Version: int
    Kind: int
    Flags: int
    addr: int
    name: int
    size: int
    Data: int
    AuxAddr: int


LONG_ENTRY = Layout(
    "offload entry",
    LongEntry,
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
