"""LLVM's demangler, kept from names that would exhaust the process.

Each back reference can double a name, so 200 bytes can ask for terabytes, and the library aborts
when memory runs out. Names that could grow large go to this file, run as a program with limits.
"""

import os
import re
import sys
from _thread import allocate_lock
from contextlib import suppress
from typing import IO

import pycxxfilt

MAX_TEXT = 1 << 18
_HARMLESS = 1 << 22
_REFERENCE = re.compile("[ST][0-9A-Z]*_")
_PACK_WEIGHT = 6  # an expansion repeats its pattern for each element
_MEMORY, _SECONDS, _MAX_FAILURES = 256 << 20, 2, 3


def _direct(mangled: str) -> str:
    try:
        return pycxxfilt.demangle(mangled) or ""
    except ValueError:
        return ""


class _Helper:
    """Started on first use. It ends when its input does."""

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._pipes: tuple[IO[bytes], IO[bytes]] | None = None
        self._failures = 0

    def _start(self) -> tuple[IO[bytes], IO[bytes]]:
        import atexit
        from subprocess import DEVNULL, PIPE, Popen

        library = os.path.dirname(os.path.dirname(pycxxfilt.__file__))
        command = [sys.executable, "-P", "-S", __file__]
        environment = {**os.environ, "PYTHONPATH": library}
        process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)

        def stop() -> None:
            process.kill()
            process.communicate()

        atexit.register(stop)
        assert process.stdin
        assert process.stdout
        return process.stdin, process.stdout

    def ask(self, mangled: str) -> str:
        with self._lock:
            if self._failures >= _MAX_FAILURES:
                return ""
            # An interrupted exchange must not leave its answer for the next one.
            (names, texts), self._pipes = self._pipes or self._start(), None
            with suppress(BrokenPipeError):
                os.write(names.fileno(), f"{mangled}\n".encode())
            if line := texts.readline():
                self._pipes = names, texts
            else:
                self._failures += 1
            return line.decode().rstrip("\n")


_helpers: dict[int, _Helper] = {}  # by process, as a fork must not share the pipes


def source_name(mangled: str) -> str:
    """Empty if it is no mangled name, or stands for more than MAX_TEXT characters."""
    packs = mangled.count("Dp") + mangled.count("sp")
    doublings = len(_REFERENCE.findall(mangled))
    if len(mangled) << min(doublings + _PACK_WEIGHT * max(packs - 1, 0), 64) <= _HARMLESS:
        text = _direct(mangled)
        return text if len(text) <= MAX_TEXT else ""
    if not mangled.isprintable():
        return ""
    return (_helpers.get(os.getpid()) or _helpers.setdefault(os.getpid(), _Helper())).ask(mangled)


def _serve() -> None:
    import signal

    alarm = getattr(signal, "alarm", int)
    with suppress(ImportError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    for line in sys.stdin:
        alarm(_SECONDS)
        text = _direct(line.rstrip("\n"))
        alarm(0)
        if len(text) > MAX_TEXT:
            return
        sys.stdout.buffer.write(f"{text}\n".encode())
        sys.stdout.flush()


if __name__ == "__main__":
    _serve()
