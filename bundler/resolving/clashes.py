"""Names that two SYCL libraries both register, though the runtime keeps one table for a process.

It runs one body for each kernel name, whichever library asks. It also copies to and from only one
image's instance of a variable that has image scope.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from ...formats.base.errors import within
from ...formats.base.lazy import cached_property
from ...formats.base.region import Region
from ...formats.code import kinds
from ...formats.sycl.set_names import MISC
from ..model.file import FatBinary
from ..model.image import Image
from ..model.names import demangle
from ..model.release_marks import lasting_parts
from .load_order import is_program
from .problem import Cause, Problem
from .tables import Tables

if TYPE_CHECKING:
    from ...formats.code.behaviour import Behaviour

REMEDIES = {
    Cause.TWO_BODIES: "give one of the kernels another name, or put it into a namespace",
    Cause.SHARED_VARIABLE: "use the variable in one library only, or drop device_image_scope",
}
_FEW = 16  # images of one kernel. More are first compared all at once, as their pairs are too many
_OF_SHARED_SOURCE = r"[<']"  # in the name of a template's instance or of a lambda


class _Descriptor(NamedTuple):
    place: str
    program: str  # the executable that holds it; "" for a library or an object
    library: tuple[str, ...]  # equal for the builds of one library, as for two versions of Python


class _Names:
    """The images that one opened path registers, by the names in them."""

    def __init__(self, fat: FatBinary) -> None:
        self.kernels: dict[str, list[Image]] = {}
        self.descriptors: dict[Image, _Descriptor] = {}
        for file in fat.root.leaves():
            library = tuple(lasting_parts("/".join(file.origin.members) or file.origin.file))
            for container in (one for one in file.containers if one.format == "sycl"):
                program = str(file.origin) if is_program(file) else ""
                descriptor = _Descriptor(str(container.origin), program, library)
                for image in (one for one in container.images if not one.before_link):
                    self._add(image, descriptor)
        self.descriptor_count = len(set(self.descriptors.values()))

    def _add(self, image: Image, descriptor: _Descriptor) -> None:
        self.descriptors[image] = descriptor
        for name in image.kernels:
            self.kernels.setdefault(name, []).append(image)

    @cached_property
    def variables(self) -> dict[str, dict[tuple[_Descriptor, str], Image]]:
        """For each variable of image scope, one image for each descriptor and target with it."""
        found: dict[str, dict[tuple[_Descriptor, str], Image]] = {}
        for image, descriptor in self.descriptors.items():
            for name in _scoped_variables(image):
                found.setdefault(name, {}).setdefault((descriptor, image.target), image)
        return found


_NAMES: WeakKeyDictionary[FatBinary, _Names] = WeakKeyDictionary()
_DIGESTS: WeakKeyDictionary[Image, bytes] = WeakKeyDictionary()
_BEHAVIOURS: "WeakKeyDictionary[Image, dict[str, Behaviour]]" = WeakKeyDictionary()


def _scoped_variables(image: Image) -> list[str]:
    return [name for name, one in image.properties.device_globals.items() if one.image_scope]


class Odds(IntEnum):
    """How far the evidence goes that two kernels of one name do different things."""

    NONE = 0
    SLIGHT = 1  # the code differs, but the name is that of a template's instance or a lambda
    OPEN = 2
    CERTAIN = 3


class Clash(NamedTuple):
    """A kernel name that two images have, with code that is not the same."""

    problem: Problem
    odds: Odds


class Process:
    """The files that may be loaded together, and so share the runtime's tables of names."""

    def __init__(self, fats: Iterable[FatBinary]) -> None:
        for fat in (fats := list(fats)):
            if fat not in _NAMES:
                _NAMES[fat] = _Names(fat)
        self._files = files = [_NAMES[fat] for fat in fats]
        self._kernels = Tables(file.kernels for file in files)
        self._descriptors = Tables(file.descriptors for file in files)
        self._can_clash = sum(file.descriptor_count for file in files) > 1
        self._alike: dict[str, bool] = {}

    @cached_property
    def _variables(self) -> Tables[str, dict[tuple[_Descriptor, str], Image]]:
        return Tables(file.variables for file in self._files)

    def registers(self, image: Image) -> bool:
        """Return whether a SYCL descriptor of one of the files has the image."""
        return self._descriptor(image) is not None

    def of_kernel(
        self, kernel: str, image: Image, is_loaded: Callable[[Image], bool] = bool
    ) -> Clash | None:
        """Return how another library's kernel of this name differs from that of `image`, if so."""
        if not self._can_clash or self._alike.get(kernel):
            return None
        holders = [one for images in self._kernels.get(kernel) for one in images]
        if len(holders) > _FEW and kernel not in self._alike:
            self._alike[kernel] = self._are_alike(kernel, holders)
            return self.of_kernel(kernel, image, is_loaded)
        if len(holders) < 2:
            return None
        worst = None
        for other in filter(is_loaded, self._rivals(image, holders)):
            is_variant = other.properties.requirements != image.properties.requirements
            if is_variant and other.origin[:2] == image.origin[:2]:
                continue  # one file's images for devices of different abilities
            odds = self._compare(kernel, image, other, holders)
            if odds > (worst.odds if worst else Odds.NONE):
                cause = Cause.TWO_BODIES if odds is Odds.CERTAIN else Cause.MAYBE_TWO_BODIES
                worst = Clash(Problem(cause, image, kernel, _label(other)), odds)
            if odds is Odds.CERTAIN:
                break
        return worst

    def _are_alike(self, kernel: str, holders: list[Image]) -> bool:
        """Return whether no two images can differ in what the kernel does."""
        if len(set(map(_digest, holders))) == 1:
            return True
        by_descriptor: dict[_Descriptor | None, list[Image]] = {}
        for image in holders:
            by_descriptor.setdefault(self._descriptor(image), []).append(image)
        if len(by_descriptor) == 1:
            return True
        found = {self._behaviour(kernel, i, own) for own in by_descriptor.values() for i in own}
        return len(found) == 1 and None not in found

    def of_variables(self, image: Image) -> Iterator[Problem]:
        """Yield a problem for each variable of image scope that another library has too."""
        for name in _scoped_variables(image) if self._can_clash else ():
            holders = (one for images in self._variables.get(name) for one in images.values())
            rivals = (one for one in self._rivals(image, holders) if one.target == image.target)
            if other := next(rivals, None):
                yield Problem(Cause.SHARED_VARIABLE, image, name, _label(other))

    def _descriptor(self, image: Image) -> _Descriptor | None:
        return next(iter(self._descriptors.get(image)), None)

    def _rivals(self, image: Image, holders: Iterable[Image]) -> Iterator[Image]:
        """Return the holders that another descriptor registers in the same process and runtime."""
        if (own := self._descriptor(image)) is None:
            return
        yield from (
            other
            for other in holders
            if other is not image
            and (theirs := self._descriptor(other))
            and theirs != own
            and (theirs.library != own.library or other.origin[:2] == image.origin[:2])
            and len({own.program, theirs.program} - {""}) < 2
            # Builds for two releases of libsycl are alternatives, and each has its own tables.
            and len({image.sycl_abi, other.sycl_abi} - {None}) < 2
        )

    def _compare(self, kernel: str, image: Image, other: Image, holders: list[Image]) -> Odds:
        if image.payload.size == other.payload.size and _digest(image) == _digest(other):
            return Odds.NONE
        ours, theirs = (self._behaviour(kernel, one, holders) for one in (image, other))
        if ours and theirs and ours.shape == theirs.shape:
            return Odds.NONE if ours.exact == theirs.exact else Odds.CERTAIN
        # Options that no image records, such as the floating-point model, change the code too.
        if re.search(_OF_SHARED_SOURCE, demangle(kernel)):
            return Odds.SLIGHT
        return (
            Odds.CERTAIN if ours and theirs and _settings(image) == _settings(other) else Odds.OPEN
        )

    def _behaviour(self, kernel: str, image: Image, holders: list[Image]) -> "Behaviour | None":
        """Return what the kernel does, by the image's SPIR-V or by that of its descriptor."""
        own = self._descriptor(image)
        twins = (one for one in holders if self._descriptor(one) == own)
        return _behaviours(image).get(kernel) or next(
            filter(None, (_behaviours(one).get(kernel) for one in twins)), None
        )


def _digest(image: Image) -> bytes:
    if image not in _DIGESTS:
        from hashlib import sha256

        _DIGESTS[image] = sha256(image.payload.read()).digest()
    return _DIGESTS[image]


def _label(image: Image) -> str:
    return f"image {image.index} of {image.origin._replace(section='', offset=None)}"


def _settings(image: Image) -> tuple[object, ...]:
    """Return all that an image records of how it was compiled."""
    sets = image.properties
    return image.target, image.compile_options, sets.decoded(MISC), sets.has_frozen_constants


def _behaviours(image: Image) -> "dict[str, Behaviour]":
    if image not in _BEHAVIOURS:
        from ...formats.code import behaviour

        with within(image.origin):
            module = None if image.properties.has_frozen_constants else _spirv_in(image)
            _BEHAVIOURS[image] = behaviour.of_kernels(module) if module else {}
    return _BEHAVIOURS[image]


def _spirv_in(image: Image) -> Region | None:
    if image.code_type in (kinds.INTEL_GPU, kinds.INTEL_GPUS):
        from ...formats.code import intel_gpu

        return intel_gpu.ir(image.payload.region())
    return image.payload.region() if image.code_type is kinds.SPIRV else None
