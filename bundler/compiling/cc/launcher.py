"""Running a SYCL compiler with add-on images switched on."""

import json
import os
import shlex
import tempfile
import warnings
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING

from ....formats.base.errors import OffbinWarning, UsageError
from ...system import toolchain
from .selector import INCLUDE, INCLUDE_OPTIONS, WRAP_OPTIONS, link_selector, merge_selector

if TYPE_CHECKING:
    from .objects import LinkedObject

SETTINGS = "OFFBIN_CC"  # the environment variable that tells the stand-in about this run
TOOL = "sycl-post-link"
_NO_LINK = frozenset(("-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-fsycl-device-only"))
# The options that link device code into an object, with that object's default name.
_PARTIAL_LINKS = {"-fsycl-link": "a.o", "-r": "a.out"}
_MARK = os.path.join(INCLUDE, "offbin", "mark.hpp")
# -Xclang hides this from the driver, which takes a precompiled header only from the first -include.
_MARK_OPTIONS = ("-Xclang", "-include", "-Xclang", _MARK)
_HOST_OPTIONS = "-fsycl-host-compiler-options="


def cc(command: Sequence[str]) -> int:
    """Run a SYCL compile or link command, so that its conditional calls become add-on images.

    The compiler prints to this process's own streams. A command without `-fsycl` runs unchanged.

    Args:
        command: the compiler and its arguments, such as `["icpx", "-fsycl", "a.cpp"]`.

    Returns:
        The compiler's exit status.

    Raises:
        UsageError: the command uses the new offload driver, or would link add-on images without
            the selector.
        OffbinError: the selector cannot be compiled, or cannot be put into the output object.
        OSError: the compiler cannot be started.
    """
    compiler, *given = command
    arguments = list(toolchain.expanded(given))
    options = {argument.partition("=")[0] for argument in arguments}
    links = options.isdisjoint(_NO_LINK)
    partial = next((name for option, name in _PARTIAL_LINKS.items() if option in options), None)
    objects = _objects(arguments) if links else []
    if "-fsycl" not in arguments and not os.path.basename(compiler).startswith("dpcpp"):
        if not partial:
            _refuse_add_ons_without_selector(objects, arguments)
        return toolchain.run_attached(command)
    if "--offload-new-driver" in arguments or any(a.startswith("-fsyclbin") for a in arguments):
        raise UsageError(
            "--offload-new-driver links device code without sycl-post-link, so conditional calls "
            "would stay undefined; drop the option, or build without `offbin cc`"
        )
    _warn_of_stock_headers(objects)
    with tempfile.TemporaryDirectory(prefix="offbin-cc-") as folder:
        added = [*INCLUDE_OPTIONS, *_MARK_OPTIONS]
        # Only the device link shows whether the selector is needed, and it fills this in.
        linker_options = os.path.join(folder, "linker-options") if links else ""
        if links:
            open(linker_options, "x").close()
        if links and not partial:
            added.append(f"-Wl,@{linker_options}")
            if wrapped := {found.path for found in objects if found.has_add_ons}:
                link_selector(compiler, arguments, linker_options)
                given = list(_past_the_driver(arguments, wrapped))
                added.append("-Wno-sycl-target")  # the driver expects IR in those objects
        if "-fsycl-host-compiler" in options:
            given.append(_host_compiler_options(arguments))
        environment = _install_stand_in(folder, compiler, arguments, linker_options)
        quiet = ["--start-no-unused-arguments", *added, "--end-no-unused-arguments"]
        status = toolchain.run_attached([compiler, *quiet, *given], environment)
        if status == 0 and links and partial and os.path.getsize(linker_options):
            _finish_object(compiler, arguments, linker_options, _output(arguments) or partial)
        return status


def _host_compiler_options(arguments: Sequence[str]) -> str:
    """Return the option that gives a separate host compiler offbin's headers too.

    The driver takes only the last such option, so this one repeats the command's own.
    """
    own = next((one for one in reversed(arguments) if one.startswith(_HOST_OPTIONS)), _HOST_OPTIONS)
    return f"{own} {shlex.join([*INCLUDE_OPTIONS, '-include', _MARK])}"


def _objects(arguments: Sequence[str]) -> list["LinkedObject"]:
    from .objects import linked_objects  # a compile command does not pay for the ELF reader

    return list(linked_objects(arguments))


def _refuse_add_ons_without_selector(
    objects: Sequence["LinkedObject"], arguments: Sequence[str]
) -> None:
    """Raise if a link without SYCL has add-on images, and nothing brings their selector.

    Only a SYCL compiler can make the selector.
    """
    if any(WRAP_OPTIONS[0] in argument for argument in arguments):
        return
    for found in objects:
        if found.has_add_ons and not found.has_selector:
            raise UsageError(
                f"{found.name} has add-on images but no selector, so its kernels would not build; "
                "link with `offbin cc icpx -fsycl`"
            )


def _warn_of_stock_headers(objects: Sequence["LinkedObject"]) -> None:
    if names := [found.name for found in objects if found.has_stock_headers]:
        from ...model.names import some  # a compile command does not pay for the model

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


def _install_stand_in(
    folder: str, compiler: str, arguments: Sequence[str], linker_options: str
) -> dict[str, str]:
    """Write the stand-in and its settings, and return the environment in which it is found."""
    program = "from offbin.cli.dropin.post_link import main; main()"
    with open(os.path.join(folder, TOOL), "x", opener=lambda p, f: os.open(p, f, 0o700)) as file:
        file.write(toolchain.python_script(program))
    search_path = os.getenv("COMPILER_PATH", "")
    settings = os.path.join(folder, "settings.json")
    with open(settings, "x") as file:
        json.dump([compiler, arguments, linker_options, search_path], file)
    return {
        "COMPILER_PATH": os.pathsep.join(filter(None, [folder, search_path])),
        SETTINGS: settings,
    }
