"""Running a SYCL compiler with add-on images switched on."""

import json
import os
import tempfile
from collections.abc import Container, Iterator, Sequence
from itertools import pairwise

from ...formats.errors import UsageError
from ...formats.sycl.set_names import ADD_ON_IMAGES
from .. import toolchain
from ..files import map_file
from .selector import INCLUDE_OPTIONS, link_selector

SETTINGS = "OFFBIN_CC"  # the environment variable that tells the stand-in about this run
TOOL = "sycl-post-link"
# With these there is no final link, and only that may have the selector.
_NO_LINK = (
    *("-c", "-S", "-E", "-M", "-MM", "-r"),
    *("-fsyntax-only", "-fsycl-device-only", "-fsycl-link"),
)
_OBJECTS = (".o", ".obj", ".lo", ".a")


def cc(command: Sequence[str]) -> int:
    """Run a compile or link command, and give its exit status."""
    compiler, *given = command
    arguments = list(toolchain.expanded(given))
    if "-fsycl" not in arguments and not os.path.basename(compiler).startswith("dpcpp"):
        return toolchain.run_attached(command)
    if "--offload-new-driver" in arguments or any(a.startswith("-fsyclbin") for a in arguments):
        raise UsageError(
            "--offload-new-driver links device code without sycl-post-link, so conditional calls "
            "would stay undefined; drop the option, or build without `offbin cc`"
        )
    with tempfile.TemporaryDirectory(prefix="offbin-cc-") as folder:
        _write_stand_in(folder)
        added = list(INCLUDE_OPTIONS)
        linker_options = ""
        if not any(argument.partition("=")[0] in _NO_LINK for argument in arguments):
            # Only the device link shows whether the selector is needed, and it fills this in.
            linker_options = os.path.join(folder, "linker-options")
            open(linker_options, "x").close()
            added.append(f"-Wl,@{linker_options}")
            if wrapped := set(filter(_holds_add_ons, _inputs(arguments))):
                link_selector(compiler, arguments, linker_options)
                given = list(_past_the_driver(arguments, wrapped))
        search_path = os.getenv("COMPILER_PATH", "")
        settings = [compiler, arguments, linker_options, search_path]
        environment = {
            "COMPILER_PATH": os.pathsep.join(filter(None, [folder, search_path])),
            SETTINGS: os.path.join(folder, "settings.json"),
        }
        with open(environment[SETTINGS], "x") as file:
            json.dump(settings, file)
        quiet = ["--start-no-unused-arguments", *added, "--end-no-unused-arguments"]
        return toolchain.run_attached([compiler, *quiet, *given], environment)


def _inputs(arguments: Sequence[str]) -> Iterator[str]:
    """The objects and archives of a link, named outright or through -l."""
    given = (w for a in arguments for w in (a.split(",") if a.startswith("-Wl,") else [a]))
    words = [word + next(given, "") if word in ("-L", "-l", "-o") else word for word in given]
    folders = [word[2:] for word in words if word.startswith("-L")]
    folders += filter(None, os.getenv("LIBRARY_PATH", "").split(os.pathsep))
    for word in words:
        if word.startswith("-l"):
            name = word[3:] if word.startswith("-l:") else f"lib{word[2:]}.a"
            yield from (os.path.join(folder, name) for folder in folders if name.endswith(_OBJECTS))
        elif word.endswith(_OBJECTS) and not word.startswith("-"):
            yield word


def _holds_add_ons(path: str) -> bool:
    """Wrapped already: by `offbin wrap`, -fsycl-link or -fno-sycl-rdc."""
    return os.path.isfile(path) and map_file(path).buffer.find(f"{ADD_ON_IMAGES}\0".encode()) >= 0


def _past_the_driver(arguments: Sequence[str], wrapped: Container[str]) -> Iterator[str]:
    """The driver would take an object's finished images for IR to link, and crash on them."""
    for before, argument in pairwise(["", *arguments]):
        if argument in wrapped and not argument.endswith(".a") and before not in ("-o", "-Xlinker"):
            yield "-Xlinker"
        yield argument


def _write_stand_in(folder: str) -> None:
    program = "from offbin.cli.dropin.post_link import main; main()"
    with open(os.path.join(folder, TOOL), "x", opener=lambda p, f: os.open(p, f, 0o700)) as file:
        file.write(toolchain.python_script(program))
