"""What a kernel takes its buffers to hold. Pointers have no types, so their uses are followed."""

import re
from collections.abc import Iterator

from ....formats.code.evidence import Evidence
from ....formats.code.scalars import FLOAT, INTEGER, Contents, Slot
from . import tokens
from .builtins import base_name
from .calls import Operand
from .entities import Function
from .expressions import FLOAT_BITS
from .index import Module
from .tokens import NAME

_LOCAL = re.compile(rf"%{NAME}")
_INSTRUCTION = re.compile(rf"  (?:(%{NAME}) = )?(?:(?:tail|musttail|notail) )?(\w+) (.*)")
_FLAGS = re.compile(r"(?:(?:inbounds|nuw|nusw|volatile|atomic|weak) )*")
_CALLEE = re.compile(rf"(@{NAME})\(")
_ALIGNMENT = re.compile(r"\balign (\d+)")
_LEAF = re.compile(rf"%{NAME}|\b(?:i\d+|half|float|double|ptr)\b")
_SAME_POINTER = ("addrspacecast", "bitcast", "phi", "select", "freeze")
_ESCAPES = ("ptrtoint", "insertvalue", "insertelement")
# The atomics that move floats as integers too, and so do not show a buffer's type.
_UNTYPED_ATOMICS = ("AtomicLoad", "AtomicStore", "AtomicExchange", "AtomicCompareExchange")


def contents(module: Module, kernel: Function) -> list[Contents]:
    """Return what the code shows of the memory behind each parameter of `kernel`."""
    code = _Code(module)
    found = []
    for parameter in map(Operand.parse, kernel.parameters):
        stated = _ALIGNMENT.search(" ".join(parameter.attributes))
        trace = _Trace(code, int(stated[1]) if stated else 1)
        if parameter.type.startswith("ptr") and "byval(" not in "".join(parameter.attributes):
            trace.follow(kernel, parameter.value)
        found.append(trace.evidence.contents())
    return found


class _Code:
    """A module's instructions, by the local values that they name."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._lines: dict[str, dict[str, list[str]]] = {}

    def naming(self, function: Function, value: str) -> Iterator[tuple[str | None, str, str]]:
        """Yield the result, opcode and operands of each instruction that makes or uses `value`."""
        if function.key not in self._lines:
            lines = self._lines[function.key] = {}
            for line in function.text.splitlines()[1:]:
                for name in set(_LOCAL.findall(line)):
                    lines.setdefault(name, []).append(line)
        for line in self._lines[function.key].get(value, ()):
            if match := _INSTRUCTION.match(line):
                yield match[1], match[2], _FLAGS.sub("", match[3], count=1)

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


class _Trace:
    """The uses of one pointer, and of all that are derived from it."""

    def __init__(self, code: _Code, alignment: int) -> None:
        self.evidence = Evidence(alignment)
        self._code = code

    def follow(self, kernel: Function, pointer: str) -> None:
        """Gather the evidence from each use of a kernel's pointer, in its callees too."""
        pending, seen = [(kernel, pointer)], set()
        while pending:
            function, value = pending.pop()
            if (function.key, value) not in seen:
                seen.add((function.key, value))
                for result, opcode, operands in self._code.naming(function, value):
                    if result != value:
                        pending += self._use(function, value, result, opcode, operands)

    def _use(
        self, function: Function, pointer: str, result: str | None, opcode: str, operands: str
    ) -> Iterator[tuple[Function, str]]:
        """Note what one instruction shows, and yield the pointers that it derives."""
        items = tokens.items(operands)
        if opcode == "getelementptr":
            self.evidence.step(self._code.leaves(items[0]))
        if result and opcode in (*_SAME_POINTER, "getelementptr"):
            yield function, result
        elif opcode == "call":
            yield from self._call(function, pointer, result, operands)
        elif opcode == "load" and result:
            uses = (use for made, use, _ in self._code.naming(function, result) if made != result)
            self._access(items[0], operands, is_copy=set(uses) == {"store"})
        elif opcode == "store" and (stored := Operand.parse(items[0])).value != pointer:
            naming = self._code.naming(function, stored.value)
            is_loaded = any((made, use) == (stored.value, "load") for made, use, _ in naming)
            self._access(stored.type, operands, is_loaded, stored.integer)
        elif opcode in ("atomicrmw", "cmpxchg"):
            self._access(tokens.words(items[1])[0], operands, is_copy=opcode == "cmpxchg")
        elif opcode in (*_ESCAPES, "store"):
            self.evidence.escapes = True

    def _access(self, kind: str, operands: str, is_copy: bool, constant: int | None = None) -> None:
        stated = _ALIGNMENT.search(operands)
        alignment = int(stated[1]) if stated else None
        self.evidence.access(self._code.leaves(kind), alignment, is_copy, constant)

    def _call(
        self, function: Function, pointer: str, result: str | None, text: str
    ) -> Iterator[tuple[Function, str]]:
        match = _CALLEE.search(text)
        callee = match and self._code.module.globals.get(match[1])
        if not (match and isinstance(callee, Function)):
            return
        listed = text[match.end() : tokens.closing(text, match.end() - 1)]
        arguments = list(map(Operand.parse, tokens.items(listed)))
        name = base_name(callee.name)
        if callee.is_definition:
            for argument, parameter in zip(arguments, callee.parameters, strict=False):
                if argument.value == pointer:
                    yield callee, Operand.parse(parameter).value
        elif name.startswith("Atomic") and name not in _UNTYPED_ATOMICS:
            self.evidence.access(self._code.leaves(callee.return_type))
        elif name.startswith("GenericCastToPtr") and result:
            yield function, result
        # What a definition returns may be this pointer or another; inlining will tell.
        self.evidence.escapes |= callee.is_definition and callee.return_type.startswith("ptr")
