"""A SPIR-V module decoded far enough to launch its kernels and to set its constants.

Opcodes and decorations are those of section 3 ("Binary Form") of the SPIR-V specification.
"""

from array import array
from collections.abc import Mapping

from ..base.errors import FormatError
from ..base.graph import reached
from ..base.lazy import cached_property
from ..base.region import Region, align
from . import spirv
from .declared import Declared, Storage, is_range_type
from .scalars import BUFFER, FLOAT, INTEGER, LOCAL, STRUCT, UNTYPED, Contents, Slot
from .spirv_functions import text_of

_TYPE_BOOL, _TYPE_INT, _TYPE_FLOAT, _TYPE_VECTOR = 20, 21, 22, 23
_TYPE_ARRAY, _TYPE_STRUCT, _TYPE_POINTER, _CONSTANT = 28, 30, 32, 43
_SPEC_TRUE, _SPEC_FALSE, _SPEC_CONSTANT, _SPEC_COMPOSITE, _SPEC_OP = 48, 49, 50, 51, 52
_FUNCTION, _PARAMETER, _FUNCTION_END, _DECORATE = 54, 55, 56, 71
_SPEC_ID, _PACKED, _PARAMETER_ATTRIBUTE, _BY_VALUE = 1, 10, 38, 2
_ALIGNMENT, _RUNTIME_ALIGNED = 44, 5940
_HOST_ACCESS = (6147, 6188)  # the decoration of a device_global, in its two numberings
_VARIABLE, _READ_ONLY, _LINKAGE, _EXPORT, _IMPORT = 59, 22, 41, 0, 1
_WORKGROUP, _CROSS_WORKGROUP = 4, 5
_SPACES = {0: "constant ", _WORKGROUP: "local ", _CROSS_WORKGROUP: "global "}
_NAME = 5
_INSTRUCTION_SET, _EXTENDED, _REMAINDER = 11, 12, 140
_FMOD = 29  # in the extended instruction set OpenCL.std
_SPEC_SCALARS = (_SPEC_TRUE, _SPEC_FALSE, _SPEC_CONSTANT)
# How many operands are read, for the opcodes whose operands are.
_LEAST_OPERANDS = {
    **dict.fromkeys([_TYPE_BOOL, _TYPE_STRUCT], 1),
    **dict.fromkeys([_TYPE_INT, _TYPE_FLOAT, _FUNCTION, _PARAMETER, _DECORATE], 2),
    **dict.fromkeys([spirv.OP_ENTRY_POINT, *range(_SPEC_TRUE, _SPEC_OP + 1)], 2),
    **dict.fromkeys([_TYPE_VECTOR, _TYPE_ARRAY, _TYPE_POINTER, _CONSTANT, _VARIABLE], 3),
}
_FROZEN = {_SPEC_TRUE: 41, _SPEC_FALSE: 42, _SPEC_CONSTANT: _CONSTANT, _SPEC_COMPOSITE: 44}
# For each opcode that is followed when looking for uses: the operands that are ids.
_ID_OPERANDS = {
    _EXTENDED: slice(4, None),
    _SPEC_OP: slice(3, None),
    57: slice(2, None),  # OpFunctionCall
    5600: slice(2, 3),  # OpConstantFunctionPointerINTEL
    61: slice(2, 3),  # OpLoad
    62: slice(0, 2),  # OpStore
    63: slice(0, 2),  # OpCopyMemory
    64: slice(0, 2),
    228: slice(0, 1),  # OpAtomicStore
    **dict.fromkeys([227, *range(229, 243), 5614, 5615, 6035], slice(2, 3)),  # the other atomics
    259: slice(3, 5),  # OpGroupAsyncCopy
    _VARIABLE: slice(3, 4),  # its first value, such as a table of virtual functions
    **dict.fromkeys(
        [44, *range(65, 71), 80, 82, 83, 117, *range(121, 125), 169, 245], slice(2, None)
    ),
}
_MAX_DEPTH = 64
_POINTER_SIZE = 8


def _check_operands(op: int, count: int) -> None:
    if count < _LEAST_OPERANDS.get(op, 0):
        raise FormatError(f"a SPIR-V instruction with the opcode {op} lacks operands")


