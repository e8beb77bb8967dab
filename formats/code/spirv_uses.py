"""The calls in SPIR-V's functions, and their uses of double, half, wide atomics and matrices."""

import struct
from array import array
from collections.abc import Iterator

from ..base.region import Region
from .spirv_functions import OP_FUNCTION, OP_FUNCTION_CALL, OP_FUNCTION_POINTER, Functions, Words
from .spirv_places import NOWHERE, OP_EXT_INST, Places
from .uses import ATOMICS, FP16, FP64, MATRIX, Evidence, Frame, Step

_INT, _FLOAT, _STRUCT, _POINTER, _CONSTANT = 21, 22, 30, 32, 43
_OF_ONE_TYPE = (23, 24, 28, 29)  # vectors, matrices and arrays
_MATRICES = (4456, 6119, 6184)
_TYPES = frozenset((*range(19, 39), 4417, *_MATRICES))
_FLOATS = {16: (FP16, "<e"), 64: (FP64, "<d")}
_PARAMETER, _UNDEFINED, _STORE, _ATOMIC_STORE, _RETURN_VALUE = 55, 1, 62, 228, 254
_ATOMICS = frozenset((*range(227, 243), 5614, 5615, 6035))
# Which operands are values, where an instruction's result does not show all that it works on.
_VALUES = {
    _STORE: slice(1, 2),
    _RETURN_VALUE: slice(0, 1),
    _ATOMIC_STORE: slice(3, 4),
    OP_EXT_INST: slice(4, None),
    OP_FUNCTION_CALL: slice(3, None),
    # Composites, conversions, arithmetic, comparisons, OpSelect and OpPhi.
    **dict.fromkeys([80, *range(109, 123), *range(124, 192), 245], slice(2, None)),
}
_NAMES = {
    OP_EXT_INST: "OpExtInst",
    OP_FUNCTION_CALL: "OpFunctionCall",
    61: "OpLoad",
    62: "OpStore",
    111: "OpConvertSToF",
    112: "OpConvertUToF",
    115: "OpFConvert",
    124: "OpBitcast",
    129: "OpFAdd",
    131: "OpFSub",
    133: "OpFMul",
    136: "OpFDiv",
    169: "OpSelect",
    245: "OpPhi",
    227: "OpAtomicLoad",
    228: "OpAtomicStore",
    229: "OpAtomicExchange",
    234: "OpAtomicIAdd",
    230: "OpAtomicCompareExchange",
    6035: "OpAtomicFAddEXT",
}


class SpirvUses:
    """A SPIR-V module as `Uses`. A function's key is its id."""

    def __init__(self, module: Region) -> None:
        self._functions = Functions(module)
        self._places = Places(self._functions.declarations)
        self._aspects: dict[int, frozenset[str]] = {}  # what a value of each type holds
        self._pointed: dict[int, frozenset[str]] = {}  # what it points to
        self._widths: dict[int, int] = {}
        self._types: dict[int, int] = {}  # of each value
        self._constants: dict[int, float] = {}
        self._function_pointers: dict[int, int] = {}
        for opcode, words in self._functions.declarations:
            if opcode in _TYPES and words:
                self._add_type(opcode, words)
            elif (opcode == _UNDEFINED or opcode > _POINTER) and self._has_result(words):
                self._add_value(opcode, words)

    def _has_result(self, words: Words) -> bool:
        return len(words) > 1 and words[0] in self._aspects

    def _add_type(self, opcode: int, words: Words) -> None:
        own, *operands = words
        found: set[str] = {MATRIX} if opcode in _MATRICES else set()
        if opcode in (_INT, _FLOAT) and operands:
            self._widths[own] = operands[0]
        # A further operand names another encoding, such as bfloat16.
        if opcode == _FLOAT and len(operands) == 1 and operands[0] in _FLOATS:
            found.add(_FLOATS[operands[0]][0])
        if opcode in (_STRUCT, *_OF_ONE_TYPE, *_MATRICES):
            members = operands if opcode == _STRUCT else operands[:1]
            found.update(*(self._aspects.get(member, ()) for member in members))
        if opcode == _POINTER and operands:
            self._pointed[own] = self._aspects.get(operands[-1], frozenset())
        self._aspects[own] = frozenset(found)

    def _add_value(self, opcode: int, words: Words) -> None:
        type_, own, *operands = words
        self._types[own] = type_
        if opcode == OP_FUNCTION_POINTER:
            self._function_pointers[own] = operands[0]
        elif opcode == _CONSTANT and self._aspects[type_] and self._widths.get(type_) in _FLOATS:
            layout = _FLOATS[self._widths[type_]][1]
            stored = array("I", [*operands, 0, 0]).tobytes()
            (self._constants[own],) = struct.unpack_from(layout, stored)

    def defined(self, symbol: str) -> str | None:
        """Return the function of a kernel or of an exported name, or None."""
        function = self._functions.symbols.get(symbol)
        return None if function is None else str(function)

    def imported(self, function: str) -> str | None:
        """Return the symbol of a function that another module defines, or None."""
        return self._functions.imports.get(int(function))

    def frames(self, function: str, place: tuple[int, ...]) -> list[Frame]:
        """Return a place in a function, and then the place in each function inlined there."""
        return self._places.frames(self._functions.names.get(int(function), f"%{function}"), place)

    def steps(self, function: str, aspect: str) -> Iterator[Step]:
        """Yield a function's calls and its uses of an aspect, in order."""
        place = NOWHERE
        for opcode, words in self._functions.body(int(function)):
            place = self._places.after(place, opcode, words)
            if opcode == OP_EXT_INST and not self._places.sets.isdisjoint(words[2:3]):
                continue
            values = words[_VALUES[opcode]] if opcode in _VALUES else ()
            types = [self._types.get(value, 0) for value in values]
            if self._has_result(words):
                self._types[words[1]] = words[0]
                types.append(words[0])
            if evidence := self._evidence(opcode, types, aspect):
                constants = tuple(
                    self._constants[value]
                    for value in values
                    if value in self._constants and aspect in self._aspects[self._types[value]]
                )
                yield Step(place, "", evidence, _NAMES.get(opcode, ""), constants)
            if opcode == OP_FUNCTION_CALL:
                yield Step(place, str(words[2]))
            for value in self._function_pointers.keys() & values:
                yield Step(place, str(self._function_pointers[value]))

    def _evidence(self, opcode: int, types: list[int], aspect: str) -> Evidence | None:
        if opcode in _ATOMICS and any(ATOMICS.get(self._widths.get(t, 0)) == aspect for t in types):
            return Evidence.INSTRUCTION
        if any(aspect in self._aspects.get(type_, ()) for type_ in types):
            is_declaration = opcode in (OP_FUNCTION, _PARAMETER)
            return Evidence.VARIABLE if is_declaration else Evidence.INSTRUCTION
        return Evidence.VARIABLE if any(aspect in self._pointed.get(t, ()) for t in types) else None
