"""Images for a CPU: OpenMP's ordinary ELF files, and those of Intel's `opencl-aot`.

LLVM names OpenMP's kernels in llvm/lib/Frontend/OpenMP/OMPIRBuilder.cpp. Intel's layout is taken
from samples.
"""

from ..base.errors import FormatError
from ..base.region import Region
from ..elf import structs as elf
from ..elf.file import SectionTable
from ..elf.machines import machine_numbered
from ..elf.symbols import SymbolTable
from ..llvm import bitcode

OPENMP_PREFIX = "__omp_offloading_"


def triple(code: Region) -> str:
    """Return the triple of an ordinary ELF file's machine, or "" if that is unknown."""
    machine = machine_numbered(elf.EHDR.parse(code).e_machine)
    return machine.triple if machine else ""


def openmp_kernels(code: Region) -> list[str]:
    """Return an OpenMP image's kernels. Local functions with their prefix are only their parts."""
    return [
        name
        for name, type_, is_local, _ in SymbolTable(code).defined()
        if type_ == elf.STT_FUNC and not is_local and name.startswith(OPENMP_PREFIX)
    ]


def opencl_kernels(code: Region) -> list[str]:
    """Return an OpenCL image's kernels, from its embedded IR; the machine code marks none."""
    return bitcode.kernels(opencl_ir(code))


def opencl_ir(code: Region) -> Region:
    """Return the bitcode that an OpenCL image was compiled from."""
    module = SectionTable(code).named(".ocl.ir")
    if not module or module.head(len(bitcode.MAGIC)) != bitcode.MAGIC:
        raise FormatError("the OpenCL CPU image has no bitcode in a section .ocl.ir")
    return module
