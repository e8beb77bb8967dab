"""The life of a module that NVIDIA's driver has loaded."""

import weakref
from collections import defaultdict
from contextlib import suppress
from typing import Any

from cuda.bindings import driver

from ...formats.base.errors import OffbinError
from .cuda_driver import activated
from .cuda_streams import beside_captures

_MAX_RETIRED = 16
_retired: defaultdict[int, list[Any]] = defaultdict(list)  # by the device's number


class Module:
    """A loaded module, which is unloaded when nothing refers to this object and no work needs it.

    To know of pending work means to wait for the device, which would stall the caller or break
    the capture of a graph. So a later load unloads such modules, many at once.
    """

    def __init__(self, number: int, handle: Any) -> None:
        self.number, self.handle = number, handle
        self._may_be_busy: list[bool] = []
        self._finalizer = weakref.finalize(self, _release, number, handle, self._may_be_busy)
        self._finalizer.atexit = False
        if len(_retired[number]) >= _MAX_RETIRED:
            _unload(number, _retired.pop(number, []), wait=True)

    def expect_pending_work(self) -> None:
        """Note that kernels of this module are launched with no wait."""
        self._may_be_busy[:] = [True]

    def pin(self) -> None:
        """Keep the module for ever, as a graph that holds its kernel may run at any time."""
        self._finalizer.detach()


def _release(number: int, handle: Any, may_be_busy: list[bool]) -> None:
    if may_be_busy:
        _retired[number].append(handle)
    else:
        _unload(number, [handle], wait=False)


def _unload(number: int, handles: list[Any], wait: bool) -> None:
    # After a crash on the GPU, or in a forked process, there is nothing left to unload.
    with suppress(OffbinError), activated(number), beside_captures():
        if wait:
            driver.cuCtxSynchronize()
        for handle in handles:
            driver.cuModuleUnload(handle)
