"""Devices as plain data. What a profile does not know stays unknown."""

import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

from ...formats.base import text
from ...formats.base.errors import FormatError, UsageError, suggestion, within
from ...formats.base.lazy import cached_property
from ...formats.sycl import architectures, aspects
from ...formats.sycl.conditions import ArchIs, Condition, Has
from ...formats.sycl.logic import evaluate
from ..system.files import StrPath, read_file
from . import spelling
from .intel import NATIVE_FAMILIES
from .releases import Version, versions
from .target import HOST_CPU, SPIRV, Fit, HasCode, Kind, Misfit, Target, Vendor
from .vendors import VENDORS, find_architecture

BACKENDS = ("host", "opencl", "cuda")
_KEYS = {
    "name": "text",
    "source": "text",
    "architecture": "text",
    "aspects": "a list of names",
    "lacks": "a list of names",
    "sub_group_sizes": "a list of numbers",
    "max_work_group_size": "a number",
    "max_work_item_sizes": "a list of numbers",
    "local_memory_size": "a number",
}


@dataclass(frozen=True)
class Device:
    """A description of a GPU or CPU: its architecture, its aspects and its limits.

    `Device.named()` returns one of offbin's built-in profiles, or a live device, which is one in
    this machine. `Device.from_file()` reads a description of your own. Functions that take a device
    also take its name.

    Attributes:
        name: the name by which it was asked for.
        architecture: DPC++'s name for its architecture, such as `nvidia_gpu_sm_90`; or `unknown`.
        aspects: the SYCL aspects (optional features, such as `fp64`) that it is known to have.
        lacks: the aspects that it is known to lack; one in neither set is unknown. None means that
            it lacks all that are not in `aspects`.
        sub_group_sizes: the sub-group sizes that it supports; None if they are not known.
        max_work_group_size: the most work-items in a work-group; None if that is not known.
        max_work_item_sizes: the same limit for each of x, y and z; None if they are not known.
        features: its target features, such as `xnack+`. One that is not listed may be on or off.
        source: where these facts come from.
        backend: for a live device, `host`, `opencl` or `cuda`; otherwise "".
        loads: for a live device, the SYCL targets that `load()` accepts.
        codes: for a live device, the kinds of code that `load()` accepts.
        local_memory_size: the bytes of local memory that a work-group may have; None if that is not
            known.
        releases: the releases of its driver or runtime, as pairs such as `("cuda", (12, 8))`. Code
            that needs a later release does not load. If none is given, no code is rejected as too
            new.
        wants_ptx: whether its name ended in `+PTX`, which asks for PTX for later GPUs too.
    """

    name: str
    architecture: str = architectures.UNKNOWN
    aspects: frozenset[str] = frozenset()
    lacks: frozenset[str] | None = None
    sub_group_sizes: tuple[int, ...] | None = None
    max_work_group_size: int | None = None
    max_work_item_sizes: tuple[int, ...] | None = None
    features: tuple[str, ...] = ()
    source: str = ""
    backend: str = ""
    loads: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()
    local_memory_size: int | None = None
    releases: tuple[tuple[str, Version], ...] = ()
    wants_ptx: bool = False

    def __post_init__(self) -> None:
        # Verdicts are kept by device, so a caller's sets and lists are frozen.
        for name, value in list(vars(self).items()):
            if isinstance(value, set | list):
                frozen = frozenset(value) if name in ("aspects", "lacks") else tuple(value)
                object.__setattr__(self, name, frozen)

    @staticmethod
    def profiles() -> list["Device"]:
        """Return all the built-in device profiles, which `offbin devices` lists."""
        devices = [device for vendor in VENDORS for device in _profiles(vendor.name).values()]
        order = {name: position for position, name in enumerate(architectures.VALUES)}
        return sorted(devices, key=lambda device: order.get(device.name, len(order)))

    @staticmethod
    def named(name: StrPath) -> "Device":
        """Return the device that a name stands for.

        Args:
            name: a profile, such as `pvc`, `gfx90a:xnack+`, `9.0+PTX` or `H100`; a GPU that is
                newer than the profiles, such as `sm_130`; a live device, such as `host`, `opencl:0`
                or `cuda:0`; or the path of a TOML device file.

        Raises:
            UsageError: there is no such device.
            FormatError: the device file is malformed.
        """
        name = os.fspath(name)
        if name.partition(":")[0] in BACKENDS:
            from ..runtime.backends import live_device

            return live_device(name)
        processor, *features = spelling.usual_name(name).split(":")
        if found := find_architecture(processor):
            vendor, architecture = found
            if wrong := [one for one in features if one not in vendor.features(architecture)]:
                raise UsageError(f"{processor} has no feature {wrong[0]!r}").at(name)
            if len({one[:-1] for one in features}) < len(features):
                raise UsageError("names a feature twice").at(name)
            wants_ptx = name.strip().lower().endswith(spelling.PTX_SUFFIX)
            if wants_ptx and vendor.kind != Kind.CUDA:
                raise UsageError("only NVIDIA's GPUs take PTX").at(name)
            profile = _profile(architecture)
            return replace(profile, name=name, features=tuple(features), wants_ptx=wants_ptx)
        if name.endswith(".toml") or os.path.exists(name):
            return Device.from_file(name)
        hint = _near_miss(processor) or "; `offbin devices` lists them"
        raise UsageError(f"{name} is no device profile or TOML file{hint}")

    @staticmethod
    def of(given: "Device | str") -> "Device":
        """Return `given` itself if it is a `Device`, or else the device of that name."""
        return given if isinstance(given, Device) else Device.named(given)

    @staticmethod
    def each(given: "Device | str | Iterable[Device | str]") -> "list[Device]":
        """Return a list of devices for one device or name, or for several.

        A string may hold several names, separated by commas, semicolons or spaces, as in
        `8.0;9.0+PTX`.
        """
        devices: list[Device] = []
        for one in [given] if isinstance(given, Device | str) else given:
            devices += [one] if isinstance(one, Device) else map(Device.named, _names_in(one))
        return devices

    @staticmethod
    def from_file(path: StrPath) -> "Device":
        """Read a device's description from a TOML file.

        Args:
            path: the device file. What it leaves out is taken from the profile of the architecture
                that it names.

        Raises:
            FormatError: the device file is malformed.
            OSError: the file cannot be read.
        """
        path = os.fspath(path)
        with within(path):
            table = text.toml(read_file(path))
            values = {"name": path, "source": path, **_checked(table)}
            architecture = _architecture(values.pop("architecture", None))
            if "aspects" in values:
                values.setdefault("lacks", None)
            elif architecture == architectures.UNKNOWN or "lacks" in values:
                raise FormatError("aspects is missing")
        known = architecture != architectures.UNKNOWN
        return replace(_profile(architecture) if known else Device(path), **values)

    def with_runtimes(self, runtimes: Mapping[str, str] | None) -> "Device":
        """Return a copy of the device with given releases of its driver or runtime.

        Args:
            runtimes: the releases, such as `{"cuda": "12.8"}`. If the device already has an older
                release, as a live one may, it keeps that.
        """
        oldest = dict(self.releases)
        for name, version in versions(runtimes or {}).items():
            oldest[name] = min(version, oldest.get(name, version))
        return replace(self, releases=tuple(sorted(oldest.items())))

    @property
    def target(self) -> Target:
        """The device as a `Target`, for comparison with an image's."""
        return _target(self.architecture, self.features, "cpu" in self.aspects)

    @property
    def vendor(self) -> Vendor | None:
        """The device's vendor; None if that is not known."""
        return self.target.vendor

    @property
    def processor(self) -> str:
        """The device as compilers name it, such as `sm_90` or `gfx90a`."""
        return self.target.processor

    @property
    def has_profile(self) -> bool:
        """Whether offbin has a built-in profile of its architecture."""
        return bool(self.vendor and self.architecture in _profiles(self.vendor.name))

    @cached_property
    def targets(self) -> tuple[str, ...]:
        """The SYCL targets that it can load, the preferred one first."""
        if self.loads:
            return self.loads
        if self.vendor:
            return self.vendor.sycl_families(self.target)
        # The SYCL runtime offers an OpenCL device of any make the native code of its type.
        return (*(name for kind, name in NATIVE_FAMILIES.items() if kind in self.aspects), SPIRV)

    def is_served_by(self, target: Target) -> bool:
        """Return whether code for `target` is for this kind of device, if not for this very one."""
        if self.vendor:
            return target.vendor is self.vendor
        return target.family.startswith(SPIRV) or target.family == self.target.family

    def fit(self, target: Target, code: HasCode, setting: Iterable[str] = ()) -> Fit | Misfit:
        """Judge `code` for `target` by the rules of its vendor.

        `setting` has a value, such as `xnack+`, for features that the device leaves open.
        """
        if not (target.vendor and self.is_served_by(target)):
            return Misfit(f"is for {target.text}", is_certain=target.vendor is not None)
        own = self.target
        if setting:
            settled = {feature[:-1] for feature in own.features}
            assumed = {feature for feature in setting if feature[:-1] not in settled}
            own = own._replace(features=own.features | assumed)
        return target.vendor.fit(target, code, own)

    def remedy(self, kind: str) -> str:
        """Return how to build code of that kind, such as `cuda`, for the device."""
        if self.backend == "opencl" and "spirv" not in self.codes:
            return "use an OpenCL driver that takes SPIR-V"
        if kind == Kind.SYCL:
            takes_spirv = not self.vendor or SPIRV in self.vendor.sycl_families(self.target)
            name = SPIRV if takes_spirv else self.architecture
            return f"add {name} to -fsycl-targets, when compiling and when linking"
        if self.vendor:
            return self.vendor.remedy(kind, self.target)
        return f"compile its source for the processor of {self.name}"

    def has(self, aspect: str) -> bool | None:
        """Return whether the device has an aspect, such as `fp64`; None if that is not known."""
        if aspect in self.aspects:
            return True
        if self.lacks is None:
            # A bare number of unknown ABI may well be one of the listed names.
            return None if self.aspects & set(aspects.meanings(aspect).values()) else False
        return False if aspect in self.lacks else None

    def satisfies(self, condition: Condition) -> bool | None:
        """Return whether a `Condition` holds on the device; None if that is not known."""
        return evaluate(condition, self._holds)

    def _holds(self, leaf: Has | ArchIs) -> bool | None:
        return self.has(leaf.aspect) if isinstance(leaf, Has) else self.architecture in leaf.names


