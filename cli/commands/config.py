"""`offbin config`."""

import os
import sys
from typing import Annotated

import typer

from ...bundler.compiling.folders import config
from ...formats.base.errors import UsageError
from ..options.common import Json
from ..render import terminal


def command(
    include_dir: Annotated[
        bool, typer.Option("--include-dir", help="Print only the folder of the C++ headers.")
    ] = False,
    cmake_dir: Annotated[
        bool, typer.Option("--cmake-dir", help="Print only the folder of the CMake package.")
    ] = False,
    json: Json = False,
) -> None:
    """Print the folders of offbin's C++ headers and its CMake package.

    Example: cmake -B build -Doffbin_DIR="$(offbin config --cmake-dir)"
    """
    if include_dir + cmake_dir + json > 1:
        raise UsageError("give only one of --include-dir, --cmake-dir and --json")
    found = config()
    if json:
        terminal.print_json(**found._asdict())
    elif include_dir or cmake_dir:
        # A shell passes this on as a path, so no byte of it may be escaped.
        path = found.include_dir if include_dir else found.cmake_dir
        sys.stdout.buffer.write(os.fsencode(path) + b"\n")
    else:
        rows = found._asdict().items()
        terminal.print_lines(terminal.safe(f"{key.replace('_', '-'):14} {v}") for key, v in rows)
