"""Writing IR that suits both llvmlite, which is LLVM 22, and Intel's tools, which are LLVM 21.

A module's text is rewritten to LLVM 21's form once, as it is read. LLVM 22 would bring intrinsics
up to date again while assembling it, so they pass under another prefix, of the same length, which
is swapped back in the bitcode's string table.
"""

import re
from collections.abc import Iterable, Mapping

from ....formats.base.errors import UnsupportedError
from ....formats.base.region import Region
from ....formats.llvm import debug_records
from ....formats.llvm.module import string_table_block
from . import tokens
from .tokens import STRING

_INTRINSIC = "llvm."
_NEWER_RECORDS = "\n!offbin.debug = "
_DISGUISES = ("llvm$", "llvm-", "$llv$", "-llv-")

# In LLVM 22, the markers of lifetimes have lost their size, and the masked accesses take their
# alignment as an attribute instead of an operand.
_CHANGED_INTRINSICS = re.compile(
    r"@llvm\.(?:lifetime\.(?:start|end)\.p\d+\(|(masked\.(?:load|store|gather|scatter)))"
)
_SIZE_AFTER = {
    "declare void ": "i64 immarg, ",
    "  call void ": "i64 -1, ",
    "  tail call void ": "i64 -1, ",
}
_NEWER_ATTRIBUTES = re.compile(rf", target_mem\d: \w+| nocreateundeforpoison|({STRING})")


def downgrade(text: str) -> str:
    """Return a module's text in LLVM 21's form, or raise if it has none."""

    def older_intrinsic(match: re.Match[str]) -> str:
        before = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
        if not match[1]:
            return match[0] + _SIZE_AFTER.get(before, "")
        if before.startswith("declare "):
            raise UnsupportedError(f"uses llvm.{match[1]}, which cannot be written for LLVM 21")
        return match[0]

    # The attribute groups are one paragraph, near the end.
    if (last := text.rfind("\nattributes #")) < 0:
        return _CHANGED_INTRINSICS.sub(older_intrinsic, text)
    start, end = text.rindex("\n\n", 0, last + 1), text.index("\n", last + 1)
    code = _CHANGED_INTRINSICS.sub(older_intrinsic, text[:start])
    return "".join([code, _NEWER_ATTRIBUTES.sub(r"\1", text[start:end]), text[end:]])


def disguise_for(names: Iterable[str]) -> str:
    """Return a prefix to stand in for `llvm.`, which none of the module's own names holds."""
    taken = "\n".join(names)
    for disguise in _DISGUISES:
        if disguise not in taken:
            return disguise
    raise UnsupportedError(f"its symbol names hold all of {', '.join(_DISGUISES)}")


def hide(function: str, disguise: str) -> str:
    """Return a function's text with `disguise` as the prefix of its intrinsics."""
    old, new = f"@{_INTRINSIC}", f"@{disguise}"
    if not disguise or old not in function:
        return function
    if '"' not in function:
        return function.replace(old, new)
    return tokens.map_globals(
        function, lambda key: key.replace(old, new) if key.startswith(old) else key
    )


def basic_types(nodes: Mapping[str, str]) -> set[str]:
    """Return the keys of the `DIBasicType` nodes, whose records are longer in LLVM 22."""
    return {key for key, line in nodes.items() if line.startswith(" = !DIBasicType(", len(key))}


def list_newer_records(nodes: Iterable[str]) -> str:
    """Return a line of named metadata that lists the nodes whose records `restore` must shorten.

    As the first such list, it brings them to the front of the bitcode, where `restore` looks.
    """
    return f"{_NEWER_RECORDS}!{{{', '.join(nodes)}}}"


def restore(assembled: bytes, disguise: str, text: str) -> bytes:
    """Return `assembled`, the bitcode of `text`, with its true names and LLVM 21's records."""
    names = string_table_block(Region(assembled)).data
    result = bytearray(assembled)
    restored = names.read().replace(disguise.encode(), _INTRINSIC.encode())
    result[names.start : names.start + names.size] = restored
    if (start := text.find(_NEWER_RECORDS)) >= 0:
        count = text.count(",", start, text.index("}", start)) + 1
        debug_records.shorten(Region(assembled), result, count)
    return bytes(result)