def without_functions(module: Region) -> "SpirvModule":
    """Return a module's types, constants and variables. Its functions are checked, and not held."""
    size, word = len(module), spirv.INSTRUCTION.size
    for op, operands in spirv.instructions(module, only=_LEAST_OPERANDS):
        _check_operands(op, len(operands) // word)
        if op == _FUNCTION:
            size = min(size, operands.start - word - module.start)
    return SpirvModule(module.head(size))


class SpirvModule:
    """A module's instructions, indexed by type and by decoration."""

    def __init__(self, data: bytes) -> None:
        self._header = data[: spirv.HEADER.size]
        self._code = [
            (op, array("I", words.read())) for op, words in spirv.instructions(Region(data))
        ]
        for op, words in self._code:
            _check_operands(op, len(words))
        self._measured: dict[int, tuple[int, int]] = {}
        self._types = {
            w[0]: (op, w) for op, w in self._code if _TYPE_BOOL <= op <= _TYPE_POINTER and w
        }
        self._decorations = {(w[0], w[1]): w[2:] for op, w in self._code if op == _DECORATE}
        self._spec_ids = {
            t: w[0] for (t, kind), w in self._decorations.items() if kind == _SPEC_ID and w
        }

    @cached_property
    def _entry_points(self) -> dict[str, int]:
        return {text_of(w[2:]): w[1] for op, w in self._code if op == spirv.OP_ENTRY_POINT}

    @cached_property
    def _signatures(self) -> dict[int, list[tuple[int, int, bool]]]:
        """Each function's parameters: the id, the type, and whether it is passed by value."""
        by_value = {
            w[0]
            for op, w in self._code
            if op == _DECORATE and w[1:].tolist() == [_PARAMETER_ATTRIBUTE, _BY_VALUE]
        }
        signatures: dict[int, list[tuple[int, int, bool]]] = {}
        current: list[tuple[int, int, bool]] = []
        for op, words in self._code:
            if op == _FUNCTION:
                current = signatures.setdefault(words[1], [])
            elif op == _PARAMETER:
                current.append((words[1], words[0], words[1] in by_value))
        return signatures

    @cached_property
    def _constants(self) -> dict[int, int]:
        return {w[1]: w[2] for op, w in self._code if op == _CONSTANT}

    def _slot(self, type_id: int) -> Slot:
        op, _ = self._types.get(type_id, (0, None))
        kind = {_TYPE_BOOL: INTEGER, _TYPE_INT: INTEGER, _TYPE_FLOAT: FLOAT}.get(op, STRUCT)
        return Slot(kind, self._measure(type_id, 0)[0])

    def _measure(self, type_id: int, depth: int) -> tuple[int, int]:
        """Return a type's size and alignment, by OpenCL C's rules."""
        if type_id not in self._measured:
            self._measured[type_id] = self._measure_anew(type_id, depth)
        return self._measured[type_id]

    def _measure_anew(self, type_id: int, depth: int) -> tuple[int, int]:
        if type_id not in self._types or depth > _MAX_DEPTH:
            raise FormatError(f"the SPIR-V type %{type_id} is missing or nested too deeply")
        op, words = self._types[type_id]
        if op in (_TYPE_INT, _TYPE_FLOAT):
            return max(words[1] // 8, 1), max(words[1] // 8, 1)
        if op == _TYPE_VECTOR:
            size = self._measure(words[1], depth + 1)[0] * (4 if words[2] == 3 else words[2])
            return size, max(size, 1)
        if op == _TYPE_ARRAY:
            size, alignment = self._measure(words[1], depth + 1)
            return size * self._constants.get(words[2], 0), alignment
        if op == _TYPE_STRUCT:
            end, widest = 0, 1
            for size, alignment in (self._measure(member, depth + 1) for member in words[1:]):
                alignment = 1 if (type_id, _PACKED) in self._decorations else alignment
                end, widest = align(end, alignment) + size, max(widest, alignment)
            return align(end, widest), widest
        return (1, 1) if op == _TYPE_BOOL else (_POINTER_SIZE, _POINTER_SIZE)

    def parameters(self, kernel: str) -> list[Slot]:
        """Return the types of a kernel's parameters."""
        if (function := self._entry_points.get(kernel)) is None:
            raise FormatError(f"the SPIR-V has no entry point {kernel}")
        return [self._parameter(*one[1:]) for one in self._signatures.get(function, ())]

    def parameter_types(self, kernel: str) -> list[tuple[str, int | None]]:
        """Return the type of each of a kernel's parameters in words, and its size."""
        found: list[tuple[str, int | None]] = []
        for _, type_id, by_value in self._signatures.get(self._entry_points.get(kernel, 0), ()):
            op, words = self._types.get(type_id, (0, array("I")))
            value = words[2] if by_value and op == _TYPE_POINTER else type_id
            size = self._measure(value, 0)[0] if value in self._types else None
            found.append((self._type_name(value), size))
        return found

    def declared(self, kernel: str) -> list[Declared]:
        """Return what the names and decorations record of each of a kernel's parameters."""
        found = []
        for own, type_id, by_value in self._signatures.get(self._entry_points.get(kernel, 0), ()):
            size = self._parameter(type_id, by_value).size
            found.append(
                Declared(
                    self._names.get(own, ""),
                    (own, _RUNTIME_ALIGNED) in self._decorations,
                    by_value and is_range_type(self._type_name(type_id)),
                    None if size == 1 else size,  # a pointer of unknown type is one to bytes
                )
            )
        return found

    @cached_property
    def _names(self) -> dict[int, str]:
        return {w[0]: text_of(w[1:]) for op, w in self._code if op == _NAME and w}

    def _type_name(self, type_id: int, depth: int = 0) -> str:
        """Return a type such as `global f32*`. Integers have no sign in SPIR-V."""
        op, words = self._types.get(type_id, (0, array("I")))
        if op in (_TYPE_BOOL, _TYPE_INT, _TYPE_FLOAT):
            return str(self._slot(type_id))
        if op in (_TYPE_POINTER, _TYPE_VECTOR, _TYPE_ARRAY) and depth < _MAX_DEPTH:
            inner = self._type_name(words[2 if op == _TYPE_POINTER else 1], depth + 1)
            if op == _TYPE_POINTER:
                return f"{_SPACES.get(words[1], '')}{inner}*"
            is_array = op == _TYPE_ARRAY
            return (
                f"{inner}[{self._constants.get(words[2], '')}]"
                if is_array
                else f"{inner}x{words[2]}"
            )
        return self._names.get(type_id) or ("struct" if op == _TYPE_STRUCT else "opaque")

    def contents(self, kernel: str) -> list[Contents]:
        """Return what the code shows of the memory behind each of the kernel's parameters."""
        marked = self._decorations.items()
        alignments = {target: w[0] for (target, kind), w in marked if kind == _ALIGNMENT and w}
        from .spirv_accesses import Accesses  # only a launch needs it

        accesses = Accesses(self._code, self._types)
        return accesses.contents(self._entry_points.get(kernel) or 0, alignments)

    def _parameter(self, type_id: int, by_value: bool) -> Slot:
        op, words = self._types.get(type_id, (0, array("I")))
        if op != _TYPE_POINTER:
            return self._slot(type_id) if op else Slot(UNTYPED, None)
        if by_value:
            return self._slot(words[2])._replace(kind=STRUCT)
        known = words[2] in self._types
        return Slot(
            LOCAL if words[1] == _WORKGROUP else BUFFER,
            self._slot(words[2]).size if known else None,
        )

    def constant_types(self) -> dict[int, Slot]:
        """Return the type of each scalar specialization constant, by SpecId."""
        scalars = (w for op, w in self._code if op in _SPEC_SCALARS)
        return {self._spec_ids[w[1]]: self._slot(w[0]) for w in scalars if w[1] in self._spec_ids}

    def with_constants(self, values: Mapping[int, bytes], freeze: bool = False) -> bytes:
        """Return the module with new defaults for its constants, given by SpecId.

        With `freeze`, the constants become ordinary ones, but for those that the driver computes.
        """
        pieces = [self._header]
        computed: set[int] = set()  # the driver works these out, and so all that holds them
        for op, words in self._code:
            if op in _SPEC_SCALARS and self._spec_ids.get(words[1]) in values:
                op, words = self._with_value(op, words, values[self._spec_ids[words[1]]])
            if op == _SPEC_OP or (op == _SPEC_COMPOSITE and not computed.isdisjoint(words[2:])):
                computed.add(words[1])
            elif freeze:
                if op == _DECORATE and words[1] == _SPEC_ID:
                    continue
                op = _FROZEN.get(op, op)
            pieces += [spirv.INSTRUCTION.pack(op, len(words) + 1), words.tobytes()]
        return b"".join(pieces)

    def with_remainders_as_calls(self) -> bytes:
        """Return the module with OpenCL's `fmod`, if it imports that set, in place of `OpFRem`."""
        imported = (w for op, w in self._code if op == _INSTRUCTION_SET)
        opencl = next((w[0] for w in imported if text_of(w[1:]) == "OpenCL.std"), None)
        pieces = [self._header]
        for op, words in self._code:
            if op == _REMAINDER and opencl is not None:
                op, words = _EXTENDED, words[:2] + array("I", [opencl, _FMOD]) + words[2:]
            pieces += [spirv.INSTRUCTION.pack(op, len(words) + 1), words.tobytes()]
        return b"".join(pieces)

    def _with_value(self, op: int, words: "array[int]", value: bytes) -> tuple[int, "array[int]"]:
        if op != _SPEC_CONSTANT:
            return _SPEC_TRUE if any(value) else _SPEC_FALSE, words
        if len(value) != self._slot(words[0]).size:
            raise FormatError(f"the SPIR-V constant %{words[1]} is not {len(value)} bytes")
        return op, words[:2] + array("I", value.ljust(align(len(value), 4), b"\0"))

    def _linked(self) -> dict[int, tuple[str, int]]:
        marked = ((t, w) for (t, kind), w in self._decorations.items() if kind == _LINKAGE and w)
        return {target: (text_of(words[:-1]), words[-1]) for target, words in marked}

    def exports(self) -> list[str]:
        """Return the functions and variables that the module defines for others."""
        return [name for name, kind in self._linked().values() if kind != _IMPORT]

    def sole_definitions(self) -> list[str]:
        """Return the exports that no other module of a link may define too."""
        return [name for name, kind in self._linked().values() if kind == _EXPORT]

    def local_memory(self) -> dict[str, int]:
        """Return the bytes of local memory that each kernel's own variables take."""
        sizes = {
            w[1]: self._measure(pointer[2], 0)[0]
            for op, w in self._code
            if op == _VARIABLE and w[2] == _WORKGROUP
            for kind, pointer in [self._types.get(w[0], (0, w))]
            if kind == _TYPE_POINTER
        }
        return {
            name: sum(sizes.get(one, 0) for one in self._reached(function))
            for name, function in self._entry_points.items()
        }

    def imports(self, by_kernels: bool = False) -> list[str]:
        """Return the functions and variables that the module uses and leaves to others.

        With `by_kernels`, return only those that one of its kernels reaches, if it has any.
        """
        kernels = self._entry_points.values() if by_kernels else ()
        used = self._reached(*kernels)
        return [name for t, (name, kind) in self._linked().items() if kind == _IMPORT and t in used]

    def has_variables(self) -> bool:
        """Tell whether the module has writable memory of its own that outlives a launch."""
        outliving = (w[1] for op, w in self._code if op == _VARIABLE and w[2] == _CROSS_WORKGROUP)
        return any((target, _READ_ONLY) not in self._decorations for target in outliving)

    @cached_property
    def _uses(self) -> dict[int, set[int]]:
        """The ids that each function, variable and constant uses."""
        uses: dict[int, set[int]] = {}
        owner = 0
        for op, words in self._code:
            owner = words[1] if op == _FUNCTION else 0 if op == _FUNCTION_END else owner
            if op in _ID_OPERANDS and len(words) > 1:
                uses.setdefault(owner or words[1], set()).update(words[_ID_OPERANDS[op]])
        return uses

    def _reached(self, *functions: int | None) -> set[int]:
        """Return the ids that functions use, however indirectly; with none, that any does."""
        uses = self._uses
        roots = [one for one in functions if one is not None] or list(uses)
        return set(reached(roots, lambda one: uses.get(one, ())))

    def device_globals_used(self, kernel: str) -> list[str]:
        """Return the unique names of the device globals that a kernel reaches.

        For a kernel of another module, return those that any function here reaches.
        """
        used = self._reached(self._entry_points.get(kernel))
        marked = ((t, w) for (t, kind), w in self._decorations.items() if kind in _HOST_ACCESS)
        return [text_of(words[1:]) for target, words in marked if target in used]

    def device_globals(self, kernel: str) -> list[Storage]:
        """Return the variables that `device_globals_used` names, as they lie in the code."""
        used = set(self.device_globals_used(kernel))
        marked = ((t, w) for (t, kind), w in self._decorations.items() if kind in _HOST_ACCESS)
        names = {target: text_of(words[1:]) for target, words in marked}
        found = []
        for op, words in self._code:
            if op == _VARIABLE and names.get(words[1]) in used:
                kind, pointer = self._types.get(words[0], (0, words))
                if kind == _TYPE_POINTER:
                    name, size = names[words[1]], self._measure(pointer[2], 0)[0]
                    is_constant = (words[1], _READ_ONLY) in self._decorations
                    found.append(Storage(name, name, size, self._numbers(pointer[2]), is_constant))
        return found

    def _numbers(self, type_id: int) -> tuple[Slot, ...]:
        """Return the types of the scalars within a type that has been measured."""

        def members(outer: int) -> "array[int]":
            op, words = self._types[outer]
            is_sequence = op in (_TYPE_ARRAY, _TYPE_VECTOR)
            return words[1:] if op == _TYPE_STRUCT else words[1 : 1 + is_sequence]

        slots = {self._slot(inner) for inner in reached([type_id], members)}
        return tuple(sorted(slot for slot in slots if slot.kind != STRUCT))
