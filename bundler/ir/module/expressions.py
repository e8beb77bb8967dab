"""Scalar IR written as Python expressions, so that the formulas of the built-ins read as maths."""

import struct
from collections.abc import Callable
from typing import TypeAlias

from .entities import Function
from .generate import NEW, literal

FLOAT_BITS = {"half": 16, "float": 32, "double": 64}
_PACKING = {"half": "<e", "float": "<f", "double": "<d"}

Term: TypeAlias = "Value | float"


class Body:
    """The instructions of a function that is being written, and the declarations that they need.

    `library` gives the symbol of a maths function on the device, from its name in C.
    """

    def __init__(self, library: Callable[[str], str]) -> None:
        self.lines: list[str] = []
        self.declarations: list[Function] = []
        self.library = library

    def add(self, kind: str, instruction: str) -> "Value":
        """Append an instruction, and return its result, which has the type `kind`."""
        result = Value(self, kind, f"%v{len(self.lines)}")
        self.lines.append(f"{result.name} = {instruction}")
        return result


def _operator(
    on_integers: str, on_floats: str = "", reflected: bool = False
) -> Callable[["Value", Term], "Value"]:
    def apply(self: "Value", other: Term) -> "Value":
        opcode = on_floats if self.is_float else on_integers
        return self.like(other).apply(opcode, self) if reflected else self.apply(opcode, other)

    return apply


class Value:
    """The result of an instruction. Its operators append more; they take integers as signed."""

    def __init__(self, body: Body, kind: str, name: str) -> None:
        self.body, self.type, self.name = body, kind, name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def is_float(self) -> bool:
        """Whether the type is half, float or double."""
        return self.type in FLOAT_BITS

    @property
    def bits(self) -> int:
        """The width of the type."""
        return FLOAT_BITS.get(self.type) or int(self.type[1:])

    @property
    def suffix(self) -> str:
        """The type, as the names of intrinsics spell it."""
        return f"f{self.bits}" if self.is_float else self.type

    def like(self, term: Term) -> "Value":
        """Return a Python number as a constant of this value's type, and a value as it is."""
        if isinstance(term, Value):
            return term
        if not self.is_float:
            return Value(self.body, self.type, str(term))
        data = struct.pack(_PACKING[self.type], term)
        return Value(self.body, self.type, literal(self.type, data))

    def apply(self, opcode: str, other: Term) -> "Value":
        """Append a binary operation or a comparison, such as `udiv` or `fcmp uno`."""
        kind = "i1" if opcode.startswith(("icmp", "fcmp")) else self.type
        return self.body.add(kind, f"{opcode} {self}, {self.like(other).name}")

    def cast(self, opcode: str, kind: str) -> "Value":
        """Append a cast such as `zext` to the type `kind`, unless the value has that type."""
        return self if kind == self.type else self.body.add(kind, f"{opcode} {self} to {kind}")

    def to(self, kind: str, signed: bool = True) -> "Value":
        """Convert the number. A float that becomes an integer is cut, and saturates."""
        target = Value(self.body, kind, "")
        sign, wider = "s" if signed else "u", target.bits > self.bits
        if self.is_float and target.is_float:
            return self.cast("fpext" if wider else "fptrunc", kind)
        if self.is_float:
            name = f"llvm.fpto{sign}i.sat.{kind}.{self.suffix}"
            return self.body.add(kind, f"call {kind} @{name}({self})")
        if target.is_float:
            return self.cast(f"{sign}itofp", kind)
        return self.cast(("sext" if signed else "zext") if wider else "trunc", kind)

    def as_integer(self) -> "Value":
        """Return the same bits as an integer."""
        return self.cast("bitcast", f"i{self.bits}")

    def __abs__(self) -> "Value":
        return intrinsic("fabs", self)

    equals = _operator("icmp eq", "fcmp oeq")
    __lt__ = _operator("icmp slt", "fcmp olt")
    __le__ = _operator("icmp sle", "fcmp ole")
    __gt__ = _operator("icmp sgt", "fcmp ogt")
    __ge__ = _operator("icmp sge", "fcmp oge")
    __add__ = _operator("add", "fadd")
    __sub__ = _operator("sub", "fsub")
    __rsub__ = _operator("sub", "fsub", reflected=True)
    __mul__ = _operator("mul", "fmul")
    __truediv__ = _operator("sdiv", "fdiv")
    __rtruediv__ = _operator("sdiv", "fdiv", reflected=True)
    __and__ = _operator("and")
    __or__ = _operator("or")
    __xor__ = _operator("xor")
    __lshift__ = _operator("shl")
    __rshift__ = _operator("ashr")


def choose(condition: Value, chosen: Term, otherwise: Value) -> Value:
    """Return `chosen if condition else otherwise`. Both are computed."""
    operands = f"{condition}, {otherwise.like(chosen)}, {otherwise}"
    return condition.body.add(otherwise.type, f"select {operands}")


def intrinsic(name: str, first: Value, *others: Term) -> Value:
    """Call an LLVM intrinsic whose result has the type of its first operand."""
    operands = ", ".join(str(first.like(term)) for term in (first, *others))
    return first.body.add(first.type, f"call {first.type} @llvm.{name}.{first.suffix}({operands})")


def library(name: str, *operands: Value) -> Value:
    """Call the device's maths library, by the function's name for double in C.

    Halves are computed as floats.
    """
    first, body = operands[0], operands[0].body
    wide = [value.to("float") if value.type == "half" else value for value in operands]
    kind = "i32" if name == "ilogb" else wide[0].type
    callee = f"{kind} @{body.library(name if first.type == 'double' else f'{name}f')}"
    types = ", ".join(value.type for value in wide)
    body.declarations.append(Function.parse(f"declare {callee}({types})", NEW))
    call = f"call {callee}({', '.join(map(str, wide))}) nounwind willreturn memory(none)"
    result = body.add(kind, call)
    return result.to(first.type) if result.is_float else result
