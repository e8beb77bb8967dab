"""The protocol that each back end's module follows, and the live devices."""

from __future__ import annotations

import platform
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ...formats.base.errors import UnsupportedError, UsageError
from ...formats.sycl import architectures
from ..system import toolchain
from ..targets.device import Device

if TYPE_CHECKING:
    from ..model.image import Image
    from .bindings import Request
    from .fences import Block
    from .loaded import Loaded
    from .pipeline import Bound


class Built(NamedTuple):
    """A kernel for one device. It holds no live object, so it can be cached on disk."""

    code: bytes
    bound: Bound


class Trial(NamedTuple):
    """What came of building some images without a launch.

    Attributes:
        failures: why each kernel that did not build failed, in one line.
        log: what the driver's compiler wrote.
    """

    failures: Mapping[str, str]
    log: str = ""


class Backend(Protocol):
    """The functions that the module of each back end has."""

    def devices(self) -> list[Device]:
        """Return the devices that are present, in order.

        Each one's `source` names the hardware and the driver, and so enters the cache's key.
        """

    def identity(self) -> object:
        """Return whatever else decides the code that `build` makes, for the cache's key."""

    def build(self, wanted: Request, device: Device) -> Built:
        """Bind the kernel, and compile it for the device."""

    def is_built_whole(self, images: Sequence[Image]) -> bool:
        """Return whether one build of these images serves all their kernels."""

    def trial(self, wanted: Request, kernels: Sequence[str], device: Device) -> Trial:
        """Build the images, and look up each of `kernels`, which are one unless built whole."""

    def load(self, built: Built, kernel: str, device: Device) -> Loaded:
        """Load built code onto the device."""

    def fenced_block(self, device: Device, least: int) -> AbstractContextManager[Block]:
        """Lend at least `least` bytes of the device's memory, with nothing mapped around them."""


def _host() -> Backend:
    from . import host

    return host


def _opencl() -> Backend:
    from . import opencl

    return opencl


def _cuda() -> Backend:
    from . import cuda

    return cuda


# Each is imported on first use, as its library is slow to load and may not be installed.
_BACKENDS: dict[str, Callable[[], Backend]] = {"host": _host, "opencl": _opencl, "cuda": _cuda}


def backend_of(name: str) -> Backend:
    """Return the back end of this name. Raises UnsupportedError if its package is missing."""
    if name not in _BACKENDS:
        raise UsageError(f"there is no back end {name}; choose {', '.join(_BACKENDS)}")
    try:
        return _BACKENDS[name]()
    except ImportError as error:
        raise UnsupportedError(
            f"the {name} back end cannot import {error.name}; install offbin's extra [{name}]"
        ) from None


def host_architecture() -> str:
    """Return SYCL's name for this machine's architecture, which is "unknown" except on x86-64."""
    from ...formats.elf.machines import machine_named

    machine = machine_named(platform.machine())
    return (machine and architectures.canonical(machine.name)) or architectures.UNKNOWN


def ordinal(device: Device) -> int:
    """Return a live device's number within its back end: 1 for `cuda:1`."""
    return int(device.name.partition(":")[2] or 0)


def probed(name: str, architecture: str, aspects: Mapping[str, bool], **facts: Any) -> Device:
    """Return a live device with the driver's answers. Other aspects come from its profile."""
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
    """Return the kinds of code that a back end which starts from LLVM IR can take."""
    return ("bitcode", "ir", "spirv") if toolchain.find("llvm-spirv") else ("bitcode", "ir")


def live_devices() -> list[Device]:
    """List the devices of this machine on which `load()` can run kernels.

    Returns:
        The device `host`, which is this CPU, and then each OpenCL and CUDA device. If the Python
        package or the driver for OpenCL or CUDA is missing, those devices are left out.
    """
    found = []
    for name in _BACKENDS:
        try:
            found += backend_of(name).devices()
        except UnsupportedError:
            continue
    return found


def live_device(name: str) -> Device:
    """Return the live device with a name such as `cuda:1`. A bare `cuda` is its first device."""
    backend = name.partition(":")[0]
    devices = backend_of(backend).devices()
    for device in devices:
        if name in (device.name, backend):
            return device
    have = ", ".join(device.name for device in devices) or "no device, or no driver"
    raise UsageError(f"there is no device {name}; {backend} has {have}")
