"""PTX as a list of top-level statements, and the part of it that one kernel needs."""

import re
from collections.abc import Iterator

from ..base.errors import FormatError
from ..base.graph import reached
from ..base.region import Region, decode_name

_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_SKIPPED = rf'{_COMMENT}|"[^"\n]*"'
_GAP = re.compile(rf"(?:\s+|{_COMMENT})*+", re.DOTALL)
_ONE_LINE = re.compile(r"\.(?:version|target|address_size|file)\b[^\n]*")
_OUTSIDE = re.compile(rf"[{{;]|{_SKIPPED}", re.DOTALL)
_INSIDE = re.compile(rf"[{{}}]|{_SKIPPED}", re.DOTALL)
_NAME = re.compile(rf"{_SKIPPED}|[.\d]\w*|([\w$%]+)", re.DOTALL)
_FUNCTION = re.compile(r"\.(?:entry|func)\b")
_PARENTHESES = re.compile(r"\([^()]*\)")


def kernel_text(code: Region, kernel: str) -> str:
    """Return the module's settings, a kernel, and the functions and variables that it reaches.

    The result is "" if the kernel is not there.
    """
    statements = list(_statements(decode_name(code.read())))
    named: dict[str, list[int]] = {}
    for number, statement in enumerate(statements):
        for name in _declared(statement):
            named.setdefault(name, []).append(number)

    def mentioned(number: int) -> list[int]:
        return [n for name in set(_NAME.findall(statements[number])) for n in named.get(name, ())]

    if kernel not in named:
        return ""
    kept = reached(named[kernel], mentioned)
    files = {file for n in kept for file in re.findall(r"(?:\.loc|_at)\s+(\d+)", statements[n])}
    lines = []
    for number, statement in enumerate(statements):
        if number in kept:
            lines += ["", statement]
        elif file := re.match(r"\.file\s+(\d+)", statement):
            lines += [statement] if file[1] in files else []
        elif _ONE_LINE.match(statement) or statement.startswith(".pragma"):
            lines.append(statement)
    return "\n".join([*lines, ""])


def _statements(text: str) -> Iterator[str]:
    start = _after_gap(text, 0)
    while start < len(text):
        line = _ONE_LINE.match(text, start)
        end = line.end() if line else _end_of_statement(text, start)
        # A kernel's `.pragma` may come before its body, and an initializer ends with a semicolon.
        while not line and text.startswith(("{", ";"), following := _after_gap(text, end)):
            end = _end_of_statement(text, following)
        yield text[start:end]
        start = _after_gap(text, end)


def _after_gap(text: str, start: int) -> int:
    return _GAP.match(text, start).end()  # type: ignore[union-attr]


def _end_of_statement(text: str, start: int) -> int:
    """Return the offset after the next semicolon, or after the block that opens before it."""
    mark = next((m for m in _OUTSIDE.finditer(text, start) if m[0] in ("{", ";")), None)
    if mark and mark[0] == ";":
        return mark.end()
    depth = 0
    for brace in _INSIDE.finditer(text, mark.start()) if mark else ():
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            return brace.end()
    line = text.count("\n", 0, start) + 1
    raise FormatError(f"the PTX statement in line {line} has no end: truncated or damaged")


def _declared(statement: str) -> list[str]:
    """Return the name of the function, or those of the variables, that a statement declares."""
    if _ONE_LINE.match(statement):
        return []
    head = statement.partition("{")[0].partition("=")[0]
    names = list(filter(None, _NAME.findall(_PARENTHESES.sub(" ", head))))
    return names[:1] if _FUNCTION.search(head) or head.startswith(".alias") else names
