"""The lexical rules of LLVM IR as LLVM prints it. A string is one token, whatever it holds."""

import re
from collections.abc import Callable, Iterator, Mapping

from ....formats.base.region import decode_name, encode_name
from ....formats.llvm import ir_text

# A quote inside a string is written \22 and a line break \0A, so lines are safe to cut on.
STRING = r'"[^"]*"'
NAME = rf"(?:[-a-zA-Z0-9_.$]+|{STRING})"

# Each alternative of a pattern starts with a plain character, so that `re` can skip to the next.
# `%0` is left out: it is nearly always a local, and they are most of a function's text.
_REFERENCE = re.compile(rf"%(?![0-9]){NAME}|!{NAME}|@{NAME}|#{NAME}|\${NAME}|{STRING}")
_ENTITY = re.compile(rf"![0-9]+|@{NAME}|%{NAME}|{STRING}")
_NUMBERED = re.compile(r"%[0-9]+")
_GLOBAL = re.compile(rf"@{NAME}|{STRING}")
_STRUCTURE = re.compile(rf"[][(){{}}<>, ]|{STRING}")
_BRACKET = re.compile(rf"[][(){{}}<>]|{STRING}")
_BARE = re.compile(r"[-a-zA-Z_.$][-a-zA-Z0-9_.$]*")
_OPENING = frozenset("([{<")
_CLOSING = frozenset(")]}>")


def references(text: str) -> list[str]:
    """Return each token that may name an entity, with its sigil; locals and strings too."""
    return _REFERENCE.findall(text)


def numbered_in(text: str) -> list[str]:
    """Return each token such as `%0`, which is a local or a type without a name."""
    return _NUMBERED.findall(text)


def entities_in(line: str, start: int) -> list[str]:
    """Return the metadata nodes, types and globals that a line without locals names."""
    return [token for token in _ENTITY.findall(line, start) if token[0] != '"']


def globals_in(text: str) -> list[str]:
    """Return the key of each global that the text names."""
    return [token for token in _GLOBAL.findall(text) if token[0] == "@"]


def map_globals(text: str, replacement: Callable[[str], str]) -> str:
    """Return the text with each global's key replaced by what `replacement` returns for it."""
    return _GLOBAL.sub(lambda m: replacement(m[0]) if m[0][0] == "@" else m[0], text)


def rename(text: str, names: Mapping[str, str]) -> str:
    """Return the text with each old key in `names` replaced by the new one."""
    return map_globals(text, lambda key: names.get(key, key))


def unescape(literal: str) -> bytes:
    """Return the bytes of a string, which is given with its quotes."""
    return ir_text.unescape(encode_name(literal[1:-1]))


def quote(text: str) -> str:
    """Return the text as an IR string, with its quotes."""
    safe = re.sub(rb'[^ -~]|["\\]', lambda m: b"\\%02X" % m[0][0], encode_name(text))
    return f'"{safe.decode()}"'


def name_of(key: str) -> str:
    """Return the symbol that `@name` or `@"name"` stands for."""
    return decode_name(unescape(key[1:])) if key[1] == '"' else key[1:]


def key_of(name: str) -> str:
    """Return a symbol's name as IR writes it: `@name`, or `@"name"` if it needs quotes."""
    return "@" + (name if _BARE.fullmatch(name) else quote(name))


def closing(text: str, start: int) -> int:
    """Return the offset of the bracket that closes the one at `start`."""
    depth = 0
    for match in _BRACKET.finditer(text, start):
        depth += (match[0] in _OPENING) - (match[0] in _CLOSING)
        if not depth:
            return match.start()
    return len(text)


def _split(text: str, separator: str) -> Iterator[str]:
    depth = start = 0
    for match in _STRUCTURE.finditer(text):
        token = match[0]
        depth += (token in _OPENING) - (token in _CLOSING)
        if token == separator and not depth:
            yield text[start : match.start()]
            start = match.end()
    yield text[start:]


def items(text: str) -> list[str]:
    """Split the text at the commas outside brackets and strings."""
    return list(filter(None, map(str.strip, _split(text, ","))))


def words(text: str) -> list[str]:
    """Split the text at the spaces outside brackets and strings."""
    return list(filter(None, _split(text, " ")))


def leading_type(parts: list[str]) -> tuple[str, list[str]]:
    """Return the type that the words start with, and the other words."""
    length = 2 if parts[0] == "ptr" and "".join(parts[1:2]).startswith("addrspace(") else 1
    return " ".join(parts[:length]), parts[length:]


def trailing_type(parts: list[str]) -> str:
    """Return the type that the words end with."""
    return " ".join(parts[-2:]) if parts[-1].startswith("addrspace(") else parts[-1]
