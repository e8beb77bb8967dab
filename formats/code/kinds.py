"""What kind of device code some bytes are, which target they are for, and their kernels."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from ..base.errors import FormatError
from ..base.region import Region
from ..elf import structs as elf

HEAD_SIZE = 512
_ET_INTEL_OPENCL = 0xFF04
_GPU_OSABIS = (51, 64, 65)  # CUDA, AMDGPU_HSA, and CUDA_V2 or AMDGPU_PAL
_HOST_SECTIONS = r"^(__CLANG_OFFLOAD_BUNDLE__|\.tgtimg)|fatbin$|offload(ing)?(_entries)?$"


class Code(NamedTuple):
    name: str
    suffix: str
    target: str = ""  # the SYCL target, where the kind of code settles it


UNKNOWN = Code("unknown", ".bin")
SPIRV = Code("spirv", ".spv", "spir64")
BITCODE = Code("bitcode", ".bc")
IR_TEXT = Code("ir", ".ll")
PTX = Code("ptx", ".ptx", "nvptx64")
CUBIN = Code("elf", ".cubin", "nvptx64")
FATBIN = Code("fatbin", ".fatbin", "nvptx64")
LTO = Code("lto", ".ltoir")
AMDGPU = Code("elf", ".hsaco", "amdgcn")
AMDGPU_ASSEMBLY = Code("assembly", ".s", "amdgcn")
INTEL_GPU = Code("elf", ".elf", "spir64_gen")
INTEL_GPUS = Code("archive", ".ar", "spir64_gen")
INTEL_CPU = Code("elf", ".elf", "spir64_x86_64")
HOST_ELF = Code("elf", ".elf")
TEXTS = (IR_TEXT, PTX, AMDGPU_ASSEMBLY)
# What a container can state in place of the bytes being looked at.
BY_NAME = {"ptx": PTX, "cubin": CUBIN, "lto": LTO, "amdgpu": AMDGPU}

_BY_MAGIC = {b"\x03\x02\x23\x07": SPIRV, b"BC\xc0\xde": BITCODE}
_FATBIN_MAGIC = b"\x50\xed\x55\xba"
_BY_MACHINE = {elf.EM_INTELGT: INTEL_GPU, elf.EM_CUDA: CUBIN, elf.EM_AMDGPU: AMDGPU}
_INTEL_OPENCL = {elf.EM_X86_64: INTEL_CPU, elf.EM_NONE: INTEL_GPU}
# ocloc packs one binary for each GPU, in members named `64.<version>`, with padding between.
_GPU_ARCHIVE = rb"!<arch>\n(pad_\d+|(32|64)\.[\w.-]+|generic_ir)/? .{40}"
_BY_TEXT = {
    rb"(\xef\xbb\xbf)?(\s|;[^\n]*\n)*(source_filename|target (datalayout|triple)) =": IR_TEXT,
    rb"(?s)(\s|//[^\n]*\n|/\*.*?\*/)*+\.version\s+\d": PTX,
    rb"(\s|[;#/][^\n]*\n|\.(text|section|file)\b[^\n]*\n)*\.amdgcn_target\s": AMDGPU_ASSEMBLY,
}

# Functions of this package, by name, so that a module is imported only for its kind of code.
_KERNELS = {
    SPIRV: "spirv.kernels",
    BITCODE: ".llvm.bitcode.kernels",
    IR_TEXT: ".llvm.ir_text.kernels",
    PTX: "ptx.kernels",
    CUBIN: "cubin.kernels",
    FATBIN: "fatbin.kernels",
    AMDGPU: "amdgpu.kernels",
    AMDGPU_ASSEMBLY: "amdgpu.assembly_kernels",
    INTEL_GPU: "intel_gpu.kernels",
    INTEL_GPUS: "intel_gpu.kernels",
    INTEL_CPU: "cpu_image.opencl_kernels",
    HOST_ELF: "cpu_image.openmp_kernels",
}
_PROCESSORS = {
    BITCODE: ".llvm.bitcode_attributes.processor",
    IR_TEXT: ".llvm.ir_text.processor",
    PTX: "ptx.processor",
    CUBIN: "cubin.processor",
    FATBIN: "fatbin.processors",
    AMDGPU: "amdgpu.processor",
    AMDGPU_ASSEMBLY: "amdgpu.assembly_processor",
    INTEL_GPU: "intel_gpu.processors",
    INTEL_GPUS: "intel_gpu.processors",
}
_TRIPLE_READERS = {BITCODE: ".llvm.bitcode.triple", IR_TEXT: ".llvm.ir_text.triple"}
TRIPLES = {"nvptx64": "nvptx64-nvidia-cuda", "amdgcn": "amdgcn-amd-amdhsa"}


def identify(head: bytes) -> Code:
    """Judge by the first HEAD_SIZE bytes. A host ELF file is `elf` with no target."""
    if code := _BY_MAGIC.get(head[:4]):
        return code
    if head.startswith(elf.MAGIC) and len(head) >= elf.EHDR.size:
        header = elf.EHDR.parse(Region(head))
        kinds = _INTEL_OPENCL if header.e_type == _ET_INTEL_OPENCL else _BY_MACHINE
        return kinds.get(header.e_machine, HOST_ELF)
    if head.startswith(_FATBIN_MAGIC):
        return FATBIN
    if re.match(_GPU_ARCHIVE, head) and not re.match(rb"!<arch>\n[^ ]*\.o/? ", head):
        return INTEL_GPUS
    return next((code for start, code in _BY_TEXT.items() if re.match(start, head)), UNKNOWN)


def check_machine(head: bytes) -> None:
    """An ELF header's machine tells a host file from an image, so its OS ABI has to agree."""
    if head.startswith(elf.MAGIC + bytes([elf.ELFCLASS64, elf.ELFDATA2LSB])):
        header = elf.EHDR.parse(Region(head))
        machine, abi = header.e_machine, header.ei_osabi
        if machine == elf.EM_AMDGPU:  # it may name no OS, but its flags then name a processor
            agree = abi in _GPU_OSABIS or header.e_flags != 0
        else:
            agree = (machine == elf.EM_CUDA) == (abi in _GPU_OSABIS)
        if not agree:
            raise FormatError(f"ELF header: machine {machine} does not go with OS ABI {abi}")


