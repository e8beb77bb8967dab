"""Running the steps of a device link side by side, and only those that the cache has not seen."""

import marshal
import os
import signal
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...system import cache
from ...system.files import read_file
from ...system.processes import Ended, Program, run_all
from .fingerprint import fingerprint

NO_CACHE = "OFFBIN_NO_CACHE"  # if this variable is set, every step runs and none is kept
_FORMAT = 2  # of keys and entries
_TABLE = ".table"
# The memory that a tool may need. opencl-aot takes 150 MB, and 120 bytes for each of its input.
_BASE_MEMORY, _MEMORY_PER_BYTE = 200 << 20, 200


class Step(NamedTuple):
    """One run of a tool, whose outputs do not depend on what its files are called.

    Attributes:
        command: the tool and its arguments, in which the paths below are spelled the same way.
            Those that are absolute do not count for the cache.
        inputs: the files that it reads.
        outputs: the files that it writes.
        folder: an empty folder of this step's own, for a tool that names its outputs itself.
            All files in it are outputs, and a `.table` there may hold their paths.
    """

    command: Sequence[str]
    inputs: Sequence[str]
    outputs: Sequence[str] = ()
    folder: str | None = None


class Outcome(NamedTuple):
    """How some steps ended.

    Attributes:
        status: 0, or the exit status of the step that failed, as a shell would give it.
        stdout: what the tools printed, or had printed when they were cached, in the steps' order.
        stderr: likewise.
    """

    status: int
    stdout: bytes
    stderr: bytes


class _Result(NamedTuple):
    """What a step made, with marks in place of its paths."""

    stdout: bytes
    stderr: bytes
    outputs: list[bytes]
    in_folder: dict[str, bytes]


def run_steps(steps: Sequence[Step], jobs: int | None = None) -> Outcome:
    """Make the outputs of steps that do not depend on each other. The first failure ends all.

    Args:
        steps: what to run. Equal steps run once, and those with the largest inputs start first.
        jobs: the most tools to run at once. The default is $OFFBIN_JOBS, or the usable cores.
            The job server of make or ninja may allow fewer.

    Raises:
        OSError: an input is missing, a tool cannot be started, or an output cannot be written.
    """
    keys = [None] * len(steps) if os.getenv(NO_CACHE) else _keys(steps)
    equal: dict[str | int, list[int]] = {}
    for number, key in enumerate(keys):
        equal.setdefault(key or number, []).append(number)
    ends: dict[int, Ended] = {}

    def restore(numbers: Iterable[int], result: _Result) -> None:
        ends.update((number, _restore(steps[number], result)) for number in numbers)

    missing = []
    for numbers in equal.values():
        if (key := keys[numbers[0]]) and (entry := cache.get(key)) is not None:
            restore(numbers, _Result(*marshal.loads(entry)))
        else:
            missing.append(numbers)
    missing.sort(key=lambda numbers: -_input_size(steps[numbers[0]]))

    def on_end(index: int, ended: Ended) -> None:
        first, *others = missing[index]
        ends[first] = _with_cause(steps[first], ended)
        if (key := keys[first]) and not ended.status:
            result = _collect(steps[first], ended)
            cache.put(key, marshal.dumps(tuple(result)))
            restore(others, result)

    run_all([_program(steps[numbers[0]]) for numbers in missing], on_end, jobs)
    return _outcome([ends[number] for number in sorted(ends)])


def _program(step: Step) -> Program:
    return Program(step.command, memory=_BASE_MEMORY + _MEMORY_PER_BYTE * _input_size(step))


def _with_cause(step: Step, ended: Ended) -> Ended:
    """Add a line for a tool that a signal ended, as it could not say so itself."""
    if ended.status >= 0:
        return ended
    line = f"{os.path.basename(step.command[0])}: {signal.strsignal(-ended.status)}\n"
    return ended._replace(stderr=ended.stderr + os.fsencode(line))


def _outcome(ends: Sequence[Ended]) -> Outcome:
    status = next((ended.status for ended in ends if ended.status), 0)
    stdout, stderr = b"".join(end.stdout for end in ends), b"".join(end.stderr for end in ends)
    return Outcome(status if status >= 0 else 128 - status, stdout, stderr)


def _input_size(step: Step) -> int:
    return sum(map(os.path.getsize, step.inputs))


def _keys(steps: Sequence[Step]) -> list[str | None]:
    fingerprints: dict[tuple[str, ...], str | None] = {}
    keys: list[str | None] = []
    for step in steps:
        arguments = _marked(step, os.fsencode("\0".join(step.command[1:])))
        if (command := (step.command[0], *os.fsdecode(arguments).split("\0"))) not in fingerprints:
            fingerprints[command] = fingerprint(command)
        if tool := fingerprints[command]:
            shape = _FORMAT, len(step.outputs), bool(step.folder)
            keys.append(cache.key_of("step", shape, tool, *map(cache.digest_of, step.inputs)))
        else:
            keys.append(None)
    return keys


def _marks(step: Step) -> list[tuple[bytes, bytes]]:
    """Return each path of a step with the mark that stands for it, the longest path first.

    A relative path has none: it could as well be a piece of an option or a message.
    """
    paths = enumerate([*step.inputs, *step.outputs, step.folder or ""])
    marks = [(os.fsencode(path), b"\1%d\2" % n) for n, path in paths if os.path.isabs(path)]
    return sorted(marks, key=lambda pair: -len(pair[0]))


def _marked(step: Step, text: bytes) -> bytes:
    for path, mark in _marks(step):
        text = text.replace(path, mark)
    return text


def _unmarked(step: Step, text: bytes) -> bytes:
    for path, mark in _marks(step):
        text = text.replace(mark, path)
    return text


def _collect(step: Step, ended: Ended) -> _Result:
    in_folder = {}
    for entry in os.scandir(step.folder) if step.folder else ():
        content = read_file(entry.path)
        in_folder[entry.name] = _marked(step, content) if entry.name.endswith(_TABLE) else content
    outputs = list(map(read_file, step.outputs))
    return _Result(_marked(step, ended.stdout), _marked(step, ended.stderr), outputs, in_folder)


def _restore(step: Step, result: _Result) -> Ended:
    files = dict(zip(step.outputs, result.outputs, strict=True))
    for name, content in result.in_folder.items():
        path = os.path.join(step.folder or "", name)
        files[path] = _unmarked(step, content) if name.endswith(_TABLE) else content
    for path, content in files.items():
        with open(path, "wb") as file:
            file.write(content)
    return Ended(0, _unmarked(step, result.stdout), _unmarked(step, result.stderr))
