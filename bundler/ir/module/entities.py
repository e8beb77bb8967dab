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
    """A top-level entity of a module, held as its text.

    `key` is the name as IR writes it, `head` the first line, and `order` the place in the module.
    """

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
        """The symbol's name, without the `@`, quotes and escapes of its key."""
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
        """The offset in the text at which the linkage is written."""
        return len(self.key) + len(" = ")

    @property
    def linkage(self) -> str:
        """The linkage as it is written, or "" for the default, which is external."""
        word = self.head[self._start :].partition(" ")[0]
        return word if word in _LINKAGES else ""

    @property
    def is_definition(self) -> bool:
        """Whether the module defines the entity, and does not only declare it."""
        return self.linkage not in ("external", "extern_weak")

    @property
    def is_local(self) -> bool:
        """Whether other modules cannot see the entity."""
        return self.linkage in _LOCAL

    @property
    def is_discardable(self) -> bool:
        """Whether the entity may be dropped when nothing in its module uses it."""
        return self.linkage in _DISCARDABLE

    @property
    def comdat(self) -> str | None:
        """The key of the entity's comdat, or None."""
        for match in _COMDAT.finditer(self.head):
            if not match[1]:
                return match[0].partition("(")[2][:-1] or "$" + self.key[1:]
        return None

    def _edited(self, text: str, key: str = "") -> Self:
        return type(self)(key or self.key, text, self.order)

    def with_linkage(self, linkage: str) -> Self:
        """Return the entity with this linkage, where "" is external, and outside any comdat."""
        start, head = self._start, self.head
        end = _VISIBILITY.match(head, start).end()  # type: ignore[union-attr]
        rest = _COMDAT.sub(r"\1", head[end:]) if " comdat" in head else head[end:]
        prefix = f"{linkage} " if linkage else ""
        return self._edited(head[:start] + prefix + rest + self.text[len(head) :])

    def renamed(self, keys: Mapping[str, str]) -> Self:
        """Return the entity with each old key in `keys`, its own too, replaced by the new one."""
        if self.references.isdisjoint(keys):
            return self
        return self._edited(tokens.rename(self.text, keys), keys.get(self.key, ""))


class Alias(Global):
    """An alias or an ifunc: another name for an entity."""

    __slots__ = ()


class Variable(Global):
    """A global variable or constant."""

    __slots__ = ()

    def _fields(self) -> tuple[list[str], str, str, list[str]]:
        """Return the words up to `global` or `constant`, the type, the initializer and the rest."""
        first, *rest = tokens.items(self.head[self._start :])
        parts = tokens.words(first)
        end = next(i for i, word in enumerate(parts) if word in ("global", "constant")) + 1
        type_text, value = tokens.leading_type(parts[end:])
        return parts[:end], type_text, " ".join(w for w in value if w[0] != "#"), rest

    @property
    def is_constant(self) -> bool:
        """Whether the variable is never written to."""
        return self._fields()[0][-1] == "constant"

    @property
    def type(self) -> str:
        """The type of the variable's content."""
        return self._fields()[1]

    @property
    def initializer(self) -> str:
        """The text of the initial value, or "" for a declaration."""
        return self._fields()[2]

    def declaration(self) -> "Variable":
        """Return an external declaration of the variable."""
        prefix, type_text, _, rest = self.with_linkage("external")._fields()
        alignment = [" ".join(item.split()[:2]) for item in rest if item.startswith("align ")]
        return self._edited(", ".join([f"{self.key} = {' '.join(prefix)} {type_text}", *alignment]))

    def without_elements(self, keys: frozenset[str]) -> "Variable | None":
        """Return an array such as `llvm.compiler.used` without the elements that name `keys`.

        The result is None if no element is left.
        """
        prefix, type_text, value, rest = self._fields()
        kept = [i for i in tokens.items(value[1:-1]) if keys.isdisjoint(tokens.globals_in(i))]
        if not kept or not value.startswith("["):
            return None
        array = f"[{len(kept)} x {type_text.partition(' x ')[2]} [{', '.join(kept)}]"
        return self._edited(", ".join([f"{self.key} = {' '.join(prefix)} {array}", *rest]))


class Function(Global):
    """A function's definition or declaration."""

    __slots__ = ("_found_at", "_is_kernel")

    def __init__(self, key: str, text: str, order: int) -> None:
        super().__init__(key, text, order)
        self._found_at = 0
        self._is_kernel: bool | None = None

    @classmethod
    def parse(cls, text: str, order: int) -> "Function":
        """Return the function that `text` defines or declares."""
        return cls(_FUNCTION_NAME.match(text)[1], text, order)  # type: ignore[index]

    @property
    def _start(self) -> int:
        return len("define ") if self.is_definition else len("declare ")

    @property
    def is_definition(self) -> bool:
        return self.text.startswith("define")

    @property
    def _name_at(self) -> int:
        if not self._found_at:
            self._found_at = _FUNCTION_NAME.match(self.head).start(1)  # type: ignore[union-attr]
        return self._found_at

    @property
    def convention(self) -> str:
        """The calling convention, or "" for that of C."""
        before = self.head[: self._name_at].split()
        return next((w for w in before if w.endswith(_CONVENTIONS) and w[0].isalpha()), "")

    @property
    def is_kernel(self) -> bool:
        """Whether the function has the calling convention of a SPIR, PTX or AMDGPU kernel."""
        if self._is_kernel is None:
            self._is_kernel = not _KERNELS.isdisjoint(self.head[: self._name_at].split())
        return self._is_kernel

    @property
    def return_type(self) -> str:
        """The type of the result, without attributes."""
        return tokens.trailing_type(tokens.words(self.head[: self._name_at]))

    @property
    def parameters(self) -> list[str]:
        """The text of each parameter, with its type, attributes and name."""
        start = self._name_at + len(self.key)
        return tokens.items(self.head[start + 1 : tokens.closing(self.head, start)])

    @property
    def parameter_types(self) -> tuple[str, ...]:
        """The type of each parameter, without attributes."""
        return tuple(tokens.leading_type(tokens.words(p))[0] for p in self.parameters)

    def parameter_with(self, attribute: str) -> int | None:
        """Return the index of the first parameter with an attribute such as `sret`, or None."""
        for index, parameter in enumerate(self.parameters):
            names = (word.partition("(")[0].partition("=")[0] for word in tokens.words(parameter))
            if any(name.strip('"') == attribute for name in names):
                return index
        return None

    def declaration(self) -> "Function":
        """Return an external declaration of the function."""
        plain = self.with_linkage("")
        before = plain.head[plain._start : plain._name_at]
        group = self.marks.get("#", "")
        return self._edited(f"declare {before}{self.key}({', '.join(self.parameters)}) {group}")

    def with_body_lines(self, lines: Mapping[int, list[str]]) -> "Function":
        """Return the function with some lines replaced, each given by its offset in the text."""
        pieces, position = [], 0
        for start in sorted(lines):
            pieces += [self.text[position:start], *(f"  {line}\n" for line in lines[start])]
            position = self.text.index("\n", start) + 1
        return self._edited("".join([*pieces, self.text[position:]]))
