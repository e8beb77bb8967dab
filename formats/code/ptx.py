"""PTX text, as NVIDIA's "Parallel Thread Execution ISA" defines its directives."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain
from weakref import WeakKeyDictionary

from ..base.errors import FormatError
from ..base.region import Region, decode_name, encode_name

_COMMENT_OR_STRING = rb'//[^\n]*|/\*.*?(?:\*/|\Z)|("[^"\n]*")'
_LOOK_BACK = 4096
_EXTERN_FUNCTION = rb"\s+\.func\s*(?:\([^()]{0,256}\)\s*)?([\w$%]+)"
# The names and the bodies are mostly asked for in turn, and each search is a pass over the text.
_known_entries: WeakKeyDictionary[Region, list[re.Match[bytes]]] = WeakKeyDictionary()


def _directives(
    code: Region, name: bytes, operands: bytes, keep_strings: bool = False
) -> Iterator[re.Match[bytes]]:
    """Yield the directives with this name that are not in comments, strings or `.extern` lines."""
    code = _without_block_comments(code, keep_strings)
    # The text can have tens of megabytes, and so is searched where it lies.
    text, first, end = code.buffer, code.start, code.start + code.size
    match_at = re.compile(re.escape(name) + operands).match
    for start in map(first.__add__, code.places(name)):  # far quicker than the pattern's search
        before = text[max(start - _LOOK_BACK, first) : start].rpartition(b"\n")[2]
        if (match := match_at(text, start, end)) and not re.search(rb'//|"|\.extern\s*$', before):
            yield match


def _without_block_comments(code: Region, keep_strings: bool = False) -> Region:
    """Return the text itself if it has none, as compilers write none; else a copy."""
    # One byte is found ten times as fast as two.
    if any(next(code.places(mark), None) is None for mark in (b"*", b"/*")):
        return code
    kept = rb"\1 " if keep_strings else b" "
    return Region(re.sub(_COMMENT_OR_STRING, kept, code.read(), flags=re.DOTALL))


def kernels(code: Region) -> list[str]:
    """Return the names of the `.entry` directives, each once."""
    return list(dict.fromkeys(decode_name(match[1]) for match in _entries(code)))


def bodies(code: Region) -> dict[str, Region]:
    """Return each kernel's text, up to the brace in the first column that ends it.

    That is the last one before the next function or section, as inline assembly has them too.
    """
    code = _without_block_comments(code)
    if not (entries := _entries(code)):
        return {}
    text, last, end = code.buffer, entries[-1].start(), code.start + code.size
    others = chain(
        _directives(code, b".func", rb"\b"),
        _directives(Region(text, last, end - last), b".section", rb"\b"),
    )
    starts = sorted([end, *(match.start() for match in chain(entries, others))])
    found = {}
    for match in entries:
        start = match.start()
        limit = starts[bisect_right(starts, start)]
        brace = text.rfind(b"\n}", start, limit)
        found[decode_name(match[1])] = Region(text, start, (limit if brace < 0 else brace) - start)
    return found


def _entries(code: Region) -> list[re.Match[bytes]]:
    if code not in _known_entries:
        _known_entries[code] = list(_directives(code, b".entry", rb"\s+([\w$%]+)"))
    return _known_entries[code]


def processor(code: Region) -> str:
    """Return the processor that `.target` names among its options, such as `sm_90a`, or ""."""
    operands = rb"\s+(?:\w+\s*,\s*){0,8}(?:sm|compute)_(\d+[af]?)"
    match = next(_directives(code, b".target", operands), None)
    return f"sm_{match[1].decode()}" if match else ""


def source_files(code: Region) -> dict[int, str]:
    """Return the files that the `.file` directives name, by number."""
    found = _directives(code, b".file", rb'\s+(\d{1,9})\s+"([^"\n]*)"', keep_strings=True)
    return {int(match[1]): decode_name(match[2].replace(b"\\\\", b"\\")) for match in found}


def version(code: Region) -> tuple[int, int]:
    """Return the major and minor version of the ISA, or raise `FormatError` if none is stated."""
    match = next(_directives(code, b".version", rb"\s+(\d{1,4})\.(\d{1,4})"), None)
    if match is None:
        raise FormatError("the PTX has no .version directive")
    return int(match[1]), int(match[2])


def undefined(code: Region) -> list[str]:
    """Return the functions that are declared `.extern`. ptxas itself defines such a variable."""
    return [decode_name(match[1]) for match in _directives(code, b".extern", _EXTERN_FUNCTION)]


def used(code: Region, functions: Iterable[str]) -> list[str]:
    """Return those of the declared functions that an instruction or a variable's value names."""
    text = re.sub(_COMMENT_OR_STRING, b" ", code.read(), flags=re.DOTALL)
    words = set(re.findall(rb"[\w$%]+", re.sub(rb"\.extern" + _EXTERN_FUNCTION, b" ", text)))
    return [name for name in functions if encode_name(name) in words]