def check_intel_image(data: Region) -> None:
    """Refuse a host file whose header was damaged into that of an Intel image.

    These images have a host's OS ABI, so only the sections can tell the two apart.
    """
    if identify(data.head(HEAD_SIZE)) in (INTEL_GPU, INTEL_CPU):
        from ..elf.symbols import Tables

        for name in Tables(data).section_names():
            if re.search(_HOST_SECTIONS, name):
                raise FormatError(
                    f"ELF header: it is that of an Intel image, but {name} is a host's section"
                )


def is_module(data: Region) -> bool:
    return data.head(4) in _BY_MAGIC


@cache
def _function(name: str) -> Callable[[Region], Any]:
    module, _, function = name.rpartition(".")
    found: Callable[[Region], Any] = getattr(import_module(f".{module}", __package__), function)
    return found


def kernel_reader(code: Code) -> Callable[[Region], list[str]] | None:
    """What lists the kernels of this kind of code, if anything does."""
    return _function(_KERNELS[code]) if code in _KERNELS else None


def triple(code: Code, data: Region) -> str:
    """The triple that the code states or implies, or ""."""
    if code in _TRIPLE_READERS:
        return str(_function(_TRIPLE_READERS[code])(data))
    if code is HOST_ELF:
        from ..elf.machines import machine_numbered

        machine = machine_numbered(elf.EHDR.parse(data).e_machine)
        return machine.triple if machine else ""
    return code.target and TRIPLES.get(code.target, f"{code.target}-unknown-unknown")


def processors(code: Code, data: Region) -> tuple[str, ...]:
    """Such as `sm_90a`, `gfx90a:xnack+` or `intel_gpu_pvc`. A fatbin or archive has several."""
    found = _function(_PROCESSORS[code])(data) if code in _PROCESSORS else ()
    return tuple(filter(None, [found] if isinstance(found, str) else found))


def modules(data: Region) -> Iterator[Region]:
    """`ld -r` joins the sections of several objects, so that modules stand in a row."""
    while True:
        size, kind = len(data), _BY_MAGIC.get(data.head(4))
        end = data.start + size
        magics = dict.fromkeys((data.head(4), *_BY_MAGIC))  # its own kind is likely to be near
        if kind and any(data.buffer.find(magic, data.start + 4, end) >= 0 for magic in magics):
            from ..llvm import bitcode
            from . import spirv

            size = bitcode.size(data) if kind is BITCODE else spirv.size(data)
        yield data.slice(0, size, "module")
        if size == len(data):
            return
        data = data.slice(size, len(data) - size, "module")
