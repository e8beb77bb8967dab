"""From a main image to all that must be linked with it: add-ons, imports, virtual functions."""

from collections import deque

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


class Walk:
    """Collects all that a main image is linked with, and what is wrong or unknown on the way.

    With `conditions` off it goes as the stock runtime does, which knows no add-on sets.
    """

    def __init__(
        self, files: SearchPath, device: Device, main: Image, conditions: bool = True
    ) -> None:
        self._files, self._device, self._conditions = files, device, conditions
        self.images: dict[Image, None] = {}
        self.add_ons: list[AddOn] = []
        self.imports: list[Import] = []
        self.rejected: list[Rejection] = []
        self.problems: list[Problem] = []
        self.unknowns: list[str] = []
        self.undecided: list[Image] = []  # both halves of each pair whose condition is not known
        self._defined: dict[str, Image] = {}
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
        self.images[image] = None
        for symbol in image.properties.exports:
            self._defined.setdefault(symbol, image)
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
            usable = [image for image in providers if not self._why_unusable(image, user)]
            for image in usable:
                self._take(image)
            # The link fails only if the code names one of the functions, which IR shows.
            if not usable and user.code_type not in (kinds.SPIRV, kinds.BITCODE):
                self.unknowns.append(
                    f"{self._files.label(user)} uses the virtual functions of the set "
                    f"{demangle(name)}, which no image for this device provides"
                )

    def _why_unusable(self, image: Image, user: Image) -> str:
        """Return why `image` cannot be linked with `user` on the device, or ""."""
        if problem := fit.wrong_target(image, self._device):
            return problem.reason
        if image.parsed_target.family != user.parsed_target.family:
            return f"is for {image.target}, and its importer for {user.target}"
        return fit.check(image, self._device).reason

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
        # The runtime looks each symbol up on its own, even if a taken image has it. Our own loader
        # does not, and only its condition can bring an add-on in.
        provider = self._defined.get(symbol)
        if not (provider and (self._device.backend or provider.properties.add_on)):
            provider = self._exporter(symbol, importer) or provider
        self.imports.append(Import(symbol, provider, importer))
        if provider:
            self._take(provider)
        else:
            problem = Problem(
                Cause.MISSING_IMPORT, importer, symbol, "no image for this device exports"
            )
            self.problems.append(problem.at(self._files.label(importer)))

    def _exporter(self, symbol: str, importer: Image) -> Image | None:
        """Return the last registered exporter that the device can use, as the runtime does."""
        chosen = None
        exporters = reversed(self._files.exporters(symbol))
        for image in sorted(exporters, key=_is_native_bfloat16):
            if self._conditions and image.properties.add_on:
                continue  # only its condition can bring an add-on in
            reason = self._why_unusable(image, importer)
            if not reason and chosen:
                why = (
                    "works on every device" if _is_native_bfloat16(image) else "is registered later"
                )
                reason = f"{self._files.label(chosen)} {why}"
            if reason:
                self.rejected.append(Rejection(image, f"exports {demangle(symbol)}, but {reason}"))
            else:
                chosen = image
        return chosen


def _is_native_bfloat16(image: Image) -> bool:
    """Return whether it is the bfloat16 library for drivers that convert by themselves.

    No aspect says which do. The fallback library gives the same results everywhere.
    """
    return image.properties.decoded(DEVICELIB_METADATA).get("bfloat16") == 1
