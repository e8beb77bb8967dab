"""The size of a bitcode module's variables in local memory (llvm/Bitcode/LLVMBitCodes.h)."""

from ..base.errors import FormatError
from ..base.region import Region
from .module import GLOBALVAR, Module

_TYPE_BLOCK, _LOCAL_SPACE = 17, 3
_INTEGER, _ARRAY, _VECTOR, _STRUCT_ANON, _STRUCT_NAMED = 7, 11, 12, 18, 20
_NO_TYPE = (1, 19)  # the number of types, and the name of the next one
_FIXED_SIZES = {3: 4, 4: 8, 8: 8, 10: 2, 23: 2, 25: 8}  # floating-point numbers and pointers
_LARGEST = 1 << 64


def size(data: Region) -> int:
    """Return the bytes of all those variables together, without padding."""
    module = Module(data)
    variables = (value.operands for value in module.values if value.code == GLOBALVAR)
    types = [type_ for type_, flags, *_ in variables if flags >> 2 == _LOCAL_SPACE]
    try:
        sizes = _type_sizes(module) if types else []
        return sum(sizes[type_] for type_ in types)
    except IndexError:
        raise FormatError("a bitcode type is missing or cut short") from None


def _type_sizes(module: Module) -> list[int]:
    sizes: list[int] = []
    for code, operands, _ in module.records_in(_TYPE_BLOCK):
        if code == _INTEGER:
            sizes.append(-(-operands[0] // 8))
        elif code in (_ARRAY, _VECTOR):
            sizes.append(min(operands[0] * sizes[operands[1]], _LARGEST))
        elif code in (_STRUCT_ANON, _STRUCT_NAMED):
            sizes.append(min(sum(sizes[member] for member in operands[1:]), _LARGEST))
        elif code not in _NO_TYPE:
            sizes.append(_FIXED_SIZES.get(code, 0))
    return sizes
