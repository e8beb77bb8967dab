"""Programs: a kernel built for a live device, cached by content, and ready to launch."""

import hashlib
import json
import threading
from collections.abc import Hashable, Mapping, Sequence
from contextlib import ExitStack
from functools import cache as once
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from ...formats.base.errors import UsageError, within
from ...formats.code.scalars import Contents, Slot
from ...formats.sycl import properties
from ..ir.module import machine
from ..model import Image
from ..model.names import demangle
from ..resolving.resolution import Resolution
from ..system import cache, toolchain
from ..targets.device import Device
from . import fences
from .arguments import Extent, Local, Signature, launch_range
from .backends import Backend, Built, backend_of
from .bindings import Functions, Request, Transform, request
from .buffers import replace_read_only
from .pipeline import Bound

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
        bound = built.bound
        self.parameters = tuple(bound.parameters)
        self._name = demangle(wanted.kernel)
        self._required = wanted.choice.requirements.work_group_size
        self._signature = Signature(
            wanted.images[0],
            wanted.kernel,
            bound.parameters,
            bound.contents,
            bound.emulated,
            bound.fixed,
        )
        self._alignments = [contents.alignment for contents in bound.contents]
        self._launch: Launch = backend_of(device.backend).load(built, wanted.kernel, device)
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"<Program {self._name} on {self.device.name}>"

    def launch(self, items: Extent, *arguments: Any, group: Extent | None = None) -> None:
        """Run the kernel over `items` work-items, and wait. Writable buffers then hold the results.

        `arguments` are those of the source, or only those that the compiler kept. `group` is the
        work-group size. Raises a UsageError if an argument or the range does not suit the kernel,
        or if the kernel writes to a read-only buffer.
        """
        with within(self._name):
            bound = self._signature.bind(arguments)
            total, local = launch_range(items, group, self._required, self.device)
            stand_ins = replace_read_only(bound)
            with self._lock:
                self._launch(bound, total, local)
            for position, before, memory in stand_ins:
                if memory != before:
                    number = self._signature.numbers(len(arguments)).get(position, len(arguments))
                    raise UsageError(
                        f"argument {number}: is read-only, but the kernel writes to it"
                    )

    def launch_fenced(
        self, side: fences.Side, items: Extent, arguments: Sequence[Any], group: Extent | None
    ) -> None:
        """Launch with one side of each buffer, which must be writable, against unmapped memory.

        A kernel that crosses it ends the process or the device's context, so only `supervised`
        calls this.
        """
        backend = backend_of(self.device.backend)
        with within(self._name), ExitStack() as stack:
            bound = self._signature.bind(arguments)
            total, local = launch_range(items, group, self._required, self.device)
            for position, number in self._signature.numbers(len(arguments)).items():
                view, alignment = bound[position], self._alignments[position]
                if isinstance(view, Local) and self.device.backend == "host":
                    view = memoryview(bytearray(view.size))  # there it is ordinary memory
                if isinstance(view, memoryview):
                    block = stack.enter_context(backend.fenced_block(self.device, len(view)))
                    place = fences.placed(view, number, block, side, alignment)
                    bound[position] = stack.enter_context(place)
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
    if transform is not None:  # no key can hold what a function does
        built = backend.build(wanted, device)
        program = Program(wanted, built, device)
    else:
        built, program = _cached(wanted, backend, device)
    wanted.warn_of_unused(built.bound.absent)
    return program


def _cached(wanted: Request, backend: Backend, device: Device) -> tuple[Built, Program]:
    """A program that has device variables shares its code, and nothing else."""
    key = (device.name, device.source, tuple(map(_digest, wanted.images)), wanted.bindings_key())
    built, program = _recent.get(key, (None, None))
    if built is None:
        translator = toolchain.find("llvm-spirv")
        tools = _own_version(), backend.identity(), translator and toolchain.identity(translator)
        stored = cache.cached(
            cache.key_of(tools, key), lambda: _dump(backend.build(wanted, device))
        )
        built = _restore(stored)
    program = program or Program(wanted, built, device)
    with _recent_lock:
        _recent.pop(key, None)
        _recent[key] = built, None if built.bound.has_state else program
        if len(_recent) > _MAX_IN_MEMORY:
            del _recent[next(iter(_recent))]
    return built, program


def _digest(image: Image) -> bytes:
    if image not in _DIGESTS:
        described = (image.target, image.compile_options, image.link_options, image.sycl_abi)
        digest = hashlib.sha256(repr(described).encode() + properties.build(image.properties))
        for chunk in image.payload.chunks():
            digest.update(chunk)
        _DIGESTS[image] = digest.digest()
    return _DIGESTS[image]


@once
def _own_version() -> tuple[object, ...]:
    """By the files, which also tell an edited copy from its release."""
    bundler = Path(__file__).parents[1]
    patterns = ("ir/**/*.py", "runtime/*.py", "model/*.py", "../formats/**/*.py")
    states = (path.stat() for pattern in patterns for path in sorted(bundler.glob(pattern)))
    return machine.VERSION, [(state.st_size, state.st_mtime_ns) for state in states]


def _dump(built: Built) -> bytes:
    return json.dumps(built.bound, default=bytes.hex).encode() + b"\n" + built.code


def _restore(stored: bytes) -> Built:
    line, _, code = stored.partition(b"\n")
    parameters, emulated, fixed, has_state, absent, uses = json.loads(line)
    values = {int(position): bytes.fromhex(data) for position, data in fixed.items()}
    slots = [Slot(*slot) for slot in parameters]
    contents = [Contents(tuple(Slot(*slot) for slot in types), *rest) for types, *rest in uses]
    return Built(code, Bound(slots, bytes.fromhex(emulated), values, has_state, absent, contents))
