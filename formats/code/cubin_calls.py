"""Which functions of a cubin call which, from its `.nv.callgraph` section.

NVIDIA publishes no layout. In nvcc's output, the section is four lists of pairs, and each list
starts with a pair of 0 and its own number.
"""

from construct import Int32sl, Struct

from ..base import limits
from ..base.graph import reached
from ..base.layout import RawLayout
from ..base.region import Region

_PAIR = RawLayout("call", Struct("function" / Int32sl, "other" / Int32sl))
_DIRECT, _ADDRESS_TAKEN, _INDIRECT = -1, -2, -3  # in the last two, `other` is a prototype
_ANY_POINTER = -1  # stands for a call through a pointer; no symbol has this row


class CallGraph:
    """The calls between a cubin's functions, which are given as rows of its symbol table.

    Attributes:
        callers: the functions that call, or that take the address of a function.
    """

    def __init__(self, section: Region, cubin_size: int) -> None:
        self.callers: set[int] = set()
        self._calls: dict[int, list[int]] = {}
        self._spend = limits.sharing(cubin_size, "its calls").spend
        kind = _DIRECT
        pairs = (_PAIR.column(section, field) for field in ("function", "other"))
        for function, other in zip(*pairs, strict=True):
            if not function:
                kind = other
            elif kind == _ADDRESS_TAKEN:
                self._calls.setdefault(_ANY_POINTER, []).append(function)
            else:
                self.callers.add(function)
                callee = _ANY_POINTER if kind == _INDIRECT else other
                self._calls.setdefault(function, []).append(callee)

    def callees(self, function: int) -> list[int]:
        """Return all that a function may reach; a row without a symbol, if through a pointer."""
        return list(reached([function], self._called_by))[1:]

    def _called_by(self, function: int) -> list[int]:
        called = self._calls.get(function, [])
        self._spend(len(called))
        return called
