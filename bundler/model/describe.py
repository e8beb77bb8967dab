"""Property sets as plain data for people and scripts: every set and key, in order."""

from collections.abc import Container
from typing import Any

from ...formats.sycl import set_names
from ...formats.sycl.conditions import Condition
from ...formats.sycl.known import SpecConstant
from ...formats.sycl.properties import ByteArray, CString
from ...formats.sycl.sets import PropertySets


def describe(properties: PropertySets, skip: Container[str] = ()) -> dict[str, dict[str, Any]]:
    """Return the decoded sets as values for JSON. Unknown bytes become a bit count and hex."""
    described = {}
    for name in (name for name in properties if name not in skip):
        values = properties.decoded(name)
        if name == set_names.SPEC_CONSTANTS:
            values = {key: _constant(c) for key, c in properties.spec_constants.items()}
        elif name == set_names.ADD_ON_IMAGE:
            values = {key: "real" if real else "stub" for key, real in values.items()}
        described[name] = {key: plain(value) for key, value in values.items()}
    return described


def _constant(constant: SpecConstant) -> dict[str, Any]:
    default = constant.default
    return {
        "offset": constant.offset,
        "size": constant.size,
        "default": default,
        "leaves": [
            {**leaf._asdict(), "default": default and default[leaf.offset :][: leaf.size]}
            for leaf in constant.leaves
        ],
    }


def plain(value: Any) -> Any:
    """Return a decoded value as lists, dictionaries, text and numbers."""
    if isinstance(value, int | str | None):
        return value
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, Condition):
        return str(value)
    if isinstance(value, ByteArray | CString):
        return {"bits": getattr(value, "bits", len(value.data) * 8), "hex": value.data.hex()}
    fields = value._asdict() if hasattr(value, "_asdict") else value
    if isinstance(fields, dict):
        return {str(key): plain(item) for key, item in fields.items()}
    return [plain(item) for item in fields]
