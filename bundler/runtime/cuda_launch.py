"""Launches on NVIDIA GPUs."""

import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from types import NoneType
from typing import Any

from cuda.bindings import driver

from ...formats.base.errors import UsageError
from ...formats.base.region import align
from .arguments import Local, distinct_buffers
from .cuda_arrays import LEGACY_STREAM, library_of, protocol_adaptor, stream_handle
from .cuda_driver import activated, call, primary_context
from .cuda_limits import geometry
from .cuda_module import Module
from .cuda_streams import is_capturing, keep_until_done, order
from .fences import Placed
from .loaded import Adaptor, Form, Launch
from .parameters import Parameters
from .plans import MAX_REMEMBERED
from .ranges import Size3

_LOCAL_ALIGNMENT = 128
_Call = tuple[Parameters, tuple[Any, ...]]  # a block, and cuLaunchKernel's arguments with it
_STREAM = 8  # the stream's place among them
_COPIED = frozenset((memoryview, Placed))  # the forms that make a launch wait


class Launches:
    """The part of a loaded kernel that takes arguments and launches it."""

    def __init__(self, module: Module, function: Any) -> None:
        self._module, self._function = module, function
        self._current_streams: dict[Adaptor, Callable[[], int]] = {}
        self._turns = threading.Lock()

    def adaptor(self, value: Any) -> Adaptor | None:
        """Return the adaptor for all values of this one's type, if they are the device's arrays."""
        if library := library_of(value, self._module.number):
            self._current_streams[library.adaptor] = library.current_stream
            return library.adaptor
        return protocol_adaptor(value, self._module.number)

    def launcher(self, forms: Sequence[Form]) -> Launch:
        """Plan the launches whose arguments have these forms."""
        adaptors = {at: form for at, form in enumerate(forms) if isinstance(form, Adaptor)}
        streams = {at: self._current_streams.get(form) for at, form in adaptors.items()}
        currents = list(dict.fromkeys(filter(None, streams.values())))
        lent = [at for at, current in streams.items() if not current]
        launcher = _Launcher(self._module, self._function, forms, currents, lent, self._turns)
        is_plain = len(currents) == 1 and not lent and _COPIED.isdisjoint(forms)
        return launcher.shortcut() if is_plain else launcher.launch


