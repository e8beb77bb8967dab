"""Reasoning about conditions."""

from collections.abc import Callable, Hashable
from functools import lru_cache

from .conditions import And, ArchIs, Condition, Has, Not, Or, join, leaves

# Beyond this the decision diagram may be huge, and a condition stands only for itself.
_MAX_ASPECTS = 16


def assume(condition: Condition, known: Callable[[Has | ArchIs], bool | None]) -> Condition | bool:
    """Return what is left of a condition once `known` has decided the leaves that it can."""
    if isinstance(condition, Has | ArchIs):
        value = known(condition)
        return condition if value is None else value
    if isinstance(condition, Not):
        term = assume(condition.term, known)
        return not term if isinstance(term, bool) else Not(term)
    deciding = isinstance(condition, Or)
    terms = [assume(term, known) for term in condition.terms]
    if any(term is deciding for term in terms):
        return deciding
    left = [term for term in terms if not isinstance(term, bool)]
    return join(Or if deciding else And, left) if left else not deciding


def evaluate(condition: Condition, known: Callable[[Has | ArchIs], bool | None]) -> bool | None:
    """Tell whether a condition holds; None if that hangs on a leaf that `known` leaves open."""
    left = assume(condition, known)
    result = left if isinstance(left, bool) else meaning(left)
    return result if isinstance(result, bool) else None


def _with_aspect(condition: Condition, aspect: str, present: bool) -> Condition | bool:
    return assume(condition, lambda leaf: present if leaf == Has(aspect) else None)


def _on_architecture(condition: Condition, name: str | None) -> Condition | bool:
    return assume(condition, lambda leaf: name in leaf.names if isinstance(leaf, ArchIs) else None)


@lru_cache(maxsize=4096)
def meaning(condition: Condition | bool) -> Hashable:
    """Return a value that is equal for conditions that hold on the same devices.

    It is a reduced decision diagram, or a bool if the condition holds always or never.
    """
    if isinstance(condition, bool):
        return condition
    atoms = set(leaves(condition))
    aspects = {leaf.aspect for leaf in atoms if isinstance(leaf, Has)}
    if len(aspects) > _MAX_ASPECTS:
        return condition
    # A device has exactly one architecture.
    if names := sorted({n for leaf in atoms if isinstance(leaf, ArchIs) for n in leaf.names}):
        other = meaning(_on_architecture(condition, None))
        cases = [(name, meaning(_on_architecture(condition, name))) for name in names]
        differing = tuple(case for case in cases if case[1] != other)
        return (differing, other) if differing else other
    first = min(aspects)
    present, absent = (meaning(_with_aspect(condition, first, value)) for value in (True, False))
    return present if present == absent else (first, present, absent)


def implies(condition: Condition, aspect: str) -> bool:
    """Tell whether every device that satisfies the condition has the aspect."""
    return meaning(_with_aspect(condition, aspect, False)) is False


def collisions(condition: Condition) -> list[ArchIs]:
    """Return the condition's tests of a 32-bit value that several architectures share."""
    distinct = dict.fromkeys(leaves(condition))
    return [leaf for leaf in distinct if isinstance(leaf, ArchIs) and len(leaf.names) > 1]
