"""Our part in sycl-post-link, which the driver runs as `FLAGS... -o [TARGET,]TABLE IR`.

Where the driver runs its plan itself, it finds a stand-in for the tool on $COMPILER_PATH.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, Self

from ....formats.base.errors import UsageError
from ...system import toolchain
from ...system.files import map_file, read_file
from ...system.job_server import JOBS
from . import settled
from .launcher import Request
from .plan import POST_LINK
from .steps import NO_CACHE

if TYPE_CHECKING:
    from ...targets.device import Device

_SETTINGS = "OFFBIN_CC"  # the environment variable that tells the stand-in about this run
# The compiler gives each conditional caller a name of its own, with this in it.
_CALLER = b"call_if_on_device_conditionally"


class Settings(NamedTuple):
    """What a device link needs to know of the command that it is part of."""

    compiler: str
    arguments: list[str]
    linker_options: str  # the response file that takes the selector, if there is a host link
    makes_object: bool  # rather than an executable or a library
    search_path: str
    jobs: int | None
    cache: bool
    device_name: str | None

    @classmethod
    def of(cls, request: Request, linker_options: str, makes_object: bool) -> Self:
        """Return a request's settings. Raises `UsageError` if its device is unknown."""
        settings = cls(
            request.compiler,
            request.arguments,
            linker_options,
            makes_object,
            os.getenv("COMPILER_PATH", ""),
            request.jobs,
            request.cache,
            request.device,
        )
        settings.device()
        return settings

    def device(self) -> "Device | None":
        """Return the device whose branches are to be taken, if one is named."""
        if self.device_name is None:
            return None
        from ...targets.device import Device

        return Device.named(self.device_name)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Make all steps of the block heed the number of jobs and the use of the cache."""
        chosen = {JOBS: str(self.jobs or ""), NO_CACHE: "" if self.cache else "1"}
        before = {name: os.getenv(name) for name, value in chosen.items() if value}
        os.environ.update({name: chosen[name] for name in before})
        try:
            yield
        finally:
            for name, value in before.items():
                if value is None:
                    del os.environ[name]
                else:
                    os.environ[name] = value

    def add_selector(self) -> None:
        """Have the host link, if there is one, take the selector."""
        from .selector import link_selector

        if self.linker_options:
            link_selector(self.compiler, self.arguments, self.linker_options)

    def install_stand_in(self, folder: str) -> dict[str, str]:
        """Write the stand-in and these settings, and return the environment that finds them."""
        import json

        program = "from offbin.cli.dropin.post_link import main; main()"
        script, settings = os.path.join(folder, POST_LINK), os.path.join(folder, "settings.json")
        with open(script, "x", opener=lambda path, flags: os.open(path, flags, 0o700)) as file:
            file.write(toolchain.python_script(program))
        with open(settings, "x") as file:
            json.dump(self, file)
        search_path = os.pathsep.join(filter(None, [folder, self.search_path]))
        return {"COMPILER_PATH": search_path, _SETTINGS: settings}


def has_conditional_calls(command: Sequence[str]) -> bool:
    """Return whether a run of the tool needs `lower_calls` in its place."""
    return map_file(command[-1]).buffer.find(_CALLER) >= 0


def lower_calls(command: Sequence[str], settings: Settings) -> bool:
    """Do the work of one run of the tool, and return whether the selector is needed."""
    from .lowering import lower

    tool, *flags, dash_o, output, ir = command
    if dash_o != "-o" or "-ir-output-only" in flags:
        raise UsageError(f"conditional calls cannot be built when {POST_LINK} is run in this way")
    device = settings.device()
    has_add_ons = lower(tool, flags, output, ir, device)
    if settings.makes_object and not has_add_ons:
        settled.record(output.rpartition(",")[2], device)
    return has_add_ons


def post_link(arguments: Sequence[str]) -> int:
    """Do one run of the stand-in, and return its exit status."""
    import json

    settings = Settings(*json.loads(read_file(os.environ[_SETTINGS])))
    os.environ["COMPILER_PATH"] = settings.search_path
    tool = toolchain.run([settings.compiler, f"-print-prog-name={POST_LINK}"])
    command = [os.fsdecode(tool).strip(), *arguments]
    if not has_conditional_calls(command):
        return toolchain.run_attached(command)
    with settings.applied():
        if lower_calls(command, settings):
            settings.add_selector()
    return 0
