"""LLVM's demangler, kept from names that would exhaust the process.

Each back reference can double a name, so 200 bytes can ask for terabytes, and the library aborts
when memory runs out. So it is only given names whose growth is known to be harmless.
"""

import math
import re
from collections import Counter

import pycxxfilt

MAX_TEXT = 1 << 18
_HARMLESS = 1 << 22
_SUBSTITUTION = re.compile("S[0-9A-Z]*_")
_PARAMETER = re.compile("T[0-9A-Z]*_")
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
    if len(mangled) << mangled.count("_") <= _HARMLESS and _PACK_START not in mangled:
        return True  # each reference ends in an underscore, and at most doubles the name
    # A substitution stands for the same text wherever it is used, and that has only earlier ones.
    # So n uses of one make a name at most n + 1 times as long.
    # A match with a second S may be either of two substitutions.
    uses = Counter(_SUBSTITUTION.findall(mangled))
    growth = math.prod(2**n if "S" in text[1:] else n + 1 for text, n in uses.items())
    doublings = len(_PARAMETER.findall(mangled))
    if _PACK_START in mangled:  # an expansion repeats its pattern for each element of a pack
        doublings += len(_PACK_EXPANSION.findall(mangled)) * len(mangled).bit_length()
    return len(mangled) * growth << doublings <= _HARMLESS
