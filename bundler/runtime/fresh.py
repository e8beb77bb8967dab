"""Work that forks and then opens a driver, which must not have been opened before the fork."""

import ctypes
import signal
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from ..system.resident import Resident

_Result = TypeVar("_Result")
_PR_SET_PDEATHSIG = 1
_DRIVERS = (b"/libcuda.so", b"/libOpenCL")


def without_drivers(function: Callable[[], _Result]) -> _Result:
    """Call `function` in a process that has no driver, and return its result or raise its error.

    That is this process, unless it has loaded one. Then it is a new Python with our streams, folder
    and environment, so `function` and its result must pickle.
    """
    if not _may_have_driver():
        return function()
    return _new_python().call_once(partial(_while_parent_lives, function))


@cache
def _new_python() -> "Resident":
    from ..system.resident import Resident

    return Resident("the process that was to open the driver", shares_output=True)


def _while_parent_lives(function: Callable[[], _Result]) -> _Result:
    end_with_parent()
    return function()


def _may_have_driver() -> bool:
    """Return whether a driver's library is loaded, by offbin or by anyone, or that is unknown."""
    try:
        with open("/proc/self/maps", "rb") as maps:
            mapped = maps.read()
    except OSError:
        return True
    return any(name in mapped for name in _DRIVERS)


def end_with_parent() -> None:
    """Have this process killed when its parent ends, since a kernel may run for ever."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
