"""The order of work among CUDA streams, and the life of what that work uses."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from cuda.bindings import driver

from .cuda_arrays import LEGACY_STREAM
from .cuda_driver import DriverError, activated, call
from .pending import keep_until

_EVENTS = driver.CUevent_flags
_EVENT_FLAGS = int(_EVENTS.CU_EVENT_DISABLE_TIMING) | int(_EVENTS.CU_EVENT_BLOCKING_SYNC)


def is_capturing(stream: int) -> bool:
    """Return whether the stream's work goes into a graph, and does not run now."""
    return stream != LEGACY_STREAM and bool(call(driver.cuStreamIsCapturing, stream))


@contextmanager
def beside_captures() -> Iterator[None]:
    """Let this thread wait and free, which would else break any graph that is being captured."""
    exchange, modes = driver.cuThreadExchangeStreamCaptureMode, driver.CUstreamCaptureMode
    before = call(exchange, modes.CU_STREAM_CAPTURE_MODE_RELAXED)
    try:
        yield
    finally:
        exchange(before)


def order(earlier: Iterable[int], later: Iterable[int]) -> None:
    """Make the `later` streams wait for the work that the `earlier` ones have now."""
    for stream in earlier:
        event = _event_on(stream)
        try:
            for waiting in later:
                call(driver.cuStreamWaitEvent, waiting, event, 0)
        finally:
            driver.cuEventDestroy(event)  # the driver keeps it while a stream waits for it


def _event_on(stream: int) -> Any:
    event = call(driver.cuEventCreate, _EVENT_FLAGS)
    call(driver.cuEventRecord, event, stream)
    return event


def keep_until_done(number: int, stream: int, owners: object) -> None:
    """Keep `owners` alive until the stream has done the work that it has now."""
    event, held = _event_on(stream), [owners]

    def wait() -> None:
        # The caller's next call shows a kernel's fault.
        with suppress(DriverError), activated(number), beside_captures():
            driver.cuEventSynchronize(event)
            driver.cuEventDestroy(event)
            held.clear()  # here, as their library may free memory

    keep_until(wait, held)
