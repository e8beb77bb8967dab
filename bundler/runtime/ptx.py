"""IR into PTX. It needs no GPU and no driver."""

import os
from functools import partial

from ...formats.base.errors import UnsupportedError
from ...formats.code.kinds import TRIPLES
from ..ir import bind
from ..ir.module import llvm, machine, retarget
from ..system import toolchain
from ..system.files import read_file
from .bindings import refuse_undefined

# PTX 7.8 is from CUDA 11.8, so every driver that cuda-bindings works with takes it.
_PTX = "+ptx78"
# The processors that it knows. The driver compiles the PTX of one for any later GPU.
_PROCESSORS = (30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90)


def to_ptx(kernel: str, sm: int, text: str) -> bytes:
    """Return the PTX for a kernel in IR text. This runs LLVM, so it belongs in a worker."""
    module = bind.read([("the bound module", text.encode())])
    retargeted = retarget.for_cuda(module, bind.kernel_of(module, kernel).key)
    nearest = max(known for known in _PROCESSORS if known <= sm)
    processor = (TRIPLES["nvptx64"], f"sm_{nearest}", _PTX)
    compiler = machine.Compiler(
        llvm.Source("the module for CUDA", retargeted.encode), kernel, processor
    )
    if maths := [name for name in compiler.undefined() if name.startswith("__nv_")]:
        library = libdevice()
        if library is None:
            raise UnsupportedError(f"uses {', '.join(maths)}, from a CUDA toolkit; set CUDA_HOME")
        compiler.add_library(llvm.Source(library, partial(read_file, library)))
    compiler.optimize()
    refuse_undefined(compiler.undefined(["vprintf", retarget.CUDA_LOCAL_MEMORY]), "cuda")
    return compiler.assembly()


def libdevice() -> str | None:
    """Return the path of NVIDIA's maths library in a CUDA toolkit, or None."""
    beside = toolchain.installation_of("nvcc")
    roots = filter(
        None, [os.getenv("CUDA_HOME"), os.getenv("CUDA_PATH"), beside, "/usr/local/cuda"]
    )
    paths = (os.path.join(root, "nvvm", "libdevice", "libdevice.10.bc") for root in roots)
    return next(filter(os.path.exists, paths), None)
