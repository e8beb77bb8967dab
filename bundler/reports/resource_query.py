"""Choosing and ordering kernels by their resources."""

import operator
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ...formats.base.errors import UsageError, suggestion
from ...formats.code.usage import Resources

_SHORT = {
    "shared": "shared_bytes",
    "stack": "stack_bytes",
    "spills": "spill_count",
    "threads": "max_threads",
}
_FIELDS = [name for name in (*Resources._fields, "spill_count") if name != "required_threads"]
_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_CONDITION = rf"\s*(\w+)\s*({'|'.join(_COMPARISONS)})\s*([0-9]{{1,18}})\s*"

Figure = Callable[[Resources], int | None]


def figure_named(name: str) -> Figure:
    """Return the function that reads a figure such as `registers`, or raise `UsageError`."""
    field = _SHORT.get(name, name)
    if field not in _FIELDS:
        hint = suggestion(name, [*_SHORT, *_FIELDS]) or f"; use registers, {', '.join(_SHORT)}"
        raise UsageError(f"{name} is no resource{hint}")
    return operator.attrgetter(field)


class Condition(NamedTuple):
    """A figure that is compared with a number."""

    figure: Figure
    compare: Callable[[int, int], bool]
    number: int

    @classmethod
    def parse(cls, text: str) -> "Condition":
        """Return the condition in text such as `registers>128`, or raise `UsageError`."""
        if not (match := re.fullmatch(_CONDITION, text)):
            raise UsageError(f"{text!r} is no condition; write one such as 'registers>128'")
        return cls(figure_named(match[1]), _COMPARISONS[match[2]], int(match[3]))


def holds(conditions: Iterable[Condition], resources: Resources) -> bool | None:
    """Return whether all conditions hold; None if that hangs on a figure that is not known."""
    verdict: bool | None = True
    for figure, compare, number in conditions:
        if (value := figure(resources)) is None:
            verdict = None
        elif not compare(value, number):
            return False
    return verdict
