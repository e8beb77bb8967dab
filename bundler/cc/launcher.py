"""Running a SYCL compiler with add-on images switched on."""

import json
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence

from ...formats.errors import UsageError
from ...formats.sycl.set_names import ADD_ON_IMAGES
from .. import toolchain
from ..files import map_file, read_file
from .selector import INCLUDE, link_selector

SETTINGS = "OFFBIN_CC"  # the environment variable that tells the stand-in about this run
TOOL = "sycl-post-link"
_NO_LINK = ("-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-fsycl-device-only", "-fsycl-link")
_MAX_RESPONSE_DEPTH = 16


def cc(command: Sequence[str]) -> int:
    """Run a compile or link command, and give its exit status."""
    compiler, *given = command
    arguments = list(_expanded(given))
    if "-fsycl" not in arguments and not os.path.basename(compiler).startswith("dpcpp"):
        return toolchain.run_attached(command)
    if "--offload-new-driver" in arguments or any(a.startswith("-fsyclbin") for a in arguments):
        raise UsageError(
            "--offload-new-driver links device code without sycl-post-link, so conditional calls "
            "would stay undefined; drop the option, or build without `offbin cc`"
        )
    with tempfile.TemporaryDirectory(prefix="offbin-cc-") as folder:
        _write_stand_in(folder)
        added = ["-isystem", os.path.join(INCLUDE, "stock"), "-isystem", INCLUDE]
        linker_options = ""
        if not any(argument.partition("=")[0] in _NO_LINK for argument in arguments):
            # Only the device link shows whether the selector is needed, and it fills this in.
            linker_options = os.path.join(folder, "linker-options")
            open(linker_options, "x").close()
            added.append(f"-Wl,@{linker_options}")
            if any(map(_holds_add_ons, _inputs(arguments))):
                link_selector(compiler, arguments, linker_options)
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


def _expanded(arguments: Sequence[str], depth: int = 0) -> Iterator[str]:
    for argument in arguments:
        if (
            argument.startswith("@")
            and os.path.isfile(argument[1:])
            and depth < _MAX_RESPONSE_DEPTH
        ):
            yield from _expanded(toolchain.response_words(read_file(argument[1:])), depth + 1)
        else:
            yield argument


def _inputs(arguments: Sequence[str]) -> Iterator[str]:
    """The objects and archives of a link, named outright or through -l."""
    folders = [argument[2:] for argument in arguments if argument.startswith("-L")]
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if argument.startswith("-l"):
            yield from (os.path.join(folder, f"lib{argument[2:]}.a") for folder in folders)
        elif argument.endswith((".o", ".a")) and before != "-o":
            yield argument


def _holds_add_ons(path: str) -> bool:
    """Wrapped already: by `offbin wrap`, -fsycl-link or -fno-sycl-rdc."""
    return os.path.isfile(path) and map_file(path).buffer.find(f"{ADD_ON_IMAGES}\0".encode()) >= 0


def _write_stand_in(folder: str) -> None:
    program = "from offbin.cli.dropin.post_link import main; main()"
    # -P keeps a folder called offbin in the build's directory from being imported.
    script = f'#!/bin/sh\nexec {shlex.join([sys.executable, "-P", "-c", program])} "$@"\n'
    with open(os.path.join(folder, TOOL), "x", opener=lambda p, f: os.open(p, f, 0o700)) as file:
        file.write(script)
