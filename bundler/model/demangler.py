"""LLVM's demangler, kept from names that would exhaust the process.

Each back reference can double a name, so 200 bytes can ask for terabytes, and the library aborts
when memory runs out. So it is only given names whose growth is known to be harmless.
"""

import re

import pycxxfilt

MAX_TEXT = 1 << 18
_HARMLESS = 1 << 22
_REFERENCE = re.compile("[ST][0-9A-Z]*_")
_PACK_START = "J"
_PACK_EXPANSION = re.compile("Dp|s[pPZ]|f[lLrR]")


def source_name(mangled: str) -> str:
    """Return the name as C++ spells it, or "" if it is no mangled name or may grow too long."""
    if not _is_plainly_harmless(mangled):
        from .expansion import is_within

        if not is_within(mangled, _HARMLESS):
            return ""
    try:
        text = pycxxfilt.demangle(mangled) or ""
    except ValueError:
        return ""
    return text if len(text) <= MAX_TEXT else ""


def _is_plainly_harmless(mangled: str) -> bool:
    """Assume the worst of all that looks like a reference, which is quick and clears most names."""
    doublings = len(_REFERENCE.findall(mangled))
    if _PACK_START in mangled:  # an expansion repeats its pattern for each element of a pack
        doublings += len(_PACK_EXPANSION.findall(mangled)) * len(mangled).bit_length()
    return len(mangled) << doublings <= _HARMLESS
