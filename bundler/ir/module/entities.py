"""Functions, variables and aliases. They are immutable: an edit gives a new one."""

import re
from collections.abc import Mapping
from typing import Self

from . import tokens
from .tokens import NAME, STRING

_LOCAL = ("private", "internal")
_DISCARDABLE = (*_LOCAL, "linkonce", "linkonce_odr", "available_externally")
_LINKAGES = (*_DISCARDABLE, "weak", "weak_odr", "common", "appending", "extern_weak", "external")
_KERNELS = frozenset(("spir_kernel", "ptx_kernel", "amdgpu_kernel"))
_CONVENTIONS = ("cc", "_kernel", "_func", "_device")

_VISIBILITY = re.compile(
    rf"(?:(?:{'|'.join(_LINKAGES)}|dso_local|hidden|protected|dllexport|dllimport) )*"
)
_FUNCTION_NAME = re.compile(rf'[^@"]*(?:{STRING}[^@"]*)*(@{NAME})')
_COMDAT = re.compile(rf",? comdat(?:\(\${NAME}\))?(?=[ ,]|$)|({STRING})")
_ATTACHMENT = re.compile(rf" !([-\w.$]+) (!\d+)| (#\d+)|{STRING}")


class Global:
    """`key` is the name as IR writes it, and `order` its place in the module."""

    __slots__ = ("_marks", "_references", "head", "key", "order", "text")

    def __init__(self, key: str, text: str, order: int) -> None:
        self.key = key
        self.text = text
        self.order = order
        self.head = text[:end] if (end := text.find("\n")) >= 0 else text
        self._references: frozenset[str] | None = None
        self._marks: dict[str, str] | None = None

    @property
    def name(self) -> str:
        return tokens.name_of(self.key)

    @property
    def references(self) -> frozenset[str]:
        """The tokens that may name other entities."""
        if self._references is None:
            found = tokens.references(self.text)
            if " comdat" in self.head:
                found.append("$" + self.key[1:])  # a bare `comdat` is named after its owner
            self._references = frozenset(found)
        return self._references

    @property
    def marks(self) -> Mapping[str, str]:
        """The attached metadata nodes by kind, and the attribute group under "#"."""
        if self._marks is None:
            found = _ATTACHMENT.findall(self.head)
            self._marks = {
                kind or "#": node or group for kind, node, group in found if node or group
            }
        return self._marks

    @property
    def _start(self) -> int:
        """Where the linkage is written."""
        return len(self.key) + len(" = ")

    @property
    def linkage(self) -> str:
        word = self.head[self._start :].partition(" ")[0]
        return word if word in _LINKAGES else ""

    @property
    def is_definition(self) -> bool:
        return self.linkage not in ("external", "extern_weak")

    @property
    def is_local(self) -> bool:
        return self.linkage in _LOCAL

    @property
    def is_discardable(self) -> bool:
        return self.linkage in _DISCARDABLE

    @property
    def comdat(self) -> str | None:
        for match in _COMDAT.finditer(self.head):
            if not match[1]:
                return match[0].partition("(")[2][:-1] or "$" + self.key[1:]
        return None

    def _edited(self, text: str, key: str = "") -> Self:
        return type(self)(key or self.key, text, self.order)

    def with_linkage(self, linkage: str) -> Self:
        """The empty linkage is external. The entity leaves its comdat."""
        start, head = self._start, self.head
        end = _VISIBILITY.match(head, start).end()  # type: ignore[union-attr]
        rest = _COMDAT.sub(r"\1", head[end:]) if " comdat" in head else head[end:]
        prefix = f"{linkage} " if linkage else ""
        return self._edited(head[:start] + prefix + rest + self.text[len(head) :])

    def renamed(self, keys: Mapping[str, str]) -> Self:
        if self.references.isdisjoint(keys):
            return self
        return self._edited(tokens.rename(self.text, keys), keys.get(self.key, ""))


class Alias(Global):
    __slots__ = ()


