"""Programs: a kernel built for a live device, cached by content, and ready to launch."""

import hashlib
import json
import threading
from collections.abc import Hashable, Mapping
from functools import cache as once
from importlib.metadata import version
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from ...formats.errors import within
from ...formats.scalars import Slot
from ...formats.sycl import properties
from .. import cache, toolchain
from ..device import Device
from ..model import Image
from ..names import demangle
from ..resolution import Resolution
from .arguments import Extent, Signature, launch_range
from .backends import Built, backend_of
from .bindings import Functions, Request, Transform, request

if TYPE_CHECKING:
    from .backends import Launch

_MAX_IN_MEMORY = 256
_DIGESTS: WeakKeyDictionary[Image, bytes] = WeakKeyDictionary()
_recent: dict[Hashable, "tuple[Built, Program | None]"] = {}
_recent_lock = threading.Lock()


class Program:
    """One kernel on one device, with its own constants, functions and device variables."""

    def __init__(self, wanted: Request, built: Built, device: Device) -> None:
        self.kernel, self.device = wanted.kernel, device
        self.parameters = tuple(built.parameters)
        self._name = demangle(wanted.kernel)
        self._required = wanted.choice.requirements.work_group_size
        self._signature = Signature(
            wanted.images[0], wanted.kernel, built.parameters, built.emulated, built.fixed
        )
        self._launch: Launch = backend_of(device.backend).load(built, wanted.kernel, device)
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"<Program {self._name} on {self.device.name}>"

    def launch(self, items: Extent, *arguments: Any, group: Extent | None = None) -> None:
        """Run over `items` work-items and wait. Writable buffers then hold the results."""
        with within(self._name):
            bound = self._signature.bind(arguments)
            total, local = launch_range(items, group, self._required, self.device)
            with self._lock:
                self._launch(bound, total, local)


def load(
    choice: Resolution,
    *,
    constants: Mapping[str, Any] | None = None,
    functions: Functions | None = None,
    arguments: Mapping[int, Any] | None = None,
    transform: Transform | None = None,
) -> Program:
    """Link and build the chosen images. A choice made for a profile runs on `host`."""
    wanted = request(choice, constants, functions, arguments, transform)
    device = choice.device if choice.device.backend else Device.named("host")
    backend = backend_of(device.backend)
    if transform:  # no key can hold what a function does
        return Program(wanted, backend.build(wanted, device), device)
    key = (device.name, device.source, tuple(map(_digest, wanted.images)), wanted.bindings_key())
    with _recent_lock:
        built, program = _recent.pop(key, (None, None))
    if built is None:
        stored = cache.cached(
            cache.key_of(_versions(), key), lambda: _dump(backend.build(wanted, device))
        )
        built = _restore(stored)
    program = program or Program(wanted, built, device)
    with _recent_lock:
        _recent[key] = built, None if built.has_state else program
        if len(_recent) > _MAX_IN_MEMORY:
            del _recent[next(iter(_recent))]
    return program


def _digest(image: Image) -> bytes:
    if image not in _DIGESTS:
        described = (image.target, image.compile_options, image.link_options, image.sycl_abi)
        digest = hashlib.sha256(repr(described).encode() + properties.build(image.properties))
        for chunk in image.payload.chunks():
            digest.update(chunk)
        _DIGESTS[image] = digest.digest()
    return _DIGESTS[image]


@once
def _versions() -> tuple[object, ...]:
    translator = toolchain.find("llvm-spirv")
    return version("offbin"), version("llvmlite"), translator and toolchain.identity(translator)


def _dump(built: Built) -> bytes:
    fixed = {position: data.hex() for position, data in built.fixed.items()}
    facts = [built.parameters, built.emulated.hex(), fixed, built.has_state]
    return json.dumps(facts).encode() + b"\n" + built.code


def _restore(stored: bytes) -> Built:
    line, _, code = stored.partition(b"\n")
    parameters, emulated, fixed, has_state = json.loads(line)
    values = {int(position): bytes.fromhex(data) for position, data in fixed.items()}
    return Built(
        code, [Slot(*slot) for slot in parameters], bytes.fromhex(emulated), values, has_state
    )
