"""Building a program, running it, and comparing offbin's verdicts with what happened.

A program is a file `app`, with the libraries `lib*.so` beside it. Each of its kernels is launched
in a process of its own on each device, and *ran* if that gave the right result.

| Command | Agrees if |
|---|---|
| `resolve` | each kernel that ran "runs", each other "does not run", and the status follows |
| `check` | its status is 0 where all kernels ran, and else 1 |
| `verify` | its status is 1 if the program is broken, and else 0 |

`verify` knows no device. A program is broken if it failed anywhere, unless it only lacks that
device's target or asks more than the device has, as the runtime's message must then show.

"May run" never agrees with a failure. For a kernel that ran it is a *doubt*, which is counted
apart, and which `check` may fail on.
"""

import fcntl
import hashlib
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from . import FIXTURES
from .command import Result, run

SOURCES = FIXTURES / "verdicts"
WORDS = {True: "runs", False: "does not run", None: "may run"}


class Program(NamedTuple):
    """A recipe, and what it is meant to show. Offbin is judged by the run, never by the intent.

    Attributes:
        name: the test's name.
        recipe: see `Builder.build`.
        error: a pattern for what each failing launch prints; empty if none is meant to fail.
        unfit: the devices that it is not made for. With an error but none of these, it is broken.
        spared: the devices on which a broken program runs all the same.
        doubt: why "may run" is the most that can be said, though it ran.
        known: a pattern for the disagreements that remain, and their reason.
    """

    name: str
    recipe: str
    error: str = ""
    unfit: tuple[str, ...] = ()
    spared: tuple[str, ...] = ()
    doubt: str = ""
    known: tuple[str, str] | None = None


class Device(NamedTuple):
    """A real device: how a program is sent to it, and the ways to name it to offbin.

    Each of `names` is a device and options, such as `sm_90 --runtime cuda=13.0`.
    """

    label: str
    env: dict[str, str]
    names: tuple[str, ...]


