"""The bytes of each kernel's own function, without what it calls."""

from collections.abc import Container

from ..base.region import Region
from ..elf import structs as elf
from ..elf.symbols import SymbolTable
from . import ptx, spirv
from .kinds import Code

_OP_FUNCTION, _OP_FUNCTION_END = 54, 56
_MARKS = frozenset((spirv.OP_ENTRY_POINT, _OP_FUNCTION, _OP_FUNCTION_END))


def bodies(code: Code, data: Region, kernels: Container[str]) -> dict[str, Region]:
    """Return the code of these kernels, by name, as far as this kind of code shows it."""
    if code.name == "elf" and elf.EHDR.parse(data).e_type <= elf.ET_DYN:
        return SymbolTable(data).functions(kernels)
    read = {"spirv": _of_spirv, "ptx": ptx.bodies}.get(code.name)
    return {name: body for name, body in (read(data) if read else {}).items() if name in kernels}


def _of_spirv(data: Region) -> dict[str, Region]:
    names: dict[int, str] = {}
    found, name, start = {}, None, 0
    for opcode, operands in spirv.instructions(data, _MARKS):
        if opcode == spirv.OP_ENTRY_POINT:
            function = spirv.ENTRY_POINT.parse(operands).function
            names[function] = operands.string(spirv.ENTRY_POINT.size, "entry point name")
        elif opcode == _OP_FUNCTION:
            # Its result id comes second, as an entry point's function does.
            name, start = names.get(spirv.ENTRY_POINT.parse(operands).function), operands.start
        elif opcode == _OP_FUNCTION_END and name:
            found[name] = Region(data.buffer, start, operands.start - start)
    return found
