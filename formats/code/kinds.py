"""What kind of device code some bytes are, which target they are for, and their kernels."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from ..base.errors import FormatError
from ..base.region import Region
from ..elf import structs as elf

HEAD_SIZE = 512
_ET_INTEL_OPENCL = 0xFF04
GPU_OSABIS = (51, 64, 65)  # CUDA, AMDGPU_HSA, and CUDA_V2 or AMDGPU_PAL
_HOST_SECTIONS = r"^(__CLANG_OFFLOAD_BUNDLE__|\.tgtimg)|fatbin$|offload(ing)?(_entries)?$"


class Code(NamedTuple):
    """A kind of device code, with the suffix of its files."""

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
LTO = Code("lto", ".ltoir", "nvptx64")
AMDGPU = Code("elf", ".hsaco", "amdgcn")
AMDGPU_ASSEMBLY = Code("assembly", ".s", "amdgcn")
INTEL_GPU = Code("elf", ".elf", "spir64_gen")
INTEL_GPUS = Code("archive", ".ar", "spir64_gen")
INTEL_CPU = Code("elf", ".elf", "spir64_x86_64")
HOST_ELF = Code("elf", ".elf")
TEXTS = (IR_TEXT, PTX, AMDGPU_ASSEMBLY)
PORTABLE = (PTX, SPIRV, BITCODE, IR_TEXT)  # what is compiled at run time
# The kinds that a container can state, so that a packed payload need not be looked at.
BY_NAME = {"ptx": PTX, "cubin": CUBIN, "lto": LTO, "amdgpu": AMDGPU}

_BY_MAGIC = {b"\x03\x02\x23\x07": SPIRV, b"BC\xc0\xde": BITCODE, b"\xde\xc0\x17\x0b": BITCODE}
_FATBIN_MAGIC = b"\x50\xed\x55\xba"
_NVVM_MAGIC = b"\xed\x43\x4e\x7f"  # of LTO IR, and of OptiX IR, which has the same container
_BY_MACHINE = {elf.EM_INTELGT: INTEL_GPU, elf.EM_CUDA: CUBIN, elf.EM_AMDGPU: AMDGPU}
_INTEL_OPENCL = {elf.EM_X86_64: INTEL_CPU, elf.EM_NONE: INTEL_GPU}
# ocloc packs one binary for each GPU, in members named `64.<version>`, with padding between.
_GPU_ARCHIVE = rb"!<arch>\n(pad_\d+|(32|64)\.[\w.-]+|generic_ir)/? .{40}"
_BY_TEXT = {
    rb"(\xef\xbb\xbf)?(\s|;[^\n]*\n)*(source_filename|target (datalayout|triple)) =": IR_TEXT,
    rb"(?s)(\s|//[^\n]*\n|/\*.*?\*/)*+\.version\s+\d": PTX,
    rb"(\s|[;#/][^\n]*\n|\.(text|section|file)\b[^\n]*\n)*\.amdgcn_target\s": AMDGPU_ASSEMBLY,
}

TRIPLES = {"nvptx64": "nvptx64-nvidia-cuda", "amdgcn": "amdgcn-amd-amdhsa"}


def identify(head: bytes) -> Code:
    """Return the kind of code that starts with these `HEAD_SIZE` bytes, or `UNKNOWN`.

    An ELF file for a host machine is `HOST_ELF`, which has no target.
    """
    if code := _BY_MAGIC.get(head[:4]):
        return code
    if head.startswith(elf.MAGIC) and len(head) >= elf.EHDR.size:
        header = elf.EHDR.parse(Region(head))
        kinds = _INTEL_OPENCL if header.e_type == _ET_INTEL_OPENCL else _BY_MACHINE
        return kinds.get(header.e_machine, HOST_ELF)
    if head.startswith(_FATBIN_MAGIC):
        return FATBIN
    if head.startswith(_NVVM_MAGIC):
        return LTO
    if re.match(_GPU_ARCHIVE, head) and not re.match(rb"!<arch>\n[^ ]*\.o/? ", head):
        return INTEL_GPUS
    return next((code for start, code in _BY_TEXT.items() if re.match(start, head)), UNKNOWN)


def check_machine(head: bytes) -> None:
    """Refuse an ELF header whose machine and OS ABI disagree.

    The machine alone tells a host file from an image, so damage to it must not go unseen.
    """
    if head.startswith(elf.MAGIC + bytes([elf.ELFCLASS64, elf.ELFDATA2LSB])):
        header = elf.EHDR.parse(Region(head))
        machine, abi = header.e_machine, header.ei_osabi
        if machine == elf.EM_AMDGPU:  # it may name no OS, but its flags then name a processor
            agree = abi in GPU_OSABIS or header.e_flags != 0
        else:
            agree = (machine == elf.EM_CUDA) == (abi in GPU_OSABIS)
        if not agree:
            raise FormatError(f"ELF header: machine {machine} does not go with OS ABI {abi}")


def check_intel_image(data: Region) -> None:
    """Refuse a host file whose header was damaged into that of an Intel image.

    These images have a host's OS ABI, so only the sections can tell the two apart.
    """
    if identify(data.head(HEAD_SIZE)) in (INTEL_GPU, INTEL_CPU):
        from ..elf.file import SectionTable

        for name in SectionTable(data).names():
            if re.search(_HOST_SECTIONS, name):
                raise FormatError(
                    f"ELF header: it is that of an Intel image, but {name} is a host's section"
                )


def is_module(data: Region) -> bool:
    """Tell whether the bytes start as SPIR-V or bitcode."""
    return data.head(4) in _BY_MAGIC


def kernel_reader(code: Code) -> Callable[[Region], list[str]] | None:
    """Return the function that lists the kernels of this kind of code, or None if none does."""
    return _READERS[code]().kernels if code in _READERS else None


def triple(code: Code, data: Region) -> str:
    """Return the triple that the code states or implies, or ""."""
    if code in _READERS and (stated := _READERS[code]().triple(data)):
        return stated
    return code.target and TRIPLES.get(code.target, f"{code.target}-unknown-unknown")


def processors(code: Code, data: Region) -> tuple[str, ...]:
    """Return the processors that the code names, such as `sm_90a` or `gfx90a:xnack+`.

    A fatbin or an archive may name several.
    """
    if code not in _READERS:
        return ()
    found = _READERS[code]().processors(data)
    return tuple(filter(None, [found] if isinstance(found, str) else found))


def modules(data: Region) -> Iterator[Region]:
    """Yield each SPIR-V or bitcode module of a section. `ld -r` puts several in a row."""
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


class _Readers:
    """The functions that read one kind of code."""

    def __init__(
        self,
        kernels: Callable[[Region], list[str]] | None,
        processors: Callable[[Region], str | list[str]] = lambda _: "",
        triple: Callable[[Region], str] = lambda _: "",
    ) -> None:
        self.kernels, self.processors, self.triple = kernels, processors, triple


@cache
def _spirv() -> _Readers:
    from . import spirv

    return _Readers(spirv.kernels)


@cache
def _bitcode() -> _Readers:
    from ..llvm import bitcode

    return _Readers(bitcode.kernels, bitcode.processor, bitcode.triple)


@cache
def _ir_text() -> _Readers:
    from ..llvm import ir_text

    return _Readers(ir_text.kernels, ir_text.processor, ir_text.triple)


@cache
def _ptx() -> _Readers:
    from . import ptx

    return _Readers(ptx.kernels, ptx.processor)


@cache
def _cubin() -> _Readers:
    from . import cubin

    return _Readers(cubin.kernels, cubin.processor)


@cache
def _fatbin() -> _Readers:
    from . import fatbin

    return _Readers(fatbin.kernels, fatbin.processors)


@cache
def _lto() -> _Readers:
    from . import nvvm

    return _Readers(None, nvvm.processor)


@cache
def _amdgpu() -> _Readers:
    from . import amdgpu

    return _Readers(amdgpu.kernels, amdgpu.processor)


@cache
def _amdgpu_assembly() -> _Readers:
    from . import amdgpu

    return _Readers(amdgpu.assembly_kernels, amdgpu.assembly_processor)


@cache
def _intel_gpu() -> _Readers:
    from . import intel_gpu

    return _Readers(intel_gpu.kernels, intel_gpu.processors)


@cache
def _intel_cpu() -> _Readers:
    from . import cpu_image

    return _Readers(cpu_image.opencl_kernels)


@cache
def _host_elf() -> _Readers:
    from . import cpu_image

    return _Readers(cpu_image.openmp_kernels, triple=cpu_image.triple)


# Each function holds a plain import, so that a module is loaded only for its kind of code.
_READERS: dict[Code, Callable[[], _Readers]] = {
    SPIRV: _spirv,
    BITCODE: _bitcode,
    IR_TEXT: _ir_text,
    PTX: _ptx,
    CUBIN: _cubin,
    FATBIN: _fatbin,
    LTO: _lto,
    AMDGPU: _amdgpu,
    AMDGPU_ASSEMBLY: _amdgpu_assembly,
    INTEL_GPU: _intel_gpu,
    INTEL_GPUS: _intel_gpu,
    INTEL_CPU: _intel_cpu,
    HOST_ELF: _host_elf,
}
