"""PTX text, as NVIDIA's "Parallel Thread Execution ISA" defines its directives."""

import re
from collections.abc import Iterator

from .errors import FormatError
from .region import Region, decode_name

_COMMENT_OR_STRING = rb'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"'
_LOOK_BACK = 4096


def _directives(code: Region, pattern: bytes) -> Iterator[re.Match[bytes]]:
    """Those outside comments, strings and declarations of what another module defines."""
    text = code.read()
    if b"/*" in text:  # compilers write none, so most text needs no such pass
        text = re.sub(_COMMENT_OR_STRING, b" ", text, flags=re.DOTALL)
    for match in re.finditer(pattern, text):
        before = text[max(match.start() - _LOOK_BACK, 0) : match.start()].rpartition(b"\n")[2]
        if not re.search(rb'//|"|\.extern\s*$', before):
            yield match


def kernels(code: Region) -> list[str]:
    entries = _directives(code, rb"\.entry\s+([\w$%]+)")
    return list(dict.fromkeys(decode_name(match[1]) for match in entries))


def processor(code: Region) -> str:
    """Such as `sm_90a`. The directive also lists options, in any order."""
    for match in _directives(code, rb"\.target\s+(?:\w+\s*,\s*){0,8}(?:sm|compute)_(\d+[af]?)"):
        return f"sm_{match[1].decode()}"
    return ""


def version(code: Region) -> tuple[int, int]:
    for match in _directives(code, rb"\.version\s+(\d{1,4})\.(\d{1,4})"):
        return int(match[1]), int(match[2])
    raise FormatError("the PTX has no .version directive")
