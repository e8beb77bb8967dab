"""How time and memory grow with ten times the input, for each shape of input and each command.

Start-up would hide the growth, so each command runs in a fork of a process that has run it before.
`python benchmarks/bench_growth.py COUNT [WORD...]` prints every figure, for the shapes with a word.
"""

import gc
import os
import resource
import shutil
import sys
import tempfile
import traceback
from functools import partial
from pathlib import Path
from typing import NamedTuple

import harness  # noqa: F401 - it makes `support` importable

from offbin.cli import main
from support import shapes

COUNT, FACTOR = 100, 10
# What is less than this cannot be measured, and counts as this much.
LEAST_SECONDS, LEAST_MEGABYTES = 0.01, 2
TOO_QUICK = 0.2  # seconds for the slowest command, below which a shape is made larger
SQUARE_COUNT = 40  # for a command whose output is the square of its input
COMMANDS = {
    "resolve": "--device {device}",
    "check": "--for {device}",
    "verify": "",
    "report": "--for {device} -o {out}",
    "prune": "--for {device} -o {out}",
    "kernels": "",
    "show": "",
    "props": "",
    "size": "",
    "diff": "{path}",
    "targets": "",
    "extract": "-o {out}",
    "edit": "--image 0 --set ACME/new/key=1 -o {out}",
    "compress": "--runtime dpcpp=2025.3 --runtime cuda=12.8 -o {out}",
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    printed: int


def arguments(command, path, device, scratch):
    out = scratch / "out"
    shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
    name, *more = command.split()
    return [
        name,
        str(path),
        *COMMANDS[name].format(device=device, out=out, path=path).split(),
        *more,
    ]


def quietly(words, log):
    """Run a command in this process, with its output in a file."""
    sys.stdout.flush()
    saved = os.dup(1), os.dup(2)
    with open(log, "w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    try:
        return main.run(words)
    finally:
        sys.stdout.flush()
        for number, old in enumerate(saved, 1):
            os.dup2(old, number)
            os.close(old)


def in_fork(job):
    """Return a job's exit status, its CPU seconds, and the megabytes that it added to the peak."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        status = 99
        gc.disable()  # as the command does
        try:
            os.write(writer, b"%d" % resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
            status = job() or 0
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(status)
    _, status, usage = os.wait4(child, 0)
    before = int(os.read(reader, 32))
    os.close(reader)
    os.close(writer)
    seconds = usage.ru_utime + usage.ru_stime
    return os.waitstatus_to_exitcode(status), seconds, (usage.ru_maxrss - before) * 1024 / 1e6


def measure(words, log):
    status, seconds, megabytes = in_fork(lambda: quietly(words, log))
    if status not in (0, 1):
        sys.exit(f"{words} failed:\n{log.read_text()[-2000:]}")
    return Cost(seconds, megabytes, log.stat().st_size)


def costs(shape, count, commands, scratch):
    """Return the cost of each command that takes the shape, at both sizes."""
    device, log = "sm_80" if shape in shapes.CUDA else "x86_64", scratch / "log"
    write = (shapes.SYCL | shapes.CUDA)[shape]
    counts = (2, count, count * FACTOR)
    tiny, *paths = inputs = [scratch / f"input{n}" for n in counts]
    for path, size in zip(inputs, counts, strict=True):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        in_fork(partial(write, path, size))  # which keeps this process small
    found = {}
    for command in commands:
        if quietly(arguments(command, tiny, device, scratch), log) != 2:
            found[command] = [measure(arguments(command, p, device, scratch), log) for p in paths]
    return found


def growth(small, large):
    """Return how many times the seconds, the memory and the output grew."""
    return (
        large.seconds / max(small.seconds, LEAST_SECONDS),
        large.megabytes / max(small.megabytes, LEAST_MEGABYTES),
        large.printed / max(small.printed, 1),
    )


def run(scratch):
    titles = (
        "Shape | Count | Time, at worst | Memory, at worst | Square answers: output, time, memory"
    )
    print(f"\n| {titles} |\n|---|--:|---|---|---|")
    for shape in shapes.SYCL | shapes.CUDA:
        square = ["resolve"] if shape in shapes.SQUARE_ANSWERS else []
        square += ["report --json"] if shape in shapes.SQUARE_LINKS else []
        rest = [name for name in COMMANDS if not any(one.startswith(name) for one in square)]
        count = COUNT
        measured = costs(shape, count, rest, scratch)
        if max(large.seconds for _, large in measured.values()) < TOO_QUICK:
            count *= FACTOR
            measured = costs(shape, count, rest, scratch)
        found = {name: growth(*both) for name, both in measured.items()}
        worst = [max((found[name][column], name) for name in found) for column in (0, 1)]
        cells = [f"{ratio:.0f}x `{name}`" for ratio, name in worst]
        notes = [
            "`{0}` {3:.0f}x, {1:.0f}x, {2:.0f}x".format(name.split()[0], *growth(*both))
            for name, both in (
                costs(shape, SQUARE_COUNT, square, scratch) if square else {}
            ).items()
        ]
        cells.insert(0, f"{count:,} to {count * FACTOR:,}")
        print(f"| {shape} | {' | '.join(cells)} | {'; '.join(notes)} |", flush=True)


def run_in_detail(count, words, scratch):
    commands = [*COMMANDS, *(f"{name} --json" for name in COMMANDS)]
    print(
        "| Shape | Command | Seconds | Time | MB | Memory | Output |\n|---|---|--:|--:|--:|--:|--:|"
    )
    for shape in shapes.SYCL | shapes.CUDA:
        if words and not any(word in shape for word in words):
            continue
        for command, (small, large) in costs(shape, count, commands, scratch).items():
            time, memory, output = (f"{ratio:.1f}x" for ratio in growth(small, large))
            figures = f"{large.seconds:.2f} | {time} | {large.megabytes:.0f} | {memory} | {output}"
            print(f"| {shape} | {command} | {figures} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        run_in_detail(int(sys.argv[1]), sys.argv[2:], Path(folder))
