"""What a SYCLBIN file says about one of its images."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from ....formats.base.errors import within
from ....formats.base.region import decode_name, encode_name
from ....formats.code import kinds
from ....formats.sycl import properties, syclbin
from ...model.image import Image

_KEYS = ("state", "global", "module", "arch", "ir_type", "image")  # in the order of the fields


def text_of(value: object) -> str:
    """Return the text in a metadata value; "" if it is absent or holds none."""
    return decode_name(value.data).rstrip("\0") if isinstance(value, properties.ByteArray) else ""


class SyclbinImage(NamedTuple):
    """An image's place in a SYCLBIN file. None stands for what follows from the images."""

    state: str | None = None  # of the whole kernel bundle
    global_sets: str | None = None  # the file's metadata of a later release, as .prop text
    module: int | None = None  # the number of its abstract module
    arch: str | None = None  # if it is native code
    ir_type: int | None = None  # if it is IR
    image_sets: str | None = None  # its own metadata of a later release, as .prop text

    @staticmethod
    def of(image: Image) -> "SyclbinImage":
        """Return an image's details; an empty one if it came from another format."""
        details = image.details
        return details if isinstance(details, SyclbinImage) else SyclbinImage()

    def to_json(self) -> dict[str, object]:
        return {"syclbin": {k: v for k, v in zip(_KEYS, self, strict=True) if v is not None}}

    @classmethod
    def from_json(cls, values: Mapping[str, object]) -> Self:
        from ..shared.json_values import Values

        given = Values(values).nested("syclbin", _KEYS)
        for key in ("global", "image"):
            text = given.text(key) or ""
            with within(f"the field syclbin.{key} is malformed"):
                properties.parse(encode_name(text))
        return cls(
            given.choice("state", syclbin.STATES),
            given.text("global"),
            given.number("module", 32),
            given.text("arch"),
            given.number("ir_type", 32),
            given.text("image"),
        )

    def for_new_code(self, code: kinds.Code, same_kind: bool) -> Self:
        return self if same_kind else self._replace(arch=None, ir_type=None)
