"""Symbol names for people."""

import re
from collections.abc import Iterable
from functools import lru_cache

# The demangler recurses on the C stack, at most once a character.
_MAX_LENGTH = 16384
_SYCL_KERNEL_MARKS = ("_ZTS", "__sycl_kernel_")


def is_sycl_kernel(name: str) -> bool:
    """Return whether a symbol is named as SYCL names its kernels."""
    return any(mark in name[:32] for mark in _SYCL_KERNEL_MARKS)


@lru_cache(maxsize=1 << 16)
def demangle(name: str) -> str:
    """Return the source name of a kernel, function or constant.

    Args:
        name: the name as it is stored.

    Returns:
        The source name; or `name` itself if it is not mangled, or is past the limits.
    """
    # Names with internal linkage carry a prefix that is random for each compilation.
    mangled = name if name.startswith("_Z") else re.sub("^(uid)?[0-9a-f]{1,16}___", "", name)
    if not (mangled.startswith("_Z") and mangled.isascii() and len(mangled) <= _MAX_LENGTH):
        return name
    from .demangler import source_name

    text = source_name(mangled)
    # A lambda's or functor's kernel is named after its type.
    return text.removeprefix("typeinfo name for ") if text else name


def some(items: Iterable[str], limit: int = 3) -> str:
    """Join the first few items with commas, and count the rest."""
    listed = list(items)
    more = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more


def some_names(symbols: Iterable[str], limit: int = 3) -> str:
    """Join the source names of the first few symbols, and count the rest."""
    listed = list(symbols)
    return some([*map(demangle, listed[:limit]), *listed[limit:]], limit)


def answers_to(symbol: str, name: str) -> bool:
    """Return whether `name` is the symbol's, with or without its parameters and namespaces."""
    full = demangle(symbol)
    bare = full.rpartition("(")[0] if full.endswith(")") else full
    return name in (symbol, full, bare) or bare.endswith(f"::{name}")


def family(source_name: str) -> str:
    """Return a template's name without its arguments, its parameters and its return type."""
    kept, depth = [], 0
    for piece in re.split(r"([<>()])", source_name.replace("(anonymous namespace)", "{anonymous}")):
        depth -= piece in (">", ")")
        if depth <= 0 and piece not in ("(", ")"):
            kept.append(piece)
        depth += piece in ("<", "(")
    return "".join(kept).rpartition(" ")[2] or source_name
