"""All the property sets of one image: raw, in order, unknown ones too, with typed views."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeVar

from ..base.errors import FormatError, OffbinError, within
from ..base.lazy import cached_property
from . import set_names as names
from .properties import ByteArray, RawSets, Value

if TYPE_CHECKING:
    from .conditions import ArchIs, Condition, Has
    from .known import AddOnRole, Requirements, SpecConstant
    from .values import DeviceGlobal, RemovedArguments

_View = TypeVar("_View")
_Values = dict[str, Value]
_Sets = Mapping[str, _Values | Callable[[], _Values]]


class PropertySets(Mapping[str, Mapping[str, Value]]):
    """The SYCL properties of an image, as a read-only mapping of sets.

    `sets[name][key]` is a raw value, and the sets keep the order of the file. Attributes such as
    `requirements` give the known sets in decoded form, and are empty if the image lacks the set. A
    set is parsed on first use, so any access may raise a `FormatError`.

    Args:
        sets: the values by set and then by key, or a function that returns them. An `int` is stored
            as 32 bits without a sign, and `bytes` as a byte array. A `str` is a known property in
            words, such as "fp64, atomic64" for `aspects`.
        abi: the SYCL ABI, 8 or 9, whose aspect numbers the values use; None if that is not known.
        origin: what error messages call these sets.

    Attributes:
        abi: the `abi` that was given.
        origin: the `origin` that was given.

    Raises:
        FormatError: a number does not fit in 32 bits without a sign.
        TypeError: a value is of another type.
    """

    def __init__(
        self,
        sets: Mapping[str, Mapping[str, Value | bytes]] | Callable[[], _Sets] = dict,
        abi: int | None = None,
        origin: object = "property sets",
    ) -> None:
        self._source = sets if callable(sets) else _normalized(sets).copy
        self.abi = abi
        self.origin = origin

    @cached_property
    def _sets(self) -> dict[str, _Values | Callable[[], _Values]]:
        with within(self.origin):
            return dict(self._source())

    def _values(self, name: str) -> _Values:
        values = self._sets.get(name, {})
        if callable(values):
            try:  # cheaper than `within`, which tells on thousands of images
                values = self._sets[name] = values()
            except OffbinError as error:
                raise error.at(f"[{name}]").at(self.origin) from None
        return values

    def __getitem__(self, name: str) -> Mapping[str, Value]:
        if name not in self._sets:
            raise KeyError(name)
        return MappingProxyType(self._values(name))

    def __contains__(self, name: object) -> bool:
        return name in self._sets

    def __iter__(self) -> Iterator[str]:
        return iter(self._sets)

    def __len__(self) -> int:
        return len(self._sets)

    def __repr__(self) -> str:
        return f"PropertySets({self._all()!r}, abi={self.abi})"

    def __reduce__(self) -> tuple[Any, ...]:
        return PropertySets, (self._all(), self.abi, self.origin)

    def same_as(self, other: PropertySets) -> bool:
        """Return whether `other` has the same raw values in the same sets."""
        return self._all() == other._all()

    def _all(self) -> RawSets:
        return {name: self._values(name) for name in self._sets}

    def assuming(self, abi: int) -> PropertySets:
        """Return these sets with a SYCL ABI assumed for their aspect numbers, if they have none.

        Args:
            abi: a SYCL ABI, 8 or 9.

        Returns:
            These sets if they have an ABI, and otherwise a copy that has this one.
        """
        return self if self.abi else PropertySets(self._source, abi, self.origin)

    def decoded(self, name: str) -> dict[str, Any]:
        """Return the properties of one set, with each value that offbin knows decoded.

        Args:
            name: the set's name, such as `SYCL/device requirements`.

        Returns:
            The values by key, with unknown ones left raw. Empty if the image lacks the set.

        Raises:
            FormatError: a known value is malformed.
        """
        if name not in self._sets:
            return {}
        from .values import decode

        values = self._values(name)
        try:
            return {key: decode(name, key, value, self.abi) for key, value in values.items()}
        except OffbinError as error:
            raise error.at(self.origin) from None

    def decoded_one(self, name: str, key: str) -> Any:
        """Return one property, decoded if it is known.

        Args:
            name: the set's name.
            key: the property's name.

        Returns:
            The value, or None if the image lacks it.

        Raises:
            FormatError: the value is malformed.
        """
        if key not in self._values(name):
            return None
        from .values import decode

        with within(self.origin):
            return decode(name, key, self._values(name)[key], self.abi)

    def encoded(self, abi: int) -> Mapping[str, Mapping[str, Value]]:
        """Return the sets as an ABI stores them: readable values encoded, and aspects renumbered.

        Args:
            abi: a SYCL ABI, 8 or 9.

        Returns:
            The raw values by set and key.

        Raises:
            FormatError: a readable value, a requirement or an add-on's property is malformed.
            UnsupportedError: an aspect has no number in that ABI.
        """
        sets = self._all()
        # What decides on loading is decoded first, so that it is never written malformed.
        _ = self.requirements, self.add_on, self.add_ons
        readable = str in {type(value) for values in sets.values() for value in values.values()}
        if not readable and self.abi in (None, abi):
            return sets
        from .values import encode

        with within(self.origin):
            return {
                name: {key: encode(name, key, v, self.abi, abi) for key, v in values.items()}
                for name, values in sets.items()
            }

    def _view(self, view: Callable[..., _View], *sets: str) -> _View:
        values = [self.decoded(name) for name in sets]
        with within(self.origin):
            return view(*values)

    @cached_property
    def requirements(self) -> Requirements:
        """What a device must support to run the image."""
        values = tuple(self._values(names.REQUIREMENTS).items())
        with within(self.origin):
            return _requirements(values, self.abi)

    @cached_property
    def spec_constants(self) -> Mapping[str, SpecConstant]:
        """The specialization constants, by unique name."""
        from .known import spec_constants

        return self._view(spec_constants, names.SPEC_CONSTANTS, names.SPEC_DEFAULTS)

    @cached_property
    def add_on(self) -> AddOnRole | None:
        """The image's pair and role if it is an add-on image; otherwise None."""
        if names.ADD_ON_IMAGE not in self._sets:
            return None
        from .known import add_on_role

        return self._view(add_on_role, names.ADD_ON_IMAGE)

    @cached_property
    def add_ons(self) -> Mapping[str, Condition]:
        """The add-on pairs that the image calls, by id, each with the real image's condition."""
        return self.decoded(names.ADD_ON_IMAGES)

    @cached_property
    def special_constants(self) -> Mapping[int, Has | ArchIs]:
        """The boolean constants that the loader sets by testing the device, by SpecId."""
        sets = self.decoded(names.SPECIAL_CONSTANTS)
        return {**sets.get("aspects", {}), **sets.get("architectures", {})}

    @property
    def removed_arguments(self) -> Mapping[str, RemovedArguments]:
        """The arguments that the compiler removed as unused, by the kernel's mangled name."""
        return self.decoded(names.PARAM_OPT)

    @property
    def device_globals(self) -> Mapping[str, DeviceGlobal]:
        """The `device_global` variables, by unique name."""
        return self.decoded(names.DEVICE_GLOBALS)

    @property
    def registered_kernels(self) -> Mapping[str, str]:
        """The mangled names of kernels, by the names under which the source registered them."""
        return self.decoded(names.REGISTERED_KERNELS)

    @property
    def imports(self) -> tuple[str, ...]:
        """The symbols that the image needs from other images."""
        return tuple(self._values(names.IMPORTS))

    @property
    def exports(self) -> tuple[str, ...]:
        """The symbols that the image offers to other images."""
        return tuple(self._values(names.EXPORTS))

    @property
    def provided_virtual_sets(self) -> tuple[str, ...]:
        """The sets of virtual functions that the image defines."""
        return self._virtual_sets("virtual-functions-set")

    @property
    def used_virtual_sets(self) -> tuple[str, ...]:
        """The sets of virtual functions that the image uses, and is therefore linked with."""
        return self._virtual_sets("uses-virtual-functions-set")

    def _virtual_sets(self, key: str) -> tuple[str, ...]:
        text = self.decoded_one(names.VIRTUAL_FUNCTIONS, key)
        return tuple(text.split(",")) if text else ()

    @property
    def has_frozen_constants(self) -> bool:
        """Whether the specialization constants were replaced with their default values."""
        return self._values(names.MISC).get("specConstsReplacedWithDefault") in (1, "1")

    @property
    def is_esimd(self) -> bool:
        """Whether the image holds explicit SIMD (ESIMD) code."""
        return self._values(names.MISC).get("isEsimdImage") in (1, "1")


@lru_cache(maxsize=256)  # thousands of images share a few of these
def _requirements(values: tuple[tuple[str, Value], ...], abi: int | None) -> Requirements:
    from .known import requirements
    from .values import decode

    return requirements({key: decode(names.REQUIREMENTS, key, v, abi) for key, v in values})


def _normalized(sets: Mapping[str, Mapping[str, Value | bytes]]) -> RawSets:
    result: RawSets = {}
    for name, values in sets.items():
        result[name] = {}
        for key, value in values.items():
            if isinstance(value, int) and not 0 <= value < 1 << 32:
                raise FormatError(f"[{name}] {key}: {value} is no unsigned 32-bit number")
            if not isinstance(value, Value | bytes):
                raise TypeError(f"[{name}] {key}: give an int, bytes or a str, not {value!r}")
            result[name][key] = ByteArray.of(value) if isinstance(value, bytes) else value
    return result
