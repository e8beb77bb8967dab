"""Telling a source that is meant for some GPUs only from one that missed a target.

No file records which it is, so the sources of a library are compared with each other. A source
counts as specialized only on evidence. One that looks like its neighbours, less the device's
target, has missed that target.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum

from ...formats.base.lazy import cached_property
from ..targets.device import Device
from ..targets.target import Fit
from . import native
from .sources import Build, Builds, Family, Source, generations, processors

_SEVERAL = 3  # so many sources with one list of targets make it a habit of the build


class Evidence(StrEnum):
    """What shows that code is meant for other GPUs. Each value is how a note words it."""

    SPECIFIC = "a or f targets"
    FLOOR = "newer GPUs only"
    TIER = "tiers"
    CONDITIONAL = "conditional compilation"
    OWN_FILE = "a file for each GPU"
    OPTIONAL = "a or f targets, as in the library beside it"


class Peers:
    """The sources of one library that are for one kind of device, as evidence on each other.

    Attributes:
        sources: those that have kernels.
        counts: how many of them have each list of targets.
    """

    def __init__(self, sources: Iterable[Source]) -> None:
        self.sources = [source for source in sources if source.kernels]
        self.counts = Counter(source.builds for source in self.sources)

    @cached_property
    def widest(self) -> set[Builds]:
        """The lists of targets that no other exceeds in generations: those of ordinary sources."""
        spans = {builds: generations(builds) for builds in self.counts}
        distinct = set(spans.values())
        return {one for one, span in spans.items() if not any(span < other for other in distinct)}

    @cached_property
    def holders(self) -> dict[Family, set[Builds]]:
        """For each family of kernels, the lists of targets that it is built for."""
        lists: dict[Family, set[Builds]] = {}
        for family, builds in {(f, one.builds) for one in self.sources for f in one.families}:
            for level in family.levels:
                lists.setdefault(level, set()).add(builds)
        return lists

    @cached_property
    def named(self) -> set[Builds]:
        """The lists of targets of the sources that have kernels named after a GPU."""
        return {source.builds for source in self.sources if any(source.families.values())}


class Judge:
    """Weighs the evidence on the sources of one library, for one device."""

    def __init__(self, peers: Peers, device: Device) -> None:
        self._peers = peers
        # Code that only the driver's age keeps from loading was still meant for the device.
        self._device = replace(device, releases=())
        self._number = Build(device.processor, False).number
        self._fits: dict[Build, bool] = {}
        self._serving = {one.builds for one in peers.sources if self.is_served(one)}
        # By what is left of them without the targets that serve the device.
        self._twins: dict[Builds, set[Builds]] = {}
        for builds in self._serving:
            rest = frozenset(build for build in builds if not self._fits[build])
            self._twins.setdefault(rest, set()).add(builds)

    @property
    def has_code(self) -> bool:
        """Whether any source with kernels has a target for the device."""
        return bool(self._serving)

    def is_served(self, source: Source) -> bool:
        """Return whether one of the source's targets is for the device."""
        for image in source.images if not self._fits.keys() >= source.builds else ():
            self._fits[Build.of(image)] = isinstance(native.best_case(image, self._device), Fit)
        return any(self._fits[build] for build in source.builds)

    def evidence(self, source: Source) -> Evidence | None:
        """Return what shows that the source is not meant for the device; None if nothing does."""
        if self.is_served(source) or not self.has_code:
            return None
        looks_missed = self._looks_missed(source.builds)
        if not looks_missed and all(build.is_specific for build in source.builds):
            return Evidence.SPECIFIC
        if not looks_missed and self._has_floor(source.builds):
            return Evidence.FLOOR
        return Evidence.TIER if self._is_tier(source) else None

    def _looks_missed(self, builds: Builds) -> bool:
        """Return whether the targets are just a usual list, less those that serve the device."""
        return any(
            twin in self._peers.widest or self._is_lone_beside(builds, twin)
            for twin in self._twins.get(builds, ())
        )

    def _has_floor(self, builds: Builds) -> bool:
        """Return whether it starts after the device, and goes on to the library's newest GPUs.

        It must span two generations, and leave out two: less may be a slip.
        """
        own = sorted({build.number // 10 for build in builds if build.number})
        if len(own) < 2 or not self._number or self._number // 10 >= own[0]:
            return False
        for ordinary in self._peers.widest & self._serving:
            ladder = sorted({build.number // 10 for build in ordinary if build.number})
            if ladder[1:] and ladder[1] < own[0] and ladder[-1] <= own[-1]:
                return True
        return False

    def _is_tier(self, source: Source) -> bool:
        """Return whether other sources stand in for each of its kernels on the device.

        Kernels that are named after a GPU need only show that the library has such for the device
        too. Families that ordinary sources share, such as CUB's, count neither for nor against.
        """
        builds, is_shown = source.builds, False
        has_named_tiers = not self._looks_missed(builds) and any(
            _are_disjoint(builds, other) for other in self._peers.named & self._serving
        )
        for family, is_named in source.families.items():
            holders = [self._peers.holders.get(level, set()) for level in family.levels]
            may_be_tier = is_named or not self._has_gap_at_device(builds)
            if (is_named and has_named_tiers) or (
                may_be_tier and any(self._complement(builds, lists) for lists in holders)
            ):
                is_shown = True
            elif all(map(self._serving.isdisjoint, holders)):
                return False
        return is_shown

    def _complement(self, builds: Builds, holders: set[Builds]) -> bool:
        """Return whether the sources of one family divide the GPUs among them, with the device."""
        serving = holders & self._serving
        if not serving or any(self._is_ordinary_beside(builds, other) for other in serving):
            return False
        if any(_are_disjoint(builds, other) for other in holders):
            return True
        # Tiers may overlap, if none of them is built as widely as an ordinary source.
        return serving.isdisjoint(self._peers.widest) and not self._looks_missed(builds)

    def _is_ordinary_beside(self, builds: Builds, other: Builds) -> bool:
        """Return whether `other` is what `builds` should have been, and not another tier."""
        if other in self._twins.get(builds, ()):
            return True
        exceeds = processors(builds) < processors(other) or self._is_lone_beside(builds, other)
        return exceeds and other in self._peers.widest

    def _is_lone_beside(self, builds: Builds, other: Builds) -> bool:
        return self._peers.counts[builds] <= 1 and self._peers.counts[other] >= _SEVERAL

    def _has_gap_at_device(self, builds: Builds) -> bool:
        """Return whether there are targets both older and newer than the device."""
        numbers = [build.number for build in builds if build.number]
        return bool(self._number and numbers and min(numbers) < self._number < max(numbers))


def _are_disjoint(one: Builds, other: Builds) -> bool:
    return processors(one).isdisjoint(processors(other))
