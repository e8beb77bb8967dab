"""One launch in a process of its own, where an overrun or a crash is only an error."""

import copy
import ctypes
import os
import warnings
from array import array
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ...formats.base.errors import OffbinError
from ..resolving.resolution import Resolution
from ..system.isolate import CrashError, isolated
from .arguments import Local
from .fences import Side
from .fresh import end_with_parent, without_drivers
from .load import Program, load
from .ranges import Extent


class Given(NamedTuple):
    """An argument, with its name if it has one, and the shape of a buffer that is not flat."""

    value: Any
    name: str = ""
    shape: tuple[int, ...] = ()


class Outcome(NamedTuple):
    """The name of the device that ran a kernel, and the buffers that it left."""

    device: str
    buffers: "list[array[Any]]"


def run_supervised(
    choose: Callable[[], Resolution],
    bindings: Mapping[str, Any],
    items: Extent,
    arguments: Sequence[Given],
    group: Extent | None,
) -> Outcome:
    """Load and launch a kernel, and return the `array` buffers among its arguments afterwards.

    `choose`, which must pickle, is called in the new process, because a driver does not survive a
    fork. The kernel runs twice, as a buffer can lie against unmapped memory at only one end at a
    time. Raises an OffbinError if the kernel leaves a buffer or crashes.
    """
    job = partial(_run_in_worker, choose, bindings, items, arguments, group)
    outcome, messages = without_drivers(job)
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return outcome


def _run_in_worker(
    choose: Callable[[], Resolution],
    bindings: Mapping[str, Any],
    items: Extent,
    arguments: Sequence[Given],
    group: Extent | None,
) -> tuple[Outcome, list[Warning | str]]:
    def launch_twice() -> Outcome:
        choice = choose()
        values = [one.value for one in arguments]
        again = [
            one._replace(value=copy.copy(one.value)) if isinstance(one.value, array) else one
            for one in arguments
        ]
        program = load(choice, **bindings)
        _launch(program, Side.END, items, arguments, group)
        if any(isinstance(one, array | Local) for one in values):
            # Nothing of the second run may show, and it starts from fresh device variables.
            ctypes.CDLL(None).fflush(None)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            warnings.simplefilter("ignore")
            _launch(load(choice, **bindings), Side.START, items, again, group)
        return Outcome(program.device.name, [one for one in values if isinstance(one, array)])

    def work() -> tuple[Outcome, list[Warning | str]]:
        end_with_parent()
        with warnings.catch_warnings(record=True) as caught:
            try:
                return launch_twice(), [warning.message for warning in caught]
            except CrashError as error:  # of the compiler, so it is not the kernel's fault
                raise OffbinError(str(error)) from None

    try:
        return isolated(work, culprit="the kernel")
    except CrashError as error:
        raise CrashError(f"{error}; check that each buffer is large enough for the range") from None


def _launch(
    program: Program, side: Side, items: Extent, arguments: Sequence[Given], group: Extent | None
) -> None:
    positional = [_value(one) for one in arguments if not one.name]
    named = {one.name: _value(one) for one in arguments if one.name}
    program.launch_fenced(side, items, positional, group, named)


def _value(given: Given) -> Any:
    """Return a buffer in its shape. Unsigned bytes are raw memory, which has no other spelling."""
    if not isinstance(given.value, array) or not given.value:
        return given.value
    letter: Any = given.value.typecode.replace("B", "c")
    return memoryview(given.value).cast("B").cast(letter, given.shape or [len(given.value)])
