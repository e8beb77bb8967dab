"""From a kernel's uses of a pointer to the types that its buffer may hold.

Optimizers move objects of any type as integers where only their bits matter. So a float access
proves its type, but an integer access does so only if the value is computed or used as a number.
In doubt a type is allowed.
"""

from collections.abc import Hashable, Iterable, Sequence, Set
from enum import Enum, IntEnum, auto
from typing import Generic, Protocol, TypeVar

from .scalars import FLOAT, INTEGER, Contents, Slot

SMALL_SHIFTS = range(1, 8)  # to the left, these multiply; packing shifts by whole bytes
_BYTE = Slot(INTEGER, 1)
_SIZES = (1, 2, 4, 8)
_EXPONENT_BITS = {4: 8, 8: 11}  # of IEEE 754's floats, by size
_MAX_DEPTH = 16

_Value = TypeVar("_Value", bound=Hashable)


class Proof(IntEnum):
    """How much an access shows of the memory's type, from least to most."""

    BITS = auto()  # nothing but the alignment
    INTEGERS = auto()  # integers, though perhaps several smaller ones packed together
    TYPE = auto()  # the type of the access


class Role(Enum):
    """What an instruction does with integers."""

    ARITHMETIC = auto()  # treats them as numbers
    SAME = auto()  # hands one of them on, as a phi does
    WIDEN = auto()  # puts zeros in front
    NARROW = auto()  # cuts the high bits off
    BITWISE = auto()
    COMPARE = auto()  # tests them for equality or for their sign, which suits floats' bits too
    OTHER = auto()  # may move any object's bits, as a load or a bit cast does


class Values(Protocol[_Value]):
    """The flow of integers in one kind of code."""

    def constant(self, value: _Value) -> int | None:
        """Return the number if the value is a constant."""

    def maker(self, value: _Value) -> tuple[Role, Sequence[_Value]]:
        """Return the role and the operands of the instruction that makes the value."""

    def users(self, value: _Value) -> Iterable[tuple[Role, _Value]]:
        """Return the role and the result of each instruction that uses the value."""


class Flow(Generic[_Value]):
    """Judges one integer access, by where its value comes from or goes to."""

    def __init__(self, values: Values[_Value], leaves: Set[Slot]) -> None:
        self._values = values
        self._size = max((leaf.size or 1 for leaf in leaves), default=1)
        self._seen: set[_Value] = set()

    def of_loaded(self, value: _Value) -> Proof:
        """Return what the uses of a loaded value prove."""
        pending = [value]
        while pending:
            for role, result in self._values.users(pending.pop()):
                if self._is_numeric(role):
                    return Proof.TYPE
                if role in (Role.SAME, Role.WIDEN) and result not in self._seen:
                    self._seen.add(result)
                    pending.append(result)
        return Proof.BITS

    def of_stored(self, value: _Value) -> Proof:
        """Return what the origin of a stored value proves."""
        return self._origin(value, 0) or Proof.BITS

    def _is_numeric(self, role: Role) -> bool:
        if self._size == 1:  # no float fits in a byte, so all but a move is work on an integer
            return role not in (Role.SAME, Role.OTHER)
        return role is Role.ARITHMETIC

    def _origin(self, value: _Value, depth: int) -> Proof | None:
        """Return None for a value that was judged already, as the operands of a loop's phi are."""
        if (constant := self._values.constant(value)) is not None:
            return Proof.BITS if _may_be_floats(constant, self._size) else Proof.INTEGERS
        if value in self._seen:
            return None
        self._seen.add(value)
        role, operands = self._values.maker(value)
        if self._is_numeric(role) or role is Role.COMPARE:
            return Proof.TYPE
        if role is Role.OTHER or depth > _MAX_DEPTH:
            return Proof.BITS
        if role is Role.BITWISE:  # masks and shift counts say nothing of the data
            operands = [one for one in operands if self._values.constant(one) is None]
        proofs = [proof for one in operands if (proof := self._origin(one, depth + 1))]
        if role in (Role.SAME, Role.NARROW):
            return max(proofs, default=None)
        return min([*proofs, Proof.INTEGERS]) if proofs else None


def _may_be_floats(constant: int, size: int) -> bool:
    """Return whether an integer constant may stand for usual floats, or for a `memset`."""
    if size not in _SIZES:  # such as the 3 or 16 bytes of a whole structure
        return True
    data = (constant % (1 << size * 8)).to_bytes(size, "little")
    if len(set(data)) == 1:
        return size > 1 or not constant
    return any(
        all(_is_usual_float(data[at : at + width]) for at in range(0, size, width))
        for width in _EXPONENT_BITS
        if size % width == 0
    )


def _is_usual_float(data: bytes) -> bool:
    """Return False for the bits of a subnormal number, and of any NaN but the default one."""
    exponent_bits = _EXPONENT_BITS[len(data)]
    fraction_bits = len(data) * 8 - 1 - exponent_bits
    high, fraction = divmod(int.from_bytes(data, "little"), 1 << fraction_bits)
    exponent = high % (1 << exponent_bits)
    if exponent == (1 << exponent_bits) - 1:
        return fraction in (0, 1 << fraction_bits - 1)
    return exponent != 0 or fraction == 0


class Evidence:
    """The uses of one pointer. Each comes with its leaves: the numbers that its type is made of.

    `declared` is the alignment that the parameter states, which is that of its type in the source.
    """

    def __init__(self, declared: int | None) -> None:
        self.escapes = False  # into memory, where it cannot be followed
        self.is_written = False
        self._declared = declared
        self._alignment = declared or 1
        self._stepped: set[Slot] = set()
        self._accessed: set[Slot] = set()
        self._packed = 0  # the size of the widest access that proves only integers

    def step(self, leaves: Set[Slot], is_source_type: bool) -> None:
        """Note address arithmetic. An optimizer may spell any offset in integers or in bytes."""
        if is_source_type and leaves != {_BYTE}:
            self._stepped |= leaves
        else:
            self._stepped |= {leaf for leaf in leaves if leaf.kind == FLOAT}

    def align(self, alignment: int | None) -> None:
        """Note the alignment that an instruction assumes, if it states one."""
        self._alignment = max(self._alignment, alignment or 1)

    def access(self, leaves: Set[Slot], proof: Proof, alignment: int | None = None) -> None:
        """Note a load, a store or an atomic operation. `proof` counts for its integers."""
        self.align(alignment)
        for leaf in leaves:
            if leaf.kind == FLOAT or proof is Proof.TYPE:
                self._accessed.add(leaf)
            elif proof is Proof.INTEGERS:
                self._packed = max(self._packed, leaf.size or 1)

    def contents(self) -> Contents:
        """Return the types that all the uses allow."""
        types = self._accessed | self._stepped
        if not types:
            types = {Slot(INTEGER, size) for size in _SIZES if size <= self._packed}
            if self._packed > 1:  # nearly any integer is the bits of some halves
                types.add(Slot(FLOAT, 2))
        if types and self._declared in _SIZES and self._is_cast(types, self._declared):
            types.add(Slot(INTEGER, self._declared))
            if self._declared > 1:
                types.add(Slot(FLOAT, self._declared))
        is_hidden = self.escapes and not types
        return Contents(tuple(sorted(types)), self._alignment, is_hidden, self.is_written)

    def _is_cast(self, types: Set[Slot], declared: int) -> bool:
        """Return whether the source cast the pointer to a wider type, or to bytes."""
        if any(leaf.size == declared for leaf in self._accessed):
            return False
        widest = max(self._alignment, *(leaf.size or 1 for leaf in types))
        return widest > declared or self._accessed == types == {_BYTE}
