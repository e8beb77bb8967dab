"""What a SPIR-V kernel takes its buffers to hold. Opcodes are those of the SPIR-V specification.

A parameter's own type is only the translator's guess, so the pointer's uses are followed.
"""

from collections.abc import Mapping, Sequence

from .evidence import Evidence
from .scalars import FLOAT, INTEGER, Contents, Slot

Instruction = tuple[int, Sequence[int]]

_TYPE_INT, _TYPE_FLOAT, _TYPE_VECTOR = 21, 22, 23
_TYPE_ARRAY, _TYPE_STRUCT, _TYPE_POINTER = 28, 30, 32
_CONSTANT, _CONSTANT_NULL, _FUNCTION, _PARAMETER, _CALL, _LOAD, _STORE = 43, 46, 54, 55, 57, 61, 62
_ACCESS_CHAINS = (65, 66, 67, 70)
_ATOMIC_ARITHMETIC = (*range(232, 243), 5614, 5615, 6035)
# For each opcode that is followed: the operands that may be the pointer.
_POINTERS = {
    **dict.fromkeys([_LOAD, *_ACCESS_CHAINS, *_ATOMIC_ARITHMETIC], slice(2, 3)),
    **dict.fromkeys([83, 121, 122, 123, 124], slice(2, 3)),  # copies and casts
    169: slice(3, 5),  # OpSelect
    245: slice(2, None, 2),  # OpPhi
    _CALL: slice(3, None),
    _STORE: slice(0, 2),
}
_ALIGNED = 2  # in the mask of a memory access; the alignment follows it


class Accesses:
    """An index of the instructions that pointers pass through. `types` are the module's, by id."""

    def __init__(self, code: Sequence[Instruction], types: Mapping[int, Instruction]) -> None:
        self._types = types
        self._users: dict[int, list[Instruction]] = {}
        self._parameters: dict[int, list[tuple[int, int]]] = {}
        self._loaded: set[int] = set()
        self._constants: dict[int, int] = {}
        parameters: list[tuple[int, int]] = []
        for op, words in code:
            if len(words) < 2:
                continue
            if op == _FUNCTION:
                parameters = self._parameters[words[1]] = []
            elif op == _PARAMETER:
                parameters.append((words[1], words[0]))
            elif op == _LOAD:
                self._loaded.add(words[1])
            elif op in (_CONSTANT, _CONSTANT_NULL):
                self._constants[words[1]] = _signed(words[2:4])
            for operand in words[_POINTERS.get(op, slice(0))]:
                self._users.setdefault(operand, []).append((op, words))

    def contents(self, function: int, alignments: Mapping[int, int]) -> list[Contents]:
        """Return what is shown of each parameter. `alignments` are those stated, by id."""
        parameters = self._parameters.get(function, [])
        return [self._follow(value, kind, alignments.get(value, 1)) for value, kind in parameters]

    def _follow(self, parameter: int, kind: int, alignment: int) -> Contents:
        evidence = Evidence(alignment)
        pending, seen = [(parameter, kind)], set()
        while pending:
            pointer, kind = pending.pop()
            op, words = self._types.get(kind, (0, ()))
            if op != _TYPE_POINTER or pointer in seen:
                continue
            seen.add(pointer)
            leaves = self._leaves(words[2])
            for op, words in self._users.get(pointer, ()):
                if op == _STORE and words[1] == pointer:
                    evidence.escapes = True
                elif op == _STORE:
                    is_copy, constant = words[1] in self._loaded, self._constants.get(words[1])
                    evidence.access(leaves, _alignment(words[2:]), is_copy, constant)
                elif op == _LOAD:
                    is_copy = any(user == _STORE for user, _ in self._users.get(words[1], ()))
                    evidence.access(leaves, _alignment(words[3:]), is_copy)
                elif op in _ATOMIC_ARITHMETIC:
                    evidence.access(leaves)
                elif op == _CALL:
                    passed = zip(words[3:], self._parameters.get(words[2], ()), strict=False)
                    pending += [received for given, received in passed if given == pointer]
                else:
                    if op in _ACCESS_CHAINS:
                        evidence.step(leaves)
                    pending.append((words[1], words[0]))
        return evidence.contents()

    def _leaves(self, kind: int) -> set[Slot]:
        found, pending, seen = set(), [kind], set()
        while pending:
            seen.add(kind := pending.pop())
            op, words = self._types.get(kind, (0, ()))
            if op in (_TYPE_INT, _TYPE_FLOAT):
                found.add(Slot(INTEGER if op == _TYPE_INT else FLOAT, words[1] // 8))
            elif op == _TYPE_POINTER:
                found.add(Slot(INTEGER, 8))
            elif op in (_TYPE_VECTOR, _TYPE_ARRAY, _TYPE_STRUCT):
                pending += set(words[1:] if op == _TYPE_STRUCT else words[1:2]) - seen
        return found


def _alignment(memory_operands: Sequence[int]) -> int | None:
    mask, alignment = [*memory_operands, 0, 0][:2]
    return alignment if mask & _ALIGNED else None


def _signed(words: Sequence[int]) -> int:
    return int.from_bytes(
        b"".join(word.to_bytes(4, "little") for word in words), "little", signed=True
    )
