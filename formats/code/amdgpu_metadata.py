"""The note that describes an AMD code object's kernels (llvm/docs/AMDGPUUsage.rst, "Metadata").

It is MessagePack from version 3 on. Version 2 has YAML, which is renamed here to the later keys.
"""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import Any

from ..base import yaml_text
from ..base.errors import FormatError
from ..base.region import Region
from ..elf import notes
from ..elf.file import SectionTable
from ..elf.structs import SHT_SYMTAB
from ..elf.symbols import SymbolTable
from .usage import Parameter, Resources, figure, shape

_NT_AMDGPU_METADATA, _NT_AMD_HSA_METADATA = (b"AMDGPU", 32), (b"AMD", 10)
_VERSION_2_KEYS = {
    "NumVGPRs": ".vgpr_count",
    "NumSGPRs": ".sgpr_count",
    "NumSpilledVGPRs": ".vgpr_spill_count",
    "NumSpilledSGPRs": ".sgpr_spill_count",
    "GroupSegmentFixedSize": ".group_segment_fixed_size",
    "PrivateSegmentFixedSize": ".private_segment_fixed_size",
    "MaxFlatWorkGroupSize": ".max_flat_workgroup_size",
    "WavefrontSize": ".wavefront_size",
}


def resources(code: Region) -> dict[str, Resources]:
    """Return each kernel's resources."""
    with _reading():
        found = {name: _resources(kernel) for name, kernel in _kernels(code)}
    # A function that spills needs a stack, and the kernel's includes it.
    with_stack = [name for name, one in found.items() if one.stack_bytes != 0]
    if with_stack and _may_have_functions(code, found):
        found |= {name: found[name]._replace(callees_may_spill=True) for name in with_stack}
    return found


def _may_have_functions(code: Region, kernels: Container[str]) -> bool:
    """Return whether there may be code besides the kernels. Stripping hides any that there is."""
    if SectionTable(code).index_of(SHT_SYMTAB) is None:
        return True
    return any(one.name not in kernels for one in SymbolTable(code).defined(functions=True))


def parameters(code: Region) -> dict[str, list[Parameter]]:
    """Return each kernel's explicit parameters. The runtime fills in the hidden ones."""
    with _reading():
        return {
            name: [
                Parameter(
                    name=_text(one.get(".name")),
                    type=_text(one.get(".type_name")),
                    size=figure(one[".size"]),
                    offset=figure(one.get(".offset")),
                )
                for one in kernel.get(".args", ())
                if not one[".value_kind"].startswith("hidden")
            ]
            for name, kernel in _kernels(code)
        }


@contextmanager
def _reading() -> Iterator[None]:
    import msgpack

    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, msgpack.UnpackException):
        raise FormatError("the kernels' metadata is damaged") from None


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _kernels(code: Region) -> Iterator[tuple[str, Any]]:
    import msgpack

    for owner, type_, note in notes.parse(SectionTable(code).named(".note") or Region(b"")):
        if (owner, type_) == _NT_AMDGPU_METADATA:
            for kernel in msgpack.unpackb(note.read())["amdhsa.kernels"]:
                yield kernel[".symbol"].removesuffix(".kd"), kernel
        elif (owner, type_) == _NT_AMD_HSA_METADATA:
            for kernel in yaml_text.parse(note.read().rstrip(b"\0")).get("Kernels", ()):
                yield kernel["Name"], _from_version_2(kernel)


def _from_version_2(kernel: Any) -> dict[str, Any]:
    """Return a kernel's metadata under the later keys. Version 2 leaves out what is zero."""
    stated = kernel.get("CodeProps")
    renamed = {new: stated.get(old, 0) for old, new in _VERSION_2_KEYS.items()} if stated else {}
    return renamed | {
        ".uses_dynamic_stack": stated and stated.get("IsDynamicCallStack") == "true",
        ".reqd_workgroup_size": kernel.get("Attrs", {}).get("ReqdWorkGroupSize"),
        ".args": [
            {
                ".name": one.get("Name"),
                ".type_name": one.get("TypeName"),
                ".size": one["Size"],
                ".value_kind": one["ValueKind"].lower(),
            }
            for one in kernel.get("Args", ())
        ],
    }


def _resources(kernel: Any) -> Resources:
    is_open = kernel.get(".uses_dynamic_stack")
    return Resources(
        registers=figure(kernel.get(".vgpr_count")),
        scalar_registers=figure(kernel.get(".sgpr_count")),
        shared_bytes=figure(kernel.get(".group_segment_fixed_size")),
        stack_bytes=None if is_open else figure(kernel.get(".private_segment_fixed_size")),
        spilled_registers=figure(kernel.get(".vgpr_spill_count")),
        spilled_scalar_registers=figure(kernel.get(".sgpr_spill_count")),
        max_threads=figure(kernel.get(".max_flat_workgroup_size")) or None,
        required_threads=shape(kernel.get(".reqd_workgroup_size")),
        sub_group_size=figure(kernel.get(".wavefront_size")),
    )
