"""Where the HIP, CUDA and OpenMP runtimes expect their containers.

The sections and records are those of llvm/lib/Frontend/Offloading/OffloadWrapper.cpp.
"""

from typing import NamedTuple

from construct import Int32ul, Int64ul, Struct

from ..base.block import TABLES
from ..base.layout import Layout
from ..base.memory import WORD


class FatbinRecord(NamedTuple):
    """What a program hands to the CUDA or HIP runtime. `data` points at the container."""

    magic: int
    version: int
    data: int
    prelinked: int


FATBIN_RECORD = Layout(
    "fat binary record",
    FatbinRecord,
    Struct("magic" / Int32ul, "version" / Int32ul, "data" / Int64ul, "prelinked" / Int64ul),
)


class Runtime(NamedTuple):
    """The sections and numbers by which a runtime takes its containers."""

    name: str
    code_section: str
    record_section: str  # starts with what the runtime is handed
    alignment: int
    magic: int = 0
    entry_kind: int = 0


# HIP maps code objects in place, at the page boundaries that the bundle keeps.
HIP = Runtime("hip", ".hip_fatbin", ".hipFatBinSegment", 4096, 0x48495046, 4)
CUDA = Runtime("cuda", ".nv_fatbin", ".nvFatBinSegment", WORD, 0x466243B1, 2)
OPENMP = Runtime("openmp", ".llvm.offloading", TABLES, 16, entry_kind=1)
