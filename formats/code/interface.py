"""What CUDA and HIP host code relies on in an image: the kernels' arguments, and the variables."""

import re
from typing import NamedTuple

from ..base.region import Region, decode_name
from ..elf import structs as elf
from ..elf.symbols import SymbolTable
from . import amdgpu_metadata, cubin_info, kinds, ptx_kernels
from .usage import Parameter

_GENERATED = re.compile(r"^(__|[.$]|_ZL)|_INTERNAL_|\.kd$")  # by the compiler, or by a header
_PTX_VARIABLE = rb"(?m)^\s*(?:\.visible\s+|\.weak\s+)?\.(?:global|const)\s[^;=]*?([\w$]+)\s*[\[=;]"


class Interface(NamedTuple):
    """What one image offers.

    Attributes:
        arguments: the size of each argument in bytes, by kernel.
        variables: the names of the program's own variables.
    """

    arguments: dict[str, list[int]]
    variables: list[str]


def is_generated(symbol: str) -> bool:
    """Return whether a compiler or its headers made the symbol, so that no program asks for it."""
    return bool(_GENERATED.search(symbol))


def of_code(kind: kinds.Code, data: Region) -> Interface | None:
    """Return the interface of a cubin, of PTX or of an AMD code object; None for other code."""
    if kind is kinds.PTX:
        arguments = _sizes(ptx_kernels.parameters(data))
        names = map(decode_name, re.findall(_PTX_VARIABLE, data.read()))
        return Interface(arguments, [name for name in names if not is_generated(name)])
    if kind not in (kinds.CUBIN, kinds.AMDGPU):
        return None
    objects = (symbol for symbol in SymbolTable(data).defined() if symbol.type == elf.STT_OBJECT)
    variables = [symbol.name for symbol in objects if not is_generated(symbol.name)]
    read = cubin_info.parameters if kind is kinds.CUBIN else amdgpu_metadata.parameters
    return Interface(_sizes(read(data)), variables)


def _sizes(parameters: dict[str, list[Parameter]]) -> dict[str, list[int]]:
    return {kernel: [one.size or 0 for one in own] for kernel, own in parameters.items()}