def _names_in(names: StrPath) -> Iterator[str]:
    """Yield the names of a list. A path, and a product such as `RTX 4090`, may hold spaces."""
    whole = os.fspath(names)
    for item in [whole] if os.path.isfile(whole) else map(str.strip, re.split("[,;]", whole)):
        is_one = os.path.isfile(item) or find_architecture(spelling.usual_name(item))
        yield from [item] if is_one else item.split()


def _near_miss(name: str) -> str:
    """Return the end of a message that suggests the device which was probably meant, or ""."""
    from difflib import get_close_matches

    full = [one for vendor in VENDORS for one in _profiles(vendor.name)]
    short = [re.sub("^[a-z]+_gpu_", "", one) for one in full]
    known = {one.lower(): one for one in (*full, *short, *spelling.PRODUCTS)}
    close = get_close_matches(name, known, n=1)
    return f"; did you mean {known[close[0]]}?" if close else ""


@lru_cache(maxsize=256)
def _target(architecture: str, features: tuple[str, ...], is_cpu: bool) -> Target:
    if found := find_architecture(architecture):
        return found[0].device_target(found[1])._replace(features=frozenset(features))
    return Target(architecture, HOST_CPU if is_cpu else SPIRV)


@cache
def _profiles(vendor: str) -> dict[str, Device]:
    path = os.path.join(os.path.dirname(__file__), "profiles", f"{vendor}.toml")
    devices = {}
    for table in tomllib.loads(read_file(path).decode())["profile"]:
        names = table.pop("architectures")
        values = _checked(table)
        devices.update({name: Device(name, name, **values) for name in names})
    return devices


