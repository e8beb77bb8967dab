"""Intel's ahead-of-time images: zebin, the older patch-token format, and archives of either.

Defined by zebin_elf.h and ocl_elf.h in intel/compute-runtime, and patch_list.h in
intel/intel-graphics-compiler.
"""

import re
from collections.abc import Collection, Iterator
from itertools import count
from typing import NamedTuple

from construct import Bytes, Int32ul, Int64ul, Struct

from ..base.errors import FormatError
from ..base.layout import Layout, Number
from ..base.pieces import Piece
from ..base.region import Region, align, decode_name
from ..elf import notes
from ..elf import structs as elf
from ..elf.file import SectionTable
from ..elf.symbols import SymbolTable
from ..hosts import archive


class ProgramHeader(NamedTuple):
    """The start of a binary in the patch-token format, `SProgramBinaryHeader`."""

    Magic: bytes
    Version: int
    Device: int
    GPUPointerSizeInBytes: int
    NumberOfKernels: int
    SteppingId: int
    PatchListSize: int


PROGRAM_HEADER = Layout(
    "program binary header",
    ProgramHeader,
    Struct(
        "Magic" / Bytes(4),
        "Version" / Int32ul,
        "Device" / Int32ul,
        "GPUPointerSizeInBytes" / Int32ul,
        "NumberOfKernels" / Int32ul,
        "SteppingId" / Int32ul,
        "PatchListSize" / Int32ul,
    ),
)


class KernelHeader(NamedTuple):
    """The start of each kernel in such a binary, `SKernelBinaryHeaderCommon`."""

    CheckSum: int
    ShaderHashCode: int
    KernelNameSize: int
    PatchListSize: int
    KernelHeapSize: int
    GeneralStateHeapSize: int
    DynamicStateHeapSize: int
    SurfaceStateHeapSize: int
    KernelUnpaddedSize: int


KERNEL_HEADER = Layout(
    "kernel binary header",
    KernelHeader,
    Struct(
        "CheckSum" / Int32ul,
        "ShaderHashCode" / Int64ul,
        "KernelNameSize" / Int32ul,
        "PatchListSize" / Int32ul,
        "KernelHeapSize" / Int32ul,
        "GeneralStateHeapSize" / Int32ul,
        "DynamicStateHeapSize" / Int32ul,
        "SurfaceStateHeapSize" / Int32ul,
        "KernelUnpaddedSize" / Int32ul,
    ),
)

PRODUCT_CONFIG = Layout("product configuration", Number, Struct("value" / Int32ul))

_PROGRAM_MAGIC = b"CTNI"
SHT_OPENCL_DEV_BINARY = 0xFF000005
_SHT_SPIRV = 0xFF000009  # in both formats
_GENERIC_IR = "generic_ir"
_NATIVE = ("32.", "64.")  # a member's name starts with the bits of a pointer
_PADDING = r"pad_\d+"
_MEMBER_ALIGNMENT = 8
_PLAIN_NAME = r"[\w.-]{1,15}"  # all that ocloc writes, as it makes no table of long names
_NT_PRODUCT_CONFIG = 6
_TEXT = ".text."
EXTERNAL_FUNCTIONS = "Intel_Symbol_Table_Void_Program"  # stored like a kernel


def kernels(code: Region) -> list[str]:
    """Return the kernels of an image, or of all images in an archive, each once."""
    names = dict.fromkeys(name for binary in binaries(code) for name in _kernels(binary))
    return [name for name in names if name != EXTERNAL_FUNCTIONS]


def undefined(code: Region) -> list[str]:
    """Return the symbols that an image, or any image in an archive, leaves to the driver."""
    return [name for binary in binaries(code) for name in SymbolTable(binary).undefined()]


def binaries(code: Region) -> list[Region]:
    """Return the images of an archive, in the order of `processors`; or else the one image."""
    return [data for _, data in _members(code)] if _is_archive(code) else [code]


def processors(code: Region) -> list[str]:
    """Return the GPUs, such as `intel_gpu_pvc`. Single images from older compilers name none."""
    from ..sycl.architectures import of_ocloc_name

    names = member_names(code) if _is_archive(code) else _ip_versions(code)
    # Older archives name a member by its product and stepping, as in `tgllp.0`.
    return [of_ocloc_name(name) or of_ocloc_name(name.partition(".")[0]) or name for name in names]


