"""Checking the values of a file table's `Fields`, which a user may have edited."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ....formats.base.errors import FormatError, suggestion

# Any text that `encode_name` can store: only these surrogates stand for undecodable bytes.
_STORABLE = "[^\ud800-\udc7f\udd00-\udfff]*"


class Values(NamedTuple):
    """A JSON object. Each method returns one key's value, or None if the key is absent.

    All raise a `FormatError` that names the key if its value has another type or range.
    """

    values: Mapping[str, object]
    path: str = ""  # the keys that lead to this object, each with a dot after it

    def malformed(self, key: str, expected: str) -> FormatError:
        """Return the error for a key whose value is not what was `expected`."""
        return FormatError(f"the field {self.path}{key} is malformed: expected {expected}")

    def only(self, known: Collection[str]) -> None:
        """Refuse any key that is not `known`."""
        for key in self.values:
            if key not in known:
                raise FormatError(
                    f"unknown field {self.path + key!r}{suggestion(key, list(known))}"
                )

    def nested(self, key: str, known: Collection[str]) -> "Values":
        """Return the object under `key`, which must be present and have only `known` keys."""
        value = self.values.get(key)
        if not isinstance(value, dict):
            raise self.malformed(key, "an object")
        inner = Values(value, f"{self.path}{key}.")
        inner.only(known)
        return inner

    def flag(self, key: str) -> bool:
        """Return a boolean; False if the key is absent."""
        value = self.values.get(key, False)
        if not isinstance(value, bool):
            raise self.malformed(key, "true or false")
        return value

    def number(self, key: str, bits: int) -> int | None:
        """Return an unsigned number of at most so many bits."""
        if key not in self.values:
            return None
        value = self.values[key]
        if type(value) is not int or value >> bits:
            raise self.malformed(key, f"a number of {bits} bits")
        return value

    def text(self, key: str, pattern: str = _STORABLE, expected: str = "text") -> str | None:
        """Return text that a file can store and that matches `pattern`."""
        if key not in self.values:
            return None
        value = self.values[key]
        if not (isinstance(value, str) and _is_text(value) and re.fullmatch(pattern, value)):
            raise self.malformed(key, expected)
        return value

    def choice(self, key: str, choices: Collection[str]) -> str | None:
        """Return one of `choices`."""
        return self.text(key, "|".join(map(re.escape, choices)), " or ".join(choices))

    def version(self, key: str) -> tuple[int, int] | None:
        """Return a major and a minor number of 16 bits each."""
        if key not in self.values:
            return None
        match self.values[key]:
            case [major, minor] if type(major) is type(minor) is int and not (major | minor) >> 16:
                return major, minor
        raise self.malformed(key, "a major and a minor number")

    def strings(self, key: str) -> dict[str, str] | None:
        """Return an object whose values are all text."""
        return self._strings(key, self.values[key]) if key in self.values else None

    def string_lists(self, key: str) -> list[dict[str, str]]:
        """Return a list of objects whose values are all text; empty if the key is absent."""
        value = self.values.get(key, [])
        if not isinstance(value, list):
            raise self.malformed(key, "a list")
        return [self._strings(key, item) for item in value]

    def _strings(self, key: str, value: object) -> dict[str, str]:
        if not (isinstance(value, dict) and all(map(_is_text, [*value, *value.values()]))):
            raise self.malformed(key, "an object of texts")
        return value


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(_STORABLE, value))
