"""The kernels that two modules both define with different code, of which a link keeps one."""

import re
from typing import Any

# What differs between two modules for the same code: metadata, attribute groups, comments, and
# the numbers that make names unique.
_INCIDENTAL = (
    r",? ![\w.]+ !\d+| ?#\d+|;.*|(?<=[\w>])\.\d+\b|^\s*#dbg_.*|(?:uid)?[0-9a-f]{16}(?=___)"
)
_FUNCTION = r'@([\w.$]+|"[^"]*")\('


def differing(module: Any, other: Any, earlier: set[str]) -> list[str]:
    """Return the kernels of `other` that `module` defines differently. Both are llvmlite's.

    `earlier` has the kernels of `module`, and gains those of `other`.
    """
    names = kernels(other)
    shared = [name for name in names if name in earlier]
    earlier.update(names)
    return [name for name in shared if _text(module, name) != _text(other, name)]


def kernels(module: Any) -> list[str]:
    """Return the functions that a link merges by name, and keeps though nothing calls them."""
    return [f.name for f in module.functions if f.linkage.name == "weak_odr"]


def _text(module: Any, kernel: str) -> list[str]:
    """Return the code of a kernel and of all that it calls, with callees numbered and not named."""
    order, numbers, texts = [kernel], {kernel: 0}, []

    def numbered(match: re.Match[str]) -> str:
        name = match[1].strip('"')
        try:
            if module.get_function(name).is_declaration:
                return match[0]
        except NameError:  # llvmlite's answer for what is no function
            return match[0]
        if name not in numbers:
            numbers[name] = len(order)
            order.append(name)
        return f"@{numbers[name]}("

    for name in order:
        text = re.sub(_FUNCTION, numbered, str(module.get_function(name)))
        texts.append(" ".join(re.sub(_INCIDENTAL, "", text, flags=re.MULTILINE).split()))
    return texts
