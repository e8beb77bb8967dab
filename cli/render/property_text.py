"""Property sets in words."""

from collections.abc import Iterator
from typing import Any

from ...bundler.model.describe import plain
from ...bundler.model.names import demangle
from ...formats.sycl import aspects, set_names
from ...formats.sycl.known import Requirements, SpecConstant
from ...formats.sycl.properties import ByteArray, CString
from ...formats.sycl.sets import PropertySets
from ...formats.sycl.values import DeviceGlobal, RemovedArguments
from .terminal import BOLD, count, safe, styled

_SYMBOL_LISTS = (
    set_names.ASSERT_USED,
    set_names.EXPORTS,
    set_names.IMPORTS,
    set_names.KERNEL_NAMES,
)


def requirements_text(needs: Requirements) -> str:
    """Return an image's requirements as one short line."""
    parts = list(needs.aspects)
    if needs.sub_group_size is not None:
        parts.append(f"sub-group {needs.sub_group_size}")
    if needs.work_group_size:
        parts.append("work-group " + "x".join(map(str, needs.work_group_size)))
    if needs.compile_target:
        parts.append(needs.compile_target)
    if needs.joint_matrix:
        parts.append(f"{len(needs.joint_matrix)} matrix shapes")
    parts += [f"({' '.join(names)} if {condition})" for condition, names in needs.conditional]
    return ", ".join(parts)


def property_lines(properties: PropertySets, mangled: bool, indent: str = "") -> Iterator[str]:
    """Yield the lines that `props` prints for an image."""
    for name in properties:
        yield indent + styled(safe(f"[{name}]"), BOLD)
        for key, value in properties.decoded(name).items():
            label = key if mangled else demangle(key)
            if name == set_names.SPEC_CONSTANTS:
                lines = list(_constant_lines(label, properties.spec_constants[key]))
            elif name in _SYMBOL_LISTS and value == 1:
                lines = [label]
            elif name == set_names.REGISTERED_KERNELS:
                lines = [f"{key} = {value}"]
            elif key.startswith("reqd_work_group_size") and name == set_names.REQUIREMENTS:
                source = "x".join(map(str, properties.requirements.work_group_size))
                lines = [f"{key} = {_text(value)} ({source} in the source)"]
            else:
                lines = [f"{label} = {_text(value)}"]
            yield from (f"{indent}  {safe(line)}" for line in lines)


def _constant_lines(label: str, constant: SpecConstant) -> Iterator[str]:
    yield f"{label}: {count(constant.size, 'byte')} at offset {constant.offset}"
    for leaf in constant.leaves:
        line = f"  id {leaf.id}: {count(leaf.size, 'byte')} at +{leaf.offset}"
        if constant.default is not None:
            line += f", default {_scalar(constant.default[leaf.offset :][: leaf.size])}"
        yield line


def _scalar(data: bytes) -> str:
    """Return a constant's value; in hex unless it is a small number, as no type is recorded."""
    if len(data) > 8:
        return data.hex(" ", -4)
    number = int.from_bytes(data, "little")
    return str(number) if number < 1 << 20 else f"{number:#x}"


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "real" if value else "stub"
    if isinstance(value, RemovedArguments):
        removed = ", ".join(f"#{index}" for index in value.removed) or "none"
        return f"{count(value.arguments, 'argument')}, {removed} removed"
    if isinstance(value, DeviceGlobal):
        return f"{value.size} bytes" + (", device_image_scope" if value.image_scope else "")
    if isinstance(value, ByteArray | CString):
        return f"{plain(value)['bits']} bits: {value.data.hex(' ', -4)}".rstrip(": ")
    if isinstance(value, bytes):
        return value.hex(" ", -4)
    if isinstance(value, dict):
        return ", ".join(f"id {key}: {item}" for key, item in value.items())
    if isinstance(value, tuple):
        return ", ".join(map(_item, value)) or "none"
    return str(value)


def _item(item: int | str) -> str:
    meanings = aspects.meanings(item) if isinstance(item, str) else {}
    if not meanings:
        return str(item)
    return f"{item} ({', '.join(f'{name} in ABI {abi}' for abi, name in meanings.items())})"
