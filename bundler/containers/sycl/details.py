"""What a SYCL descriptor says about one of its images, beyond what all formats say."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from ....formats.code import kinds
from ....formats.sycl.structs import FORMAT_NONE, FORMAT_ZSTD
from ...model.image import Image


class SyclRecord(NamedTuple):
    """The rarely used members of an image's record. A file table has a column for each."""

    manifest: bytes = b""
    format: int = FORMAT_NONE  # the declared kind of code; never that for compression

    @staticmethod
    def of(image: Image) -> "SyclRecord":
        """Return an image's record; an empty one if it came from another format."""
        details = image.details
        return details if isinstance(details, SyclRecord) else _USUAL

    def to_json(self) -> dict[str, object]:
        return self._asdict()

    @classmethod
    def from_json(cls, values: Mapping[str, object]) -> Self:
        from ..shared.json_values import Values

        given = Values(values)
        manifest, format = values.get("manifest", b""), given.number("format", 8) or FORMAT_NONE
        if not isinstance(manifest, bytes):
            raise given.malformed("manifest", "bytes")
        if format >= FORMAT_ZSTD:
            raise given.malformed("format", f"a number below {FORMAT_ZSTD}")
        return cls(manifest, format)

    def for_new_code(self, code: kinds.Code, same_kind: bool) -> Self:
        return self if same_kind else self._replace(format=FORMAT_NONE)


_USUAL = SyclRecord()
