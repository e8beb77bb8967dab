"""What a fatbin says about one of its images."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from ....formats.code import kinds
from ....formats.offload import cuda_fatbin as fatbin
from ...model.details import stated_name
from ...model.image import Image


def usual_flags(kind: int, sm: int) -> int:
    """Return the flags that nvcc gives an entry of this kind for this processor."""
    flags = fatbin.FLAG_64_BIT | fatbin.FLAG_LINUX
    return flags | fatbin.FLAG_SM_100 if kind == fatbin.KIND_CUBIN and sm >= 100 else flags


class FatbinEntry(NamedTuple):
    """The header of a fatbin's entry. None stands for what is usual, or follows from the code."""

    code_version: tuple[int, int] | None = None
    code: str | None = None  # the kind of code by name, where it is one that we know
    entry_kind: int | None = None  # or else by number
    entry_flags: int | None = None
    identifier: str | None = None
    attributes: str | None = None  # of a cubin, in hexadecimal
    # These two are for code that only NVIDIA's tools unpack, which is handed over as it is stored.
    key: int | None = None
    unpacked_size: int | None = None
    lz4: bool = False

    @staticmethod
    def of(image: Image) -> "FatbinEntry":
        """Return an image's entry; an empty one if it came from another format."""
        details = image.details
        return details if isinstance(details, FatbinEntry) else FatbinEntry()

    def to_json(self) -> dict[str, object]:
        values = self._asdict() | {"lz4": self.lz4 or None}
        values["code_version"] = self.code_version and list(self.code_version)
        return {key: value for key, value in values.items() if value is not None}

    @classmethod
    def from_json(cls, values: Mapping[str, object]) -> Self:
        from ..shared.json_values import Values

        given = Values(values)
        return cls(
            given.version("code_version"),
            given.choice("code", kinds.BY_NAME),
            given.number("entry_kind", 16),
            given.number("entry_flags", 64),
            given.text("identifier"),
            given.text("attributes", "([0-9a-f]{2})*", "bytes in hexadecimal"),
            given.number("key", 64),
            given.number("unpacked_size", 64),
            given.flag("lz4"),
        )

    def for_new_code(self, code: kinds.Code, same_kind: bool) -> Self:
        return type(self)(
            code=stated_name(code),
            entry_flags=self.entry_flags if same_kind else None,
            identifier=self.identifier,
            lz4=self.lz4,
        )
