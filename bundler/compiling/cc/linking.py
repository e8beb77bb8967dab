"""A SYCL link: by our own run of the driver's plan, or else by the driver with a stand-in."""

import os
import tempfile
import warnings
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import pairwise
from typing import TYPE_CHECKING

from ....formats.base.errors import OffbinWarning, UsageError
from ...system import toolchain
from ...system.signals import SignalGuard
from . import settled
from .headers import with_headers
from .launcher import Request

if TYPE_CHECKING:
    from .objects import LinkedObject

# The options that link device code into an object, with that object's default name.
_PARTIAL_LINKS = {"-fsycl-link": "a.o", "-r": "a.out"}
_COLOURS = "-fcolor-diagnostics"
# With these the driver does more than run its commands, or they share the standard input.
_FOR_THE_DRIVER = frozenset(("-", "-v", "--verbose", "-###", "-time", "-fintelfpga"))
_FOR_THE_DRIVER_PREFIXES = (
    "-save-temps",
    "--save-temps",
    "-MJ",
    "-gen-",
    "-fproc-stat-report",
    "-ccc-",
    "-working-directory",
)


def check_host_link(arguments: Sequence[str], device: str | None) -> None:
    """Raise if a link without SYCL has add-on images, and nothing brings their selector.

    Only a SYCL compiler can make the selector.
    """
    from .selector import WRAP_OPTIONS

    if device is not None:
        _refuse_finished_branches(_objects(arguments), device)
    if _partial_output(arguments) or any(WRAP_OPTIONS[0] in argument for argument in arguments):
        return
    for found in _objects(arguments):
        if found.has_add_ons and not found.has_selector:
            raise UsageError(
                f"{found.name} has add-on images but no selector, so its kernels would not build; "
                "link with `offbin cc icpx -fsycl`"
            )


def link(request: Request) -> int:
    """Run a command that links device code, and return its exit status."""
    with SignalGuard(), tempfile.TemporaryDirectory(prefix="offbin-cc-") as folder:
        # Only the device link shows whether the selector is needed, and it fills this in.
        linker_options = os.path.join(folder, "linker-options")
        open(linker_options, "x").close()
        partial = _partial_output(request.arguments)
        added = [f"-Wl,@{linker_options}"] if request.links and not partial else []
        status = _run(request, added, folder, linker_options if request.links else "")
        if status == 0 and partial and os.path.getsize(linker_options):
            _finish_object(request.compiler, request.arguments, linker_options, partial)
        return status


def _run(request: Request, added: Sequence[str], folder: str, linker_options: str) -> int:
    compiler, arguments = request.compiler, request.arguments
    words = with_headers(request.given, arguments, added)
    temporary = os.path.join(folder, "steps")
    os.mkdir(temporary)
    # The driver takes a while over its plan, and so do our imports: they run side by side.
    with _asking_for_plan(request, words, temporary) as answer:
        from .post_link import Settings
        from .replay import replay

        settings = Settings.of(request, linker_options, makes_object=not added)
        objects = _objects(arguments) if request.links else []
        if request.device is not None:
            _refuse_finished_branches(objects, request.device)
        _warn_of_stock_headers(objects)
        printed = answer()
    if added and (wrapped := {found.path for found in objects if found.has_add_ons}):
        settings.add_selector()
        given = list(_past_the_driver(arguments, wrapped))
        words = with_headers(given, arguments, [*added, "-Wno-sycl-target"])  # it expects IR there
        with _asking_for_plan(request, words, temporary) as answer:
            printed = answer()
    ours = [_COLOURS, *words[: words.index("--end-no-unused-arguments")]]
    with settings.applied():
        status = replay(printed, temporary, ours, settings) if printed else None
    if status is None:
        command = [*request.launchers, compiler, *words]
        return toolchain.run_attached(command, settings.install_stand_in(folder))
    return status


def _asking_for_plan(
    request: Request, words: Sequence[str], temporary: str
) -> AbstractContextManager[Callable[[], str]]:
    """Start the driver with `-###`. The answer is empty if the driver must do the work itself."""
    if any(
        a in _FOR_THE_DRIVER or a.startswith(_FOR_THE_DRIVER_PREFIXES) for a in request.arguments
    ):
        return nullcontext(lambda: "")
    # The driver chooses colours by its own standard error, which is not the terminal this time.
    has_colours = os.isatty(2) and os.getenv("TERM", "dumb") != "dumb" and not os.getenv("NO_COLOR")
    colours = [_COLOURS] if has_colours else []
    quiet = ["--start-no-unused-arguments", *colours, "--end-no-unused-arguments"]
    return toolchain.started_for_log(
        [request.compiler, "-###", *quiet, *words], {"TMPDIR": temporary}
    )


def _partial_output(arguments: Sequence[str]) -> str | None:
    """Return the object that a partial link writes, or None for any other command."""
    options = {argument.partition("=")[0] for argument in arguments}
    default = next((name for option, name in _PARTIAL_LINKS.items() if option in options), None)
    return default and (_output(arguments) or default)


def _objects(arguments: Sequence[str]) -> list["LinkedObject"]:
    from .objects import linked_objects

    return list(linked_objects(arguments))


def _refuse_finished_branches(objects: Sequence["LinkedObject"], device: str) -> None:
    """Raise if an input's branches are past being settled for `device`."""
    from ...targets.device import Device

    if name := next((found.name for found in objects if found.has_add_ons), None):
        raise UsageError(
            f"{name} has add-on images, which --for cannot settle; make it with `offbin cc` or "
            f"`offbin split`, given --for {device} too"
        )
    wanted = Device.named(device)
    for found in objects:
        if not settled.fit(found.settled_for, wanted):
            raise UsageError(
                f"{found.name} has finished images that take another device's branches; "
                f"make it with `offbin cc --for {device}` too"
            )


def _warn_of_stock_headers(objects: Sequence["LinkedObject"]) -> None:
    if names := [found.name for found in objects if found.has_stock_headers]:
        from ...model.names import some  # other links do not pay for the model

        warnings.warn(
            f"{some(names)}: compiled without `offbin cc`, so "
            "if_architecture_is_lt, _le, _gt, _ge and _between there may take `otherwise` where "
            "they hold; put `offbin cc` before the compile command too",
            OffbinWarning,
            stacklevel=1,
        )


def _output(arguments: Sequence[str]) -> str | None:
    """Return the last name that the command gives its output, or None."""
    output = None
    for before, argument in pairwise(["", *arguments]):
        if before in ("-o", "--output"):
            output = argument
        elif argument.startswith(("-o", "--output=")) and not before.startswith("-X"):
            output = argument.removeprefix("-o" if argument[1] == "o" else "--output=")
    return output


def _finish_object(
    compiler: str, arguments: Sequence[str], linker_options: str, output: str
) -> None:
    """Merge the selector into the object that a partial link wrote.

    If that fails the object is removed, or a build system would take it for finished.
    """
    from .selector import merge_selector

    if os.path.exists(output) and not os.path.isfile(output):  # such as /dev/null
        return
    try:
        merge_selector(compiler, arguments, linker_options, output)
    except BaseException:
        with suppress(OSError):
            os.unlink(output)
        raise


def _past_the_driver(arguments: Sequence[str], wrapped: Container[str]) -> Iterator[str]:
    """Yield the arguments, with `-Xlinker` before each object that is in `wrapped`.

    The driver would take an object's finished images for IR to link, and crash on them.
    """
    for before, argument in pairwise(["", *arguments]):
        if argument in wrapped and not argument.endswith(".a") and before not in ("-o", "-Xlinker"):
            yield "-Xlinker"
        yield argument
