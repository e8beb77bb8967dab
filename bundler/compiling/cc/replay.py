"""Running a driver's plan ourselves."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby, pairwise

from ...system import toolchain
from . import shortcuts
from .device_link import link_device_code
from .plan import BUNDLER, Command, NotUnderstoodError, Plan, parse
from .post_link import Settings
from .running import StepError, failure_line, run_together, show

_RELOCATABLE = frozenset(("-r", "-i", "-Ur", "--relocatable", "-relocatable"))


def replay(printed: str, temporary: str, settings: Settings) -> int | None:
    """Run the plan that `-###` printed, and return the exit status that the driver would have.

    None means that the plan is not understood, and that nothing has run.
    """
    try:
        plan = parse(printed, temporary)
    except NotUnderstoodError:
        return None
    for folder in plan.folders:
        os.makedirs(folder, exist_ok=True)
    show(b"", os.fsencode(plan.diagnostics))
    try:
        _run_in_order(_without_copies(plan), temporary, settings)
        link_device_code(plan.device_link, settings)
        _run_in_order(plan.after, temporary, settings)
    except StepError as error:
        show(b"", failure_line(os.path.basename(settings.compiler), error))
        return error.driver_status
    return 0


def _without_copies(plan: Plan) -> list[Command]:
    """Unbundle the objects that need no tool, and return the other commands before the link."""
    if any(not _RELOCATABLE.isdisjoint(command.words) for command in plan.after):
        return plan.before  # such a link would keep the device sections of a fat object
    commands = [*plan.before, *plan.device_link.commands, *plan.after]
    needed = {path for command in commands for path in command.reads}
    return [c for c in plan.before if c.reads or not shortcuts.unbundle(c, needed)]


def _run_in_order(commands: Sequence[Command], temporary: str, settings: Settings) -> None:
    """Run compilers and linkers one by one, as they may share files, and unbundlers together."""
    for unbundles, group in groupby(commands, _unbundles_an_input):
        if unbundles:
            show(*run_together(list(group), settings.jobs))
        else:
            for command in group:
                _run_attached(command, temporary)


def _unbundles_an_input(command: Command) -> bool:
    return command.tool == BUNDLER and "-unbundle" in command.words and not command.reads


def _run_attached(command: Command, temporary: str) -> None:
    for path in command.writes:  # the driver makes them, and a compiler may leave one unwritten
        open(path, "a").close()
    status = None
    try:
        status = toolchain.run_attached(command.words, {"TMPDIR": temporary})
    finally:
        if status != 0:
            _remove_output(command)
    if status:
        raise StepError(command.words, status)


def _remove_output(command: Command) -> None:
    """Remove what a failed command wrote, or a build system would take it for finished."""
    outputs = [word for before, word in pairwise(command.words) if before == "-o"]
    for path in [*outputs, *command.values("-output")]:
        with suppress(OSError):
            if stat.S_ISREG(os.lstat(path).st_mode):  # not /dev/null
                os.unlink(path)
