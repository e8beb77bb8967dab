"""The commands that a compiler driver would run, as `-###` prints them.

The driver names its temporary files in a folder that we choose, so they show how the commands
depend on each other: the first command to name one writes it, and the later ones read it.
"""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from . import recorded
from .foreach import ForEach

BUNDLER, FOREACH, POST_LINK = "clang-offload-bundler", "llvm-foreach", "sycl-post-link"
TO_IR, WRAPPER = "spirv-to-ir-wrapper", "clang-offload-wrapper"
# The tools of a device link. They write temporary files only, and read what their words name.
DEVICE_TOOLS = frozenset(
    (TO_IR, "llvm-link", POST_LINK, "file-table-tform", FOREACH, "llvm-spirv", WRAPPER)
)
LINKERS = r"(.*-)?(ld|ld\.\w+|lld|mold)(-[\d.]+)?"
_HOST_TOOLS = re.compile(
    rf"clang-offload-(bundler|deps)|append-file|llc|{LINKERS}"
    r"|(.*-)?(clang(\+\+)?|[gc]\+\+|gcc|as|objcopy)(-[\d.]+)?"
)
_WORD = r'"(?:[^"\\]|\\.)*+"'
_COMMAND = re.compile(rf"^(?: {_WORD})++\n", re.MULTILINE | re.DOTALL)
# What only `-###` prints: the version, and the probes that the driver has already run.
_PREAMBLE = re.compile(
    r"^(.*\nTarget: .*|(Thread model|InstalledDir|Configuration file|Build config): .*"
    r'| \(in-process\)|".*)\n',
    re.MULTILINE,
)
_DIAGNOSTIC = re.compile(r"\S+: (warning|remark|note|command line \w+)\b")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_OUTPUT_OPTIONS = ("-o=", "-output=", "--output=", "-outputs=", "--out-file-list=")
_MAX_COMMAND = 1 << 19  # bytes, well within what the system lets a program be started with


class NotUnderstoodError(Exception):
    """The plan has something that only the driver itself can be trusted to run."""


class Command(NamedTuple):
    """One program that the driver would run, and the temporary files that it reads and writes."""

    words: tuple[str, ...]
    reads: tuple[str, ...]
    writes: tuple[str, ...]

    @property
    def tool(self) -> str:
        """The program's name."""
        return os.path.basename(self.words[0])

    def values(self, option: str) -> list[str]:
        """Return the value of each `option=value` among the words."""
        prefix = f"{option}="
        return [word.removeprefix(prefix) for word in self.words if word.startswith(prefix)]


class DeviceLink(NamedTuple):
    """The commands that turn the device code of all targets into wrapped images."""

    commands: list[Command]
    inputs: list[str]  # the temporary files that other commands write for them
    lists: set[str]  # those inputs that hold the paths of an archive's members
    results: list[str]


class Plan(NamedTuple):
    """A driver's commands: those before the device link, that link, and those after it."""

    before: list[Command]
    device_link: DeviceLink
    after: list[Command]
    folders: set[str]  # for the temporary files; the driver has removed them again
    linker_scripts: set[str]  # temporary files that the driver would have written itself
    diagnostics: str  # the driver's own warnings


def parse(printed: str, temporary: str, ours: Sequence[str] = ()) -> Plan:
    """Read what `-###` printed while $TMPDIR was `temporary`. Raises `NotUnderstoodError`.

    `ours` has the options that stood between `-###` and those of the user.
    """
    lines = [recorded.as_given(_words(line), ours) for line in _COMMAND.findall(printed)]
    diagnostics = _PREAMBLE.sub("", _COMMAND.sub("", printed))
    uncoloured = _COLOUR.sub("", diagnostics)
    if odd := [line for line in uncoloured.splitlines() if not _DIAGNOSTIC.match(line)]:
        raise NotUnderstoodError(f"the driver printed {odd[0]!r}")
    paths = {path for words in lines for word in words for path in _paths(word, temporary)}
    folders = {temporary, *map(os.path.dirname, paths)}
    scripts = {
        word for words in lines for before, word in pairwise(words) if before == "-T"
    } & paths
    commands = list(_commands(lines, temporary, folders | scripts))
    link = _device_link(commands)
    for command in link.commands:
        if command.tool == FOREACH:
            _check_loop(command, folders)
    linking = set(link.commands)
    before, after = _around(link, [command for command in commands if command not in linking])
    return Plan(before, link, after, folders, scripts, diagnostics)


def waves(commands: Sequence[Command]) -> list[list[Command]]:
    """Return the commands in groups, each of which needs only those before it.

    Commands that name the same file keep their order, as a second compiler may write it again.
    """
    depths: dict[str, int] = {}
    groups: dict[int, list[Command]] = {}
    for command in commands:
        depth = 1 + max((depths.get(path, 0) for path in command.reads), default=0)
        depths |= dict.fromkeys([*command.reads, *command.writes], depth)
        groups.setdefault(depth, []).append(command)
    return [groups[depth] for depth in sorted(groups)]


