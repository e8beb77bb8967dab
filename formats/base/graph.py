"""Walking a graph, such as that of a module's calls, without recursion."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

_Node = TypeVar("_Node", bound=Hashable)


def reached(
    roots: Iterable[_Node], following: Callable[[_Node], Iterable[_Node]]
) -> dict[_Node, None]:
    """Return the roots and all that follows from them, nearest first, as an ordered set."""
    found = dict.fromkeys(roots)
    pending = list(found)
    for node in pending:
        for other in following(node):
            if other not in found:
                found[other] = None
                pending.append(other)
    return found
