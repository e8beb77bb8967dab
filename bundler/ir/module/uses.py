"""The calls in a module's functions, their uses of aspects, and where these stand in the source."""

import posixpath
import re
import struct
from collections.abc import Iterator

from ....formats.base.graph import reached
from ....formats.base.region import decode_name
from ....formats.code.uses import ATOMICS, FP16, FP64, MATRIX, Evidence, Frame, Step
from . import tokens
from .entities import Function
from .index import Module
from .tokens import NAME, STRING

_WORDS = re.compile(rf"[@%!#]{NAME}|{STRING}|[-+\w.]+")
_OPCODE = re.compile(rf"\s*(?:%{NAME} = )?(?:(?:tail|musttail|notail) )?(\w+)")
_LOCATION = re.compile(r", !dbg !(\d+)")
_FIELD = re.compile(rf"(\w+): ({STRING}|[!\w]+)")
_ATOMIC = re.compile(r"\b(?:atomicrmw|cmpxchg|(?:load|store) atomic) |@\w*__spirv_Atomic")
_NUMBER = re.compile(r"-?\d\.\d+e[-+]\d+|0x(H[0-9A-F]{4}|[0-9A-F]{1,16})")
_TYPES = {
    FP16: {"half"},
    FP64: {"double"},
    MATRIX: {'"spirv.CooperativeMatrixKHR"', '"spirv.JointMatrixINTEL"'},
    ATOMICS[64]: {"i64", "double"},
    ATOMICS[16]: {"i16", "half", "bfloat"},
}
_ONLY_NAME_A_TYPE = ("alloca", "getelementptr", "define")


class ModuleUses:
    """A module's instructions as `Uses`. A function's key is the one that the module has."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._holders: dict[str, set[str]] = {}

    def defined(self, symbol: str) -> str | None:
        """Return the function of a kernel or of an exported name, or None."""
        entity = self._module.globals.get(tokens.key_of(symbol))
        return entity.key if entity and entity.is_definition else None

    def imported(self, function: str) -> str | None:
        """Return the symbol of a function that another module defines, or None."""
        entity = self._module.globals[function]
        return None if entity.is_definition else entity.name

    def steps(self, function: str, aspect: str) -> Iterator[Step]:
        """Yield a function's calls and its uses of an aspect, in order."""
        entity, types = self._module.globals[function], _TYPES.get(aspect, set())
        for line in entity.text.split("\n") if entity.is_definition else ():
            opcode = _OPCODE.match(line)
            if not opcode or "@llvm.dbg." in line:
                continue
            words, location = _WORDS.findall(line), _LOCATION.search(line)
            place = (int(location[1]),) if location else ()
            if aspect in ATOMICS.values():
                # An address is computed with i64 whatever the value, but not in this instruction.
                plain = re.sub(r"getelementptr [\w ]*\(.*\)", "", line)
                if _ATOMIC.search(line) and not types.isdisjoint(_WORDS.findall(plain)):
                    yield Step(place, "", Evidence.INSTRUCTION, opcode[1])
            elif not self._holding(aspect).isdisjoint(words):
                is_weak = opcode[1] in _ONLY_NAME_A_TYPE or types.isdisjoint(words)
                evidence = Evidence.VARIABLE if is_weak else Evidence.INSTRUCTION
                yield Step(place, "", evidence, opcode[1], tuple(_constants(words, types)))
            for word in words:
                if word[0] == "@" and word != function and self._leads_to_code(word):
                    yield Step(place, word)

    def _leads_to_code(self, key: str) -> bool:
        """Return whether it is a function, or an alias or a table that may name one."""
        entity = self._module.globals.get(key)
        return isinstance(entity, Function) or bool(entity and entity.text.count("@") > 1)

    def _holding(self, aspect: str) -> set[str]:
        """Return an aspect's types, and the structures that hold one of them at any depth."""
        if aspect not in self._holders:
            users: dict[str, list[str]] = {}
            for key, text in self._module.types.items():
                for word in _WORDS.findall(text):
                    users.setdefault(word, []).append(key)
            found = reached(_TYPES.get(aspect, ()), lambda word: users.get(word, ()))
            self._holders[aspect] = set(found)
        return self._holders[aspect]

    def frames(self, function: str, place: tuple[int, ...]) -> list[Frame]:
        """Return a place in a function, and then the place in each function inlined there."""
        locations = self._chain(f"!{place[0]}", "inlinedAt") if place else []
        frames = [self._frame(location) for location in reversed(locations)] or [Frame("")]
        return [frames[0]._replace(function=tokens.name_of(function)), *frames[1:]]

    def _frame(self, location: dict[str, str]) -> Frame:
        scopes = self._chain(location.get("scope", ""), "scope")
        function = next((scope for scope in scopes if "name" in scope), {})
        name = function.get("linkageName") or function.get("name", "?")
        file = self._fields(scopes[0].get("file", "")) if scopes else {}
        line = location.get("line", "")
        if not ("filename" in file and line.isdigit() and int(line)):
            return Frame(name)
        return Frame(name, posixpath.join(file.get("directory", ""), file["filename"]), int(line))

    def _chain(self, node: str, field: str) -> list[dict[str, str]]:
        """Return the fields of a node, and of each that `field` leads to from there."""
        nodes = reached([node], lambda one: filter(None, [self._fields(one).get(field)]))
        return list(filter(None, map(self._fields, nodes)))

    def _fields(self, node: str) -> dict[str, str]:
        return {
            name: decode_name(tokens.unescape(value)) if value[0] == '"' else value
            for name, value in _FIELD.findall(self._module.nodes.get(node, ""))
        }


def _constants(words: list[str], types: set[str]) -> Iterator[float]:
    """Yield the floating-point numbers whose type, the last one before them, is among `types`."""
    type_ = ""
    for word in words:
        if word in ("half", "bfloat", "float", "double"):
            type_ = word
        elif type_ in types and (number := _NUMBER.fullmatch(word)):
            if not (digits := number[1]):
                yield float(word)
            elif digits[0] == "H":
                yield struct.unpack(">e", bytes.fromhex(digits[1:]))[0]
            else:
                yield struct.unpack(">d", bytes.fromhex(digits.zfill(16)))[0]
