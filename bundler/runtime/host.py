"""The built-in back end: llvmlite's JIT runs the work-items one after another on this CPU."""

import ctypes
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any

from ...formats.base.errors import UnsupportedError
from ..ir import bind
from ..ir.module import llvm, machine, retarget
from ..model.image import Image
from ..targets.device import Device
from .backends import Built, Trial, host_architecture, ir_codes
from .bindings import Request, refuse_undefined
from .fences import Block, host_block
from .host_launch import Launches
from .pipeline import build_from_ir

_ASPECTS = ("cpu", "fp16", "fp64", "atomic64", "int64_base_atomics", "int64_extended_atomics")
_MAX_GROUP = 1 << 20
_MAX_LOCAL = 1 << 30  # local memory is ordinary memory here


@cache
def devices() -> list[Device]:
    """Return the one device of this back end, which is this machine's CPU."""
    triple, processor, features = machine.host_processor()
    wide = [name for name in ("avx2", "avx512f", "sve") if f"+{name}" in features.split(",")]
    return [
        Device(
            "host",
            host_architecture(),
            frozenset(_ASPECTS),
            sub_group_sizes=(1,),
            max_work_group_size=_MAX_GROUP,
            local_memory_size=_MAX_LOCAL,
            source=" ".join([f"LLVM's JIT on {triple}, {processor}", *wide]),
            backend="host",
            loads=("spir64_x86_64", "spir64"),
            codes=ir_codes(),
        )
    ]


def identity() -> object:
    """Return the processor's triple, name and features, which the code is tuned for."""
    return machine.host_processor()


def build(wanted: Request, device: Device) -> Built:
    """Bind the kernel, and compile it to object code for this CPU."""
    return Built(*build_from_ir(wanted, partial(_compile, wanted.kernel)))


def _compile(kernel: str, text: str) -> bytes:
    module = bind.read([("the bound module", text.encode())])
    source = llvm.Source(
        "the module for the host",
        retarget.for_host(module, bind.kernel_of(module, kernel).key).encode,
    )
    compiler = machine.Compiler(source, retarget.HOST_ENTRY, machine.host_processor())
    compiler.optimize()
    refuse_undefined(compiler.undefined(retarget.HOST_FUNCTIONS), "host")
    return compiler.object_code()


def is_built_whole(images: Sequence[Image]) -> bool:
    """Return False, as each kernel is compiled by itself."""
    return False


def trial(wanted: Request, kernels: Sequence[str], device: Device) -> Trial:
    """Compile the kernel. Nothing is loaded, and LLVM has no log but its error."""
    build(wanted, device)
    return Trial({})


class Kernel(Launches):
    """A kernel whose object code is loaded into this process."""

    def __init__(self, built: Built) -> None:
        symbols = [variable.symbol for variable in built.bound.variables or ()]
        entry, self._symbols = machine.load_object(built.code, retarget.HOST_ENTRY, *symbols)
        super().__init__(entry, self._symbols, built.bound.contents)
        self.code = built.code

    @property
    def function(self) -> Any:
        """Nothing: there is no driver whose object it could be."""
        raise UnsupportedError("host has no function to hand over")

    def read_variable(self, name: str, size: int) -> bytes:
        """Return the first bytes of a variable in the code, after all launches so far."""
        with self._turns:
            return ctypes.string_at(self._symbols[name], size)

    def write_variable(self, name: str, data: bytes) -> None:
        """Set the first bytes of a variable in the code, after all launches so far."""
        with self._turns:
            ctypes.memmove(self._symbols[name], data, len(data))


def load(built: Built, kernel: str, device: Device) -> Kernel:
    """Load the object code into this process."""
    return Kernel(built)


def fenced_block(device: Device, least: int) -> AbstractContextManager[Block]:
    """Lend a block of this process's memory between two fences."""
    return host_block(least)
