"""What a SPIR-V kernel takes its buffers to hold.

A parameter's own type is only the translator's guess, so the pointer's uses are followed.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .evidence import SMALL_SHIFTS, Evidence, Flow, Proof, Role
from .scalars import FLOAT, INTEGER, Contents, Slot

Instruction = tuple[int, Sequence[int]]

_TYPE_INT, _TYPE_FLOAT, _TYPE_VECTOR, _TYPE_ARRAY = 21, 22, 23, 28
_TYPE_STRUCT, _TYPE_POINTER = 30, 32
_CONSTANT, _CONSTANT_NULL, _FUNCTION, _PARAMETER, _CALL, _LOAD, _STORE = 43, 46, 54, 55, 57, 61, 62
_EXTENDED, _VARIABLE, _UNSIGNED_CONVERT, _SELECT, _PHI = 12, 59, 113, 169, 245
_COPY_MEMORY_SIZED, _ATOMIC_LOAD, _ATOMIC_STORE = 64, 227, 228
_ACCESS_CHAINS = (65, 66, 67, 70)
_CASTS = (83, 121, 122, 123, 124)  # with OpCopyObject
_ATOMIC_SUMS = (*range(232, 236), 5614, 5615, 6035)  # with the minimum and maximum of floats
# The atomics that serve for floats' bits too, with the place of the value that each writes.
_ATOMIC_WRITES = {229: 5, 230: 6, 231: 6, **dict.fromkeys(range(236, 243), 5)}
_ORDERINGS = range(172, 180)  # OpUGreaterThan to OpSLessThanEqual
_INTEGER_FUNCTIONS = frozenset((*range(141, 151), *range(153, 161), *range(162, 165), 201))
_WORKGROUP = 4  # the storage class of local memory
_DECORATE, _BUILT_IN = 71, 11
_SHIFT_LEFT = 196
_WITHOUT_RESULT = (_STORE, _ATOMIC_STORE, _COPY_MEMORY_SIZED)
_ALIGNED = 2  # in the mask of a memory access; the alignment follows it

_ONE, _ALL = slice(2, 3), slice(2, None)
# For each opcode that is followed: its role for integers, and the operands that are values.
_FOLLOWED: dict[int, tuple[Role, slice]] = {
    # Conversions from and to floats, OpSConvert, then OpSNegate to OpSMod.
    **dict.fromkeys([109, 110, 111, 112, 114], (Role.ARITHMETIC, _ONE)),
    **dict.fromkeys([126, 128, 130, 132, 134, 135, 137, 138, 139], (Role.ARITHMETIC, _ALL)),
    **dict.fromkeys([*_ACCESS_CHAINS, *_ORDERINGS], (Role.ARITHMETIC, _ALL)),
    **dict.fromkeys([170, 171], (Role.COMPARE, _ALL)),  # OpIEqual and OpINotEqual
    **dict.fromkeys(range(194, 201), (Role.BITWISE, _ALL)),  # shifts, or, xor, and, not
    **dict.fromkeys([*_CASTS, _LOAD, _ATOMIC_LOAD, *_ATOMIC_WRITES], (Role.OTHER, _ONE)),
    **dict.fromkeys(_ATOMIC_SUMS, (Role.ARITHMETIC, _ONE)),
    **dict.fromkeys([77, 81], (Role.SAME, _ONE)),  # an element of a vector
    **dict.fromkeys([78, 79, 82], (Role.SAME, slice(2, 4))),  # a vector with other elements
    _SELECT: (Role.SAME, slice(3, 5)),
    _PHI: (Role.SAME, slice(2, None, 2)),
    _UNSIGNED_CONVERT: (Role.WIDEN, _ONE),
    _EXTENDED: (Role.OTHER, slice(4, None)),
    _CALL: (Role.OTHER, slice(3, None)),
    _PARAMETER: (Role.ARITHMETIC, slice(0)),  # structures are never passed as integers
    _VARIABLE: (Role.OTHER, slice(0)),
    **dict.fromkeys([_STORE, _COPY_MEMORY_SIZED], (Role.OTHER, slice(0, 2))),
    _ATOMIC_STORE: (Role.OTHER, slice(0, 1)),
}


class _LocalMemory(NamedTuple):
    """The values that one function moves through local memory of one type."""

    stored: list[int]
    loaded: list[int]


class Accesses:
    """An index of the instructions that pointers and integers pass through.

    `types` are the module's, by id.
    """

    def __init__(self, code: Sequence[Instruction], types: Mapping[int, Instruction]) -> None:
        self._types = types
        self._users: dict[int, list[Instruction]] = {}
        self._makers: dict[int, Instruction] = {}
        self._parameters: dict[int, list[tuple[int, int]]] = {}
        self._constants: dict[int, int] = {}
        self._built_ins: set[int] = set()  # pointers to work-item ids and the like
        self._local: dict[int, _LocalMemory] = {}
        parameters: list[tuple[int, int]] = []
        local: dict[int, _LocalMemory] = {}
        for op, words in code:
            if len(words) < 2:
                continue
            if op == _FUNCTION:
                parameters = self._parameters[words[1]] = []
                local = {}
            elif op == _PARAMETER:
                parameters.append((words[1], words[0]))
            elif op in (_CONSTANT, _CONSTANT_NULL):
                self._constants[words[1]] = _signed(words[2:4])
            elif op == _DECORATE and words[1] == _BUILT_IN:
                self._built_ins.add(words[0])
            elif op in (*_CASTS, *_ACCESS_CHAINS) and not self._built_ins.isdisjoint(words[_ONE]):
                self._built_ins.add(words[1])
            elif op in (_LOAD, _STORE):
                self._note_local(local, op, words)
            if op in _FOLLOWED:
                if op not in _WITHOUT_RESULT:
                    self._makers[words[1]] = op, words
                for operand in words[_FOLLOWED[op][1]]:
                    self._users.setdefault(operand, []).append((op, words))

    def contents(self, function: int, alignments: Mapping[int, int]) -> list[Contents]:
        """Return what is shown of each parameter. `alignments` are those stated, by id."""
        parameters = self._parameters.get(function, [])
        return [self._follow(value, kind, alignments.get(value)) for value, kind in parameters]

    def constant(self, value: int) -> int | None:
        return self._constants.get(value)

    def maker(self, value: int) -> tuple[Role, Sequence[int]]:
        if value not in self._makers:
            return Role.OTHER, ()
        if value in self._local:
            return Role.SAME, self._local[value].stored
        op, words = self._makers[value]
        return self._role(op, words), words[_FOLLOWED[op][1]]

    def users(self, value: int) -> Iterator[tuple[Role, int]]:
        for op, words in self._users.get(value, ()):
            if op == _STORE and words[0] in self._local:
                yield from ((Role.SAME, loaded) for loaded in self._local[words[0]].loaded)
            else:
                yield self._role(op, words), words[1]

    def _note_local(self, local: dict[int, _LocalMemory], op: int, words: Sequence[int]) -> None:
        """Index a load or a store if it is of local memory, which `local` holds by pointer type."""
        pointer = words[0] if op == _STORE or len(words) < 3 else words[2]
        if self._storage_class(pointer) == _WORKGROUP:
            memory = local.setdefault(self._type_of(pointer), _LocalMemory([], []))
            (memory.stored if op == _STORE else memory.loaded).append(words[1])
            self._local[pointer if op == _STORE else words[1]] = memory

    def _type_of(self, value: int) -> int:
        return self._makers[value][1][0] if value in self._makers else 0

    def _storage_class(self, pointer: int) -> int | None:
        op, words = self._types.get(self._type_of(pointer), (0, ()))
        return words[1] if op == _TYPE_POINTER else None

    def _role(self, op: int, words: Sequence[int]) -> Role:
        role, operands = _FOLLOWED[op]
        if op in _ORDERINGS and any(self.constant(one) in (0, -1) for one in words[operands]):
            return Role.COMPARE
        if op == _SHIFT_LEFT and any(self.constant(one) in SMALL_SHIFTS for one in words[3:4]):
            return Role.ARITHMETIC
        if op == _EXTENDED and not _INTEGER_FUNCTIONS.isdisjoint(words[3:4]):
            return Role.ARITHMETIC
        if op == _LOAD and not self._built_ins.isdisjoint(words[operands]):
            return Role.ARITHMETIC
        if op == _UNSIGNED_CONVERT:
            sources = map(self._type_of, words[operands])
            if any(self._widest(source) > self._widest(words[0]) for source in sources):
                return Role.NARROW
        return role

    def _follow(self, parameter: int, kind: int, alignment: int | None) -> Contents:
        evidence = Evidence(alignment)
        pending, seen = [(parameter, kind)], set()
        while pending:
            pointer, kind = pending.pop()
            op, words = self._types.get(kind, (0, ()))
            if op == _TYPE_POINTER and pointer not in seen:
                seen.add(pointer)
                for user in self._users.get(pointer, ()):
                    pending += self._use(evidence, pointer, words[2], user)
        return evidence.contents()

    def _use(
        self, evidence: Evidence, pointer: int, pointee: int, user: Instruction
    ) -> Iterator[tuple[int, int]]:
        """Note what one instruction shows, and yield the pointers that it derives, with types."""
        op, words = user
        leaves = self._leaves(pointee)
        flow = Flow(self, leaves)
        if op == _STORE and words[1] == pointer:
            evidence.escapes = True
        elif op == _STORE:
            evidence.access(leaves, flow.of_stored(words[1]), _alignment(words[2:]))
        elif op == _LOAD:
            evidence.access(leaves, flow.of_loaded(words[1]), _alignment(words[3:]))
        elif op == _COPY_MEMORY_SIZED:
            evidence.align(_alignment(words[3:]))
        elif op == _ATOMIC_LOAD:
            evidence.access(leaves, flow.of_loaded(words[1]))
        elif op in _ATOMIC_SUMS:
            evidence.access(leaves, Proof.TYPE)
        elif op == _ATOMIC_STORE or op in _ATOMIC_WRITES:
            for written in words[_ATOMIC_WRITES.get(op, 3) :][:1]:
                evidence.access(leaves, flow.of_stored(written))
        elif op == _CALL:
            passed = zip(words[3:], self._parameters.get(words[2], ()), strict=False)
            yield from (received for given, received in passed if given == pointer)
        else:
            if op in _ACCESS_CHAINS:
                evidence.step(leaves, self._types.get(pointee, (0, ()))[0] == _TYPE_STRUCT)
            yield words[1], words[0]

    def _widest(self, kind: int) -> int:
        return max((leaf.size or 0 for leaf in self._leaves(kind)), default=0)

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
