"""The records that a program from GCC hands to `GOMP_offload_register_ver`.

They are written by gcc/config/{nvptx,gcn}/mkoffload.cc. GCC 13 put a field before each, and GCC 14
one after the kernels. The layouts here are the part between, which all releases share.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from construct import Bytes, Int32ul, Int64ul, Padding, Struct

from ..base.errors import FormatError, within
from ..base.layout import Layout
from ..base.memory import WORD, Mapping, Memory, search
from ..base.region import Region
from ..elf import structs as elf

Pointer = Int64ul


class NvptxRecord(NamedTuple):
    """A program for NVIDIA's GPUs, `nvptx_data`."""

    ptx_objs: int
    ptx_num: int
    var_names: int
    var_num: int
    fn_names: int
    fn_num: int


NVPTX = Layout(
    "nvptx record",
    NvptxRecord,
    Struct(
        "ptx_objs" / Pointer,
        "ptx_num" / Int32ul,
        Padding(4),
        "var_names" / Pointer,
        "var_num" / Int32ul,
        Padding(4),
        "fn_names" / Pointer,
        "fn_num" / Int32ul,
        Padding(4),
    ),
)


class GcnRecord(NamedTuple):
    """A program for AMD's GPUs, `gcn_data`."""

    gcn_image: int
    kernel_count: int
    kernel_infos: int


GCN = Layout(
    "gcn record",
    GcnRecord,
    Struct("gcn_image" / Pointer, "kernel_count" / Int32ul, Padding(4), "kernel_infos" / Pointer),
)


class PtxModule(NamedTuple):
    """One module, `ptx_obj`. Its size counts the NUL at its end."""

    code: int
    size: int


class GcnImage(NamedTuple):
    """The code object, `gcn_image`."""

    size: int
    image: int


class Kernel(NamedTuple):
    """A kernel's name, and what libgomp launches it with."""

    name: int
    launch: bytes


PTX_MODULE = Layout("PTX module", PtxModule, Struct("code" / Pointer, "size" / Int64ul))
GCN_IMAGE = Layout("gcn image", GcnImage, Struct("size" / Int64ul, "image" / Pointer))
NVPTX_KERNEL = Layout("nvptx kernel", Kernel, Struct("name" / Pointer, "launch" / Bytes(8)))
GCN_KERNEL = Layout("gcn kernel", Kernel, Struct("name" / Pointer, "launch" / Bytes(24)))

_PREAMBLE = b"// BEGIN PREAMBLE"
_GCN_START_UP = ("_init_array", "_fini_array")  # libgomp's own, listed among the kernels
# What a program leaves among its host's constants, by `Program.is_ptx`.
SIGNS = {True: (_PREAMBLE, b"// END PREAMBLE"), False: (b"\0_fini_array\0",)}


class Program(NamedTuple):
    """All the code for one kind of GPU: PTX modules that the driver links, or one code object."""

    stored: Region  # of its record
    is_ptx: bool
    modules: list[Region]
    kernels: list[str]


def find(memory: Memory, areas: Sequence[Mapping]) -> Iterator[Program]:
    """Yield the programs in these areas. Stripped files name none, so they are told by shape."""
    # Both records start with a pointer, a count and another pointer.
    for address, stored in search(GCN.pattern("kernel_count"), areas):
        record = memory.record(GCN, address)
        if not memory.holds(record.gcn_image, GCN_IMAGE.size):
            continue
        if _is_nvptx(memory, address):
            with within(f"{NVPTX.name} at address {address:#x}"):
                yield _nvptx(memory, memory.record(NVPTX, address), stored)
        elif _is_gcn(memory, record):
            with within(f"{GCN.name} at address {address:#x}"):
                yield _gcn(memory, record, stored)


def _is_nvptx(memory: Memory, address: int) -> bool:
    """Tell a record from other numbers. A program header can lead to the PTX too, by its start."""
    if not memory.holds(address, NVPTX.size):
        return False
    record = memory.record(NVPTX, address)
    code, size = memory.record(PTX_MODULE, record.ptx_objs)
    return (
        memory.holds(record.var_names, record.var_num * WORD)
        and memory.holds(record.fn_names, record.fn_num * NVPTX_KERNEL.size)
        and _is_ptx(memory, code, size)
    )


def _is_ptx(memory: Memory, code: int, size: int) -> bool:
    if not (size > len(_PREAMBLE) and memory.holds(code, size)):
        return False
    if memory.region(code, len(_PREAMBLE), "module").read() != _PREAMBLE:
        return False
    return memory.region(code, size, "module").find(b"\0") == size - 1


def _is_gcn(memory: Memory, record: GcnRecord) -> bool:
    size, start = memory.record(GCN_IMAGE, record.gcn_image)
    if not (size >= elf.EHDR.size and memory.holds(start, size)):
        return False
    header = memory.region(start, elf.EHDR.size, "image")
    return (
        header.head(len(elf.MAGIC)) == elf.MAGIC
        and elf.EHDR.parse(header).e_machine == elf.EM_AMDGPU
        and memory.holds(record.kernel_infos, record.kernel_count * GCN_KERNEL.size)
        and memory.holds(memory.record(GCN_KERNEL, record.kernel_infos).name, 1)
    )


def _nvptx(memory: Memory, record: NvptxRecord, stored: Region) -> Program:
    end = record.ptx_objs + record.ptx_num * PTX_MODULE.size
    modules = []
    for number, (code, size) in enumerate(memory.table(PTX_MODULE, record.ptx_objs, end)):
        if not _is_ptx(memory, code, size):
            raise FormatError(f"module {number} is not {size} bytes of PTX")
        modules.append(memory.region(code, size - 1, "module"))
    kernels = _names(memory, NVPTX_KERNEL, record.fn_names, record.fn_num)
    return Program(stored, True, modules, kernels)


def _gcn(memory: Memory, record: GcnRecord, stored: Region) -> Program:
    size, start = memory.record(GCN_IMAGE, record.gcn_image)
    names = _names(memory, GCN_KERNEL, record.kernel_infos, record.kernel_count)
    kernels = [name for name in names if name not in _GCN_START_UP]
    return Program(stored, False, [memory.region(start, size, "image")], kernels)


def _names(memory: Memory, layout: Layout[Kernel], table: int, count: int) -> list[str]:
    kernels = memory.table(layout, table, table + count * layout.size)
    return [memory.string(kernel.name, "kernel name") for kernel in kernels]
