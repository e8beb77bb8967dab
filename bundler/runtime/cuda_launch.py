"""Launches on NVIDIA GPUs."""

import ctypes
from collections.abc import Sequence
from functools import partial
from typing import Any

from cuda.bindings import driver

from ...formats.base.region import align
from .arguments import Local, distinct_buffers
from .cuda_driver import activated, call
from .cuda_limits import geometry
from .cuda_module import Module
from .fences import Placed
from .loaded import Adaptor, Form, Launch
from .ranges import Size3

_LOCAL_ALIGNMENT = 128


class Launches:
    """The part of a loaded kernel that takes arguments and launches it."""

    def __init__(self, module: Module, function: Any) -> None:
        self._module, self._function = module, function

    def adaptor(self, value: Any) -> Adaptor | None:
        """Return the adaptor for all values of this one's type, if they are the device's arrays."""
        return None

    def launcher(self, forms: Sequence[Form]) -> Launch:
        """Plan the launches whose arguments have these forms."""
        return partial(_launch, self._module, self._function)


def _launch(
    module: Module,
    function: Any,
    arguments: Sequence[Any],
    total: Size3,
    local: Size3 | None,
    stream: Any,
) -> None:
    number = module.number
    views, places = distinct_buffers(arguments)
    with activated(number) as stack:
        pointers = []
        for view in views:
            pointers.append(call(driver.cuMemAlloc, len(view)))
            stack.callback(driver.cuMemFree, pointers[-1])
            call(driver.cuMemcpyHtoD, pointers[-1], view, len(view))
        values: list[Any] = []
        shared = 0
        for index, argument in enumerate(arguments):
            if isinstance(argument, bytes):
                values.append(ctypes.create_string_buffer(argument))
            elif isinstance(argument, Placed):
                values.append(ctypes.c_uint64(argument.pointer))
            elif isinstance(argument, Local):  # an offset into the one block of shared memory
                values.append(ctypes.c_uint64(shared))
                shared += align(argument.size, _LOCAL_ALIGNMENT)
            else:
                values.append(ctypes.c_uint64(int(pointers[places[index]]) if argument else 0))
        sizes = geometry(number, function, total, local, shared)
        slots = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        call(driver.cuLaunchKernel, function, *sizes, shared, 0, ctypes.addressof(slots), 0)
        call(driver.cuCtxSynchronize)
        for view, pointer in zip(views, pointers, strict=True):
            if not view.readonly:
                call(driver.cuMemcpyDtoH, view, pointer, len(view))
