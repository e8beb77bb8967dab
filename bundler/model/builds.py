"""The processors that an image has code for. One SYCL image may have code for several."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from ...formats.base.errors import within
from ...formats.base.region import Region
from ...formats.code import kinds
from ..targets import amd, intel, nvidia
from ..targets.target import Target
from ..targets.vendors import parse_target
from .image import Image

if TYPE_CHECKING:
    from ...formats.offload.bundle import Entry

# A SYCL descriptor names only the family of such code, which itself names the processors.
_GPU_FAMILIES = (intel.GPU_FAMILY, nvidia.FAMILY, amd.FAMILY)
_IR = (kinds.PTX, kinds.SPIRV, kinds.BITCODE, kinds.IR_TEXT, kinds.LTO)


class Build(NamedTuple):
    """The code for one processor: a whole image, or a member of one.

    Attributes:
        target: what it is for.
        code_type: the kind of code.
        version: for PTX in a fatbin, the version of the ISA; else ().
    """

    target: Target
    code_type: kinds.Code
    version: tuple[int, ...] = ()

    @property
    def is_ir(self) -> bool:
        """Whether it is compiled at run time or by a device link."""
        return self.code_type in _IR

    def __str__(self) -> str:
        """Such as `pvc`, `sm_90`, `sm_90 ptx`, or `spirv` for IR that names no processor."""
        name = self.target.text.removeprefix(intel.GPU_PREFIX) if self.target.processor else ""
        if not self.is_ir:
            return name or self.target.family
        return f"{name} {self.code_type.name}".strip()


_MEMBERS: "WeakKeyDictionary[Image, tuple[Build, ...]]" = WeakKeyDictionary()


def members(image: Image, data: Region | None = None) -> tuple[Build, ...]:
    """Return the builds that GPU code names itself, where its container names no processor.

    Those are the members of one of Intel's multi-device archives, of a fatbin or of a bundle, or
    the one processor of other code. `data` is the unpacked code, if that is at hand.
    """
    target = image.parsed_target
    if target.processor or target.family not in _GPU_FAMILIES or image.before_link:
        return ()
    if image not in _MEMBERS:
        code = image.payload.region() if data is None else data
        with within(image.origin):
            _MEMBERS[image] = tuple(_members(code))
    return _MEMBERS[image]


def builds(image: Image, data: Region | None = None) -> tuple[Build, ...]:
    """Return an image's `members`, or else the image itself as one build."""
    if found := members(image, data):
        return found
    is_one_gpu = image.built_for != image.target and image.parsed_target.family == intel.GPU_FAMILY
    target = intel.gpu_code(image.built_for) if is_one_gpu else image.parsed_target
    is_ptx = image.code_type is kinds.PTX
    return (Build(target, image.code_type, image.code_version if is_ptx else ()),)


def with_code(image: Image, code: Region) -> Iterator[tuple[Build, Region | None]]:
    """Yield each of `builds` with its own code, or with None if that cannot be read.

    `code` is the image's unpacked code.
    """
    found = builds(image, code)
    return zip(found, _member_codes(code) if members(image, code) else [code], strict=False)


def _member_codes(code: Region) -> Iterable[Region | None]:
    """Return the code of each of `_members`, in order."""
    kind = kinds.identify(code.head(kinds.HEAD_SIZE))
    if kind in (kinds.INTEL_GPU, kinds.INTEL_GPUS):
        from ...formats.code import intel_gpu

        natives = intel_gpu.binaries(code) if kind is kinds.INTEL_GPUS else []
        return [*(natives or [code] * len(intel_gpu.processors(code))), intel_gpu.ir(code)]
    if kind is kinds.FATBIN:
        from ...formats.code import fatbin

        return (member for _, member in fatbin.all_codes(code))
    if kind in (kinds.PTX, kinds.CUBIN, kinds.AMDGPU):
        return [code]
    stored = (code.slice(one.offset, one.size, "bundle entry") for _, one in _bundled(code))
    return (
        one if kinds.identify(one.head(kinds.HEAD_SIZE)) is kinds.AMDGPU else None for one in stored
    )


def _members(code: Region) -> list[Build]:
    kind = kinds.identify(code.head(kinds.HEAD_SIZE))
    if kind in (kinds.INTEL_GPU, kinds.INTEL_GPUS):
        return _intel_members(code)
    if kind is kinds.FATBIN:
        return _fatbin_members(code)
    if kind in (kinds.PTX, kinds.CUBIN, kinds.AMDGPU):
        return [Build(parse_target(name), kind) for name in kinds.processors(kind, code)]
    return [Build(parse_target(target), kinds.AMDGPU) for target, _ in _bundled(code)]


def _intel_members(code: Region) -> list[Build]:
    from ...formats.code import intel_gpu

    found = [Build(intel.gpu_code(name), kinds.INTEL_GPU) for name in intel_gpu.processors(code)]
    if found and intel_gpu.has_ir(code):
        found.append(Build(parse_target(intel.GPU_FAMILY), kinds.SPIRV))
    return found


def _fatbin_members(code: Region) -> list[Build]:
    from ...formats.offload.cuda_fatbin import KIND_PTX, parse_all

    return [
        Build(parse_target(header.processor), kinds.PTX, header.code_version)
        if header.kind == KIND_PTX
        else Build(parse_target(header.processor), kinds.CUBIN)
        for fatbin in parse_all(code)
        for header, _ in fatbin.entries
    ]


def _bundled(code: Region) -> "list[tuple[str, Entry]]":
    """Return the entries of a bundle that are for a GPU, each after its target ID."""
    from ...formats.offload import bundle, bundle_id

    if code.head(len(bundle.MAGIC)) != bundle.MAGIC:
        return []
    entries, _ = bundle.parse(code.slice, len(code))
    found = ((bundle_id.parse(entry.id).target_id, entry) for entry in entries)
    return [(target, entry) for target, entry in found if target]
