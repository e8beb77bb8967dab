"""Calls in a second Python process, for native code that may crash and does not survive a fork."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from .isolate import CrashError

_Result = TypeVar("_Result")
_MAX_LOG = 1 << 16
_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve()"


class ResidentCrashError(CrashError):
    """The second process died in a call. `log` is what it printed during that."""

    def __init__(self, cause: str, log: str = "") -> None:
        super().__init__(cause)
        self.log = log


class Resident:
    """A process that starts on first use, serves one call at a time, and ends with this one.

    `culprit` is what an error blames if the process dies. The next call then starts another.
    What it prints goes to a log, unless it `shares_output` with this process.
    """

    def __init__(self, culprit: str, shares_output: bool = False) -> None:
        self._culprit, self._shares_output = culprit, shares_output
        self._disown()
        os.register_at_fork(after_in_child=self._disown)
        atexit.register(self._stop)

    def _disown(self) -> None:
        # Dropping the parent's handle in a forked child would warn that its process still runs.
        self._inherited = dict(vars(self))
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()

    def start(self) -> "subprocess.Popen[bytes]":
        """Start the process unless it runs, so that it gets ready beside other work."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._stop()
                self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                output = None if self._shares_output else self._log
                reading, writing = os.pipe()
                self._answers = open(reading, "rb")  # noqa: SIM115
                with open(writing, "wb"):  # only the new process keeps this end
                    self._process = subprocess.Popen(
                        [sys.executable, "-P", "-c", _PROGRAM, *map(str, (writing, *sys.path))],
                        stdin=subprocess.PIPE,
                        stdout=output,
                        stderr=output,
                        pass_fds=[writing],
                    )
            return self._process

    def call(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Return what a module's function returns there, or raise its exception.

        If the process dies, that is a `ResidentCrashError`.
        """
        with self._lock:
            process = self.start()
            assert process.stdin
            printed_before = os.fstat(self._log.fileno()).st_size
            try:
                process.stdin.write(pickle.dumps((function, arguments)))
                process.stdin.flush()
                result: _Result | Exception = pickle.load(self._answers)
            except (BrokenPipeError, EOFError, pickle.UnpicklingError):
                log = os.pread(self._log.fileno(), _MAX_LOG, printed_before)
                cause = f"{self._culprit} crashed ({self._stop(patience=1)})"
                raise ResidentCrashError(cause, log.decode(errors="replace")) from None
            except BaseException:  # interrupted, so its answer would go to the next call
                self._stop()
                raise
            if isinstance(result, Exception):
                self._stop()  # native code that has failed may have harmed its process
                raise result
            return result

    def call_once(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Do a `call` and end the process, so that the next call starts a new one."""
        with self._lock:
            try:
                return self.call(function, *arguments)
            finally:
                self._stop()

    def _stop(self, patience: float = 0) -> str | None:
        """End the process after at most `patience` seconds, and return how it ended."""
        process, self._process = self._process, None
        if process is None:
            return None
        with suppress(BrokenPipeError), self._log, self._answers, process:
            with suppress(subprocess.TimeoutExpired):
                process.wait(patience)
            process.kill()
        code = process.wait()
        return signal.strsignal(-code) if code < 0 else f"exit status {code}"


def serve() -> None:
    """Answer the calls on standard input, until it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller decides what that interrupts
    with open(int(sys.argv[1]), "wb") as answers:
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            try:
                function, arguments = pickle.load(sys.stdin.buffer)
                result = function(*arguments)
            except Exception as error:
                result = error
            answers.write(pickle.dumps(result))
            answers.flush()
    os._exit(0)
