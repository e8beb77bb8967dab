"""Digests that tell whether two SPIR-V kernels do the same, whatever else their modules hold.

Each value is hashed from its operation and its operands' hashes, so ids, names and the order of
declarations drop out. A function is the sequence of its effects. Hints to the optimizer, debug
information and profiling calls have none. The hashes compare only within one process.
"""

from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..base.errors import FormatError
from ..base.region import Region, decode_name
from . import spirv
from .build_marks import unmarked_name

_Words = Sequence[int]
_NAME, _EXT_INST, _TYPE_INT, _TYPE_ARRAY, _TYPE_POINTER = 5, 12, 21, 28, 32
_FUNCTION, _PARAMETER, _FUNCTION_END, _CALL, _VARIABLE, _DECORATE = 54, 55, 56, 57, 59, 71
_PHI, _LABEL, _LINKAGE, _IMPORT = 245, 248, 41, 1
_TYPES = frozenset((*range(19, 39), 322, 327, 4417, 4456, 6119, 6184))
_NUMBERS = (41, 42, 43, 46, 48, 49, 50)  # the scalar and null constants
# Stores, copies, barriers, atomics, branches, returns and group copies. Calls are effects too.
_EFFECTS = frozenset((*range(62, 65), 224, 225, *range(227, 243), *range(249, 256), 259, 6035))
_WRITING = (172, *range(175, 179), 180, 181, 184)  # OpenCL's vector stores, and printf
# Which operands are numbers and not ids, counted from the first word after the opcode.
_LITERALS = {
    _EXT_INST: range(3, 4),
    _FUNCTION: range(2, 3),
    _VARIABLE: range(2, 3),
    52: range(2, 3),  # OpSpecConstantOp
    81: range(3, 1 << 16),  # OpCompositeExtract
    **dict.fromkeys([79, 82], range(4, 1 << 16)),  # OpVectorShuffle, OpCompositeInsert
    **dict.fromkeys([_TYPE_INT, 22, 31, 38], range(1, 1 << 16)),
    **dict.fromkeys([23, 25, 43, 45, 50], range(2, 1 << 16)),
    # The operation of a group instruction, and the storage class of a cast.
    **dict.fromkeys([123, *range(264, 272), 342, *range(349, 365)], range(3, 4)),
    **dict.fromkeys(range(6401, 6409), range(3, 4)),
}
# How many operands count, where hints such as an alignment follow them.
_COUNTED = {61: 3, 62: 2, 63: 2, 64: 3, 88: 4, 98: 4, 99: 3, 250: 3, 251: 2}
# Intel's extended types, matrices and inline assembly have too many literals to list.
_OPAQUE = (range(4417, 4461), range(5609, 5612), range(5840, 5935), range(6119, 6195))


class Behaviour(NamedTuple):
    """What a kernel does: in all, and but for the values of its constants."""

    exact: int
    shape: int


def of_kernels(module: Region) -> dict[str, Behaviour]:
    """Return the behaviour of each kernel, with all that it calls."""
    code = [(op, array("I", words.read())) for op, words in spirv.instructions(module)]
    try:
        exact, shape = _Digests(code, True), _Digests(code, False)
        return {
            _string(words[2:]): Behaviour(exact.of(words[1]), shape.of(words[1]))
            for op, words in code
            if op == spirv.OP_ENTRY_POINT
        }
    except IndexError:
        raise FormatError("a SPIR-V instruction lacks operands") from None


def _string(words: _Words) -> str:
    return decode_name(array("I", words).tobytes().partition(b"\0")[0])