def _words(line: str) -> tuple[str, ...]:
    if len(line) > _MAX_COMMAND:
        raise NotUnderstoodError("a command is so long that the driver would use a response file")
    quoted = re.findall(_WORD, line, re.DOTALL)
    return tuple(re.sub(r"(?s)\\(.)", r"\1", w[1:-1]) if "\\" in w else w[1:-1] for w in quoted)


def _paths(word: str, temporary: str) -> list[str]:
    """Return the temporary paths in a word, such as `-outputs=A,B`."""
    rests = word.split(temporary + os.sep)[1:]
    return [os.path.join(temporary, rest.removesuffix(",")) for rest in rests if rest]


def _commands(
    lines: Sequence[tuple[str, ...]], temporary: str, given: set[str]
) -> Iterator[Command]:
    """Yield the commands. `given` has the temporary paths that exist before the first one runs."""
    written: set[str] = set()
    for words in lines:
        named, outputs = dict[str, None](), set[str]()
        for before, word in pairwise(words):
            files = [path for path in _paths(word, temporary) if path.rstrip("/") not in given]
            named |= dict.fromkeys(files)
            if before == "-o" or word.startswith(_OUTPUT_OPTIONS) or words[1] == "-cc1":
                outputs.update(files)
        reads = tuple(path for path in named if path in written)
        command = Command(words, reads, tuple(path for path in named if path not in written))
        if command.tool not in DEVICE_TOOLS and not _HOST_TOOLS.fullmatch(command.tool):
            raise NotUnderstoodError(f"{command.tool} is an unknown tool")
        if not outputs.issuperset(command.writes):
            raise NotUnderstoodError(f"{command.tool} reads a file that the driver itself writes")
        written.update(command.writes)
        yield command


def _last_commands(commands: Sequence[Command]) -> Iterator[Command]:
    """Yield the last command for each target: the wrapper, or the compiler of its output."""
    for wrapper in (command for command in commands if command.tool == WRAPPER):
        readers = [command for command in commands if set(command.reads) & set(wrapper.writes)]
        yield readers[0] if len(readers) == 1 and _only_compiles(readers[0]) else wrapper


def _only_compiles(command: Command) -> bool:
    """Return whether a command does nothing but make a temporary object of a temporary file."""
    plain = ("-c", "-o", "-fPIC", "-filetype=obj", *command.reads, *command.writes)
    settings = ("--target=", "-mcmodel=", "-relocation-model=", "--code-model=")
    return (
        command.tool in ("clang", "llc")
        and len(command.reads) == len(command.writes) == 1
        and all(word in plain or word.startswith(settings) for word in command.words[1:])
    )


def _device_link(commands: Sequence[Command]) -> DeviceLink:
    """Return each target's last command with all the device tools that lead up to it."""
    lasts = list(_last_commands(commands))
    chosen, needed = [], set[str]()
    for command in reversed(commands):
        if command in lasts or (command.tool in DEVICE_TOOLS and needed & set(command.writes)):
            chosen.append(command)
            needed.update(command.reads)
    chosen.reverse()
    if not chosen:
        raise NotUnderstoodError("there is no device link")
    if any(len(command.writes) != 1 for command in chosen):
        raise NotUnderstoodError("a step of the device link has no one temporary output")
    own = {command.writes[0] for command in chosen}
    inputs = dict.fromkeys(path for command in chosen for path in command.reads if path not in own)
    lists = {
        path for command in commands if "-type=aoo" in command.words for path in command.writes
    }
    return DeviceLink(chosen, list(inputs), lists, [command.writes[0] for command in lasts])


def _check_loop(command: Command, folders: set[str]) -> None:
    loop = ForEach.parse(command.words[1:])
    if not loop or os.path.basename(loop.command[0]) == POST_LINK:
        raise NotUnderstoodError(f"{FOREACH} is used in an unknown way")
    if any(folder.rstrip("/") not in folders for folder in command.values("--out-dir")):
        raise NotUnderstoodError("the images are to be kept")


def _around(link: DeviceLink, others: list[Command]) -> tuple[list[Command], list[Command]]:
    """Divide the other commands at the first that needs the device link, keeping their order."""
    results = set(link.results)
    inner = {command.writes[0] for command in link.commands} - results
    if any(c.tool in DEVICE_TOOLS or not inner.isdisjoint(c.reads) for c in others):
        raise NotUnderstoodError("device code is worked on outside the device link")
    first = next((n for n, c in enumerate(others) if not results.isdisjoint(c.reads)), len(others))
    if not {path for command in others[:first] for path in command.writes}.issuperset(link.inputs):
        raise NotUnderstoodError("one target's device link needs the result of another's")
    return others[:first], others[first:]
