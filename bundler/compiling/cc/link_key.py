"""The cache key of a whole device link: its commands, their tools, and all that they read."""

import os
from collections.abc import Iterator, Sequence
from importlib.util import find_spec

from ...system import cache, toolchain
from ...system.files import read_file
from . import settled
from .fingerprint import fingerprint
from .foreach import ForEach
from .plan import DEVICE_TOOLS, FOREACH, Command, DeviceLink
from .post_link import Settings

_MARK = "<file>"  # in place of a temporary path
_PROFILES = os.path.join(os.path.dirname(__file__), os.pardir, os.pardir, "targets", "profiles")


def link_key(link: DeviceLink, settings: Settings) -> str | None:
    """Return the key, or None if something steers a step that a key cannot hold.

    The key has no temporary names. It numbers the files, to tell which command reads which.
    """
    numbers = {path: number for number, path in enumerate(link.inputs)}
    tools: dict[tuple[str, ...], str | None] = {}
    steps = []
    for command in link.commands:
        numbers[command.writes[0]] = len(numbers)
        words, files = _marked(command)
        if words not in tools:
            tools[words] = _tool_key(command, words)
        if tools[words] is None:
            return None
        steps.append((tools[words], [(numbers[f], os.path.splitext(f)[1]) for f in files]))
    inputs = [_content(path, path in link.lists) for path in link.inputs]
    return cache.key_of("device link", _lowering(settings), steps, inputs)


def _marked(command: Command) -> tuple[tuple[str, ...], list[str]]:
    """Return the words of the tool that does a command's work, and the files that marks replace."""
    loop = ForEach.parse(command.words[1:]) if command.tool == FOREACH else None
    known = {*command.reads, *command.writes}
    folder = os.path.commonpath(map(os.path.dirname, known))
    words, files = [], [*loop.input_lists, loop.output_list] if loop else []
    for word in loop.command if loop else command.words:
        start = word.find(folder)
        if start >= 0 and word[start:] in known:
            files.append(word[start:])
            word = _MARK + word[:start]  # the mark goes first, as `@FILE` would have no key
        words.append(word)
    return tuple(words), files


def _tool_key(command: Command, words: Sequence[str]) -> str | None:
    if command.tool in DEVICE_TOOLS:
        key = fingerprint(words)
        libraries = [
            list(_files_in(folder, ".bc")) for folder in command.values("--device-lib-dir")
        ]
        return key and cache.key_of(key, libraries)
    # The compiler that puts the wrapped images into an object, with no options of the user's.
    configuration = list(_files_in(os.path.dirname(words[0]), ".cfg"))
    overrides = os.getenv("CCC_OVERRIDE_OPTIONS")
    return cache.key_of(toolchain.identity(words[0]), words[1:], configuration, overrides)


def _files_in(folder: str, suffix: str) -> Iterator[tuple[object, ...]]:
    """Yield what changes with each of the files that a tool picks from a folder by itself."""
    for name in sorted(os.listdir(folder) if os.path.isdir(folder) else ()):
        if name.endswith(suffix) and os.path.exists(path := os.path.join(folder, name)):
            status = os.stat(path)
            yield name, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _content(path: str, is_list: bool) -> object:
    if is_list:
        return [cache.digest_of(os.fsdecode(line)) for line in read_file(path).splitlines() if line]
    return cache.digest_of(path)


def _lowering(settings: Settings) -> tuple[object, ...]:
    """Return what decides how conditional calls are built: offbin, its LLVM, and the profiles."""
    llvmlite = find_spec("llvmlite")
    installed = llvmlite and llvmlite.origin and toolchain.identity(llvmlite.origin)[:3]
    profiles, device = list(_files_in(_PROFILES, ".toml")), settled.name_of(settings.device())
    return cache.own_version(), installed, profiles, device, settings.makes_object