def _profile(architecture: str) -> Device:
    """Return an architecture's profile. Of a newer GPU, nothing is known but that it is one."""
    found = find_architecture(architecture)
    if found and (device := _profiles(found[0].name).get(architecture)):
        return device
    return Device(architecture, architecture, frozenset(["gpu"]), frozenset(["cpu", "accelerator"]))


def _architecture(name: str | None) -> str:
    """Return the full name for the `architecture` of a device file."""
    if name is None:
        raise FormatError('architecture is missing; it may be "unknown"')
    if found := find_architecture(name):
        return found[1]
    if name == architectures.UNKNOWN:
        return name
    raise FormatError(
        f"unknown architecture {name!r}{suggestion(name, list(architectures.VALUES))}"
    )


def _checked(table: Mapping[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in table.items():
        if key not in _KEYS:
            raise FormatError(f"unknown key {key!r}{suggestion(key, list(_KEYS))}")
        shape = _KEYS[key]
        items = value if isinstance(value, list) else [value]
        if isinstance(value, list) != ("list" in shape) or any(
            type(item) is not (int if "number" in shape else str) for item in items
        ):
            raise FormatError(f"{key} must be {shape}")
        if "number" in shape and any(item <= 0 for item in items):
            raise FormatError(f"{key} must be positive")
        if "names" in shape:
            value = frozenset(map(aspects.checked, value))
        values[key] = tuple(value) if isinstance(value, list) else value
    if both := values.get("aspects", frozenset()) & values.get("lacks", frozenset()):
        raise FormatError(f"{min(both)} is in both aspects and lacks")
    return values
