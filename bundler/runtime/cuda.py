"""The CUDA back end: IR is compiled to PTX by llvmlite; PTX and cubins are loaded as they are."""

import ctypes
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache, partial
from itertools import count
from typing import TYPE_CHECKING, Any

from cuda.bindings import driver

from ...formats.errors import OffbinError, UnsupportedError
from ...formats.scalars import LOCAL, UNTYPED, Slot
from ...formats.sycl import architectures
from ..device import Device
from .arguments import Argument, Size3, distinct_buffers
from .backends import Built, ir_codes, ordinal, probed
from .bindings import Request
from .link import build_from_ir, set_constants
from .ptx import to_ptx

if TYPE_CHECKING:
    from .backends import Launch

_READY = ("ptx", "elf", "fatbin")
_DEFAULT_GROUP = 256


def _call(function: Any, *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise OffbinError(f"{function.__name__} failed: {status.name}")
    return results[0] if len(results) == 1 else results


@cache
def devices() -> list[Device]:
    try:
        _call(driver.cuInit, 0)
    except (OffbinError, RuntimeError, OSError):  # no driver, or no GPU
        return []
    return list(map(_describe, range(_call(driver.cuDeviceGetCount))))


def _attribute(number: int, name: str) -> int:
    key = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(_call(driver.cuDeviceGetAttribute, key, _call(driver.cuDeviceGet, number)))


def _sm(number: int) -> int:
    major, minor = (_attribute(number, f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
    return major * 10 + minor


def _describe(number: int) -> Device:
    model = _call(driver.cuDeviceGetName, 256, _call(driver.cuDeviceGet, number)).partition(b"\0")[
        0
    ]
    sm = _sm(number)
    return probed(
        f"cuda:{number}",
        architectures.canonical(f"sm_{sm}") or architectures.UNKNOWN,
        {"gpu": True, "cpu": False, "accelerator": False, "fp64": True, "fp16": sm >= 53},
        sub_group_sizes=(_attribute(number, "WARP_SIZE"),),
        max_work_group_size=_attribute(number, "MAX_THREADS_PER_BLOCK"),
        max_work_item_sizes=tuple(_attribute(number, f"MAX_BLOCK_DIM_{axis}") for axis in "XYZ"),
        source=f"{model.decode()}, sm_{sm}, CUDA driver {_call(driver.cuDriverGetVersion)}",
        loads=("nvptx64", "spir64"),
        codes=(*_READY, *ir_codes()),
    )


@cache
def _context(number: int) -> Any:
    return _call(driver.cuDevicePrimaryCtxRetain, _call(driver.cuDeviceGet, number))


def _activated(number: int) -> ExitStack:
    """The caller's own context, such as PyTorch's, comes back afterwards."""
    _call(driver.cuCtxPushCurrent, _context(number))
    stack = ExitStack()
    stack.callback(driver.cuCtxPopCurrent)
    return stack


def build(wanted: Request, device: Device) -> Built:
    main = wanted.images[0]
    if main.code not in _READY or wanted.edits_ir or len(wanted.images) > 1:
        code, bound = build_from_ir(wanted, partial(to_ptx, wanted.kernel, _sm(ordinal(device))))
        if any(parameter.kind == LOCAL for parameter in bound.parameters):
            raise UnsupportedError("cuda cannot pass local memory as an argument")
        return Built(code, bound.parameters, bound.emulated, bound.fixed, bound.has_state)
    code, emulated = set_constants(wanted, main)
    with _activated(ordinal(device)) as stack:
        module = _call(driver.cuModuleLoadData, code + b"\0")
        stack.callback(driver.cuModuleUnload, module)
        function = _call(driver.cuModuleGetFunction, module, wanted.kernel.encode())
        sizes = []
        for index in count():
            status, _, size = driver.cuFuncGetParamInfo(function, index)
            if status != driver.CUresult.CUDA_SUCCESS:
                break
            sizes.append(size)
    return Built(code, [Slot(UNTYPED, size) for size in sizes], emulated, {}, has_state=True)


def load(built: Built, kernel: str, device: Device) -> "Launch":
    with _activated(ordinal(device)):
        module = _call(driver.cuModuleLoadData, built.code + b"\0")
        launch = partial(
            _launch, ordinal(device), _call(driver.cuModuleGetFunction, module, kernel.encode())
        )
    weakref.finalize(launch, driver.cuModuleUnload, module).atexit = False
    return launch


def _launch(
    number: int, function: Any, arguments: Sequence[Argument], total: Size3, local: Size3 | None
) -> None:
    widest = max(size for size in range(1, _DEFAULT_GROUP + 1) if total[0] % size == 0)
    block = local or (widest, 1, 1)
    views, places = distinct_buffers(arguments)
    with _activated(number) as stack:
        pointers = []
        for view in views:
            pointers.append(_call(driver.cuMemAlloc, len(view)))
            stack.callback(driver.cuMemFree, pointers[-1])
            _call(driver.cuMemcpyHtoD, pointers[-1], view, len(view))
        values = [
            ctypes.create_string_buffer(argument)
            if isinstance(argument, bytes)
            else ctypes.c_uint64(int(pointers[places[index]]) if index in places else 0)
            for index, argument in enumerate(arguments)
        ]
        slots = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        grid = [size // each for size, each in zip(total, block, strict=True)]
        _call(driver.cuLaunchKernel, function, *grid, *block, 0, 0, ctypes.addressof(slots), 0)
        _call(driver.cuCtxSynchronize)
        for view, pointer in zip(views, pointers, strict=True):
            if not view.readonly:
                _call(driver.cuMemcpyDtoH, view, pointer, len(view))
