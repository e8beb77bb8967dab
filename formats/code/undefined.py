"""The symbols that device code uses, and that neither it nor a driver defines.

Drivers define reserved names, and a few plain ones. The lists here are of the plain ones: those of
the OpenCL C specification and Intel's extensions to it, of the OpenMP device runtime, and of the
system calls in NVIDIA's "PTX Writer's Guide to Interoperability".
"""

import re
from collections.abc import Callable, Iterable

from ..base.region import Region
from ..elf import structs as elf
from . import kinds, spirv

# DPC++'s device libraries define these, so the link should have. Other reserved names are unknown.
LIBRARY_PREFIXES = ("__devicelib_", "__imf_", "__assert_fail", "__itt_", "__mul", "__div")
_OF_IR = (
    r"llvm\.|__(spirv|builtin|regcall3____builtin|esimd|kmpc|tgt|opencl|nv|nvvm|ocml|ockl|clc)_"
    r"|__acpp_|ompx?_|(intel_|sub_group_|work_group_|atomic_|atom_|async_work_group_|convert_)"
    r"|(read|write)_image|get_(global|local|group|num|work|sub_group|max_sub|enqueued|image)_"
    r"|(v?printf|barrier|mem_fence)$"
)
# OpenCL C overloads its functions of numbers, so their names are always mangled.
_OF_OPENCL_C = (
    r"(native|half|fast)_|v(load|store)|(a?(sin|cos|tan)(h|pi)?|atan2(pi)?|sincos|cbrt|r?sqrt|erfc?"
    r"|exp(2|10|m1)?|log(2|10|1p|b)?|pow[nr]?|rootn|ceil|floor|trunc|round|rint|copysign|f?abs"
    r"|abs_diff|fdim|fma|f?m(ax|in)|m(ax|in)mag|fmod|fract|frexp|hypot|ilogb|ldexp|[lt]gamma(_r)?"
    r"|m(ad|ul)(24|_hi)|mad(_sat)?|modf|nan|nextafter|remainder|remquo|(add|sub)_sat|r?hadd|clamp"
    r"|c[lt]z|rotate|upsample|popcount|degrees|radians|mix|(smooth)?step|sign(bit)?|cross|dot"
    r"|distance|length|normalize|(bit)?select|shuffle2?|prefetch|any|all"
    r"|is(finite|inf|nan|normal|(un)?ordered|(not)?equal|greater(equal)?|less(equal|greater)?))$"
)
# Intel's CPU runtime binds what is left to the host's C library. The complex functions are not
# listed: SPIR passes their arguments in another way, so they give wrong results.
_OF_C_LIBRARY = (
    r"((a?(sin|cos|tan)h?|exp|log|pow|sqrt|abs)|atan2|cbrt|erfc?|exp(2|m1)|log(2|10|1p|b)|ceil|floor"
    r"|trunc|l?l?(round|rint|abs)|f(abs|dim|ma|max|min|mod|rexp)|hypot|ldexp|[lt]gamma|modf)[fl]?$"
    r"|(to(upp|low)er|is(al(num|pha)|digit|space|upper|lower)|mem(cpy|set|move|cmp|chr)"
    r"|str(n?(cpy|cmp|len|cat)|r?chr)|s?rand|malloc|free|abort|puts|__assert_fail)$"
)
# The device runtime's calls, such as cudaGraphSetConditional, are the driver's too.
_OF_CUDA = r"__|\.nv\.|\$|(cuda|cnp)[A-Z]|(vf?printf|malloc|free)$"
_STT_NOTYPE = 0
_OF_INTEL_GPU = r"__|INTEL_"


def bare_name(symbol: str) -> str:
    """Return a name without its `_Z` and length, which is enough to tell a reserved prefix."""
    return symbol[2:].lstrip("0123456789") if symbol.startswith("_Z") else symbol


def is_doubtful(symbol: str) -> bool:
    """Return whether the name is a reserved one, which some driver may define."""
    return (
        bare_name(symbol).startswith("__")
        and not symbol.startswith((*LIBRARY_PREFIXES, "__cxa_", "__offbin_"))
        and "__spirv_" not in symbol
    )


