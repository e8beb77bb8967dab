"""The fields of an image that describe its code, and so must not outlive that code."""

from collections.abc import Mapping
from typing import Any

from ...formats.code import kinds

# True only of the very bytes that the container held.
_OF_THE_BYTES = ("code", "code_version", "attributes", "entry_kind", "key", "unpacked_size")
# True of any code of the same kind: whole fields, and keys within a format's own field.
_OF_THE_KIND = ("format", "entry_flags", "bundle_id")
_OF_THE_KIND_WITHIN = {"offload_binary": ("image_kind",), "syclbin": ("ir_type", "arch")}
_UNLINKED = (kinds.BITCODE, kinds.IR_TEXT, kinds.LTO)


def depend_on_kind(fields: Mapping[str, Any]) -> bool:
    """Return whether one of the fields would be wrong for another kind of code."""
    return bool(fields) and any(map(fields.get, (*_OF_THE_KIND, *_OF_THE_KIND_WITHIN)))


def for_new_code(
    fields: Mapping[str, Any], old: kinds.Code | None, new: kinds.Code
) -> dict[str, Any]:
    """Return the fields that stay true when code of the kind `new` replaces that of `old`.

    `old` is None for any other kind than `new`.
    A writer works out the others from the new code, as it does for a file of its own.
    """
    kept = {name: value for name, value in fields.items() if name not in _OF_THE_BYTES}
    if "code" in fields or "entry_kind" in fields:
        kept.update(("code", name) for name, kind in kinds.BY_NAME.items() if kind == new)
    if old == new:
        return kept
    kept = {name: value for name, value in kept.items() if name not in _OF_THE_KIND}
    for name, keys in _OF_THE_KIND_WITHIN.items():
        if isinstance(own := kept.get(name), dict):
            kept[name] = {key: value for key, value in own.items() if key not in keys}
    if new == kinds.LTO:
        kept["before_link"] = True
    elif old in _UNLINKED and new not in (*_UNLINKED, kinds.UNKNOWN):
        kept.pop("before_link", None)
    return kept
