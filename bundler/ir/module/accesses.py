"""What a kernel takes its buffers to hold. Pointers have no types, so their uses are followed."""

import re
from collections.abc import Callable, Iterator

from ....formats.code.evidence import Evidence, Flow, Proof
from ....formats.code.scalars import FLOAT, INTEGER, Contents, Slot
from . import tokens
from .builtins import base_name
from .calls import Operand
from .entities import Function
from .expressions import FLOAT_BITS
from .index import Module
from .integers import Body, Instruction
from .tokens import NAME

_CALLEE = re.compile(rf"(@{NAME})\(")
_ALIGNMENT = re.compile(r"\balign (\d+)")
_TYPE_TAG = re.compile(r", !tbaa (!\d+)")
_LEAF = re.compile(rf"%{NAME}|\b(?:i\d+|half|float|double|ptr)\b")
_SAME_POINTER = ("addrspacecast", "bitcast", "phi", "select", "freeze", "getelementptr")
_ESCAPES = ("ptrtoint", "insertvalue", "insertelement")
# The built-ins, apart from atomics, that put a result where their pointer points.
_STORING = ("fract", "frexp", "lgamma_r", "modf", "remquo", "sincos", "vstore")
_ATOMIC_SUMS = ("AtomicI", "AtomicF", "add ", "sub ")  # the other atomics serve for floats' bits
# The types of the source, as clang names them for alias analysis. Signs are left out there.
_TAGGED = {
    "bool": Slot(INTEGER, 1),
    "short": Slot(INTEGER, 2),
    "int": Slot(INTEGER, 4),
    "long": Slot(INTEGER, 8),
    "long long": Slot(INTEGER, 8),
    "_Float16": Slot(FLOAT, 2),
    "half": Slot(FLOAT, 2),
    "float": Slot(FLOAT, 4),
    "double": Slot(FLOAT, 8),
}
_ANY_TYPE = "omnipotent char"

_Pointer = tuple[Body, str]


def contents(module: Module, kernel: Function) -> list[Contents]:
    """Return what the code shows of the memory behind each parameter of `kernel`."""
    code = _Code(module, module.attributes(kernel).get("sycl-optlevel") == "0")
    found = []
    for parameter in map(Operand.parse, kernel.parameters):
        trace = _Trace(code, _alignment(" ".join(parameter.attributes)))
        if parameter.type.startswith("ptr") and "byval(" not in "".join(parameter.attributes):
            trace.follow(code.body(kernel), parameter.value)
        found.append(trace.evidence.contents())
    return found


def _alignment(text: str) -> int | None:
    stated = _ALIGNMENT.search(text)
    return int(stated[1]) if stated else None


