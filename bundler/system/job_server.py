"""How many programs may run at once: the job server of make or ninja, or a stated number."""

import os
import re
import stat
from contextlib import suppress
from typing import Self

from ...formats.base.errors import UsageError
from .threads import cores

JOBS = "OFFBIN_JOBS"
# Make escapes a blank in a word with a backslash. Variables follow the word `--`.
_WORD = r"(?:\\.|\S)+"
_SERVER_OPTIONS = ("--jobserver-auth=", "--jobserver-fds=")


class JobServer:
    """The right to run programs side by side, as a context that gives all tokens back.

    This process was started as one job, so its first program needs no token.

    Attributes:
        limit: the most programs to run at once, however many tokens there are.
        descriptor: readable when a token may be free, or None if there is no server.
    """

    def __init__(self, jobs: int | None = None) -> None:
        flags = _make_flags()
        self.descriptor = _connect(flags)
        self.limit = jobs or _stated_jobs() or min(cores(), _jobs_of_make(flags) or cores())
        self._tokens: list[bytes] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.keep_for(0)
        if self.descriptor is not None:
            os.close(self.descriptor)

    def allows(self, programs: int) -> bool:
        """Return whether there are tokens for so many programs, after taking one if need be."""
        if self.descriptor is None:
            return True
        if len(self._tokens) < programs - 1:
            with suppress(BlockingIOError):  # another client was first
                self._tokens.append(os.read(self.descriptor, 1))
        return len(self._tokens) >= programs - 1

    def keep_for(self, programs: int) -> None:
        """Give back the tokens that so many programs do not need."""
        while self.descriptor is not None and len(self._tokens) > max(programs - 1, 0):
            os.write(self.descriptor, self._tokens.pop())


def _stated_jobs() -> int | None:
    setting = os.getenv(JOBS, "")
    if setting and not (setting.isdecimal() and int(setting)):
        raise UsageError(f"{JOBS} must be a number from 1, not {setting!r}")
    return int(setting) if setting else None


def _make_flags() -> list[str]:
    words = [
        re.sub(r"\\(.)", r"\1", word) for word in re.findall(_WORD, os.getenv("MAKEFLAGS", ""))
    ]
    return words[: words.index("--")] if "--" in words else words


def _jobs_of_make(flags: list[str]) -> int:
    """Return the N of `make -jN`, or 0. It is the limit even if the server is out of reach."""
    return next((int(f[2:]) for f in reversed(flags) if f[:2] == "-j" and f[2:].isdecimal()), 0)


def _connect(flags: list[str]) -> int | None:
    """Open the server's pipe anew, so that our reads do not block while those of make still do."""
    addresses = [flag.partition("=")[2] for flag in flags if flag.startswith(_SERVER_OPTIONS)]
    with suppress(OSError):
        if addresses and (path := _pipe_at(addresses[-1])):
            return os.open(path, os.O_RDWR | os.O_NONBLOCK)
    return None


def _pipe_at(address: str) -> str | None:
    """Return a path to the pipe that `fifo:PATH` or `READER,WRITER` names, if it is one.

    Make closes the descriptors for a recipe without `+`, and other files then get their numbers.
    """
    if address.startswith("fifo:"):
        path = address.removeprefix("fifo:")
        return path if stat.S_ISFIFO(os.stat(path).st_mode) else None
    if not (numbers := re.fullmatch(r"(\d{1,9}),(\d{1,9})", address)):
        return None
    reader, writer = map(int, numbers.groups())
    is_pipe = stat.S_ISFIFO(os.fstat(reader).st_mode) and os.path.sameopenfile(reader, writer)
    # What Python opens cannot be inherited, so such a pipe is our own.
    return f"/proc/self/fd/{reader}" if is_pipe and os.get_inheritable(reader) else None
