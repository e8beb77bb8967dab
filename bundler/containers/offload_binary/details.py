"""What an offload binary says about one of its images."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from ....formats.code import kinds
from ...model.image import Image


class OffloadEntry(NamedTuple):
    """An entry of an offload binary. None stands for what follows from the image."""

    image_kind: int | None = None
    flags: int = 0
    strings: dict[str, str] | None = None  # in their stored order
    metadata: Sequence[dict[str, str]] = ()  # the strings of version 2's entries without an image

    @staticmethod
    def of(image: Image) -> "OffloadEntry":
        """Return an image's entry; an empty one if it came from another format."""
        details = image.details
        return details if isinstance(details, OffloadEntry) else OffloadEntry()

    def to_json(self) -> dict[str, object]:
        values = self._asdict() | {
            "strings": None if self.strings is None else dict(self.strings),
            "metadata": [dict(strings) for strings in self.metadata] or None,
        }
        return {"offload_binary": {k: v for k, v in values.items() if v is not None}}

    @classmethod
    def from_json(cls, values: Mapping[str, object]) -> Self:
        from ..shared.json_values import Values

        given = Values(values).nested("offload_binary", cls._fields)
        return cls(
            given.number("image_kind", 16),
            given.number("flags", 32) or 0,
            given.strings("strings"),
            given.string_lists("metadata"),
        )

    def for_new_code(self, code: kinds.Code, same_kind: bool) -> Self:
        return self if same_kind else self._replace(image_kind=None)
