"""What kind of device code some bytes are, which target they are for, and their kernels."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .elf import structs as elf
from .region import Region

HEAD_SIZE = 512
_ET_INTEL_OPENCL = 0xFF04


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
# What a container can state in place of the bytes being looked at.
BY_NAME = {"ptx": PTX, "cubin": CUBIN, "lto": Code("lto", ".ltoir")}
_BY_MAGIC = {b"\x03\x02\x23\x07": SPIRV, b"BC\xc0\xde": BITCODE}
_ELF_TARGETS = {elf.EM_INTELGT: "spir64_gen", elf.EM_CUDA: "nvptx64", elf.EM_AMDGPU: "amdgcn"}
_INTEL_OPENCL_TARGETS = {elf.EM_X86_64: "spir64_x86_64", elf.EM_NONE: "spir64_gen"}
# ocloc packs one binary for each GPU, in members named `64.<version>`, with padding between.
_GPU_ARCHIVE = rb"!<arch>\n(pad_\d+|(32|64)\.[\w.-]+|generic_ir)/? .{40}"
_IR_TEXT = rb"(\xef\xbb\xbf)?(\s|;[^\n]*\n)*(source_filename|target (datalayout|triple)) ="
_PTX = rb"(\s|//[^\n]*\n)*\.version\s+\d"


def identify(head: bytes) -> Code:
    """Judge by the first HEAD_SIZE bytes. A host ELF file is `elf` with no target."""
    if code := _BY_MAGIC.get(head[:4]):
        return code
    if head.startswith(elf.MAGIC) and len(head) >= elf.EHDR.size:
        header = elf.EHDR.parse(Region(head))
        targets = _INTEL_OPENCL_TARGETS if header.e_type == _ET_INTEL_OPENCL else _ELF_TARGETS
        return Code("elf", ".elf", targets.get(header.e_machine, ""))
    if re.match(_GPU_ARCHIVE, head) and not re.match(rb"!<arch>\n[^ ]*\.o/? ", head):
        return Code("archive", ".ar", "spir64_gen")
    if re.match(_IR_TEXT, head):
        return IR_TEXT
    if re.match(_PTX, head):
        return PTX
    return UNKNOWN


def kernel_reader(code: Code) -> Callable[[Region], list[str]] | None:
    """What lists the kernels of this kind of code, if anything does."""
    if code is SPIRV:
        from . import spirv

        return spirv.kernels
    if code is BITCODE:
        from . import bitcode

        return bitcode.kernels
    return None


def modules(data: Region) -> Iterator[Region]:
    """`ld -r` joins the sections of several objects, so that modules stand in a row."""
    while True:
        size, kind = len(data), _BY_MAGIC.get(data.head(4))
        end = data.start + size
        if kind and any(data.buffer.find(magic, data.start + 4, end) >= 0 for magic in _BY_MAGIC):
            from . import bitcode, spirv

            size = bitcode.size(data) if kind is BITCODE else spirv.size(data)
        yield data.slice(0, size, "module")
        if size == len(data):
            return
        data = data.slice(size, len(data) - size, "module")
