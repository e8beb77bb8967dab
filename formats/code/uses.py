"""Where a module's functions use an aspect of devices, in terms common to SPIR-V and IR."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple, Protocol

FP16, FP64, MATRIX = "fp16", "fp64", "ext_intel_matrix"
ATOMICS = {64: "atomic64", 16: "ext_oneapi_atomic16"}  # by the width of the value
SHOWN_BY_CODE = frozenset((FP16, FP64, MATRIX, *ATOMICS.values()))
_MAX_CONSTANTS = 3


class Evidence(IntEnum):
    """What shows that a function needs an aspect, the most telling first."""

    INSTRUCTION = 1
    ATTRIBUTE = 2  # `device_has`
    VARIABLE = 3  # only the type of a variable, a parameter or a pointer
    RECORD = 4  # only the compiler's note, which it makes before it optimizes


class Frame(NamedTuple):
    """A function, mangled if its symbol is known, and a place in it if that is known."""

    function: str
    file: str | None = None
    line: int | None = None


class Step(NamedTuple):
    """A call, or a use of an aspect.

    Attributes:
        place: where it stands, in a form that `Uses.frames` takes.
        callee: the function that is called; "" for a use.
        evidence: what kind of use it is; None for a call.
        instruction: the name of the instruction that uses the aspect, or "".
        constants: the constants of the aspect's type that go with it.
    """

    place: tuple[int, ...] = ()
    callee: str = ""
    evidence: Evidence | None = None
    instruction: str = ""
    constants: tuple[float, ...] = ()


class Uses(Protocol):
    """One module. Its functions go by keys of its own choice."""

    def defined(self, symbol: str) -> str | None:
        """Return the function of a kernel or of an exported name, or None."""

    def imported(self, function: str) -> str | None:
        """Return the symbol of a function that another module defines, or None."""

    def steps(self, function: str, aspect: str) -> Iterable[Step]:
        """Yield a function's calls and its uses of an aspect, in order."""

    def frames(self, function: str, place: tuple[int, ...]) -> list[Frame]:
        """Return a place in a function, and then the place in each function inlined there."""


def summary(steps: Sequence[Step], uses: Uses, function: str) -> list[Step]:
    """Return each callee once, and the first use of each kind with the constants of its line.

    Without debug information, all of a function counts as one line.
    """
    first: dict[object, Step] = {}
    for step in steps:
        first.setdefault(step.callee or step.evidence, step)
    if use := first.get(Evidence.INSTRUCTION):
        line, constants = uses.frames(function, use.place)[-1], dict[float, None]()
        for step in steps:
            if len(constants) >= _MAX_CONSTANTS:
                break
            if step.constants and uses.frames(function, step.place)[-1] == line:
                constants |= dict.fromkeys(step.constants)
        first[Evidence.INSTRUCTION] = use._replace(constants=tuple(constants)[:_MAX_CONSTANTS])
    return list(first.values())