def is_of_c_library(symbol: str) -> bool:
    """Return whether it is one of the usual functions of the host's C library."""
    return bool(re.match(_OF_C_LIBRARY, symbol))


def of_spirv(declarations: bytes, code: Callable[[], Region]) -> tuple[str, ...]:
    """Return those of a SPIR-V module. Only where its start shows some is `code` asked for."""
    # The translator turns each `__spirv_` function that it knows into an instruction.
    names = [
        name
        for name in spirv.imports(declarations)
        if "__spirv_BuiltIn" not in name and ("__spirv_" in name or not _is_built_in(name))
    ]
    if not names:
        return ()
    from .spirv_module import SpirvModule

    used = set(SpirvModule(code().read()).imports(by_kernels=True))
    return tuple(name for name in names if name in used)


def of_code(kind: kinds.Code, code: Callable[[], Region]) -> tuple[str, ...]:
    """Return those of any other kind of code; none if that kind does not show them."""
    if kind not in _READERS:
        return ()
    data = code()
    # A container may state the kind of code that only its vendor's tools can read.
    is_opaque = kind.name == "elf" and data.head(len(elf.MAGIC)) != elf.MAGIC
    return () if is_opaque else tuple(dict.fromkeys(_READERS[kind](data)))


def _without(supplied: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if name and not re.match(supplied, name)]


def _not_built_in(names: Iterable[str]) -> list[str]:
    return [name for name in names if name and not _is_built_in(name)]


def _is_built_in(symbol: str) -> bool:
    name = _identifier(symbol)
    return bool(re.match(_OF_IR, name) or (name != symbol and re.match(_OF_OPENCL_C, name)))


def _identifier(symbol: str) -> str:
    """Return the name of a function at global scope without its parameters; else the symbol."""
    match = re.match(r"_Z(\d{1,4})", symbol)
    return symbol[match.end() :][: int(match[1])] if match else symbol


def _of_bitcode(code: Region) -> list[str]:
    from ..llvm import bitcode

    return _not_built_in(bitcode.declared(code))


def _of_ptx(code: Region) -> list[str]:
    from . import ptx

    names = _without(_OF_CUDA, ptx.undefined(code))
    return ptx.used(code, names) if names else []


def _of_cubin(code: Region) -> list[str]:
    from ..elf.symbols import SymbolTable

    # The undefined variables of NVIDIA's own libraries are constant banks and shared memory.
    return _without(_OF_CUDA, SymbolTable(code).undefined(elf.STT_FUNC))


def _of_fatbin(code: Region) -> list[str]:
    from . import fatbin

    return [
        n for is_ptx, one in fatbin.codes(code) for n in (_of_ptx if is_ptx else _of_cubin)(one)
    ]


def _of_amdgpu(code: Region) -> list[str]:
    from ..elf.symbols import SymbolTable

    # Older compilers list each kernel's local memory as undefined, with no relocation.
    return SymbolTable(code, dynamic=True).unresolved()


def _of_host_code(code: Region) -> list[str]:
    from ..elf.symbols import SymbolTable

    # The linker gives a symbol the type of its definition, if one of the libraries has that.
    names = SymbolTable(code, dynamic=True).undefined(_STT_NOTYPE)
    return [
        n
        for n in _not_built_in(names)
        if not (is_of_c_library(n) or is_of_c_library(n.removeprefix("c")) or is_doubtful(n))
    ]


def _of_intel_gpu(code: Region) -> list[str]:
    from . import intel_gpu

    return _without(_OF_INTEL_GPU, intel_gpu.undefined(code))


_READERS: dict[kinds.Code, Callable[[Region], list[str]]] = {
    kinds.BITCODE: _of_bitcode,
    kinds.PTX: _of_ptx,
    kinds.CUBIN: _of_cubin,
    kinds.FATBIN: _of_fatbin,
    kinds.AMDGPU: _of_amdgpu,
    kinds.HOST_ELF: _of_host_code,
    kinds.INTEL_GPU: _of_intel_gpu,
    kinds.INTEL_GPUS: _of_intel_gpu,
}
