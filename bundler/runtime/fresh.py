"""Work that forks and then opens a driver, which must not have been opened before the fork."""

import ctypes
import os
import pickle
import signal
import sys
import tempfile
from collections.abc import Callable
from typing import TypeVar

from ...formats.base.errors import OffbinError

_Result = TypeVar("_Result")
_PR_SET_PDEATHSIG = 1
_DRIVERS = (b"/libcuda.so", b"/libOpenCL")
_PROGRAM = f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import serve; serve()"


def without_drivers(function: Callable[[], _Result]) -> _Result:
    """Call `function` in a process that has no driver, and return its result or raise its error.

    That is this process, unless it has loaded one. Then it is a new Python with our streams, folder
    and environment, so `function` and its result must pickle.
    """
    if not _may_have_driver():
        return function()
    import subprocess

    with tempfile.TemporaryFile() as job, tempfile.TemporaryFile() as answer:
        pickle.dump(function, job, pickle.HIGHEST_PROTOCOL)
        job.seek(0)
        files = job.fileno(), answer.fileno()
        command = [sys.executable, "-P", "-c", _PROGRAM, *map(str, (*files, *sys.path))]
        status = subprocess.run(command, pass_fds=files).returncode
        answer.seek(0)
        try:
            result: _Result | Exception = pickle.load(answer)
        except (EOFError, pickle.UnpicklingError):
            raise OffbinError(
                f"the process that was to open the driver ended with status {status}"
            ) from None
    if isinstance(result, Exception):
        raise result
    return result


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


def serve() -> None:
    """Do the job of `without_drivers`, in the new process."""
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the caller reports an interruption
    with open(int(sys.argv[1]), "rb") as job, open(int(sys.argv[2]), "wb") as answer:
        try:
            result = pickle.load(job)()
        except Exception as error:
            result = error
        pickle.dump(result, answer, pickle.HIGHEST_PROTOCOL)
    os._exit(0)