def member_names(code: Region) -> list[str]:
    """Return what an archive calls the GPU of each of its images, such as `12.60.7` or `dg2`."""
    return [name for name, _ in _members(code)]


def with_members(code: Region, positions: Collection[int]) -> list[Piece] | None:
    """Return the archive with only these of its `binaries`, and all its other members.

    As in ocloc's ar_encoder.cpp, a member of spaces comes before each that would be misaligned,
    since the driver reads them in place. The result is None if ocloc cannot have written the names.
    """
    kept: list[archive.NewMember] = []
    natives, paddings, offset = count(), count(), len(archive.MAGIC)
    for name, data in archive.parse(code):
        if data is None or not re.fullmatch(_PLAIN_NAME, name, re.ASCII):
            return None
        is_dropped = name.startswith(_NATIVE) and next(natives) not in positions
        if is_dropped or re.fullmatch(_PADDING, name):
            continue
        offset += archive.HEADER.size
        if offset % _MEMBER_ALIGNMENT:
            offset += archive.HEADER.size
            size = _MEMBER_ALIGNMENT - offset % _MEMBER_ALIGNMENT
            kept.append(archive.NewMember(f"pad_{next(paddings)}", b" " * size))
            offset += size
        kept.append(archive.NewMember(name, data))
        offset += align(len(data), 2)
    return archive.build(kept)


def has_ir(code: Region) -> bool:
    """Return whether the driver finds IR in it to compile, where no native code fits."""
    return ir(code) is not None


def ir(code: Region) -> Region | None:
    """Return the SPIR-V that the driver compiles where no native code fits, or None."""
    if not _is_archive(code):
        return SectionTable(code).of_type(_SHT_SPIRV)
    member = next((data for name, data in archive.parse(code) if name == _GENERIC_IR), None)
    if member and member.head(len(elf.MAGIC)) == elf.MAGIC:
        return SectionTable(member).of_type(_SHT_SPIRV)
    return member


def _is_archive(code: Region) -> bool:
    return code.head(len(archive.MAGIC)) == archive.MAGIC


def _members(code: Region) -> Iterator[tuple[str, Region]]:
    """Yield each image of an archive with its GPU. Members are named `<pointer bits>.<GPU>`."""
    for name, data in archive.parse(code):
        if data is not None and name.startswith(_NATIVE):
            yield name[3:], data


def _ip_versions(code: Region) -> list[str]:
    section = SectionTable(code).named(".note.intelgt.compat")
    values = [
        PRODUCT_CONFIG.parse(content).value
        for owner, type_, content in notes.parse(section or Region(b""))
        if (owner, type_) == (b"IntelGT", _NT_PRODUCT_CONFIG)
    ]
    return [f"{value >> 22}.{value >> 14 & 0xFF}.{value & 0x3F}" for value in values if value]


def _kernels(binary: Region) -> list[str]:
    sections = SectionTable(binary)
    if sections.file_header.e_machine == elf.EM_INTELGT or sections.named(".ze_info"):
        return [n.removeprefix(_TEXT) for n in sections.names() if n.startswith(_TEXT)]
    if program := sections.of_type(SHT_OPENCL_DEV_BINARY):
        return [name for name, _ in kernel_heaps(program)]
    if module := sections.of_type(_SHT_SPIRV):
        from . import spirv

        return spirv.kernels(module)
    raise FormatError("the Intel GPU image holds neither a device binary nor SPIR-V")


def kernel_heaps(program: Region) -> Iterator[tuple[str, Region]]:
    """Yield the name and the instructions of each kernel in the patch-token format."""
    header = PROGRAM_HEADER.parse(program)
    if header.Magic != _PROGRAM_MAGIC:
        raise FormatError("the program binary header is damaged")
    offset = PROGRAM_HEADER.size + header.PatchListSize
    for _ in range(header.NumberOfKernels):
        kernel = KERNEL_HEADER.parse(program, offset)
        offset += KERNEL_HEADER.size
        name = program.slice(offset, kernel.KernelNameSize, "kernel name").read()
        heap = program.slice(offset + len(name), kernel.KernelHeapSize, "kernel heap")
        yield decode_name(name.partition(b"\0")[0]), heap
        offset += kernel.KernelNameSize + kernel.PatchListSize + kernel.KernelHeapSize
        offset += kernel.GeneralStateHeapSize + kernel.DynamicStateHeapSize
        offset += kernel.SurfaceStateHeapSize
