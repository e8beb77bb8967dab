"""The one meaning of `--kernel`: a name, whole or as offbin shortens it, a last name, or a glob."""

import re
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase

from ...formats.base.lazy import cached_property
from .image import Image
from .names import ANONYMOUS, demangle, tag, tag_in

_FREE_FUNCTION = "__sycl_kernel_"  # starts the name of the kernel that is made of a free function
_GLOB_MARKS = frozenset("*?[")


class KernelNames:
    """Finds kernels by what a user types.

    Args:
        names: the mangled names to choose from.
        images: those whose registered kernel names count too.
    """

    def __init__(self, names: Collection[str], images: Iterable[Image] = ()) -> None:
        self._names = names
        self._images = images

    def matching(self, pattern: str) -> list[str]:
        """Return the kernels that have this name; if none has, those that match it as a glob."""
        return kernels_called(pattern, [self]) or self.globbed(pattern)

    def has_match(self, pattern: str) -> bool:
        """Return whether `matching` finds any. A glob seldom needs a name demangled for that."""
        is_glob = not _GLOB_MARKS.isdisjoint(pattern)
        quick = is_glob and any(fnmatchcase(name, pattern) for name in self._names)
        return quick or bool(self.matching(pattern))

    def globbed(self, pattern: str) -> list[str]:
        """Return the kernels whose mangled or source name matches a glob."""
        if _GLOB_MARKS.isdisjoint(pattern):
            return []
        return [
            name
            for name in self._names
            if fnmatchcase(name, pattern) or fnmatchcase(demangle(name), pattern)
        ]

    def readings(self, text: str) -> Iterator[list[str]]:
        """Yield the kernels that `text` can name, for each way to read it, the most exact first."""
        yield [text] if text in self._names else []
        wanted = tag_in(text)
        yield [name for name in self._names if tag(name) == wanted] if wanted else []
        yield self._by_registered_name.get(text, [])
        yield [_FREE_FUNCTION + text] if _FREE_FUNCTION + text in self._names else []
        if _GLOB_MARKS.isdisjoint(text):
            short = self._by_short_name.get(text, [])
        else:  # most likely a glob, which is not worth an index of every short form
            bare = text.replace(_FREE_FUNCTION, "")
            spelled = (n for n in self._names if bare in demangle(n).replace(_FREE_FUNCTION, ""))
            short = [name for name in spelled if text in _short_forms(name)]
        yield [name for name in short if demangle(name) == text]
        yield short

    @cached_property
    def _by_registered_name(self) -> dict[str, list[str]]:
        """By the exact text of the expression that was registered with the compiler."""
        names: dict[str, list[str]] = {}
        for image in self._images:
            for text, name in image.properties.registered_kernels.items():
                if name in self._names:
                    names.setdefault(text, []).append(name)
        return names

    @cached_property
    def _by_short_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self._names:
            for form in _short_forms(name):
                names.setdefault(form, []).append(name)
        return names


def kernels_called(text: str, files: Iterable[KernelNames]) -> list[str]:
    """Return the kernels of any of the files that `text` names. Exact names shut out short ones."""
    for lists in zip(*(file.readings(text) for file in files), strict=True):
        if any(lists):
            return list(dict.fromkeys(name for names in lists for name in names))
    return []


def _short_forms(name: str) -> set[str]:
    """Return all that a kernel answers to, with and without the prefix of a free function."""
    text = demangle(name)
    return {form for one in {text, text.replace(_FREE_FUNCTION, "")} for form in _forms_of(one)}


def _forms_of(text: str) -> set[str]:
    """Return all that `void ns::fill<int>(int*)` answers to, down to `fill`.

    The return type and the scopes may be left out, and the parameters and template arguments.
    """
    qualified = last = depth = 0
    ends = [len(text)]
    for token in re.finditer(rf"{re.escape(ANONYMOUS)}|::|[<>(){{}} ]", text):
        mark = token[0]
        if depth == 0 and mark in ("<", "("):
            ends.append(token.start())
        elif depth == 0 and mark == "::":
            last, ends = token.end(), [len(text)]
        elif depth == 0 and mark == " " and not text.startswith("const", token.end()):
            qualified = last = token.end()
            ends = [len(text)]
        depth += (mark in ("<", "(", "{")) - (mark in (">", ")", "}"))
    return {text[start:end] for start in (0, qualified, last) for end in ends}