class _Code:
    """A module's functions and types. In unoptimized code, all steps have the source's types."""

    def __init__(self, module: Module, is_unoptimized: bool) -> None:
        self.module, self.is_unoptimized = module, is_unoptimized
        self._bodies: dict[str, Body] = {}

    def body(self, function: Function) -> Body:
        """Return a function's instructions, which are indexed once."""
        if function.key not in self._bodies:
            self._bodies[function.key] = Body(function)
        return self._bodies[function.key]

    def leaves(self, kind: str) -> set[Slot]:
        """Return the numbers that a type is made of."""
        found = set()
        for leaf in set(_LEAF.findall(kind)):
            if leaf in self.module.types:
                found |= self.leaves(self.module.types[leaf].removeprefix(leaf))
            elif leaf in FLOAT_BITS:
                found.add(Slot(FLOAT, FLOAT_BITS[leaf] // 8))
            elif leaf[0] != "%":
                found.add(Slot(INTEGER, 8 if leaf == "ptr" else (int(leaf[1:]) + 7) // 8))
        return found

    def source_type(self, operands: str) -> str:
        """Return the name of the type that an access has in the source, by its TBAA tag, or ""."""
        tag = _TYPE_TAG.search(operands)
        return self._operand(self._operand(tag[1], 1), 0).strip('!"') if tag else ""

    def _operand(self, node: str, index: int) -> str:
        operands = self.module.operands(node) if node in self.module.nodes else []
        return operands[index] if index < len(operands) else ""


class _Trace:
    """The uses of one pointer, and of all that are derived from it."""

    def __init__(self, code: _Code, alignment: int | None) -> None:
        self.evidence = Evidence(alignment)
        self._code = code

    def follow(self, kernel: Body, pointer: str) -> None:
        """Gather the evidence from each use of a kernel's pointer, in its callees too."""
        pending, seen = [(kernel, pointer)], set()
        while pending:
            body, value = pending.pop()
            if (body, value) not in seen:
                seen.add((body, value))
                for instruction in body.uses(value):
                    pending += self._use(body, value, instruction)

    def _use(self, body: Body, pointer: str, instruction: Instruction) -> Iterator[_Pointer]:
        """Note what one instruction shows, and yield the pointers that it derives."""
        result, opcode, operands = instruction
        items = tokens.items(operands)
        if opcode == "getelementptr":
            is_structure = "%" in items[0] or "{" in items[0]
            is_source_type = is_structure or self._code.is_unoptimized
            self.evidence.step(self._code.leaves(items[0]), is_source_type)
        if opcode in _SAME_POINTER:
            yield body, result
        elif opcode == "call":
            yield from self._call(body, pointer, instruction)
        elif opcode == "load":
            self._access(body, Operand(items[0], result), Flow.of_loaded, operands)
        elif opcode == "store" and (stored := Operand.parse(items[0])).value != pointer:
            self.evidence.is_written = True
            self._access(body, stored, Flow.of_stored, operands)
        elif opcode in ("atomicrmw", "cmpxchg"):
            written = items[2 if opcode == "cmpxchg" else 1]
            self._atomic(body, operands, Operand.parse(" ".join(tokens.words(written)[:2])))
        elif opcode in (*_ESCAPES, "store"):
            self.evidence.escapes = True

    def _access(
        self, body: Body, data: Operand, judge: Callable[[Flow[str], str], Proof], operands: str
    ) -> None:
        """Note a load or a store. `judge` is asked only about an integer without a tag."""
        source_type = self._code.source_type(operands)
        tagged = _TAGGED.get(source_type)
        leaves = {tagged} if tagged else self._code.leaves(data.type)
        is_proved = tagged or all(leaf.kind == FLOAT for leaf in leaves)
        if source_type == _ANY_TYPE and data.type in FLOAT_BITS:  # perhaps an integer's bit cast
            leaves |= {Slot(INTEGER, leaf.size) for leaf in leaves}
        proof = Proof.TYPE if is_proved else judge(Flow(body, leaves), data.value)
        self.evidence.access(leaves, proof, _alignment(operands))

    def _atomic(self, body: Body, operation: str, written: Operand) -> None:
        self.evidence.is_written = True
        if operation.startswith(_ATOMIC_SUMS):
            self.evidence.access(self._code.leaves(written.type), Proof.TYPE, _alignment(operation))
        else:
            self._access(body, written, Flow.of_stored, operation)

    def _call(self, body: Body, pointer: str, call: Instruction) -> Iterator[_Pointer]:
        text = call.operands
        match = _CALLEE.search(text)
        callee = match and self._code.module.globals.get(match[1])
        if not (match and isinstance(callee, Function)):
            return
        listed = text[match.end() : tokens.closing(text, match.end() - 1)]
        arguments = list(map(Operand.parse, tokens.items(listed)))
        name = base_name(callee.name)
        if callee.is_definition:
            called = self._code.body(callee)
            for argument, parameter in zip(arguments, called.parameters, strict=False):
                if argument.value == pointer:
                    yield called, parameter
        elif callee.name.startswith("llvm.mem"):
            self.evidence.is_written |= arguments[0].value == pointer
            for argument in arguments:
                if argument.value == pointer:
                    self.evidence.align(_alignment(" ".join(argument.attributes)))
        elif name == "AtomicLoad":
            self._access(body, Operand(callee.return_type, call.result), Flow.of_loaded, "")
        elif name.startswith("Atomic"):
            # The value is the last argument; a compare-and-exchange has the expected one there.
            written = arguments[-2 if "Compare" in name and len(arguments) > 1 else -1]
            self._atomic(body, name, written._replace(type=_atomic_type(callee, written)))
        elif name.startswith(_STORING):
            self.evidence.is_written = True
        elif name.startswith("GenericCastToPtr") and call.result:
            yield body, call.result
        # What a definition returns may be this pointer or another; inlining will tell.
        self.evidence.escapes |= callee.is_definition and callee.return_type.startswith("ptr")


def _atomic_type(atomic: Function, written: Operand) -> str:
    """Return the type that an atomic function works on. An increment is given no value."""
    return written.type if atomic.return_type == "void" else atomic.return_type
