"""The call instructions of a function, and where their operands come from."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from . import tokens
from .entities import Function
from .tokens import NAME, STRING

_CALL = re.compile(
    rf"^  (?:(%{NAME}) = )?(?:(?:tail|musttail|notail) )?call "
    rf'((?:[^"@\n]|{STRING})*?)([@%]{NAME})\(',
    re.MULTILINE,
)
_VALUE_START = re.compile(
    r'[-%@{[<!\d]|c"|(?:null|undef|poison|true|false|zeroinitializer|splat|getelementptr'
    r"|addrspacecast|bitcast|inttoptr|ptrtoint)$"
)
_DEBUG = re.compile(r", !dbg !\d+")
_PASSES_POINTER = ("addrspacecast", "bitcast", "getelementptr")
_MAX_STEPS = 32


class Operand(NamedTuple):
    """An argument or a parameter: its type, its value or name, and the attributes between them."""

    type: str
    value: str
    attributes: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Operand":
        """Return the operand that text such as `ptr align 4 %p` states."""
        type_text, rest = tokens.leading_type(tokens.words(text))
        for index, word in enumerate(rest):
            if _VALUE_START.match(word) and rest[index - 1 : index] != ["align"]:
                return cls(type_text, " ".join(rest[index:]), tuple(rest[:index]))
        return cls(type_text, " ".join(rest))

    def __str__(self) -> str:
        return f"{self.type} {self.value}"

    @property
    def integer(self) -> int | None:
        """The value as a number, or None if it is no integer constant."""
        return int(self.value) if self.value.removeprefix("-").isdigit() else None

    @property
    def is_null(self) -> bool:
        """Whether the value is the null pointer."""
        return self.value == "null"

    @property
    def returned_type(self) -> str | None:
        """The type of the result that this pointer receives, if it is an `sret` argument."""
        return next((word[5:-1] for word in self.attributes if word.startswith("sret(")), None)


class Call(NamedTuple):
    """One call instruction. `callee` is the key of a function, or the name of a local pointer."""

    line: int  # its offset in the function's text
    result: str | None
    return_type: str
    callee: str
    arguments: tuple[Operand, ...]
    debug: str  # the location, as it is appended to an instruction
    parameter_types: tuple[str, ...]


def _calls(function: Function, wanted: Container[str] | None) -> Iterator[Call]:
    text = function.text
    for match in _CALL.finditer(text):
        result, before, callee = match.groups()
        if not (callee[0] == "%" if wanted is None else callee in wanted):
            continue
        end = tokens.closing(text, match.end() - 1)
        arguments = tuple(map(Operand.parse, tokens.items(text[match.end() : end])))
        parts = tokens.words(before)
        # The function type is printed only if it is variadic.
        stated = tuple(tokens.items(parts.pop()[1:-1])) if parts[-1][0] == "(" else None
        debug = _DEBUG.search(text, end, text.index("\n", end))
        types = stated or tuple(argument.type for argument in arguments)
        return_type = tokens.trailing_type(parts)
        yield Call(
            match.start(), result, return_type, callee, arguments, debug[0] if debug else "", types
        )


def calls_to(function: Function, callees: Container[str]) -> list[Call]:
    """Return the function's calls of the functions with these keys."""
    return list(_calls(function, callees))


def indirect_calls(function: Function) -> list[Call]:
    """Return the function's calls through pointers."""
    return list(_calls(function, None))


def global_behind(function: Function, operand: Operand) -> str | None:
    """Return the key of the global that a pointer is known to point into, or None.

    The pointer is followed through casts, and through local variables that are stored to once.
    """
    value = operand.value
    for _ in range(_MAX_STEPS):
        if not value.startswith("%"):
            return next(iter(tokens.globals_in(value)), None)
        opcode, operands = definition(function, value)
        if opcode in _PASSES_POINTER:
            source = operands[1 if opcode == "getelementptr" else 0].rpartition(" to ")
            value = Operand.parse(source[0] or source[2]).value
        elif opcode == "load" and (stored := _only_store(function, Operand.parse(operands[1]))):
            value = stored
        else:
            break
    return None


def definition(function: Function, local: str) -> tuple[str, list[str]]:
    """Return the opcode and the operands of the instruction that defines a local value."""
    line = function.text.partition(f"\n  {local} = ")[2].partition("\n")[0]
    opcode, _, operands = line.partition(" ")
    return opcode, tokens.items(operands)


def _slot(function: Function, pointer: Operand) -> str:
    """Return the local variable behind a pointer, which at -O0 is cast to the generic space."""
    opcode, operands = definition(function, pointer.value)
    cast = opcode == "addrspacecast"
    return Operand.parse(operands[0].rpartition(" to ")[0]).value if cast else pointer.value


def _only_store(function: Function, pointer: Operand) -> str | None:
    slot, values = _slot(function, pointer), []
    for line in function.text.split("\n  store ")[1:]:
        value, target = map(Operand.parse, tokens.items(line.partition("\n")[0])[:2])
        if _slot(function, target) == slot:
            values.append(value.value)
    return values[0] if len(values) == 1 else None
