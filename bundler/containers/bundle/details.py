"""What a bundle says about one of its images."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from ....formats.code import kinds
from ....formats.offload import compressed
from ...model.details import stated_name
from ...model.image import Image


class BundleEntry(NamedTuple):
    """An entry of a bundle or of an object bundle."""

    bundle_id: str | None = None  # as it is stored
    bundle_host: str | None = None  # the ID of the host's entry beside it
    bundle_version: int | None = None  # of a compressed bundle
    code: str | None = None  # the kind of code, where the entry's place settles it

    @staticmethod
    def of(image: Image) -> "BundleEntry":
        """Return an image's entry; an empty one if it came from another format."""
        details = image.details
        return details if isinstance(details, BundleEntry) else BundleEntry()

    def to_json(self) -> dict[str, object]:
        return {key: value for key, value in self._asdict().items() if value is not None}

    @classmethod
    def from_json(cls, values: Mapping[str, object]) -> Self:
        from ..shared.json_values import Values

        given = Values(values)
        version = given.number("bundle_version", 16)
        if version is not None and version not in compressed.HEADERS:
            raise given.malformed("bundle_version", " or ".join(map(str, compressed.HEADERS)))
        return cls(
            given.text("bundle_id"),
            given.text("bundle_host", "(?s)host(-.*)?", "the ID of a host entry"),
            version,
            given.choice("code", kinds.BY_NAME),
        )

    def for_new_code(self, code: kinds.Code, same_kind: bool) -> Self:
        return self._replace(
            bundle_id=self.bundle_id if same_kind else None, code=self.code and stated_name(code)
        )
