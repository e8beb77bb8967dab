"""Work in forked processes: on all cores, and where a crash in native code is only an error."""

import faulthandler
import gc
import os
import pickle
import signal
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, BinaryIO, NoReturn, TypeVar

from ...formats.base.errors import OffbinError, UnsupportedError
from .signals import ENDING
from .threads import cores

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MAX_BATCH = 32
_PIPE_SIZE = 1 << 20
_FORKING = threading.Lock()  # the warning filters are shared by all threads


class CrashError(OffbinError):
    """Native code ended the process that it ran in."""


def isolated(
    function: Callable[[], _Result],
    memory: int | None = None,
    check: Callable[[], object] | None = None,
    culprit: str = "LLVM",
) -> _Result:
    """Call `function` in a forked process, and return its result or raise its exception.

    `memory` is how many more bytes it may take. `check` runs beside it, and must succeed.
    If the process dies, the `CrashError` says that `culprit` crashed.
    """

    def limited(job: Callable[[], Any]) -> Any:
        if memory is not None:
            _limit_memory(memory)
        return job()

    result: _Result
    *_, result = parallel(limited, [check, function] if check else [function], culprit=culprit)
    return result


def parallel(
    function: Callable[[_Item], _Result],
    items: Sequence[_Item],
    jobs: int | None = None,
    culprit: str = "LLVM",
) -> Iterator[_Result]:
    """Yield what `function` returns for each item, in order, from up to `jobs` forked workers.

    Workers inherit all state, and run only a little ahead of the reader. If one dies, the
    `CrashError` says that `culprit` crashed.
    """
    return in_batches(partial(_each, function), items, jobs, culprit)


def in_batches(
    function: Callable[[Sequence[_Item]], list[_Result]],
    items: Sequence[_Item],
    jobs: int | None = None,
    culprit: str = "LLVM",
) -> Iterator[_Result]:
    """Do as `parallel` does, with a function that takes a few items and returns a list."""
    if not hasattr(os, "fork"):
        raise UnsupportedError("this needs a system with fork(), such as Linux or macOS")
    jobs = max(1, min(jobs or cores(), len(items)))
    size = max(1, min(_MAX_BATCH, len(items) // (jobs * 8)))
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    with ExitStack() as stack:
        workers = [_Worker(stack, function, batches[first::jobs]) for first in range(jobs)]
        for number in range(len(batches)):
            yield from workers[number % jobs].receive(culprit)


def as_finished(
    function: Callable[[_Item], _Result],
    batches: Sequence[Sequence[_Item]],
    jobs: int,
    culprit: str,
) -> Iterator[_Result]:
    """Yield what `function` returns for each item, batch by batch as they end.

    Each batch has a forked worker of its own, and up to `jobs` run at once.
    """
    from selectors import EVENT_READ, DefaultSelector

    waiting = list(reversed(batches))
    with ExitStack() as stack, DefaultSelector() as running:
        while waiting or running.get_map():
            while waiting and len(running.get_map()) < jobs:
                own = stack.enter_context(ExitStack())
                worker = _Worker(own, partial(_each, function), [waiting.pop()])
                running.register(worker, EVENT_READ, (worker, own))
            for key, _ in running.select():
                worker, own = key.data
                running.unregister(worker)
                with own:
                    yield from worker.receive(culprit)


def _each(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    return list(map(function, items))


class _Worker:
    """A forked process that works through its batches, and sends the results down a pipe."""

    def __init__(
        self,
        stack: ExitStack,
        function: Callable[[Sequence[_Item]], object],
        batches: Sequence[Sequence[_Item]],
    ) -> None:
        self._log = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        reading, writing = os.pipe()
        self._results = stack.enter_context(open(reading, "rb"))  # noqa: SIM115
        with open(writing, "wb") as pipe, ExitStack() as blocked:
            with suppress(AttributeError, OSError):
                import fcntl

                fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
            # Python drops what a signal raises in a fork's hooks, and a new worker that unwound
            # would clean up after its parent. So signals wait until both sides are ready.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
            blocked.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            signal.pthread_sigmask(signal.SIG_BLOCK, ENDING)
            # Python warns where a driver has threads; a worker takes none of their locks.
            with _FORKING, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self._pid = os.fork()
            if not self._pid:
                self._results.close()
                self._serve(function, batches, pipe, blocked.close)
            stack.callback(self._stop)

    def _serve(
        self,
        function: Callable[[Sequence[_Item]], object],
        batches: Sequence[Sequence[_Item]],
        pipe: BinaryIO,
        unblock_signals: Callable[[], None],
    ) -> NoReturn:
        try:
            unblock_signals()
            gc.disable()  # a collection would copy the shared pages, and free the parent's objects
            faulthandler.disable()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # or a tool's exit status would be lost
            os.dup2(self._log.fileno(), 2)
            try:
                for batch in batches:
                    pipe.write(pickle.dumps(function(batch), pickle.HIGHEST_PROTOCOL))
                    pipe.flush()
            except MemoryError:
                pipe.write(pickle.dumps(CrashError("out of memory")))
            except Exception as error:
                pipe.write(pickle.dumps(error))
            pipe.flush()
        finally:
            os._exit(0)

    def fileno(self) -> int:
        """Return the descriptor that becomes readable when there is something to `receive`."""
        return self._results.fileno()

    def receive(self, culprit: str) -> list[_Result]:
        """Return the results of the next batch, or raise the error that ended the worker."""
        try:
            message: list[_Result] | Exception = pickle.load(self._results)
        except (EOFError, pickle.UnpicklingError):
            raise CrashError(self._last_words(culprit)) from None
        if isinstance(message, Exception):
            raise message
        return message

    def _last_words(self, culprit: str) -> str:
        """Return the line of a dead worker's log that names the cause, or else how it ended."""
        ending = self._stop()
        self._log.seek(0)
        lines = self._log.read(1 << 16).decode(errors="replace").strip().splitlines()
        causes = (line for line in lines if "error" in line.lower() or "Assertion" in line)
        return next(causes, f"{culprit} crashed ({ending})").rpartition(": Assertion ")[2]

    def _stop(self) -> str | None:
        """End the process, and return how it ended."""
        pid, self._pid = self._pid, 0
        if not pid:
            return None
        try:
            # Ask first: once something else has reaped the process, its id may be another's.
            ended, status = os.waitpid(pid, os.WNOHANG)
            if not ended:
                os.kill(pid, signal.SIGKILL)
                _, status = os.waitpid(pid, 0)
        except (ChildProcessError, ProcessLookupError):  # the caller ignores or handles SIGCHLD
            return "cause unknown"
        code = os.waitstatus_to_exitcode(status)
        return signal.strsignal(-code) if code < 0 else f"exit status {code}"


def _limit_memory(more: int) -> None:
    """Let this process take only `more` further bytes, where the system says how many it has."""
    import resource

    with suppress(OSError, ValueError), open("/proc/self/statm") as usage:
        limit = int(usage.read().split()[0]) * resource.getpagesize() + more
        resource.setrlimit(resource.RLIMIT_AS, (limit, resource.getrlimit(resource.RLIMIT_AS)[1]))