class Variable(Global):
    __slots__ = ()

    def _fields(self) -> tuple[list[str], str, str, list[str]]:
        """The words up to `global` or `constant`; the type; the initializer; the rest."""
        first, *rest = tokens.items(self.head[self._start :])
        parts = tokens.words(first)
        end = next(i for i, word in enumerate(parts) if word in ("global", "constant")) + 1
        type_text, value = tokens.leading_type(parts[end:])
        return parts[:end], type_text, " ".join(w for w in value if w[0] != "#"), rest

    @property
    def is_constant(self) -> bool:
        return self._fields()[0][-1] == "constant"

    @property
    def type(self) -> str:
        return self._fields()[1]

    @property
    def initializer(self) -> str:
        return self._fields()[2]

    def declaration(self) -> "Variable":
        prefix, type_text, _, rest = self.with_linkage("external")._fields()
        alignment = [" ".join(item.split()[:2]) for item in rest if item.startswith("align ")]
        return self._edited(", ".join([f"{self.key} = {' '.join(prefix)} {type_text}", *alignment]))

    def without_elements(self, keys: frozenset[str]) -> "Variable | None":
        """An array such as `llvm.compiler.used`, less the elements that name one of `keys`."""
        prefix, type_text, value, rest = self._fields()
        kept = [i for i in tokens.items(value[1:-1]) if keys.isdisjoint(tokens.globals_in(i))]
        if not kept or not value.startswith("["):
            return None
        array = f"[{len(kept)} x {type_text.partition(' x ')[2]} [{', '.join(kept)}]"
        return self._edited(", ".join([f"{self.key} = {' '.join(prefix)} {array}", *rest]))


class Function(Global):
    __slots__ = ()

    @classmethod
    def parse(cls, text: str, order: int) -> "Function":
        return cls(_FUNCTION_NAME.match(text)[1], text, order)  # type: ignore[index]

    @property
    def _start(self) -> int:
        return len("define ") if self.is_definition else len("declare ")

    @property
    def is_definition(self) -> bool:
        return self.text.startswith("define")

    @property
    def _name_at(self) -> int:
        return _FUNCTION_NAME.match(self.head).start(1)  # type: ignore[union-attr]

    @property
    def convention(self) -> str:
        """Empty for the C convention."""
        before = self.head[: self._name_at].split()
        return next((w for w in before if w.endswith(_CONVENTIONS) and w[0].isalpha()), "")

    @property
    def is_kernel(self) -> bool:
        return not _KERNELS.isdisjoint(self.head[: self._name_at].split())

    @property
    def return_type(self) -> str:
        return tokens.trailing_type(tokens.words(self.head[: self._name_at]))

    @property
    def parameters(self) -> list[str]:
        """Each with its type, attributes and name."""
        start = self._name_at + len(self.key)
        return tokens.items(self.head[start + 1 : tokens.closing(self.head, start)])

    @property
    def parameter_types(self) -> tuple[str, ...]:
        return tuple(tokens.leading_type(tokens.words(p))[0] for p in self.parameters)

    def parameter_with(self, attribute: str) -> int | None:
        """The first parameter that has the attribute, such as `sret` or a string attribute."""
        for index, parameter in enumerate(self.parameters):
            names = (word.partition("(")[0].partition("=")[0] for word in tokens.words(parameter))
            if any(name.strip('"') == attribute for name in names):
                return index
        return None

    def declaration(self) -> "Function":
        plain = self.with_linkage("")
        before = plain.head[plain._start : plain._name_at]
        group = self.marks.get("#", "")
        return self._edited(f"declare {before}{self.key}({', '.join(self.parameters)}) {group}")

    def with_body_lines(self, lines: Mapping[int, list[str]]) -> "Function":
        """Replace lines, given by the offset at which they start."""
        pieces, position = [], 0
        for start in sorted(lines):
            pieces += [self.text[position:start], *(f"  {line}\n" for line in lines[start])]
            position = self.text.index("\n", start) + 1
        return self._edited("".join([*pieces, self.text[position:]]))
