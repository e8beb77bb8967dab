"""Timing whole processes side by side."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.toolchains import ROOT, Dpcpp, find

__all__ = ["FIXTURES", "OFFBIN", "ROOT", "Dpcpp", "compare", "find", "measure", "python", "wheel"]

OFFBIN = Path(sys.executable).with_name("offbin")
FIXTURES = Path(__file__).parents[1] / "fixtures"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def python(code):
    return [sys.executable, "-c", code]


def measure(commands, cwd, env=None):
    """GNU time reports the peak: a child of this process would inherit our own."""
    seconds = peak = 0
    for command in commands:
        started = time.perf_counter()
        result = subprocess.run(
            [find("time"), "--format=%M", *map(str, command)],
            cwd=cwd,
            env=env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        seconds += time.perf_counter() - started
        if result.returncode:
            sys.exit(f"{command} failed:\n{result.stderr}")
        peak = max(peak, int(result.stderr.split()[-1]))
    return Cost(seconds, peak * 1024 / 1e6)


def compare(job, contenders, cwd, *, runs=5, env=None, before=None):
    """Print a row for each contender, a list of commands; the first is the one to beat.

    The contenders take turns, so that a busy spell hits them alike. Times are medians.
    """
    costs = {name: [] for name in contenders}
    for _ in range(runs):
        for name, commands in contenders.items():
            if before:
                before()
            os.sync()
            costs[name].append(measure(commands, cwd, env))
    seconds = {name: statistics.median(c.seconds for c in all_) for name, all_ in costs.items()}
    baseline = next(iter(seconds.values()))
    for name, all_ in costs.items():
        peak, ratio = max(c.megabytes for c in all_), baseline / seconds[name]
        print(f"| {job} | {name} | {seconds[name]:.3f} | {ratio:.2f}x | {peak:.0f} |", flush=True)
        job = ""


def wheel(requirement, pattern):
    """A file from a wheel, which is downloaded once."""
    folder = ROOT / "libraries" / requirement
    if not list(folder.glob(f"**/{pattern}")):
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder]
        subprocess.run([*pip, requirement], check=True, stderr=subprocess.DEVNULL)
        (archive,) = folder.glob("*.whl")
        subprocess.run([sys.executable, "-m", "zipfile", "--extract", archive, folder], check=True)
        archive.unlink()
    return next(folder.glob(f"**/{pattern}"))
