"""What a container states about an image's code, and how much of that outlives the code."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol, Self

from ...formats.base.errors import OffbinError
from ...formats.code import kinds
from .payload import Payload

_UNLINKED = (kinds.BITCODE, kinds.IR_TEXT, kinds.LTO)


class Details(Protocol):
    """What only one format says about an image. Each format's `details` module has its class."""

    def to_json(self) -> dict[str, object]:
        """Return the values under the keys that `Image.fields` and file tables show."""

    @classmethod
    def from_json(cls, values: Mapping[str, object]) -> Self:
        """Return the details that `to_json` gave. Raises a `FormatError` for a malformed value.

        Writers trust the details, so this is the only validation.
        """

    def for_new_code(self, code: kinds.Code, same_kind: bool) -> Self:
        """Return what stays true when other bytes, of the kind `code`, replace the old ones.

        A writer works out the rest from the new code, as it does for a file of its own.
        """


class Description(NamedTuple):
    """What a container states about one payload.

    Attributes:
        payload: the payload that it is true of.
        details: what only that format says.
        before_link: whether the code is an input of the device link.
    """

    payload: Payload
    details: Details | None = None
    before_link: bool = False

    def of(self, payload: Payload) -> "Description":
        """Return what is true of `payload`, which may have replaced the one described."""
        if payload is self.payload:
            return self
        return self.replacing(_kind_or_unknown(self.payload), payload)

    def replacing(self, old: kinds.Code | None, payload: Payload) -> "Description":
        """Return what stays true when `payload` replaces code of the kind `old`.

        `old` is None if all that is known is that it was another kind.
        """
        new = _kind_or_unknown(payload)
        details = None if self.details is None else self.details.for_new_code(new, old == new)
        was_linked_since = old in _UNLINKED and new not in (*_UNLINKED, kinds.UNKNOWN)
        before_link = (self.before_link and not was_linked_since) or (
            new == kinds.LTO and old != new
        )
        return Description(payload, details, before_link)


def stated_name(code: kinds.Code) -> str | None:
    """Return the name by which a container states this kind of code, if it has one."""
    return next((name for name, kind in kinds.BY_NAME.items() if kind == code), None)


def _kind_or_unknown(payload: Payload) -> kinds.Code:
    """Return the kind of code. Damaged code can be replaced; whoever reads it gets the error."""
    try:
        return payload.code_type
    except OffbinError:
        return kinds.UNKNOWN
