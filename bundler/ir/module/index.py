"""A module's printed text, indexed by top-level entity."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ....formats.base.errors import UnsupportedError
from ....formats.base.region import decode_name
from . import tokens
from .entities import Alias, Function, Global, Variable
from .tokens import NAME, STRING

_KEY = re.compile(rf"[@%$]{NAME}|![^ ]+")  # metadata's names have escapes, not quotes
_ALIAS = re.compile(r"(?:[\w()]+ )*?(alias|ifunc|global|constant) ")
_STRING_ATTRIBUTE = re.compile(rf"({STRING})(?:=({STRING}))?")
_MAX_NODE_DEPTH = 8


class Module:
    """A module's entities, types, comdats, attribute groups and metadata, each by its key."""

    def __init__(self, text: str) -> None:
        self.header: list[str] = []
        self.globals: dict[str, Global] = {}
        self.types: dict[str, str] = {}
        self.comdats: dict[str, str] = {}
        self.groups: dict[str, str] = {}
        self.lists: dict[str, list[str]] = {}  # named metadata: the nodes by name
        self._attributes: dict[str, Mapping[str, str]] = {}
        self._values: dict[str, Any] = {}
        lines = text[self._index(text) :].split("\n")
        self.nodes = {line[: line.index(" ")]: line for line in lines if line}
        self.triple = self._setting("target triple = ")
        self.data_layout = self._setting("target datalayout = ")

    def _index(self, text: str) -> int:
        """Add all that comes before the metadata nodes, and return the offset of those."""
        position = 0
        while position < len(text) and not text.startswith("!0 = ", position):
            if text.startswith("define ", position):
                end = text.index("\n}\n", position) + 2
            elif (end := text.find("\n", position)) < 0:
                end = len(text)
            if end > position and text[position] != ";":
                self._add(text[position:end])
            position = end + 1
        return position

    def _add(self, text: str) -> None:
        sigil, order = text[0], len(self.globals)
        if sigil == "d":
            self.put(Function.parse(text, order))
        elif sigil == "a":
            self.groups[text.split(" ", 2)[1]] = text
        elif match := _KEY.match(text):
            key, value = match[0], text[match.end() + len(" = ") :]
            if sigil == "@":
                kind = _ALIAS.match(value)
                alias = kind and kind[1] in ("alias", "ifunc")
                self.put((Alias if alias else Variable)(key, text, order))
            elif sigil == "!":
                self.lists[key[1:]] = tokens.items(value[2:-1])
            else:
                (self.types if sigil == "%" else self.comdats)[key] = text
        else:
            self.header.append(text)

    def _setting(self, prefix: str) -> str:
        line = next((line for line in self.header if line.startswith(prefix)), prefix + '""')
        return decode_name(tokens.unescape(line[len(prefix) :]))

    def put(self, entity: Global) -> None:
        """Add an entity, or replace the one that has its key."""
        self.globals[entity.key] = entity

    def rename(self, keys: Mapping[str, str]) -> None:
        """Replace each old key in `keys` by the new one, in all functions and variables."""
        renamed = [entity.renamed(keys) for entity in self.globals.values()]
        self.globals = {entity.key: entity for entity in renamed}

    def functions(self) -> Iterator[Function]:
        """Yield the functions, defined or declared."""
        return (entity for entity in self.globals.values() if isinstance(entity, Function))

    def variables(self) -> Iterator[Variable]:
        """Yield the global variables, defined or declared."""
        return (entity for entity in self.globals.values() if isinstance(entity, Variable))

    def attributes(self, entity: Global) -> Mapping[str, str]:
        """Return an entity's string attributes by name. An attribute without a value has ""."""
        group = entity.marks.get("#", "")
        if group not in self._attributes:
            self._attributes[group] = {
                decode_name(tokens.unescape(name)): decode_name(tokens.unescape(value))
                for name, value in _STRING_ATTRIBUTE.findall(self.groups.get(group, ""))
            }
        return self._attributes[group]

    def metadata(self, entity: Global, kind: str) -> Any:
        """Return the value of the entity's metadata node of this kind, or None."""
        node = entity.marks.get(kind)
        return node and self.value(node)

    def value(self, node: str, depth: int = 0) -> Any:
        """Return a plain node as nested tuples of numbers and text, with None for anything else."""
        if node not in self._values:
            if depth > _MAX_NODE_DEPTH:
                raise UnsupportedError(f"metadata {node} is cyclic, or nested too deeply")
            self._values[node] = tuple(self._operand(item, depth) for item in self.operands(node))
        return self._values[node]

    def operands(self, node: str) -> list[str]:
        """Return the text of each operand of a plain node; nothing for a node such as `!DIFile`."""
        body = self.nodes[node].partition(" = ")[2].removeprefix("distinct ")
        return tokens.items(body[2:-1]) if body.startswith("!{") else []

    def _operand(self, item: str, depth: int) -> Any:
        if item.startswith('!"'):
            return decode_name(tokens.unescape(item[1:]))
        if item in self.nodes:
            return self.value(item, depth + 1)
        kind, _, number = item.partition(" ")
        if kind[0] == "i" and kind[1:].isdigit():
            if number.removeprefix("-").isdigit():
                return int(number)
            return {"true": 1, "false": 0}.get(number)
        return None
