"""The built-in back end: llvmlite's JIT runs the work-items one after another on this CPU."""

import ctypes
import platform
from collections.abc import Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from ...formats.sycl import architectures
from ..device import Device
from ..ir import bind
from ..ir.module import llvm, machine, retarget
from .arguments import Argument, Local, Size3
from .backends import Built, ir_codes
from .bindings import Request
from .link import build_from_ir, refuse_undefined

if TYPE_CHECKING:
    from .backends import Launch

_ASPECTS = ("cpu", "fp16", "fp64", "atomic64", "int64_base_atomics", "int64_extended_atomics")
_MAX_GROUP = 1 << 20
_ENTRY = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)


@cache
def devices() -> list[Device]:
    triple, processor, features = machine.host_processor()
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    wide = [name for name in ("avx2", "avx512f", "sve") if f"+{name}" in features.split(",")]
    return [
        Device(
            "host",
            "x86_64" if x86 else architectures.UNKNOWN,
            frozenset(_ASPECTS),
            sub_group_sizes=(1,),
            max_work_group_size=_MAX_GROUP,
            source=" ".join([f"LLVM's JIT on {triple}, {processor}", *wide]),
            backend="host",
            loads=("spir64_x86_64", "spir64"),
            codes=ir_codes(),
        )
    ]


def build(wanted: Request, device: Device) -> Built:
    code, bound = build_from_ir(wanted, partial(_compile, wanted.kernel))
    return Built(code, bound.parameters, bound.emulated, bound.fixed, bound.has_state)


def _compile(kernel: str, text: str) -> bytes:
    module = bind.read([("the bound module", text.encode())])
    source = llvm.Source(
        "the module for the host",
        retarget.for_host(module, bind.kernel_of(module, kernel).key).encode,
    )
    compiler = machine.Compiler(source, retarget.HOST_ENTRY, machine.host_processor())
    compiler.optimize()
    refuse_undefined(compiler, "host", retarget.HOST_FUNCTIONS)
    return compiler.object_code()


def load(built: Built, kernel: str, device: Device) -> "Launch":
    address, library = machine.load_object(built.code, retarget.HOST_ENTRY)
    return partial(_launch, _ENTRY(address), library)


def _launch(
    entry: Any, _library: object, arguments: Sequence[Argument], total: Size3, local: Size3 | None
) -> None:
    memory = list(map(_memory, arguments))
    values = [
        block if isinstance(argument, bytes) else ctypes.c_void_p(block and ctypes.addressof(block))
        for argument, block in zip(arguments, memory, strict=True)
    ]
    slots = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    entry(slots, (ctypes.c_uint64 * 6)(*total, *(local or (1, 1, 1))))


def _memory(argument: Argument) -> Any:
    if argument is None:
        return None
    if isinstance(argument, Local):
        return ctypes.create_string_buffer(argument.size)
    array = ctypes.c_char * len(argument)
    in_place = isinstance(argument, memoryview) and not argument.readonly
    return array.from_buffer(argument) if in_place else array.from_buffer_copy(argument)
