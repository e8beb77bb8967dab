"""Running a driver's plan ourselves."""

import os
import re
import shutil
import stat
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby, pairwise

from ...system import toolchain
from . import shortcuts
from .device_link import link_device_code
from .plan import BUNDLER, Command, NotUnderstoodError, Plan, parse, waves
from .post_link import Settings
from .running import StepError, failure_line, run_together, show

_HUGE = "-flink-huge-device-code"
_RELOCATABLE = frozenset(("-r", "-i", "-Ur", "--relocatable", "-relocatable"))
# The options with which a compiler writes more files, which the next one may write too.
_SIDE_OUTPUT = re.compile(
    r"-[\w-]*(dependency-file|opt-re(cord|port)|split-dwarf|time-trace|serialize|stats|notes-file"
    r"|stack-usage|header-include|dump-|modules-cache)"
)


def replay(printed: str, temporary: str, ours: Sequence[str], settings: Settings) -> int | None:
    """Run the plan that `-###` printed, and return the exit status that the driver would have.

    None means that the plan is not understood, and that nothing has run.
    """
    try:
        plan = parse(printed, temporary, ours)
        for folder in plan.folders:
            os.makedirs(folder, exist_ok=True)
        for path in plan.linker_scripts:
            _write_linker_script(path, settings)
    except NotUnderstoodError:
        return None
    show(b"", os.fsencode(plan.diagnostics))
    try:
        _run_in_order(_without_copies(plan), temporary, settings)
        link_device_code(plan.device_link, settings)
        _run_in_order(plan.after, temporary, settings)
    except StepError as error:
        show(b"", failure_line(os.path.basename(settings.compiler), error))
        return error.driver_status
    return 0


def _write_linker_script(path: str, settings: Settings) -> None:
    """Get the script for huge device code from the driver, by a link that does nothing else."""
    compiler, nothing = shutil.which(settings.compiler), shutil.which("true")
    if _HUGE not in settings.arguments or not compiler or not nothing:
        raise NotUnderstoodError("the driver writes a linker script")
    folder = tempfile.mkdtemp(dir=os.path.dirname(path))
    options = ["-fsycl", _HUGE, "-save-temps", f"--ld-path={nothing}", "-Wl,-v", "-o", "a"]
    try:
        command = [os.path.abspath(compiler), *options]
        toolchain.run(command, folder=folder, environment={"TMPDIR": folder})
        os.rename(os.path.join(folder, "a.ld"), path)
    except (toolchain.ToolError, FileNotFoundError) as error:
        raise NotUnderstoodError("the driver keeps its linker script to itself") from error


def _without_copies(plan: Plan) -> list[Command]:
    """Unbundle the objects that need no tool, and return the other commands before the link."""
    if any(not _RELOCATABLE.isdisjoint(command.words) for command in plan.after):
        return plan.before  # such a link would keep the device sections of a fat object
    commands = [*plan.before, *plan.device_link.commands, *plan.after]
    needed = {path for command in commands for path in command.reads}
    return [c for c in plan.before if c.reads or not shortcuts.unbundle(c, needed)]


def _run_in_order(commands: Sequence[Command], temporary: str, settings: Settings) -> None:
    """Run commands one by one, except for neighbours that write nothing but temporary files."""
    for command in commands:
        for path in command.writes:  # the driver makes them, and a compiler may leave one unwritten
            open(path, "a").close()
    for is_private, group in groupby(commands, _writes_only_temporaries):
        for wave in waves(list(group)) if is_private else ([command] for command in group):
            if len(wave) > 1:
                show(*run_together(wave, settings.jobs))
            else:
                _run_attached(wave[0], temporary)


def _writes_only_temporaries(command: Command) -> bool:
    if command.tool == BUNDLER:
        return "-unbundle" in command.words
    compiles = command.words[1:2] == ("-cc1",) and set(_outputs(command)) <= set(command.writes)
    return compiles and not any(map(_SIDE_OUTPUT.match, command.words))


def _run_attached(command: Command, temporary: str) -> None:
    status = None
    try:
        status = toolchain.run_attached(command.words, {"TMPDIR": temporary})
    finally:
        if status != 0:
            _remove_output(command)
    if status:
        raise StepError(command.words, status)


def _outputs(command: Command) -> list[str]:
    named = [word for before, word in pairwise(command.words) if before == "-o"]
    return [*named, *command.values("-output")]


def _remove_output(command: Command) -> None:
    """Remove what a failed command wrote, or a build system would take it for finished."""
    for path in _outputs(command):
        with suppress(OSError):
            if stat.S_ISREG(os.lstat(path).st_mode):  # not /dev/null
                os.unlink(path)
