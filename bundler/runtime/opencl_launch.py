"""Launches on OpenCL devices."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyopencl as cl

from ...formats.base.errors import OffbinError, UnsupportedError
from .arguments import Local, distinct_buffers
from .fences import Placed
from .loaded import Adaptor, Form, Launch
from .ranges import Size3


@contextmanager
def driver_errors() -> Iterator[None]:
    """Turn pyopencl's errors into offbin's."""
    try:
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            yield
    except cl.Error as error:
        raise OffbinError(" ".join(str(error).split())) from None


class Kernel:
    """A kernel that the driver has loaded."""

    def __init__(self, queue: Any, function: Any, code: bytes) -> None:
        self._queue, self.function, self.code = queue, function, code
        self._lock = threading.Lock()

    def adaptor(self, value: Any) -> Adaptor | None:
        """Return the adaptor for all values of this one's type, if they are the device's arrays."""
        return None

    def launcher(self, forms: Sequence[Form]) -> Launch:
        """Plan the launches whose arguments have these forms."""
        return self._launch

    def read_variable(self, name: str, size: int) -> bytes:
        """Return the first bytes of a variable in the code, after all launches so far."""
        raise UnsupportedError("opencl cannot reach a program's variables")

    def write_variable(self, name: str, data: bytes) -> None:
        """Set the first bytes of a variable in the code, after all launches so far."""
        raise UnsupportedError("opencl cannot reach a program's variables")

    def _launch(
        self, arguments: Sequence[Any], total: Size3, local: Size3 | None, stream: Any
    ) -> None:
        queue, kernel = self._queue, self.function
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        with self._lock, driver_errors():
            views, places = distinct_buffers(arguments)
            buffers = [cl.Buffer(queue.context, flags, hostbuf=view) for view in views]
            for index, argument in enumerate(arguments):
                if isinstance(argument, Local):
                    kernel.set_arg(index, cl.LocalMemory(argument.size))
                elif isinstance(argument, Placed):
                    kernel.set_arg(index, argument.pointer)
                else:
                    kernel.set_arg(index, buffers[places[index]] if index in places else argument)
            cl.enqueue_nd_range_kernel(queue, kernel, total, local)
            for view, buffer in zip(views, buffers, strict=True):
                if not view.readonly:
                    cl.enqueue_copy(queue, view, buffer)
            queue.finish()