class _Digests:
    """The hashes of a module's values and functions, with or without the constants' values."""

    def __init__(self, code: Sequence[tuple[int, _Words]], with_numbers: bool) -> None:
        self._with_numbers = with_numbers
        self._values: dict[int, int] = {}
        self._types: set[int] = set()
        self._bytes: set[int] = set()  # the type of a byte, and arrays of it
        self._functions: dict[int, tuple[int, list[int]]] = {}  # the hash, and the callees
        names = {w[0]: _string(w[1:]) for op, w in code if op == _NAME}
        linked = [w for op, w in code if op == _DECORATE and w[1] == _LINKAGE]
        names |= {w[0]: _string(w[2:]) for w in linked}
        self._imports = {w[0]: hash(unmarked_name(names[w[0]])) for w in linked if w[-1] == _IMPORT}
        self._profiling = {one for one, name in names.items() if name.startswith("__itt_")}
        function: list[tuple[int, _Words]] = []
        for op, words in code:
            if op == _FUNCTION_END and function:
                self._add_function(function)
                function = []
            elif function or op == _FUNCTION:
                function.append((op, words))
            else:
                self._add_global(op, words)

    def of(self, kernel: int) -> int:
        """Return the hash of a function with all that it calls."""
        reached, seen = [kernel], {kernel}
        for function in reached:
            new = [one for one in self._functions.get(function, (0, ()))[1] if one not in seen]
            seen.update(new)
            reached += dict.fromkeys(new)
        return hash(tuple(self._functions.get(function, (0,))[0] for function in reached))

    def _add_global(self, op: int, words: _Words) -> None:
        if op in _TYPES:
            self._types.add(words[0])
            if (op, *words[1:2]) == (_TYPE_INT, 8) or (
                op == _TYPE_ARRAY and words[1] in self._bytes
            ):
                self._bytes.add(words[0])
            # What a pointer points to is the translator's guess, and may differ.
            self._values[words[0]] = (
                hash((op, words[1])) if op == _TYPE_POINTER else self._hash(op, words, 0)
            )
        elif op > _TYPE_POINTER and op != _DECORATE and words[1:] and words[0] in self._types:
            if op in _NUMBERS and not self._with_numbers:
                value = self._values[words[0]]
            elif words[0] in self._bytes and op not in _NUMBERS:
                value = 0  # text, such as the path in an assertion's message
            else:
                value = self._hash(op, words, 1)
            self._values[words[1]] = self._imports.get(words[1], value)

    def _add_function(self, code: Sequence[tuple[int, _Words]]) -> None:
        for number, label in enumerate(w[0] for op, w in code if op == _LABEL):
            self._values[label] = hash((_LABEL, number))
        callees = [w[2] for op, w in code if op == _CALL and w[2] not in self._profiling]
        effects = tuple(self._effects(code))
        # A loop's next value comes after its phi, which therefore could not take it in.
        carried = {self._hash(op, words, 1) for op, words in code if op == _PHI}
        own = code[0][1][1]
        self._functions[own] = (self._imports.get(own, hash((effects, *sorted(carried)))), callees)

    def _effects(self, code: Sequence[tuple[int, _Words]]) -> Iterator[int]:
        stores = variables = parameters = 0
        for op, words in code[1:]:
            if op == _CALL and words[2] in self._profiling:
                continue
            has_result = len(words) > 1 and words[0] in self._types
            value = self._hash(op, words, 1 if has_result else None)
            if op == _PARAMETER:
                parameters += 1
                value = hash((value, parameters))
            elif op == _VARIABLE:
                variables += 1
                value = hash((value, variables))
            if has_result:
                self._values[words[1]] = hash((value, stores)) if op in _EFFECTS else value
            if (
                op in _EFFECTS
                or op in (_CALL, _PARAMETER)
                or (op == _EXT_INST and words[3] in _WRITING)
            ):
                stores += 1
                yield value

    def _hash(self, op: int, words: _Words, result: int | None) -> int:
        """Hash an instruction. `result` is the place of its own id, which is left out."""
        if any(op in group for group in _OPAQUE):
            return op
        literals = _LITERALS.get(op, ())
        operands = [
            word if place in literals else self._values.get(word, 0)
            for place, word in enumerate(words[: _COUNTED.get(op)])
            if place != result
        ]
        return hash((op, *operands))
