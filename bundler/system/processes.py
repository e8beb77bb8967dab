"""Running many programs side by side, within the job server and the memory that is free."""

import os
import selectors
import signal
import subprocess
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from .files import read_file
from .job_server import JobServer
from .progress import counting
from .signals import SignalGuard

_BLOCK = 1 << 16
_SIGNAL_SECONDS = 0.05  # how long a signal may wait to be noticed


class Program(NamedTuple):
    """A command, the variables to add to its environment, and the bytes of memory it may need."""

    command: Sequence[str]
    environment: Mapping[str, str] = {}
    memory: int = 0


class Ended(NamedTuple):
    """A program's exit status, which is minus the signal if one ended it, and what it printed."""

    status: int
    stdout: bytes
    stderr: bytes


class _Child:
    def __init__(self, number: int, program: Program) -> None:
        self.number, self.memory = number, program.memory
        self.process = subprocess.Popen(
            program.command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **program.environment} if program.environment else None,
        )
        pipes = filter(None, [self.process.stdout, self.process.stderr])
        self.printed = {pipe.fileno(): bytearray() for pipe in pipes}
        self.open = set(self.printed)

    def wait(self) -> Ended:
        with self.process:
            return Ended(self.process.wait(), *map(bytes, self.printed.values()))


def run_all(
    programs: Sequence[Program], on_end: Callable[[int, Ended], None], jobs: int | None = None
) -> None:
    """Start the programs in order, and call `on_end` with the number of each one that ends.

    After a failure, an exception or a signal, the others are killed or never start.
    """
    waiting, running = deque(enumerate(programs)), list[_Child]()
    with SignalGuard() as guard, JobServer(jobs) as server, counting(len(programs)) as count:
        guard.hold()  # between any two lines, a signal could lose a token or a child
        memory = free_memory()
        try:
            while (waiting or running) and not guard.is_pending:
                needs_token = False
                while waiting and _has_room(running, waiting[0][1], server.limit, memory):
                    if needs_token := not server.allows(len(running) + 1):
                        break
                    running.append(_Child(*waiting.popleft()))
                server.keep_for(len(running))
                _read_some(running, server.descriptor if needs_token else None)
                for child in [child for child in running if not child.open]:
                    ended = child.wait()
                    running.remove(child)
                    if guard.is_pending:  # the tool may have caught it, and left half a file
                        break
                    on_end(child.number, ended)
                    if ended.status:
                        return
                    count()
        finally:
            for child in running:
                _kill(child.process.pid)
            for child in running:
                child.wait()
    if guard.is_pending:  # and the program's own handler let it go on
        raise InterruptedError("stopped by a signal")


def _has_room(running: Sequence[_Child], program: Program, limit: int, memory: int | None) -> bool:
    needed = program.memory + sum(child.memory for child in running)
    return not running or (len(running) < limit and (memory is None or needed <= memory))


def _read_some(running: Sequence[_Child], server: int | None) -> None:
    """Wait a moment for output or a token, and collect the output."""
    with selectors.PollSelector() as selector:
        if server is not None:
            selector.register(server, selectors.EVENT_READ)
        for child in running:
            for descriptor in child.open:
                selector.register(descriptor, selectors.EVENT_READ, child)
        for key, _ in selector.select(_SIGNAL_SECONDS):
            if key.fd == server:
                continue
            if block := os.read(key.fd, _BLOCK):
                key.data.printed[key.fd] += block
            else:
                key.data.open.remove(key.fd)


def _kill(process: int) -> None:
    """Kill a process and all that it started.

    Children stay in our process group, so that what a terminal or ninja sends reaches them too.
    """
    with suppress(OSError):
        os.kill(process, signal.SIGSTOP)  # so that it starts no more
        for thread in os.listdir(f"/proc/{process}/task"):
            for child in read_file(f"/proc/{process}/task/{thread}/children").split():
                _kill(int(child))
    with suppress(ProcessLookupError):
        os.kill(process, signal.SIGKILL)


def free_memory() -> int | None:
    """Return the bytes that the machine has free, within a container's limit, or None."""
    amounts = []
    with suppress(OSError, ValueError, IndexError):
        amounts.append(int(read_file("/proc/meminfo").split(b"MemAvailable:")[1].split()[0]) << 10)
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            amounts.append(int(read_file(limit)))
    return min(amounts, default=None)


def output_of(program: Program) -> Ended:
    """Run one quick program, and return how it ended."""
    environment = {**os.environ, **program.environment}
    ended = subprocess.run(program.command, input=b"", capture_output=True, env=environment)
    return Ended(ended.returncode, ended.stdout, ended.stderr)
