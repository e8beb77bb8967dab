"""A key for all that decides what a device tool makes of its input."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence

from ...system.cache import digest_of, key_of
from ...system.processes import Program, output_of
from . import tools
from .tools import Needs, UnknownError

_COMMON_VARIABLES = ("LLVM_OVERRIDE_", "OFFLOAD_BUNDLER_", "COMPRESSED_BUNDLE_")
# A response file, or an option that asks for files beside the outputs.
_UNFOLLOWED = r"""(?i)^@|(^|[\s=,'"])-[\w-]*(dump|save-temps)|DumpEnable"""


def fingerprint(command: Sequence[str]) -> str | None:
    """Return a key for a command, or None if what it makes must not be cached.

    The key holds the tool with all that it loads, the environment that steers it, the arguments,
    and the content of each file that they name. So the caller first replaces the names of
    temporary files, which differ from link to link.
    """
    try:
        return _key(command[0], list(command[1:]))
    except (UnknownError, OSError):
        return None


def _key(name: str, arguments: Sequence[str]) -> str:
    if not (program := shutil.which(name)):
        raise UnknownError
    needs = tools.needs_of(program, arguments)
    prefixes = (*_COMMON_VARIABLES, *needs.variables)
    variables = {key: os.environ[key] for key in sorted(os.environ) if key.startswith(prefixes)}
    for variable, value in variables.items():
        tools.refuse_side_effects(variable, value)
    options = [*arguments, *(value for key, value in variables.items() if "OPTIONS" in key.upper())]
    return key_of(
        os.path.basename(program),
        list(map(_state, [program, *_loaded_files(program, needs)])),
        [_key(other, []) for other in needs.programs],
        needs.facts,
        variables,
        arguments,
        [(path, digest_of(path)) for path in _named_files(options)],
    )


def _named_files(options: Iterable[str]) -> Iterator[str]:
    """Yield each file that an option names: as a whole, as its value, or among options in it."""
    for option in options:
        if re.search(_UNFOLLOWED, option):
            raise UnknownError
        words = [option, option.partition("=")[2], *re.split(r"""[\s=,'"@]+""", option)]
        yield from filter(os.path.isfile, dict.fromkeys(words))


def _state(path: str) -> tuple[int, ...] | None:
    """Return what changes with a file. Packages set the time of modification, but not ctime."""
    try:
        status = os.stat(path)
    except FileNotFoundError:  # a link to nothing
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _loaded_files(program: str, needs: Needs) -> list[str]:
    libraries = _libraries(program, needs.libraries)
    names = set(map(os.path.basename, needs.libraries))
    opened = [path for path in libraries if os.path.basename(path) in names]
    folders = {os.path.dirname(os.path.realpath(path)) for path in opened}
    folders.update(os.path.realpath(os.path.dirname(path)) for path in opened)
    companions = [
        os.path.join(folder, name)
        for folder in sorted(folders)
        for name in sorted(filter(re.compile(needs.companions).search, os.listdir(folder)))
    ]
    for path in companions:
        tools.refuse_settings_with_side_effects(path)
    return [*libraries, *companions]


def _libraries(program: str, opened: Sequence[str]) -> list[str]:
    """Return the libraries that the dynamic loader picks for a program and for those it opens.

    The loader lists them, as for ldd, and runs none of their code.
    """
    with open(program, "rb") as file:
        if file.read(4) != b"\x7fELF":  # a script may run anything
            raise UnknownError
    if any(re.search(r"[\s:]", name) for name in opened):  # LD_PRELOAD cannot hold such a name
        raise UnknownError
    preload = " ".join([os.getenv("LD_PRELOAD", ""), *opened])
    tracing = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_PRELOAD": preload}
    listing = os.fsdecode(output_of(Program([program, "--version"], tracing)).stdout)
    libraries = re.findall(r"(?m)^\t(?:.* => )?(.*/.*) \(0x[0-9a-f]+\)$", listing)
    if not libraries:  # another loader, or a static program
        raise UnknownError
    return libraries
