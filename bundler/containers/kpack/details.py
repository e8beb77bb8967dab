"""What a kpack archive, and the library that leads to it, say about one image."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from ....formats.code import kinds
from ....formats.offload.kpack import PLACEHOLDER
from ...targets.target import Target


class KpackEntry(NamedTuple):
    """An entry of an archive."""

    key: str  # the library's name, `#`, and the number of the translation unit
    search_path: str = ""  # by which its library found the archive; "" if none did

    def remedy(self, device: Target) -> str:
        """Return which archive the device lacks, where there is one for each GPU; or ""."""
        if PLACEHOLDER not in self.search_path or device.family != kinds.AMDGPU.target:
            return ""
        path = self.search_path.replace(PLACEHOLDER, device.processor, 1)
        return f"install the package that has {path}, with this library's code in it"

    def to_json(self) -> dict[str, object]:
        return {"kpack": {name: value for name, value in self._asdict().items() if value}}

    @classmethod
    def from_json(cls, values: Mapping[str, object]) -> Self:
        from ..shared.json_values import Values

        given = Values(values).nested("kpack", cls._fields)
        return cls(given.text("key") or "", given.text("search_path") or "")

    def for_new_code(self, code: kinds.Code, same_kind: bool) -> Self:
        return self
