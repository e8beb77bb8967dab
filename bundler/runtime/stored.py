"""Built kernels in the disk cache, under a key that holds all that decides their code."""

import hashlib
import json
from collections.abc import Hashable
from weakref import WeakKeyDictionary

from ...formats.code.declared import Declared, Storage
from ...formats.code.scalars import Contents, Slot
from ...formats.sycl import properties
from ..ir.module import machine
from ..model.image import Image
from ..system import cache, toolchain
from ..targets.device import Device
from .backends import Backend, Built
from .bindings import Request
from .pipeline import Bound

_DIGESTS: WeakKeyDictionary[Image, bytes] = WeakKeyDictionary()


def key_for(wanted: Request, device: Device) -> Hashable:
    """Return what tells one build from another within a process."""
    return device.name, device.source, tuple(map(_digest, wanted.images)), wanted.bindings_key()


def built(key: Hashable, wanted: Request, backend: Backend, device: Device) -> Built:
    """Return the kernel from the disk cache, after building it if it is not there."""
    translator = toolchain.find("llvm-spirv")
    tools = machine.VERSION, backend.identity(), translator and toolchain.identity(translator)
    whole_key = cache.key_of(cache.own_version(), tools, key)
    return _restore(cache.cached(whole_key, lambda: _dump(backend.build(wanted, device))))


def _digest(image: Image) -> bytes:
    if image not in _DIGESTS:
        described = (image.target, image.compile_options, image.link_options, image.sycl_abi)
        digest = hashlib.sha256(repr(described).encode() + properties.build(image.properties))
        for chunk in image.payload.chunks():
            digest.update(chunk)
        _DIGESTS[image] = digest.digest()
    return _DIGESTS[image]


def _dump(built: Built) -> bytes:
    return json.dumps(built.bound, default=bytes.hex).encode() + b"\n" + built.code


def _restore(stored: bytes) -> Built:
    line, _, code = stored.partition(b"\n")
    parameters, emulated, fixed, has_state, absent, uses, *source = json.loads(line)
    declared, names, variables, positions = source
    values = {int(position): bytes.fromhex(data) for position, data in fixed.items()}
    slots = [Slot(*slot) for slot in parameters]
    contents = [Contents(tuple(Slot(*slot) for slot in types), *rest) for types, *rest in uses]
    storages = variables and [
        Storage(name, symbol, size, tuple(Slot(*slot) for slot in numbers), is_constant)
        for name, symbol, size, numbers, is_constant in variables
    ]
    recorded = [Declared(*one) for one in declared], list(map(tuple, names)), storages, positions
    bound = Bound(slots, bytes.fromhex(emulated), values, has_state, absent, contents, *recorded)
    return Built(code, bound)
