"""What the parts of a replayed plan share: running commands side by side, and their output."""

import os
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from ...system.processes import Ended, Program, run_all
from .plan import LINKERS, Command

_SIGNALLED = 128  # a shell adds this to the number of the signal that ended a program


class StepError(Exception):
    """A command of the plan has failed. Its output has been shown."""

    def __init__(self, words: Sequence[str], status: int) -> None:
        super().__init__(words, status)
        self.words, self.status = words, status if status >= 0 else _SIGNALLED - status

    @property
    def driver_status(self) -> int:
        """The driver's exit status: the command's own, unless that looks like a crash."""
        return self.status if self.status <= _SIGNALLED else 1


def failure_line(driver: str, error: StepError) -> bytes:
    """Return what the driver would say of a failure. A compiler's errors speak for themselves."""
    if error.words[1:2] == ("-cc1",) and error.status == 1:
        return b""
    cause = f"with exit code {error.status}"
    if error.status - _SIGNALLED in signal.valid_signals():
        cause = f"due to signal: {signal.strsignal(error.status - _SIGNALLED)}"
    tool = os.path.basename(error.words[0])
    if re.fullmatch(LINKERS, tool):  # editors look for the driver's words
        tool = "linker"
    return os.fsencode(
        f"{driver}: error: {tool} command failed {cause} (use -v to see invocation)\n"
    )


def show(stdout: bytes, stderr: bytes) -> None:
    """Write what tools printed to the streams that they would have inherited."""
    for descriptor, stream, printed in ((1, sys.stdout, stdout), (2, sys.stderr, stderr)):
        with suppress(OSError):  # a tool does not fail for want of a reader either
            if printed and stream:
                stream.flush()
            while printed:
                printed = printed[os.write(descriptor, printed) :]


def run_together(commands: Sequence[Command], jobs: int | None) -> tuple[bytes, bytes]:
    """Run independent commands, and return their standard output and error, in their order."""
    ends: dict[int, Ended] = {}
    if commands:
        run_all([Program(command.words) for command in commands], ends.__setitem__, jobs)
    ordered = sorted(ends.items())
    printed = b"".join(e.stdout for _, e in ordered), b"".join(e.stderr for _, e in ordered)
    for number, ended in ordered:
        if ended.status:
            show(*printed)
            raise StepError(commands[number].words, ended.status)
    return printed
