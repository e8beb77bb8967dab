"""The types of a function's parameters, from its mangled name."""

import re

from .names import demangle

_MARKS = re.compile(r" (?:[<>]=|<<?|>>) |->|[<>(){},]")  # the longer ones are operators


def parameter_types(symbol: str) -> list[str] | None:
    """Return the type of each parameter, or None if the name is not that of a C++ function."""
    return _parted(symbol)[1]


def without_parameters(symbol: str) -> str:
    """Return a symbol's source name up to its parameters, with its template's arguments."""
    return _parted(symbol)[0]


def _parted(symbol: str) -> tuple[str, list[str] | None]:
    text = demangle(symbol)
    if text == symbol or symbol.startswith("_ZTS") or not text.endswith(")"):
        return text, None
    types, end = [], len(text) - 1
    parentheses = brackets = 0
    for mark in reversed(list(_MARKS.finditer(text, 0, end))):
        if mark[0] in ("(", ",") and not (parentheses or brackets):
            types.append(text[mark.end() : end].strip())
            end = mark.start()
            if mark[0] == "(":
                return text[:end], list(filter(None, reversed(types)))
        parentheses += (mark[0] == ")") - (mark[0] == "(")
        if not parentheses:  # within them, an angle may be an operator
            brackets += (mark[0] in (">", "}")) - (mark[0] in ("<", "{"))
    return text, None
