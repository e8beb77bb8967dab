"""The built-in back end: llvmlite's JIT runs the work-items one after another on this CPU."""

import ctypes
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from ...formats.code.scalars import Contents
from ..ir import bind
from ..ir.module import llvm, machine, retarget
from ..model.image import Image
from ..targets.device import Device
from .arguments import Argument, Local
from .backends import Built, Trial, host_architecture, ir_codes
from .bindings import Request, refuse_undefined
from .fences import Block, Placed, host_block
from .pipeline import build_from_ir
from .ranges import Size3

if TYPE_CHECKING:
    from .backends import Launch

_ASPECTS = ("cpu", "fp16", "fp64", "atomic64", "int64_base_atomics", "int64_extended_atomics")
_MAX_GROUP = 1 << 20
_MAX_LOCAL = 1 << 30  # local memory is ordinary memory here
_ALIGNMENT = 128  # of the widest type, sixteen doubles
_ENTRY = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
_flush_output = ctypes.CDLL(None).fflush  # for a kernel's printf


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


def load(built: Built, kernel: str, device: Device) -> "Launch":
    """Load the object code into this process, and return its launch function."""
    address, library = machine.load_object(built.code, retarget.HOST_ENTRY)
    return partial(_launch, _ENTRY(address), library, built.bound.contents)


def fenced_block(device: Device, least: int) -> AbstractContextManager[Block]:
    """Lend a block of this process's memory between two fences."""
    return host_block(least)


def _launch(
    entry: Any,
    _library: object,
    contents: Sequence[Contents],
    arguments: Sequence[Argument],
    total: Size3,
    local: Size3 | None,
) -> None:
    with ExitStack() as stack:
        values = [_value(stack, *pair) for pair in zip(arguments, contents, strict=True)]
        slots = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        entry(slots, (ctypes.c_uint64 * 6)(*total, *(local or (1, 1, 1))))
    _flush_output(None)


def _value(stack: ExitStack, argument: Argument, contents: Contents) -> Any:
    """Return the C value of an argument.

    A buffer is used in place, unless it is read-only or less aligned than the code assumes.
    """
    if isinstance(argument, bytes):
        return _aligned_copy(argument)
    if argument is None:
        return ctypes.c_void_p()
    if isinstance(argument, Placed):
        return ctypes.c_void_p(argument.pointer)
    if isinstance(argument, Local):
        return ctypes.pointer(_aligned_copy(bytes(argument.size)))
    if not argument.readonly:
        start = ctypes.c_char.from_buffer(argument)
        if ctypes.addressof(start) % contents.alignment == 0:
            return ctypes.pointer(start)
    copy = _aligned_copy(argument)
    if not argument.readonly:
        stack.callback(argument.__setitem__, slice(None), memoryview(copy).cast("B"))
    return ctypes.pointer(copy)


def _aligned_copy(data: bytes | memoryview) -> Any:
    room = bytearray(len(data) + _ALIGNMENT)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(room)) % _ALIGNMENT
    room[start : start + len(data)] = data
    return (ctypes.c_char * len(data)).from_buffer(room, start)
