"""The `Fields` column of a file table: an image's details as JSON, and back."""

import json
from collections.abc import Mapping

from ....formats.base.errors import FormatError
from ....formats.code import kinds
from ...model.details import Description, Details, stated_name
from ...model.image import Image
from ...model.payload import Payload
from ..rows import FORMATS
from ..shared.json_values import Values

# These have columns of their own, or are not stored.
_ELSEWHERE = ("format", "manifest", "compress", "before_link", "selector", "target_is_inferred")
_CODE = "code"  # the kind of code that the container stated
_WAS = "extracted_as"  # or else the suffix for the kind of code that the other fields describe
_OWNERS = {key: row for row in FORMATS for key in row.fields}
_KEYS = (_CODE, _WAS, *(key for key in _OWNERS if key not in _ELSEWHERE))
_SUFFIXES = sorted({kind.suffix for kind in vars(kinds).values() if isinstance(kind, kinds.Code)})


def to_text(image: Image) -> str:
    """Return an image's cell; "" if it needs none."""
    values = {key: value for key, value in image.fields.items() if key not in _ELSEWHERE}
    if not image.payload.stated_code and _depend_on_kind(image.details):
        values[_WAS] = image.code_type.suffix
    return json.dumps(values) if values else ""


def _depend_on_kind(details: Details | None) -> bool:
    """Return whether one of the details would be wrong for another kind of code."""
    if details is None:
        return False
    return details.for_new_code(kinds.UNKNOWN, True) != details.for_new_code(kinds.UNKNOWN, False)


def from_text(text: str) -> dict[str, object]:
    """Return the values of a cell. Raises a `FormatError` for a repeated or unknown key."""
    try:
        values = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"Fields is no JSON: {error}") from None
    if not isinstance(values, dict) or not values.keys().isdisjoint(_ELSEWHERE):
        raise FormatError("Fields is no JSON object of a format's own fields")
    Values(values).only(_KEYS)
    return values


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    values: dict[str, object] = {}
    for key, value in pairs:
        if key in values:
            raise FormatError(f"Fields has the key {key!r} twice")
        values[key] = value
    return values


def describe(payload: Payload, values: Mapping[str, object], before_link: bool) -> Description:
    """Return what `values` say of a payload, with that payload stating its kind if they do.

    What describes other code is left out, since a file may be replaced after `extract`.
    Raises a `FormatError` for a malformed value.
    """
    if not values:
        return Description(payload, None, before_link)
    given = Values(values)
    name, suffix = given.choice(_CODE, kinds.BY_NAME), given.choice(_WAS, _SUFFIXES)
    description = Description(payload, _details(values), before_link)
    is_opaque = "entry_kind" in values
    if not (name or suffix or is_opaque):
        return description
    found = payload.code_type
    old: kinds.Code | None
    if name:
        old = kinds.BY_NAME[name]
        is_same = found in (old, kinds.UNKNOWN) or (old is kinds.LTO and found is kinds.BITCODE)
    elif suffix:
        is_same = found.suffix == suffix
        old = kinds.BITCODE if suffix in (kinds.BITCODE.suffix, kinds.IR_TEXT.suffix) else None
    else:
        is_same, old = found not in (kinds.PTX, kinds.CUBIN), None
    if not is_same:
        description = description.replacing(old, payload)
        name = stated_name(found) if name or is_opaque else None
    return description._replace(payload=payload.stating(name)) if name else description


def _details(values: Mapping[str, object]) -> Details | None:
    keys = [key for key in values if key in _OWNERS]
    if not keys:
        return None
    row = _OWNERS[keys[0]]
    for key in keys:
        if _OWNERS[key] is not row:
            raise FormatError(f"the fields {keys[0]} and {key} are of two formats; remove one")
    return row.details().from_json(values) if row.details else None
