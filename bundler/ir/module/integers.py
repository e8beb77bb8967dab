"""The instructions of one function by the values that they name, and their roles for integers."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....formats.base.lazy import cached_property
from ....formats.code.evidence import SMALL_SHIFTS, Role
from . import tokens
from .calls import Operand
from .entities import Function
from .tokens import NAME

_LOCAL = re.compile(rf"%{NAME}")
_INSTRUCTION = re.compile(
    rf"  (?:(%{NAME}) = )?(?:(?:tail|musttail|notail) )?(\w+) "
    r"(?:(?:inbounds|nuw|nsw|nusw|nneg|exact|disjoint|samesign|volatile|atomic|weak) )*(.*)"
)
_PHI_VALUE = re.compile(r"\[ ([^,]+), ")
_ORDERING = re.compile(r"[su][lg][te] ")
_SIGN_TEST = re.compile(r", (?:0|-1)\b")
# The built-in functions and variables that give or take numbers, never an object's bits.
_NUMERIC = re.compile(r"@(?:llvm\.(?:[su]m(?:in|ax)|abs)\.|\w*__spirv_(?:BuiltIn|ocl_[su]_))")
_ARITHMETIC = "add sub mul udiv sdiv urem srem sext fptoui fptosi uitofp sitofp getelementptr"
_SAME = "phi select freeze extractelement insertelement shufflevector"
_ROLES = {
    **dict.fromkeys(_ARITHMETIC.split(), Role.ARITHMETIC),
    **dict.fromkeys(_SAME.split(), Role.SAME),
    **dict.fromkeys(["and", "or", "xor", "shl", "lshr", "ashr"], Role.BITWISE),
    **dict.fromkeys(["icmp", "fcmp"], Role.COMPARE),
    "zext": Role.WIDEN,
    "trunc": Role.NARROW,
}
_VALUES = {"select": slice(1, 3), "extractelement": slice(1)}  # the others have theirs in front


class Instruction(NamedTuple):
    """One line of a function's body, less its flags. `result` is empty if it has none."""

    result: str
    opcode: str
    operands: str

    @property
    def role(self) -> Role:
        """What it does with integers."""
        is_numeric: object
        if self.opcode == "shl":
            is_numeric = Operand("", tokens.items(self.operands)[1]).integer in SMALL_SHIFTS
        elif self.opcode == "icmp":  # a comparison with zero may test a float's sign
            is_numeric = _ORDERING.match(self.operands) and not _SIGN_TEST.search(self.operands)
        else:
            is_numeric = self.opcode in ("call", "load") and _NUMERIC.search(self.operands)
        return Role.ARITHMETIC if is_numeric else _ROLES.get(self.opcode, Role.OTHER)


class Body:
    """A function's instructions. It offers the `Values` that the judging of accesses needs."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._lines: dict[str, list[str]] = {}
        for line in function.text.splitlines()[1:]:
            for name in set(_LOCAL.findall(line)):
                self._lines.setdefault(name, []).append(line)

    @cached_property
    def parameters(self) -> list[str]:
        """The names of the function's parameters."""
        return [Operand.parse(parameter).value for parameter in self.function.parameters]

    def uses(self, value: str) -> Iterator[Instruction]:
        """Yield the instructions that have `value` as an operand."""
        return (one for one in self._naming(value) if one.result != value)

    def constant(self, value: str) -> int | None:
        return Operand("", value).integer

    def maker(self, value: str) -> tuple[Role, Sequence[str]]:
        if value in self.parameters:  # structures are never passed as integers
            return Role.ARITHMETIC, ()
        made = next((one for one in self._naming(value) if one.result == value), None)
        if made is None or made.role is Role.OTHER:
            return Role.OTHER, ()
        if made.role in (Role.ARITHMETIC, Role.COMPARE):
            return made.role, ()
        if made.opcode == "phi":
            return made.role, _PHI_VALUE.findall(made.operands)
        items = tokens.items(made.operands.partition(" to ")[0])
        values = items[_VALUES.get(made.opcode, slice(2))]
        return made.role, [tokens.words(item)[-1] for item in values if item[0] != "!"]

    def users(self, value: str) -> Iterator[tuple[Role, str]]:
        return ((one.role, one.result) for one in self.uses(value))

    def _naming(self, value: str) -> Iterator[Instruction]:
        for line in self._lines.get(value, ()):
            if match := _INSTRUCTION.match(line):
                yield Instruction(match[1] or "", match[2], match[3])
