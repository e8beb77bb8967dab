"""The protocol that each back end's module follows, and the live devices."""

from __future__ import annotations

import platform
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ...formats.base.errors import UnsupportedError, UsageError
from ...formats.sycl import architectures
from ..system import toolchain
from ..targets.device import BACKENDS, Device

if TYPE_CHECKING:
    from .arguments import Argument, Size3
    from .bindings import Request
    from .fences import Block
    from .pipeline import Bound

    # Runs the kernel to its end, and copies writable buffers back.
    Launch = Callable[[Sequence[Argument], Size3, Size3 | None], None]


class Built(NamedTuple):
    """A kernel for one device. It holds no live object, so it can be cached on disk."""

    code: bytes
    bound: Bound


class Backend(Protocol):
    def devices(self) -> list[Device]:
        """In order. `source` names the hardware and the driver, and so enters the cache's key."""

    def identity(self) -> object:
        """What else decides the code that it builds."""

    def build(self, wanted: Request, device: Device) -> Built: ...

    def load(self, built: Built, kernel: str, device: Device) -> Launch: ...

    def fenced_block(self, device: Device, least: int) -> AbstractContextManager[Block]:
        """Give at least this much of the device's memory, with nothing mapped around it."""


def backend_of(name: str) -> Backend:
    try:
        return import_module(f".{name}", __package__)
    except ImportError as error:
        raise UnsupportedError(
            f"the {name} back end needs the package {error.name}; install offbin's extra [{name}]"
        ) from None


def host_architecture() -> str:
    return "x86_64" if platform.machine().lower() in ("x86_64", "amd64") else architectures.UNKNOWN


def ordinal(device: Device) -> int:
    return int(device.name.partition(":")[2] or 0)


def probed(name: str, architecture: str, aspects: Mapping[str, bool], **facts: Any) -> Device:
    """A live device. The aspects that the driver was not asked for come from its profile."""
    known = architecture != architectures.UNKNOWN
    base = Device.named(architecture) if known else Device(name, lacks=frozenset())
    present = {aspect for aspect, answer in aspects.items() if answer}
    return replace(
        base,
        name=name,
        aspects=base.aspects.difference(aspects) | present,
        lacks=(base.lacks or frozenset()).union(aspects) - present,
        backend=name.partition(":")[0],
        **facts,
    )


def ir_codes() -> tuple[str, ...]:
    """What a back end that starts from LLVM IR can take."""
    return ("bitcode", "ir", "spirv") if toolchain.find("llvm-spirv") else ("bitcode", "ir")


def live_devices() -> list[Device]:
    """Those of every back end that is installed."""
    found = []
    for name in BACKENDS:
        try:
            found += backend_of(name).devices()
        except UnsupportedError:
            continue
    return found


def live_device(name: str) -> Device:
    backend = name.partition(":")[0]
    devices = backend_of(backend).devices()
    for device in devices:
        if name in (device.name, backend):
            return device
    have = ", ".join(device.name for device in devices) or "no device, or no driver"
    raise UsageError(f"there is no device {name}; {backend} has {have}")
