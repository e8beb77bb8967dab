"""The options that give a compiler offbin's headers."""

import os
import shlex
from collections.abc import Sequence

INCLUDE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "include")
OVERRIDES = os.path.join(INCLUDE, "stock")
INCLUDE_OPTIONS = ("-isystem", OVERRIDES, "-isystem", INCLUDE)
MARK = os.path.join(INCLUDE, "offbin", "mark.hpp")
# -Xclang hides this from the driver, which takes a precompiled header only from the first -include.
_MARK_OPTIONS = ("-Xclang", "-include", "-Xclang", MARK)
_HOST_OPTIONS = "-fsycl-host-compiler-options="


def with_headers(
    given: Sequence[str], arguments: Sequence[str], added: Sequence[str] = ()
) -> list[str]:
    """Return a command's arguments with those for the headers, and with the options `added`.

    `arguments` is `given` with its response files expanded.
    """
    ours = [*INCLUDE_OPTIONS, *_MARK_OPTIONS, *added]
    words = ["--start-no-unused-arguments", *ours, "--end-no-unused-arguments", *given]
    if any(argument.startswith("-fsycl-host-compiler=") for argument in arguments):
        words.append(_host_compiler_options(arguments))
    return words


def _host_compiler_options(arguments: Sequence[str]) -> str:
    """Return the option that gives a separate host compiler offbin's headers too.

    The driver takes only the last such option, so this one repeats the command's own.
    """
    own = next((one for one in reversed(arguments) if one.startswith(_HOST_OPTIONS)), _HOST_OPTIONS)
    return f"{own} {shlex.join([*INCLUDE_OPTIONS, '-include', MARK])}"
