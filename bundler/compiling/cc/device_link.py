"""Running the device link of a plan, or taking its results from the cache."""

import marshal
import os
import warnings
from collections.abc import Sequence

from ....formats.base.errors import OffbinWarning
from ...system import cache
from ...system.files import read_file
from . import shortcuts
from .foreach import ForEach
from .link_key import link_key
from .plan import FOREACH, POST_LINK, Command, DeviceLink, waves
from .post_link import Settings, has_conditional_calls, lower_calls
from .running import StepError, run_together, show
from .steps import NO_CACHE


class _Effects:
    """All that a device link does besides writing its results, so that a hit can do it again."""

    def __init__(self) -> None:
        self.stdout, self.stderr = b"", b""
        self.warnings: list[str] = []
        self.needs_selector = False

    def show(self, stdout: bytes, stderr: bytes) -> None:
        show(stdout, stderr)
        self.stdout += stdout
        self.stderr += stderr

    def warn(self, messages: Sequence[str]) -> None:
        for message in messages:
            warnings.warn(message, OffbinWarning, stacklevel=1)
        self.warnings += messages


def link_device_code(link: DeviceLink, settings: Settings) -> None:
    """Write the results of a device link. Raises `StepError` if a tool fails."""
    effects = _Effects()
    key = None if os.getenv(NO_CACHE) else link_key(link, settings)
    if key and (entry := cache.get(key)) is not None:
        results, stdout, stderr, messages, effects.needs_selector = marshal.loads(entry)
        for path, content in zip(link.results, results, strict=True):
            with open(path, "wb") as file:
                file.write(content)
        effects.show(stdout, stderr)
        effects.warn(messages)
    else:
        for wave in waves(link.commands):
            _run_wave(wave, settings, effects)
        if key:
            results = list(map(read_file, link.results))
            printed = effects.stdout, effects.stderr, effects.warnings
            cache.put(key, marshal.dumps((results, *printed, effects.needs_selector)))
    if effects.needs_selector:
        settings.add_selector()


def _run_wave(wave: Sequence[Command], settings: Settings, effects: _Effects) -> None:
    programs, loops_by_tool = [], dict[str, list[ForEach]]()
    for command in wave:
        if shortcuts.keep_ir(command):
            continue
        if command.tool == FOREACH and (loop := ForEach.parse(command.words[1:])):
            loops_by_tool.setdefault(loop.command[0], []).append(loop)
        elif command.tool == POST_LINK and has_conditional_calls(command.words):
            _lower(command, settings, effects)
        else:
            programs.append(command)
    effects.show(*run_together(programs, settings.jobs))
    for loop, *others in loops_by_tool.values():
        outcome = loop.run(settings.jobs, beside=others)
        effects.show(outcome.stdout, outcome.stderr)
        if outcome.status:
            raise StepError(loop.command, outcome.status)


def _lower(command: Command, settings: Settings, effects: _Effects) -> None:
    with warnings.catch_warnings(record=True, action="always", category=OffbinWarning) as caught:
        effects.needs_selector |= lower_calls(command.words, settings)
    effects.warn([str(warning.message) for warning in caught])
