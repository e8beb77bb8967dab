"""Cutting assembly text down to one kernel: that of spirv-dis, and AMD's."""

import re
from collections.abc import Iterator

from ..base.graph import reached

_STRING = r'"(?:[^"\\]|\\.)*+"'
_SPIRV_LINE = re.compile(rf'(?:[^"\n]++|{_STRING})++', re.DOTALL)
_SPIRV_ID = re.compile(rf"{_STRING}|;.*|(%\w+)")
_SPIRV_START = re.compile(r"\s*(?:(%\w+) = )?(Op\w+)?")
_ANNOTATIONS = ("OpName", "OpMember", "OpDecorate", "OpExecutionMode", "OpTypeForwardPointer")
_AMD_FUNCTION = re.compile(r'\s*\.type\s+("[^"]+"|[^\s,]+),\s*@function')


def of_spirv(text: str, entry: int) -> str:
    """Return the lines that one entry point needs. `entry` is its place among the entry points.

    Those are its function, all that is named from there on, and the names and decorations of these.
    """
    lines = _SPIRV_LINE.findall(text)
    belonging: dict[str, list[int]] = {}  # the lines that are kept with an id; with "", always
    entries, function = [], ""
    for number, line in enumerate(lines):
        result, opcode = _SPIRV_START.match(line).groups("")  # type: ignore[union-attr]
        if opcode == "OpFunction":
            function = result
        if opcode == "OpEntryPoint":
            entries.append(number)
        elif function or result:
            belonging.setdefault(function or result, []).append(number)
        else:
            subject = next(_ids(line), "") if opcode.startswith(_ANNOTATIONS) else ""
            belonging.setdefault(subject, []).append(number)
        if opcode == "OpFunctionEnd":
            function = ""

    def needed(number: int) -> Iterator[int]:
        return (n for one in _ids(lines[number]) for n in belonging.pop(one, ()))

    kept = reached([*belonging.pop("", ()), *entries[entry : entry + 1]], needed)
    return "".join(f"{lines[number]}\n" for number in sorted(kept))


def _ids(line: str) -> Iterator[str]:
    return filter(None, _SPIRV_ID.findall(line))


def of_amd_assembly(text: str, kernel: str) -> str:
    """Return a kernel and the functions that it names, each from its `.type` to its `.size`."""
    bodies: dict[str, list[str]] = {}
    body = None
    for line in text.split("\n"):
        if start := _AMD_FUNCTION.match(line):
            body = bodies[start[1].strip('"')] = []
        if body is not None:
            body.append(line)
        if line.lstrip().startswith(".size"):
            body = None

    def callees(name: str) -> set[str]:
        return bodies.keys() & re.findall(r"[\w$.]+", "\n".join(bodies[name]))

    kept = reached(bodies.keys() & {kernel}, callees)
    return "\n".join("\n".join([*lines, ""]) for name, lines in bodies.items() if name in kept)
