"""Images that their runtime loads only from within a wrapping."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from ....formats.code import kinds
from ...model.image import Image
from ...targets.target import Target

_IN_WORDS = {
    "gcc": "a program that GCC linked",
    "intel-openmp": "Intel's OpenMP container",
    "offload-binary": "a nested offload binary",
}


class Wrapping(NamedTuple):
    """What lies around an image. Its neighbours there may be parts of the same program."""

    name: str

    @staticmethod
    def of(image: Image) -> "Wrapping | None":
        """Return an image's wrapping, if it has one."""
        details = image.details
        return details if isinstance(details, Wrapping) else None

    def __str__(self) -> str:
        return _IN_WORDS[self.name]

    def remedy(self, device: Target) -> str:
        """Return how to get code for the device, where the usual advice would be wrong; or ""."""
        if self != GCC:
            return ""
        if device.family == kinds.PTX.target:
            options = f"nvptx-none=-march-map={device.processor}"
        elif device.family == kinds.AMDGPU.target:
            options = f"amdgcn-amdhsa=-march={device.processor}"
        else:
            return "GCC offloads only to NVIDIA's and AMD's GPUs"
        name = options.partition("=")[0]
        return f"build it with gcc -foffload={name} -foffload-options={options}"

    def to_json(self) -> dict[str, object]:
        return {"wrapping": self.name}

    @classmethod
    def from_json(cls, values: Mapping[str, object]) -> Self:
        from .json_values import Values

        return cls(Values(values).choice("wrapping", _IN_WORDS) or "")

    def for_new_code(self, code: kinds.Code, same_kind: bool) -> Self:
        return self


GCC, INTEL_OPENMP, OFFLOAD_BINARY = map(Wrapping, _IN_WORDS)
