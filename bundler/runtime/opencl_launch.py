"""Launches on OpenCL devices, in the context and on the queue of their arrays.

OpenCL ties a program to a context, so the driver's binary is loaded into each that is met. Each
load has variables of its own, so a kernel that has any stays in the first context that it runs in.
"""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pyopencl as cl

from ...formats.base.errors import UsageError
from ...formats.base.lazy import cached_property
from . import opencl_driver as driver
from .arguments import Local, distinct_buffers
from .fences import Placed
from .loaded import Adaptor, Form, Launch
from .opencl_arrays import ARRAY, BUFFER, SHARED, adaptor_for, sliced
from .pending import keep_until
from .ranges import Size3

_MAX_CONTEXTS = 8  # an instance keeps its context alive
_POLL_SECONDS = 0.002
_COPIED = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
_COMPLETE = cl.command_execution_status.COMPLETE
_OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE


class _Instance:
    """The kernel, loaded on one device of one context."""

    def __init__(self, context: Any, handle: Any, binary: bytes, name: str) -> None:
        self.context, self.handle, self._name = context, handle, name
        self.program = driver.loaded(context, handle, binary)
        self.kernel = cl.Kernel(self.program, name)

    @cached_property
    def queue(self) -> Any:
        """The queue for work that comes with none."""
        return cl.CommandQueue(self.context, self.handle)

    @cached_property
    def function(self) -> Any:
        """A second kernel object, so that its user's arguments and a launch's stay apart."""
        return cl.Kernel(self.program, self._name)