class Builder:
    """Builds programs from the sources of one folder. All workers share the objects."""

    def __init__(self, family, shared, env, tools, compiler):
        self.sources, self.shared, self.env = SOURCES / family, shared, env
        self.tools, self.compiler = tools, compiler

    def build(self, recipe, folder):
        """Run the commands of a recipe, which `&&` separates, in `folder`.

        A command's first word may be a key of `tools`. The word `a.cpp` stands for the object of
        that source, and `a.cpp:-DX:-O0` for its object with those flags. `@a.cpp` is the source.
        """
        for command in recipe.split("&&"):
            tool, *words = shlex.split(command)
            self.call(folder, tool, *map(self._expanded, words))
        return folder / "app"

    def call(self, folder, tool, *words):
        """Run a program, or a function that takes the folder and the words."""
        start = self.tools.get(tool, [tool])
        if callable(start):
            return start(folder, *words)
        command = list(map(str, [*start, *words]))
        done = subprocess.run(
            command, cwd=folder, env=self.env, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, f"{shlex.join(command)}\n{done.stdout}{done.stderr}"
        return done.stdout + done.stderr

    def _expanded(self, word):
        name, *flags = re.split(":(?=-)", word)
        if name.startswith("@"):
            return self.sources / name[1:]
        if name == "main.cpp":
            return self._object("g++", SOURCES / name, ["-fPIC"])
        if name.endswith((".cpp", ".cu", ".hip")):
            return self._object(self.compiler, self.sources / name, flags)
        return word

    def _object(self, compiler, source, flags):
        digest = hashlib.sha256(repr((source, flags)).encode()).hexdigest()[:8]
        path = self.shared / f"{source.stem}-{digest}.o"
        with open(path.with_suffix(".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                self.call(self.shared, compiler, *flags, "-c", source, "-o", path)
        return path


def each(programs):
    """Parametrize a test by `program`. A known disagreement must still occur, and no other."""
    ids = [one.name.replace(" ", "-") for one in programs]
    return pytest.mark.parametrize("program", programs, ids=ids)


def launch(app, device, *arguments):
    return subprocess.run(
        [app, *arguments],
        cwd=app.parent,
        env=device.env,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
    )


def _printed(done):
    return f"{done.stdout}{done.stderr}(status {done.returncode})"


def failures(app, device):
    """Return each kernel's name, with what its launch printed if it failed, and else None."""
    listing = launch(app, device)
    if listing.returncode:
        return {"": _printed(listing)}
    assert listing.stdout.split(), "the program has no launch"
    found = {}
    for kernel in dict.fromkeys(listing.stdout.split()):
        done = launch(app, device, kernel)
        has_run = done.returncode == 0 and "right result" in done.stdout
        found[kernel] = None if has_run else _printed(done)
    return found


def _require_intent(program, outcomes):
    """Fail unless the program ran or failed as it is meant to, and for the reason given."""
    for label, outcome in outcomes.items():
        errors = list(filter(None, outcome.values()))
        if program.unfit:
            is_meant_to_fail = label in program.unfit
        else:
            is_meant_to_fail = bool(program.error) and label not in program.spared
        assert bool(errors) == is_meant_to_fail, f"set-up: on {label}: {outcome}"
        assert all(re.search(program.error, one) for one in errors), f"set-up: {label}: {outcome}"


def libraries(app):
    """Return them in the order of their names, which is the order in which recipes link them."""
    return sorted(app.parent.glob("lib*.so"))


def _each_with_the_others(app):
    files = [app, *libraries(app)]
    return [(path, [f"--library={one}" for one in files if one != path]) for path in files]


def _in_own_process(*arguments):
    """`--build` forks, and NVIDIA's driver refuses the child of a process that has used it."""
    command = [sys.executable, "-m", "offbin", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    return Result(done.returncode, done.stdout, done.stderr)


def _resolve(app, device, options):
    """Return the worst status and all answers. A file `libexports*` has no kernel to ask about."""
    status, answers = 0, []
    offbin = _in_own_process if "--build" in options else run
    for path, others in _each_with_the_others(app):
        if not path.name.startswith("libexports"):
            result = offbin("resolve", path, "--device", device, *options, *others, "--json")
            status = max(status, result.status)
            answers += result.json["kernels"] if result.out else []
    return status, answers


def _verdict(status, answers, kernel):
    """Return the worst verdict on the kernels with that in their name; if none, on the files."""
    verdicts = {one["ok"] for one in answers if kernel in one["name"]}
    if not verdicts:
        return {0: WORDS[True], 1: WORDS[False]}.get(status, "an error")
    return WORDS[next(one for one in (False, None, True) if one in verdicts)]


def _on_device(app, name, outcome):
    """Return the disagreements of `resolve` and `check`, and the doubts."""
    device, *options = name.split()
    wrong, doubts = [], []
    status, answers = _resolve(app, device, options)
    for kernel, error in outcome.items():
        said = _verdict(status, answers, kernel)
        if said == WORDS[None] and not error:
            doubts.append(f"resolve {name}: {kernel} ran, and may run")
        elif said != WORDS[not error]:
            happened = "failed" if error else "ran"
            causes = {cause for one in answers for cause in one["problems"]}
            wrong.append(f"resolve {name}: {kernel} {happened}, but: {said} {causes or ''}")
    has_failed = any(outcome.values())
    statuses = {1} if has_failed else {0, 1} if doubts else {0}
    if status not in statuses:
        wrong.append(f"resolve {name}: status {status}")
    if "--build" not in options:
        result = run("check", app, *libraries(app), "--for", device, *options)
        if result.status not in statuses:
            wrong.append(f"check {name}: status {result.status}: {result.out}{result.err}")
    return wrong, doubts


def judge(program, app: Path, devices, record):
    """Run `app` on each device, and fail unless the three commands agree with what happened."""
    outcomes = {device.label: failures(app, device) for device in devices}
    record("outcomes", outcomes)
    _require_intent(program, outcomes)
    wrong, doubts = [], []
    for device in devices:
        for name in device.names:
            more_wrong, more_doubts = _on_device(app, name, outcomes[device.label])
            wrong += more_wrong
            doubts += more_doubts
    failed_on = {label for label, outcome in outcomes.items() if any(outcome.values())}
    is_broken = bool(failed_on - set(program.unfit))
    result = max(run("verify", path, *others) for path, others in _each_with_the_others(app))
    if result.status != int(is_broken):
        wrong.append(f"verify: status {result.status}: {result.out}{result.err}")
    record("disagreements", wrong)
    record("doubts", doubts)
    known = [one for one in wrong if program.known and re.match(program.known[0], one)]
    assert wrong == known, "\n".join([*wrong, f"what happened in {app.parent}: {outcomes}"])
    assert bool(doubts) == bool(program.doubt), doubts
    assert bool(known) == bool(program.known), "it agrees now; remove `known`"
