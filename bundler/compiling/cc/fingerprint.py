"""All that decides what a device tool makes of its input: its files, options and environment.

A tool has a fingerprint only if it is listed here, as nothing else tells what it opens as it runs.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ...system.cache import digest_of, key_of
from ...system.files import read_file
from ...system.processes import Program, output_of


class _UnknownError(Exception):
    """Something steers the tool that a key cannot hold, or it writes more than its outputs."""


class _Needs(NamedTuple):
    """What a tool uses beyond the libraries that it is linked with."""

    libraries: Sequence[str] = ()  # opened with dlopen, by name or path
    files: Sequence[str] = ()  # which need not exist
    variables: tuple[str, ...] = ()  # prefixes
    facts: object = None


def fingerprint(command: Sequence[str]) -> str | None:
    """Return a key for a command, or None if what it makes must not be cached.

    The key holds the tool, the arguments, and the content of each file that they name. So the
    caller first replaces the names of inputs and outputs, which differ from link to link.
    """
    try:
        program = shutil.which(command[0])
        if not program or not (needs := _TOOLS.get(os.path.basename(program))):
            return None
        named = [(path, digest_of(path)) for path in _named_files(command[1:])]
        return key_of(_tool_key(program, needs), list(command[1:]), named)
    except (_UnknownError, OSError):
        return None


def _named_files(arguments: Iterable[str]) -> Iterator[str]:
    for argument in arguments:
        if argument.startswith("@") or re.search(r"(?i)dump|save-temps", argument):
            raise _UnknownError
        value = argument.partition("=")[2]
        for word in dict.fromkeys([argument, value, *re.split(r"""[\s=,'"]+""", argument)]):
            if os.path.isfile(word):
                yield word


def _tool_key(program: str, needs_of: Callable[[str], _Needs]) -> str:
    needs = needs_of(program)
    files = [program, *_libraries(program, needs.libraries), *needs.files]
    prefixes = ("LLVM_", *needs.variables)
    variables = sorted(item for item in os.environ.items() if item[0].startswith(prefixes))
    if any(re.search(r"(?i)dump|override", name) for name, _ in variables):
        raise _UnknownError
    return key_of(os.path.basename(program), list(map(_state, files)), variables, needs.facts)


def _state(path: str) -> tuple[int, ...] | None:
    """Return what changes with a file. Unlike the time of modification, ctime cannot be set."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _libraries(program: str, opened: Sequence[str]) -> list[str]:
    """Return the libraries that the dynamic loader picks for a program and for those it opens."""
    with open(program, "rb") as file:
        if file.read(4) != b"\x7fELF":  # a script may run anything
            raise _UnknownError
    if any(re.search(r"[\s:]", name) for name in opened):  # these would cut the list
        raise _UnknownError
    preload = " ".join([os.getenv("LD_PRELOAD", ""), *opened])
    tracing = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": preload}
    listing = os.fsdecode(output_of(Program([program, "--version"], tracing)).stdout)
    libraries = re.findall(r"(?m)^\t(?:.* => )?(.+) \(0x[0-9a-f]+\)$", listing)
    if not libraries:
        raise _UnknownError
    return libraries


def _folder(path: str) -> list[str]:
    return sorted(entry.path for entry in os.scandir(path)) if os.path.isdir(path) else []


def _self_contained(program: str) -> _Needs:
    return _Needs()


def _spirv_to_ir_wrapper(program: str) -> _Needs:
    beside = os.path.join(os.path.dirname(os.path.realpath(program)), "llvm-spirv")
    return _Needs(facts=_tool_key(beside, _self_contained))


def _opencl_aot(program: str) -> _Needs:
    vendors = os.getenv("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors"
    lists = [path for path in _folder(vendors) if path.endswith(".icd")]
    drivers = [os.fsdecode(read_file(path)).strip() for path in lists]
    drivers += filter(None, os.getenv("OCL_ICD_FILENAMES", "").split(":"))
    folders = [os.path.dirname(os.path.realpath(driver)) for driver in drivers]
    files = ["cl.cfg", *(path for folder in folders for path in _folder(folder))]
    return _Needs(drivers, files, ("CL_", "OCL_", "OPENCL_", "VOLCANO_"), _processor())


def _ocloc(program: str) -> _Needs:
    libraries = [f"lib{name}.so.{major}" for name in ("igc", "igdfcl") for major in (1, 2)]
    return _Needs(libraries, ["/tmp/IntelIGC/debugFlags/Options.txt"], ("IGC_", "NEO"))


@cache
def _processor() -> list[bytes]:
    with open("/proc/cpuinfo", "rb") as file:
        first = file.read(1 << 13).partition(b"\n\n")[0]
    return re.findall(rb"(?m)^(?:vendor_id|cpu family|model|stepping|flags)\b.*", first)


_TOOLS: dict[str, Callable[[str], _Needs]] = {
    "clang-offload-bundler": _self_contained,
    "clang-offload-deps": _self_contained,
    "clang-offload-wrapper": _self_contained,
    "file-table-tform": _self_contained,
    "llc": _self_contained,
    "llvm-link": _self_contained,
    "llvm-spirv": _self_contained,
    "ocloc": _ocloc,
    "opencl-aot": _opencl_aot,
    "spirv-to-ir-wrapper": _spirv_to_ir_wrapper,
    "sycl-post-link": _self_contained,
}