class _Launcher:
    """Launches one list of forms.

    `currents` return the current streams of the arrays' libraries, and `lent` are the positions of
    the arrays that came through a protocol. Launches that copy host buffers take `turns`.
    """

    def __init__(
        self,
        module: Module,
        function: Any,
        forms: Sequence[Form],
        currents: Sequence[Callable[[], int]],
        lent: Sequence[int],
        turns: AbstractContextManager[Any],
    ) -> None:
        self._module, self._function, self._turns = module, function, turns
        self._currents, self._lent = currents, lent
        self._copies = not _COPIED.isdisjoint(forms)
        self._has_arrays = bool(currents or lent)
        self._locals = [at for at, form in enumerate(forms) if form is Local]
        self._nulls = [at for at, form in enumerate(forms) if form is NoneType]
        self._geometry = lru_cache(MAX_REMEMBERED)(partial(geometry, module.number, function))
        self._spare: list[Parameters] = []  # a launch takes one, so threads need no lock

    def shortcut(self) -> Launch:
        """Return the launch for one library's arrays, where a repeat is one call of the driver.

        The right context is nearly always current, and the driver refuses the launch if it is not.
        """
        (current,), plain = self._currents, self._plain if self._locals or self._nulls else None
        submit, ask_if_capturing = driver.cuLaunchKernel, driver.cuStreamIsCapturing
        calls: dict[Hashable, _Call] = {}

        def launch(values: list[Any], total: Size3, local: Size3 | None, given: Any) -> None:
            stream = current() if given is None else stream_handle(given)
            numbers, shared = plain(values) if plain else (values, 0)
            made = calls.pop(key := (total, local, shared, stream), None)  # other threads miss it
            if made:
                parameters, arguments = made
                parameters.pack(*numbers)
                is_unusual = stream > LEGACY_STREAM and any(ask_if_capturing(arguments[_STREAM]))
                if is_unusual or submit(*arguments)[0]:
                    made = None
            if not made:
                self.launch(values, total, local, given)
                made = self._call(
                    Parameters(numbers), total, local, shared, stream or LEGACY_STREAM
                )
                if len(calls) >= MAX_REMEMBERED:
                    calls.clear()
            calls[key] = made

        return launch

    def launch(self, values: list[Any], total: Size3, local: Size3 | None, given: Any) -> None:
        """Launch any arguments on the `given` stream, or else on that of the arrays."""
        if int(call(driver.cuCtxGetCurrent)) == int(primary_context(self._module.number)):
            self._launch_in_context(values, total, local, given)
            return
        with activated(self._module.number):
            self._launch_in_context(values, total, local, given)

    def _launch_in_context(
        self, values: list[Any], total: Size3, local: Size3 | None, given: Any
    ) -> None:
        lent = [values[at] for at in self._lent]
        for at, array in zip(self._lent, lent, strict=True):
            values[at] = array.address
        if given is None:
            first = [current() or LEGACY_STREAM for current in self._currents]
        else:
            first = [stream_handle(given)]
        streams = dict.fromkeys([*first, *(array.stream for array in lent if array.stream)])
        stream, *others = streams or [LEGACY_STREAM]
        captured = any(map(is_capturing, streams if given is None else first))
        waits = self._copies or (given is None and not self._has_arrays)
        if captured and waits:
            raise UsageError("a graph is being captured, and cannot hold a copy of a host buffer")
        if captured and others and given is None:
            raise UsageError(
                "a graph is being captured, but the arrays' streams differ; give stream="
            )
        if others and not captured:  # a graph cannot wait for work outside it
            order(others, [stream])
        if waits:
            with self._turns:
                self._copy_and_wait(values, total, local, stream)
            return
        self._module.expect_pending_work()
        if captured:
            self._module.pin()
        self._enqueue(values, total, local, stream)
        if others and not captured:
            order([stream], others)
        if lent and not captured:
            keep_until_done(self._module.number, stream, lent)

    def _copy_and_wait(
        self, values: list[Any], total: Size3, local: Size3 | None, stream: int
    ) -> None:
        views, places = distinct_buffers(values)
        pointers = []
        try:
            for view in views:
                pointers.append(int(call(driver.cuMemAlloc, len(view))))
                call(driver.cuMemcpyHtoDAsync, pointers[-1], view, len(view), stream)
            for at, value in enumerate(values):
                if at in places:
                    values[at] = pointers[places[at]]
                elif isinstance(value, Placed):
                    values[at] = value.pointer
            self._enqueue(values, total, local, stream)
            call(driver.cuStreamSynchronize, stream)
            for view, pointer in zip(views, pointers, strict=True):
                call(driver.cuMemcpyDtoH, view, pointer, len(view))
        finally:
            for pointer in pointers:
                driver.cuMemFree(pointer)

    def _enqueue(self, values: list[Any], total: Size3, local: Size3 | None, stream: int) -> None:
        numbers, shared = self._plain(values)
        try:
            parameters = self._spare.pop()
        except IndexError:
            parameters = Parameters(numbers)
        parameters.pack(*numbers)
        call(driver.cuLaunchKernel, *self._call(parameters, total, local, shared, stream)[1])
        self._spare.append(parameters)

    def _call(
        self, parameters: Parameters, total: Size3, local: Size3 | None, shared: int, stream: int
    ) -> _Call:
        sizes, handle = self._geometry(total, local, shared), driver.CUstream(stream)
        return parameters, (self._function, *sizes, shared, handle, parameters.address, 0)

    def _plain(self, values: list[Any]) -> tuple[list[Any], int]:
        """Return the values with numbers for null and local memory, and the size of the latter."""
        plain, shared = values.copy(), 0
        for at in self._locals:  # each is an offset into the one block of shared memory
            plain[at] = shared
            shared += align(values[at].size, _LOCAL_ALIGNMENT)
        for at in self._nulls:
            plain[at] = 0
        return plain, shared
