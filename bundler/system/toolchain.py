"""Finding and running other programs. Only this module, `processes` and `resident` start one."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from ...formats.base.errors import FormatError, OffbinError, within

_SYCL_COMPILERS = ("icpx", "clang++")
_PROBE = "#include <sycl/version.hpp>\nlibsycl=__LIBSYCL_MAJOR_VERSION\n"
_PROBE_SECONDS, _ENDING_SECONDS = 30, 2
_MAX_RESPONSE_DEPTH = 16


class ToolError(OffbinError):
    """Another program failed. `log` is all that it printed."""

    def __init__(self, program: str, status: int, log: str) -> None:
        lines = log.strip().splitlines() or [f"exit status {status}"]
        cause = next((line for line in lines if "error" in line.lower()), lines[0])
        super().__init__(f"{os.path.basename(program)} failed: {cause.strip()}")
        self.log = log

    def __reduce__(self) -> tuple[type[OffbinError], tuple[object, ...]]:
        return OffbinError, self.args


def _run(
    command: Sequence[str],
    input: bytes,
    seconds: int | None = None,
    folder: str | None = None,
    environment: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    variables = {**os.environ, **environment} if environment else None
    try:
        result = subprocess.run(
            command, input=input, capture_output=True, timeout=seconds, cwd=folder, env=variables
        )
    except subprocess.TimeoutExpired:
        raise ToolError(command[0], 0, f"it was stopped after {seconds} seconds") from None
    if result.returncode:
        raise ToolError(command[0], result.returncode, result.stderr.decode(errors="replace"))
    return result


def run(
    command: Sequence[str],
    input: bytes = b"",
    seconds: int | None = None,
    folder: str | None = None,
    environment: Mapping[str, str] | None = None,
) -> bytes:
    """Run a program, for at most `seconds` and in `folder`, and return its standard output.

    `environment` has variables to add. Raises `ToolError` if it fails.
    """
    return _run(command, input, seconds, folder, environment).stdout


def run_for_log(command: Sequence[str]) -> str:
    """Run a program, and return its standard error. Raises `ToolError` if it fails."""
    return _run(command, b"").stderr.decode(errors="replace")


@contextmanager
def started_for_log(
    command: Sequence[str], environment: Mapping[str, str]
) -> Iterator[Callable[[], str]]:
    """Start a program, and give a function that waits for its standard error.

    That returns "" if the program fails or has other output.
    """
    pipe, variables = subprocess.PIPE, {**os.environ, **environment}
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=variables
    ) as process:

        def log() -> str:
            output, errors = process.communicate()
            return "" if output or process.returncode else os.fsdecode(errors)

        try:
            yield log
        finally:
            process.terminate()


def run_attached(command: Sequence[str], environment: Mapping[str, str] | None = None) -> int:
    """Run a program on our own standard streams, and return its exit status as a shell would."""
    variables = {**os.environ, **(environment or {})}
    # The descriptors that we inherited, such as those of make's job server, are meant for it.
    with subprocess.Popen(command, env=variables, close_fds=False) as process:
        try:
            status = process.wait()
        except BaseException:
            process.terminate()
            try:
                process.wait(_ENDING_SECONDS)  # or it may write to a folder that is being removed
            except subprocess.TimeoutExpired:
                process.kill()
            raise
    return status if status >= 0 else 128 - status


def identity(program: str) -> tuple[object, ...]:
    """Return a value for cache keys, which changes when the program or $ICPXCFG does."""
    path = os.path.realpath(shutil.which(program) or program)
    status = os.stat(path)
    return path, status.st_size, status.st_mtime_ns, os.getenv("ICPXCFG")


def expanded(words: Sequence[str], depth: int = 0) -> Iterator[str]:
    """Yield the arguments, with each @file replaced by the arguments in it.

    An @file that is missing, or nested too deeply, stays as it is.
    """
    for word in words:
        if word.startswith("@") and os.path.isfile(word[1:]) and depth < _MAX_RESPONSE_DEPTH:
            with within(word[1:]), open(word[1:], "rb") as file:
                inner = _response_words(file.read())
            yield from expanded(inner, depth + 1)
        else:
            yield word


def _response_words(content: bytes) -> list[str]:
    """Return the arguments in a response file, which GNU and LLVM tools quote as a shell does."""
    from ...formats.base import text

    try:
        return shlex.split("\n".join(text.lines(content)))
    except ValueError as error:
        raise FormatError(f"a response file is malformed: {error}") from None


def python_script(program: str, arguments: str = '"$@"') -> str:
    """Return a shell script that runs the code `program` in this Python."""
    # -P keeps a folder called offbin in the build's directory from being imported.
    return f"#!/bin/sh\nexec {shlex.join([sys.executable, '-P', '-c', program])} {arguments}\n"


def installation_of(program: str) -> str | None:
    """Return the folder above the `bin` that holds a program on PATH, or None."""
    path = shutil.which(program)
    return path and os.path.dirname(os.path.dirname(os.path.realpath(path)))


def dpcpp_path(relative: str) -> str | None:
    """Return a path in the DPC++ installation whose `icpx` is on PATH, or None if it is absent."""
    root = installation_of("icpx")
    return path if root and os.path.exists(path := os.path.join(root, relative)) else None


def find(name: str) -> str | None:
    """Return the path of an LLVM tool, or None. DPC++'s own, which are off PATH, come first."""
    return dpcpp_path(f"bin/compiler/{name}") or shutil.which(name)


def libsycl_versions() -> dict[str, int]:
    """Return the major version of libsycl for each SYCL compiler on PATH, from its own header."""
    versions = {}
    for compiler in filter(None, map(shutil.which, _SYCL_COMPILERS)):
        command = [compiler, "-fsycl", "-fsycl-device-only", "-E", "-x", "c++", "-", "-o", "-"]
        try:
            output = subprocess.run(
                command, input=_PROBE.encode(), capture_output=True, timeout=_PROBE_SECONDS
            ).stdout
        except (OSError, subprocess.TimeoutExpired):
            continue
        if match := re.search(rb"^libsycl= ?(\d+)", output, re.MULTILINE):
            versions[compiler] = int(match[1])
    return versions