class Kernel:
    """A built kernel of the device with this `number`. With a `context`, it runs only there."""

    def __init__(
        self,
        name: str,
        binary: bytes,
        spirv: Callable[[], bytes],
        number: int,
        has_state: bool,
        context: Any = None,
    ) -> None:
        self._name, self._binary, self._spirv = name, binary, spirv
        self._number, self._has_state = number, has_state
        self._lock = threading.Lock()
        self._instances: dict[tuple[Any, Any], _Instance] = {}
        self._current: _Instance | None = None
        self._why_settled = ""  # the reason, once it cannot go to another context
        self._early_writes: list[tuple[str, bytes]] = []  # they follow it until then
        self._queue: Any = None  # the last that was used, which belongs to `_current`
        self._is_in_order = True
        self._last_event: Any = None
        self._last_queue: Any = None  # that of `_last_event`; a refused launch may change `_queue`
        if context is not None:
            if not isinstance(context, cl.Context):
                raise UsageError(f"context must be pyopencl's, not a {type(context).__name__}")
            with driver.driver_errors():
                self._enter(context)
            self._why_settled = "it was loaded for another"

    @property
    def function(self) -> Any:
        """The pyopencl kernel, in the context of the load or else of the latest launch."""
        with self._lock, driver.driver_errors():
            function = self._instance().function
            self._settle()
            return function

    @cached_property
    def code(self) -> bytes:
        """The kernel and all that it needs, as one SPIR-V module."""
        return self._spirv()

    def adaptor(self, value: Any) -> Adaptor | None:
        """Return the adaptor for all values of this one's type, if they are the device's arrays."""
        return adaptor_for(value)

    def read_variable(self, name: str, size: int) -> bytes:
        """Return the first bytes of a variable in the code, after all launches so far."""
        data = bytearray(size)
        with self._lock, driver.driver_errors():
            self._copy_variable(name, data, reading=True)
        return bytes(data)

    def write_variable(self, name: str, data: bytes) -> None:
        """Set the first bytes of a variable in the code, after all launches so far."""
        with self._lock, driver.driver_errors():
            self._copy_variable(name, bytearray(data), reading=False)
            if not self._why_settled:
                self._early_writes.append((name, data))

    def _copy_variable(self, name: str, data: bytearray, reading: bool) -> None:
        if self._last_event is not None:
            self._last_event.wait()
        instance = self._instance()
        driver.copy_variable(instance.queue, instance.program, name, data, reading)

    def _instance(self) -> _Instance:
        return self._current or self._enter(driver.own_context(self._number))

    def _settle(self) -> None:
        if self._has_state and not self._why_settled:
            self._why_settled = "its device variables are in another; load it with context="

    def _enter(self, context: Any, handle: Any = None) -> _Instance:
        """Make the instance in a context the current one, on `handle` or on our own device."""
        own = driver.handles()[self._number]
        offered = context.devices if handle is None else [handle]
        if (handle := next((one for one in offered if _root(one) == own), None)) is None:
            raise UsageError(
                f"was built for opencl:{self._number}, but the context or queue is on "
                f"another device, {offered[0].name.strip()}"
            )
        key = context, handle
        if self._why_settled and key not in self._instances:
            raise UsageError(f"cannot run in this context, as {self._why_settled}")
        instance = self._instances.pop(key, None) or _Instance(*key, self._binary, self._name)
        if instance is not self._current:
            self._current, self._queue, self._last_event = instance, None, None
            for name, data in self._early_writes:
                self._copy_variable(name, bytearray(data), reading=False)
        if self._has_state:
            self._instances.clear()
        elif len(self._instances) == _MAX_CONTEXTS:
            del self._instances[next(iter(self._instances))]
        self._instances[key] = instance
        return instance

    def _use(self, queue: Any) -> None:
        """Get ready for launches on a queue."""
        if not isinstance(queue, cl.CommandQueue):
            raise UsageError(f"stream must be a pyopencl queue, not a {type(queue).__name__}")
        self._enter(queue.context, queue.device)
        self._queue, self._is_in_order = queue, not queue.properties & _OUT_OF_ORDER

    def launcher(self, forms: Sequence[Form]) -> Launch:
        """Plan the launches whose arguments have these forms."""

        def having(*kinds: Form) -> list[int]:
            return [index for index, form in enumerate(forms) if form in kinds]

        arrays, owners = having(ARRAY), having(ARRAY, BUFFER)
        plain, others = having(bytes, type(None), BUFFER, SHARED), having(Local, Placed)
        bare = having(BUFFER, SHARED)  # these carry neither a queue nor events
        has_views = memoryview in forms
        always_waits = has_views or Placed in forms

        def launch(arguments: Sequence[Any], total: Size3, local: Size3 | None, queue: Any) -> None:
            if queue is None:
                for index in arrays:
                    if (queue := arguments[index].queue) is not None:
                        break
            if queue is None and bare:  # so nothing could order this after earlier work
                raise UsageError("a pyopencl buffer or SVM pointer has no queue; give stream=")
            waits = always_waits or queue is None
            try:
                with self._lock:
                    if queue is None:
                        if arrays:
                            self._enter(arguments[arrays[0]].context)
                        queue = self._instance().queue
                    if queue is not self._queue:
                        self._use(queue)
                    instance: Any = self._current
                    context, set_argument = instance.context, instance.kernel.set_arg
                    for index in owners:
                        if arguments[index].context != context:
                            raise UsageError("its arrays and its queue must share one context")
                    for index in plain:
                        set_argument(index, arguments[index])
                    # The driver does not hold an argument before the kernel is enqueued.
                    held, earlier = [], []
                    lent = [arguments[index] for index in bare] if bare else []
                    for index in arrays:
                        array = arguments[index]
                        memory = sliced(array, instance.handle) if array.offset else array.base_data
                        set_argument(index, memory)
                        held.append(memory)
                        earlier += array.events
                        if array.queue is not queue or not self._is_in_order:
                            lent.append(array.base_data)
                    for index in others:
                        set_argument(index, _converted(arguments[index]))
                    copies = _copies(instance, arguments) if has_views else ()
                    if (last := self._last_event) is not None:
                        if queue is self._last_queue and self._is_in_order:
                            earlier = [event for event in earlier if event is not last]
                        elif self._has_state:
                            earlier.append(last)
                    # Only a barrier orders the work on memory that carries no events.
                    if is_fenced := bool(bare) and not self._is_in_order:
                        cl.enqueue_barrier(queue)
                    event = self._last_event = cl.enqueue_nd_range_kernel(
                        queue, instance.kernel, total, local, None, earlier or None
                    )
                    self._last_queue = queue
                    if is_fenced:
                        cl.enqueue_barrier(queue)
                    if self._has_state:
                        self._settle()
                    for index in arrays:
                        # It follows all the others. `add_event` would wait once there are many.
                        events = arguments[index].events
                        events[:] = (*filter(_must_stay, events), event) if earlier else (event,)
                for view, buffer in copies:
                    cl.enqueue_copy(queue, view, buffer, wait_for=[event])
                if waits:
                    event.wait()
                elif lent and not all(type(memory) is cl.Buffer for memory in lent):
                    # The driver holds a buffer, but a pool's or shared memory would be reused.
                    keep_until(partial(_poll, event), lent)
            except cl.Error as error:
                raise driver.one_line(error) from None

        return launch


def _poll(event: Any) -> None:
    """Wait for an event. pyopencl's own wait would abort a Python that exits meanwhile."""
    with suppress(cl.Error):
        while event.command_execution_status > _COMPLETE:
            time.sleep(_POLL_SECONDS)


def _must_stay(event: Any) -> bool:
    """Return whether dropping an event would wait, as for a copy that holds host memory."""
    return isinstance(event, cl.NannyEvent) and event.command_execution_status > _COMPLETE


def _converted(argument: Local | Placed) -> Any:
    return cl.LocalMemory(argument.size) if isinstance(argument, Local) else argument.pointer


def _copies(instance: _Instance, arguments: Sequence[Any]) -> list[tuple[memoryview, Any]]:
    """Give the kernel a copy of each host buffer, and return each buffer with its copy."""
    views, places = distinct_buffers(arguments)
    buffers = [cl.Buffer(instance.context, _COPIED, hostbuf=view) for view in views]
    for index, place in places.items():
        instance.kernel.set_arg(index, buffers[place])
    return list(zip(views, buffers, strict=True))


def _root(handle: Any) -> Any:
    """Return the device that this one is a partition of, or else itself."""
    while (parent := handle.parent_device) is not None:
        handle = parent
    return handle
