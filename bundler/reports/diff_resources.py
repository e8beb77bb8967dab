"""Which kernels take more of a GPU than they did."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model.resources import Resources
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
_UNKNOWN = Resources()
_GRAVITY = {resource: rank for rank, resource in enumerate(WATCHED)}


class Regression(NamedTuple):
    """A kernel that takes more of one resource than it did, on one target.

    Attributes:
        kernel: its mangled name in the new file.
        target: as in `Change`.
        resource: `spills`, `stack`, `shared` or `registers`.
        figure: the field of `Resources` that has grown.
        old: its value before.
        new: its value afterwards; None for a stack that recursion now leaves open.
        image: the number of the new image.
    """

    kernel: str
    target: str
    resource: str
    figure: str
    old: int
    new: int | None
    image: int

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

    Code from before a device link states less than linked code, so each meets only its like.
    """
    for before_link in {copy.image.before_link for copy in new}:
        was, now = ([c for c in side if c.image.before_link == before_link] for side in (old, new))
        # The copies of several libraries that lack a counterpart may be other builds altogether.
        if (
            len({before.paths[c.image] for c in was})
            == len({after.paths[c.image] for c in now})
            == 1
        ):
            yield from _grown(target, before, was, after, now)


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
                value = getattr(now[at], figure)
                yield Regression(name, target, resource, figure, int(least), value, index)
                break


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
