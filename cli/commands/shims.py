"""`offbin shims`."""

from typing import Annotated

import typer

from ...bundler.system.output import write_programs
from ...bundler.system.toolchain import python_script
from ..render import terminal

NATIVE_NAMES = {
    "clang-offload-bundler": "bundler",
    "clang-offload-packager": "packager",
    "clang-offload-wrapper": "wrapper",
    "file-table-tform": "tform",
    "llvm-offload-binary": "packager",
}


def command(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The folder to install them in.")],
) -> None:
    """Install offbin's replacements for clang's offload tools in a folder.

    They get the names of the native tools, such as clang-offload-bundler, so that a compiler finds
    them with -B DIR.

    Example: offbin shims tools && icpx -fsycl -B tools app.cpp
    """
    write_programs(folder, {name: _script(module) for name, module in NATIVE_NAMES.items()})
    terminal.print_lines([terminal.safe(f"{folder}: {', '.join(NATIVE_NAMES)}")])


def _script(module: str) -> bytes:
    # The tool names itself after the script.
    program = f"import sys; sys.argv.pop(0); from offbin.cli.dropin.{module} import main; main()"
    return python_script(program, '"$0" "$@"').encode()
