"""Which kernels take more of a GPU than they did."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..model.resources import Resources
from ..model.signatures import without_parameters
from .diff_sides import Copy, Side

# The figures of which more is worse, by the word that users have for them, the gravest first.
WATCHED = {
    "spills": (
        "spill_instructions",
        "spilled_registers",
        "spilled_scalar_registers",
        "spill_bytes",
    ),
    "stack": ("stack_bytes",),
    "shared": ("shared_bytes",),
    "registers": ("registers",),
}
_FIGURES = {figure: resource for resource, figures in WATCHED.items() for figure in figures}
_KEPT_BY_LINK = ("spills", "stack")  # where both sides state them
_UNKNOWN = Resources()
_GRAVITY = {resource: rank for rank, resource in enumerate(WATCHED)}


class Regression(NamedTuple):
    """A kernel that needs more of one resource in the new file than in the old, on one target.

    Attributes:
        kernel: the kernel's mangled name in the new file.
        target: the same label as in a `Change`.
        resource: `spills`, `stack`, `shared` or `registers`.
        figure: the name of the field of `Resources` that has grown.
        old: the value in the old file.
        new: the value in the new file; None if recursion now makes the stack's size unknown.
        image: the number of the new image.
        may_be_spills: True for a larger stack in code that does not say how much of its stack holds
            spilled registers.
    """

    kernel: str
    target: str
    resource: str
    figure: str
    old: int
    new: int | None
    image: int
    may_be_spills: bool = False

    def counts_as(self, resources: Container[str]) -> bool:
        """Return whether it is, or may be, a regression of one of these resources."""
        return self.resource in resources or (self.may_be_spills and "spills" in resources)

    @property
    def gravity(self) -> tuple[int, bool, float]:
        """What sorts the gravest first: by resource, a new use before more use, then by growth."""
        growth = float("inf") if self.new is None else self.new - self.old
        return _GRAVITY[self.resource], self.old > 0, -growth


def resources_in(side: Side, copy: Copy) -> Resources:
    """Return what one copy of a kernel takes."""
    taken = side.contents[copy.image].resources
    return taken[copy.place] if taken and copy.place is not None else _UNKNOWN


def regressions(
    target: str, before: Side, old: Sequence[Copy], after: Side, new: Sequence[Copy]
) -> Iterator[Regression]:
    """Yield what has grown between one kernel's old and new copies.

    Code from before a device link states less than linked code, so each meets its like if it can.
    """
    for before_link in {copy.image.before_link for copy in new}:
        alike, now = (
            [c for c in side if c.image.before_link == before_link] for side in (old, new)
        )
        was = alike or old
        # The copies of several libraries that lack a counterpart may be other builds altogether.
        if (
            len({before.paths[c.image] for c in was})
            == len({after.paths[c.image] for c in now})
            == 1
        ):
            for one in _grown(target, before, was, after, now):
                if alike or (one.resource in _KEPT_BY_LINK and one.new is not None):
                    yield one


def _grown(
    target: str, before: Side, old: Sequence[Copy], after: Side, new: Sequence[Copy]
) -> Iterator[Regression]:
    """Match the copies largest to largest, as nothing tells which of them became which."""
    was = [resources_in(before, copy) for copy in old]
    now = [resources_in(after, copy) for copy in new]
    if was == now:
        return
    for figure, resource in _FIGURES.items():
        for (least, _), (most, at) in zip(_ranked(was, figure), _ranked(now, figure), strict=False):
            if most > least:
                name, index = after.stored_name(new[at]), new[at].image.index
                values = int(least), getattr(now[at], figure)
                is_open = resource == "stack" and any(one.spills is None for one in (*was, now[at]))
                yield Regression(name, target, resource, figure, *values, index, is_open)
                break


def redeclared(removed: Iterable[str], added: Iterable[str]) -> dict[str, str]:
    """Return the new name of each kernel that has only changed its parameters or its linkage."""

    def by_source_name(names: Iterable[str]) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in names:
            groups.setdefault(without_parameters(name), []).append(name)
        return groups

    old, new = by_source_name(removed), by_source_name(added)
    return {
        names[0]: new[key][0]
        for key, names in old.items()
        if len(names) == len(new.get(key, ())) == 1
    }


def _ranked(taken: Sequence[Resources], figure: str) -> list[tuple[float, int]]:
    """Return the known values of a figure with their positions, the largest first."""
    values = []
    for position, one in enumerate(taken):
        value = getattr(one, figure)
        # Linked machine code states its stack unless there is no bound to it.
        if value is None and figure == "stack_bytes" and one.registers is not None:
            value = float("inf")
        if value is not None:
            values.append((value, position))
    return sorted(values, reverse=True)
