"""From a main image to all that must be linked with it: add-ons, imports, virtual functions."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from ...formats.code import kinds
from ...formats.sycl.conditions import Condition
from ...formats.sycl.set_names import DEVICELIB_METADATA
from ..model.image import Image
from ..model.names import demangle
from ..targets.device import Device
from . import fit
from .index import SearchPath
from .problem import Cause, Problem
from .resolution import AddOn, Import, Rejection


class Supply(NamedTuple):
    """Where one symbol can be imported from.

    Attributes:
        chosen: the last registered exporter that the device can use, which the runtime takes.
        rejected: the other exporters.
        has_add_on: whether an add-on exports it too.
        rivals: other code that the runtime takes if the libraries load in another order.
    """

    chosen: Image | None
    rejected: tuple[Rejection, ...]
    has_add_on: bool
    rivals: tuple[Image, ...]


class Walk:
    """Collects all that a main image is linked with, and what is wrong or unknown on the way.

    With `conditions` off it goes as the stock runtime does, which knows no add-on sets. If only
    the verdict is wanted, `is_idle` says which exporters cannot change that; they are left out.
    `last` is taken to be registered after its rivals.
    """

    def __init__(
        self,
        files: SearchPath,
        device: Device,
        main: Image,
        conditions: bool = True,
        is_idle: Callable[[Image], bool] | None = None,
        last: Image | None = None,
    ) -> None:
        self._files, self._device, self._conditions = files, device, conditions
        self.is_idle, self.last = is_idle, last
        self.rivals: dict[Image, Import] = {}  # each with the import that it may provide instead
        self.images: dict[Image, None] = {}
        self.add_ons: list[AddOn] = []
        self.imports: list[Import] = []
        self.rejected: list[Rejection] = []
        self.problems: list[Problem] = []
        self.unknowns: list[str] = []
        self.undecided: list[Image] = []  # both halves of each pair whose condition is not known
        self._positions: dict[Image, int] = {}
        self._undecided: set[str] = set()
        self._pairs: dict[Image, AddOn] = {}  # by real image, as ids repeat between files
        self._callers: deque[Image] = deque()
        self._wanted: deque[tuple[str, Image]] = deque()
        self._virtual_users: deque[Image] = deque()
        self._virtual_sets: set[str] = set()
        self._take(main)
        # Add-ons go first, because they define what their callers import.
        while self._callers or self._virtual_users or self._wanted:
            if self._callers:
                caller = self._callers.popleft()
                for pair_id, condition in caller.properties.add_ons.items():
                    self._choose_half(caller, pair_id, condition)
            elif self._virtual_users:
                self._take_virtual_functions(self._virtual_users.popleft())
            else:
                self._import(*self._wanted.popleft())

    def _take(self, image: Image) -> None:
        if image in self.images:  # add-ons and imports may both be cyclic
            return
        self.images[image], self._positions[image] = None, len(self.images)
        if self._conditions:
            self._callers.append(image)
        self._wanted += ((symbol, image) for symbol in image.properties.imports)
        if image.properties.used_virtual_sets:
            self._virtual_users.append(image)

    def _take_virtual_functions(self, user: Image) -> None:
        """Take every image of the sets that `user` calls into, if the device can run it."""
        for name in user.properties.used_virtual_sets:
            if name in self._virtual_sets:
                continue
            self._virtual_sets.add(name)
            providers = self._files.providers(name)
            own = user.target, user.parsed_target.family
            usable = [image for image in providers if not _why_unusable(image, self._device, *own)]
            for image in usable:
                self._take(image)
            # The link fails only if the code names one of the functions, which IR shows.
            if not usable and user.code_type not in (kinds.SPIRV, kinds.BITCODE):
                self.unknowns.append(
                    f"{self._files.label(user)} uses the virtual functions of the set "
                    f"{demangle(name)}, which no image for this device provides"
                )

    def _choose_half(self, caller: Image, pair_id: str, condition: Condition) -> None:
        halves = self._files.pair(caller, pair_id)
        real = self._device.satisfies(condition)
        choice = AddOn(pair_id, condition, real, None if real is None else halves[real], caller)
        earlier = self._pairs.setdefault(halves[True], choice)
        if earlier is not choice:
            if earlier.real != real:
                both = f"{earlier.condition}, and {condition}"
                self.problems.append(Problem(Cause.CONDITIONS_DISAGREE, caller, pair_id, both))
            return
        self.add_ons.append(choice)
        if real is None:
            self.undecided += halves.values()
            self._undecided.update(*(half.properties.exports for half in halves.values()))
            name = self._device.name
            self.unknowns.append(
                f"add-on {pair_id}: whether {condition} holds is not known for {name}"
            )
            return
        other = "stub" if real else "real image"
        reason = f"is the {other} of add-on {pair_id}, and {condition} is {str(real).lower()}"
        self.rejected.append(Rejection(halves[not real], reason))
        self._take(halves[real])

    def _import(self, symbol: str, importer: Image) -> None:
        if symbol in self._undecided:
            return
        own = importer.target, importer.parsed_target.family
        offer = self._files.once(supply, self._device, symbol, *own, self._conditions)
        # The runtime looks each symbol up on its own, even if a taken image has it. Our own loader
        # does not, and only its condition can bring an add-on in.
        is_settled = offer.chosen and not (offer.has_add_on or self._device.backend)
        provider = None if is_settled else self._first_taken_with(symbol)
        if not (provider and (self._device.backend or provider.properties.add_on)):
            provider = self.last if self.last in offer.rivals else offer.chosen or provider
            for rival in offer.rivals:
                self.rivals.setdefault(rival, Import(symbol, provider, importer))
            self.rejected += () if self.is_idle else offer.rejected
        self.imports.append(Import(symbol, provider, importer))
        if provider:
            if not (self.is_idle and self.is_idle(provider)):
                self._take(provider)
        else:
            problem = Problem(
                Cause.MISSING_IMPORT, importer, symbol, "no image for this device exports"
            )
            self.problems.append(problem.at(self._files.label(importer)))

    def _first_taken_with(self, symbol: str) -> Image | None:
        taken = (image for image in self._files.exporters(symbol) if image in self.images)
        return min(taken, key=self._positions.__getitem__, default=None)


def supply(
    files: SearchPath, device: Device, symbol: str, target: str, family: str, conditions: bool
) -> Supply:
    """Return where an image for this target, of this family, can import a symbol from."""
    chosen, rejected, exporters = None, [], files.exporters(symbol)
    rivals = []
    last_first = reversed(exporters)
    for image in sorted(last_first, key=_is_native_bfloat16):
        if conditions and image.properties.add_on:
            continue  # only its condition can bring an add-on in
        reason = _why_unusable(image, device, target, family)
        if not reason and chosen:
            why = "works on every device" if _is_native_bfloat16(image) else "is registered later"
            if is_rival(files, image, chosen) and not device.backend:
                why = "may be registered later"
                rivals.append(image)
            reason = f"{files.label(chosen)} {why}"
        if reason:
            rejected.append(Rejection(image, f"exports {demangle(symbol)}, but {reason}"))
        else:
            chosen = image
    has_add_on = any(image.properties.add_on for image in exporters)
    return Supply(chosen, tuple(rejected), has_add_on, tuple(rivals))


def is_rival(files: SearchPath, image: Image, chosen: Image) -> bool:
    """Return whether the runtime may take `image` in place of `chosen`, and then get other code."""
    return (
        not _is_native_bfloat16(image)
        and files.may_register_after(image, chosen)
        and image.payload.read() != chosen.payload.read()
    )


def _why_unusable(image: Image, device: Device, target: str, family: str) -> str:
    """Return why `image` cannot be linked on the device with one for this target, or ""."""
    if problem := fit.wrong_target(image, device):
        return problem.reason
    if image.parsed_target.family != family:
        return f"is for {image.target}, and its importer for {target}"
    return fit.check(image, device).reason


def _is_native_bfloat16(image: Image) -> bool:
    """Return whether it is the bfloat16 library for drivers that convert by themselves.

    No aspect says which do. The fallback library gives the same results everywhere.
    """
    return image.properties.decoded(DEVICELIB_METADATA).get("bfloat16") == 1
