"""AMDGPU code objects and assembly (llvm/BinaryFormat/ELF.h, llvm/docs/AMDGPUUsage.rst)."""

import re

from ..base.region import Region, decode_name
from ..elf import structs as elf
from ..elf.file import parse_header
from ..elf.symbols import SymbolTable

# EF_AMDGPU_MACH_AMDGCN_GFX*, with gfx940 and gfx941, which LLVM has since dropped.
_MACHINES = """
    20=600 21=601 22=700 23=701 24=702 25=703 26=704 28=801 29=802 2a=803 2b=810 2c=900 2d=902
    2e=904 2f=906 30=908 31=909 32=90c 33=1010 34=1011 35=1012 36=1030 37=1031 38=1032 39=1033
    3a=602 3b=705 3c=805 3d=1035 3e=1034 3f=90a 40=940 41=1100 42=1013 43=1150 44=1103 45=1036
    46=1101 47=1102 48=1200 49=1250 4a=1151 4b=941 4c=942 4e=1201 4f=950 50=1310 51=9-generic
    52=10-1-generic 53=10-3-generic 54=11-generic 55=1152 57=1154 58=1153 59=12-generic 5a=1251
    5b=12-5-generic 5c=1172 5d=1170 5e=1171 5f=9-4-generic 62=11-7-generic 63=13-generic
"""
PROCESSORS = {int(pair[:2], 16): f"gfx{pair[3:]}" for pair in _MACHINES.split()}
_EF_AMDGPU_MACH = 0xFF
_ELFOSABI_AMDGPU_HSA, _ELFABIVERSION_AMDGPU_HSA_V4 = 64, 2
# A feature's mask in e_flags, and the values that fix it. Before version 4, the flags do not tell
# a feature that is on from one that may be either.
_FEATURES_V4 = (
    (0xC00, {0x800: ":sramecc-", 0xC00: ":sramecc+"}),
    (0x300, {0x200: ":xnack-", 0x300: ":xnack+"}),
)
_STT_AMDGPU_HSA_KERNEL = 10  # version 2 has no descriptors


def kernels(code: Region) -> list[str]:
    """Return the kernels of a code object, by the symbols of their descriptors."""
    return [
        symbol.name.removesuffix(".kd")
        for symbol in SymbolTable(code).defined()
        if symbol.type == _STT_AMDGPU_HSA_KERNEL
        or (symbol.type == elf.STT_OBJECT and symbol.name.endswith(".kd"))
    ]


def processor(code: Region) -> str:
    """Return the target ID, such as `gfx90a:xnack+`, or "" for a processor newer than the table."""
    header = parse_header(code)
    name = PROCESSORS.get(header.e_flags & _EF_AMDGPU_MACH, "")
    is_hsa = header.ei_osabi == _ELFOSABI_AMDGPU_HSA
    if not (name and is_hsa and header.ei_abiversion >= _ELFABIVERSION_AMDGPU_HSA_V4):
        return name
    return name + "".join(values.get(header.e_flags & mask, "") for mask, values in _FEATURES_V4)


def version(code: Region) -> int:
    """Return the version of the code object, such as 5; 0 if it is not for the HSA runtime."""
    header = parse_header(code)
    return header.ei_abiversion + 2 if header.ei_osabi == _ELFOSABI_AMDGPU_HSA else 0


def assembly_kernels(code: Region) -> list[str]:
    """Return the kernels that assembly text declares."""
    pattern = rb'(?m)^[ \t]*\.(?:amdhsa_kernel|amdgpu_hsa_kernel)[ \t]+(?:"([^"\n]+)"|([^\s;]+))'
    return [decode_name(quoted or bare) for quoted, bare in re.findall(pattern, code.view())]


def assembly_processor(code: Region) -> str:
    """Return the target ID that assembly text states, or ""."""
    pattern = rb'\.amdgcn_target\s+"[\w-]{0,64}?-(gfx[\w-]+(?::\w+[+-])*)'
    match = re.search(pattern, code.view())
    return match[1].decode() if match else ""
