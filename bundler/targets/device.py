"""Devices as plain data. What a profile does not know stays unknown."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from ...formats.base import text
from ...formats.base.errors import FormatError, UsageError, suggestion, within
from ...formats.sycl import architectures, aspects
from ...formats.sycl.conditions import ArchIs, Condition, Has
from ...formats.sycl.logic import evaluate
from ..system.files import StrPath, read_file

# The SYCL targets that a device loads, best first: by its architecture, else by its type.
_TARGETS_BY_PREFIX = {"nvidia_gpu": ("nvptx64",), "amd_gpu": ("amdgcn",)}
_NATIVE_TARGETS = {"cpu": "spir64_x86_64", "gpu": "spir64_gen", "accelerator": "spir64_fpga"}
BACKENDS = ("host", "opencl", "cuda")
# CUDA and HIP code is built for these too, and needs no more than their names.
_WITHOUT_PROFILE = {
    **{f"sm_{sm}": f"nvidia_gpu_sm_{sm}" for sm in (30, 32, 35, 37, 88, 101, 107)},
    **{
        f"gfx{gfx}": f"amd_gpu_gfx{gfx}"
        for gfx in (600, 601, 602, 1154, 1170, 1171, 1172, 1250, 1251, 1310)
    },
}
_AMD_FEATURES = ("xnack+", "xnack-", "sramecc+", "sramecc-")
_KEYS = {
    "name": "text",
    "source": "text",
    "architecture": "text",
    "aspects": "a list of names",
    "lacks": "a list of names",
    "sub_group_sizes": "a list of numbers",
    "max_work_group_size": "a number",
    "max_work_item_sizes": "a list of numbers",
}


@dataclass(frozen=True)
class Device:
    name: str
    architecture: str = architectures.UNKNOWN
    aspects: frozenset[str] = frozenset()
    lacks: frozenset[str] | None = None  # None: all that are not in `aspects`
    sub_group_sizes: tuple[int, ...] | None = None
    max_work_group_size: int | None = None
    max_work_item_sizes: tuple[int, ...] | None = None  # x, y, z
    features: tuple[str, ...] = ()  # AMD's, such as `xnack+`
    source: str = ""
    # Only a live device has these: its back end, and the targets and kinds of code that it loads.
    backend: str = ""
    loads: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()

    @staticmethod
    def profiles() -> list["Device"]:
        return list(map(_profile, architectures.VALUES))

    @staticmethod
    def named(name: StrPath) -> "Device":
        """A profile (`intel_gpu_pvc`, `gfx90a:xnack+`), a live device, or a TOML file."""
        name = os.fspath(name)
        processor, *features = name.split(":")
        if processor in BACKENDS:
            from ..runtime.backends import live_device

            return live_device(name)
        if architecture := architectures.canonical(processor) or _WITHOUT_PROFILE.get(processor):
            for feature in features:
                if not architecture.startswith("amd") or feature not in _AMD_FEATURES:
                    raise UsageError(f"{name}: {processor} has no feature {feature!r}")
            return replace(_profile(architecture), name=name, features=tuple(features))
        if name.endswith(".toml") or os.path.exists(name):
            return Device.from_file(name)
        hint = suggestion(name, list(architectures.VALUES)) or "; `offbin devices` lists them"
        raise UsageError(f"{name} is no device profile or TOML file{hint}")

    @staticmethod
    def of(given: "Device | str") -> "Device":
        return given if isinstance(given, Device) else Device.named(given)

    @staticmethod
    def each(given: "Device | str | Iterable[Device | str]") -> "list[Device]":
        several = [given] if isinstance(given, Device | str) else given
        return list(map(Device.of, several))

    @staticmethod
    def from_file(path: StrPath) -> "Device":
        """What the file leaves out comes from its architecture's profile."""
        path = os.fspath(path)
        with within(path):
            try:
                table = tomllib.loads("\n".join(text.lines(read_file(path))))
            except (tomllib.TOMLDecodeError, RecursionError) as error:
                raise FormatError(str(error)) from None
            values = {"name": path, "source": path, **_checked(table)}
            architecture = _architecture(values.pop("architecture", None))
            if "aspects" in values:
                values.setdefault("lacks", None)
            elif architecture == architectures.UNKNOWN or "lacks" in values:
                raise FormatError("aspects is missing")
        known = architecture != architectures.UNKNOWN
        return replace(_profile(architecture) if known else Device(path), **values)

    @property
    def vendor(self) -> str:
        """`nvidia`, `amd`, or `intel` for every device that loads SPIR."""
        return _vendor(self.architecture)

    @property
    def processor(self) -> str:
        """As compilers name it: `sm_90`, `gfx90a`."""
        return self.architecture.removeprefix("nvidia_gpu_").removeprefix("amd_gpu_")

    def has(self, aspect: str) -> bool | None:
        if aspect in self.aspects:
            return True
        if self.lacks is None:
            # A bare number of unknown ABI may well be one of the listed names.
            return None if self.aspects & set(aspects.meanings(aspect).values()) else False
        return False if aspect in self.lacks else None

    def satisfies(self, condition: Condition) -> bool | None:
        """None if that depends on something which is not known."""
        return evaluate(condition, self._holds)

    def _holds(self, leaf: Has | ArchIs) -> bool | None:
        return self.has(leaf.aspect) if isinstance(leaf, Has) else self.architecture in leaf.names

    @property
    def targets(self) -> tuple[str, ...]:
        """The SYCL targets that it can load, the preferred one first."""
        if self.loads:
            return self.loads
        for prefix, targets in _TARGETS_BY_PREFIX.items():
            if self.architecture.startswith(prefix):
                return targets
        known = self.architecture != architectures.UNKNOWN
        types = ("gpu" if "gpu" in self.architecture else "cpu",) if known else self.aspects
        return (*(target for kind, target in _NATIVE_TARGETS.items() if kind in types), "spir64")


def _vendor(architecture: str) -> str:
    prefix = architecture.partition("_")[0]
    return prefix if prefix in ("nvidia", "amd") else "intel"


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
    if architecture not in architectures.VALUES:
        return Device(
            architecture, architecture, frozenset(["gpu"]), frozenset(["cpu", "accelerator"])
        )
    return _profiles(_vendor(architecture))[architecture]


def _architecture(name: str | None) -> str:
    if name is None:
        raise FormatError('architecture is missing; it may be "unknown"')
    full = name if name == architectures.UNKNOWN else architectures.canonical(name)
    if full is None:
        hint = suggestion(name, list(architectures.VALUES))
        raise FormatError(f"unknown architecture {name!r}{hint}")
    return full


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
