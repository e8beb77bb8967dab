"""The images that must outlast `prune`, for `check` to tell specialized code as it did before.

Without its other targets, a tier looks like an ordinary source, and an ordinary source that missed
a target looks like a tier. So the verdicts are taken again on what would be left, and more is kept
until they are the same.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from ..model.image import Image
from ..targets.device import Device
from .intent import Component, Intent
from .per_gpu import Unit
from .sources import Builds, Family, Source
from .specialized import Evidence, Peers

# Each is given a component's sources and those whose verdict has changed, and names some to keep.
_Step = Callable[[Sequence[Source], Sequence[Source]], Iterable[Source]]


def needed(given: Sequence[Component], devices: Sequence[Device], kept: set[Image]) -> set[Image]:
    """Return the images to keep beside `kept`, so that no source's verdict changes."""
    before = [Intent(given, device) for device in devices]
    left = set(kept)
    steps_taken = dict.fromkeys(given, 0)
    while changes := _changes(given, before, [Intent(given, one, left) for one in devices], left):
        for component, (units, is_optional) in changes.items():
            # What a neighbour says of a library is restored in the neighbour.
            for one in given if is_optional else [component]:
                step = _STEPS[min(steps_taken[one], len(_STEPS) - 1)]
                steps_taken[one] += 1
                changed = [one.sources[unit] for unit in units if one is component]
                for source in step(list(one.sources.values()), changed):
                    left.update(source.images)
    return left - kept


def _changes(
    given: Sequence[Component], before: Sequence[Intent], after: Sequence[Intent], left: set[Image]
) -> dict[Component, tuple[list[Unit], bool]]:
    """Return the sources whose verdict differs, and whether that may be a neighbour's doing."""
    changes: dict[Component, tuple[list[Unit], bool]] = {}
    for component in given:
        units: list[Unit] = []
        is_optional = False
        for old, new in zip(before, after, strict=True):
            now = new.unserved(component)
            for unit, was in old.unserved(component).items():
                # An input of a device link shows why the link's result lacks its kernels.
                matters = unit[0].before_link and not was and component.sources[unit].kernels
                is_gone = left.isdisjoint(unit)
                if (is_gone and matters) or (not is_gone and bool(was) != bool(now.get(unit))):
                    units.append(unit)
                    is_optional |= Evidence.OPTIONAL in (was, now.get(unit))
        if units:
            changes[component] = units, is_optional
    return changes


def _smallest_of_each_list(sources: Iterable[Source]) -> Iterable[Source]:
    smallest: dict[Builds, Source] = {}
    for source in sorted(sources, key=lambda source: source.stored_size):
        if source.kernels:
            smallest.setdefault(source.builds, source)
    return smallest.values()


def _ordinary(sources: Sequence[Source], _: Sequence[Source]) -> Iterable[Source]:
    widest = Peers(sources).widest
    return _smallest_of_each_list(source for source in sources if source.builds in widest)


def _relatives(sources: Sequence[Source], changed: Sequence[Source]) -> Iterator[Source]:
    """Yield a source for each list of targets, and likewise for each family of the changed ones."""
    yield from _smallest_of_each_list(sources)
    wanted = {level for one in changed for family in one.families for level in family.levels}
    seen: set[tuple[Family, Builds]] = set()
    for source in sorted(sources, key=lambda source: source.stored_size):
        levels = {level for family in source.families for level in family.levels}
        if shown := {(level, source.builds) for level in levels & wanted} - seen:
            seen |= shown
            yield source


# From the cheapest on. With the last nothing is left out, so the search ends.
_STEPS: tuple[_Step, ...] = (
    _ordinary,
    lambda _, changed: changed,
    _relatives,
    lambda _, changed: changed,
    lambda sources, _: sources,
)
