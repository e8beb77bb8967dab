"""Typed views that take several properties to fill."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..base.errors import FormatError
from . import set_names as sets
from .conditions import Condition

PADDING_ID = 0xFFFFFFFF


class ConditionalAspects(NamedTuple):
    condition: Condition
    aspects: tuple[str, ...]


class Requirements(NamedTuple):
    """What a device must offer to run an image."""

    aspects: tuple[str, ...] = ()
    sub_group_size: int | None = None
    work_group_size: tuple[int, ...] = ()  # in the order of the source attribute
    compile_target: str | None = None
    joint_matrix: tuple[str, ...] = ()
    conditional: tuple[ConditionalAspects, ...] = ()


class Leaf(NamedTuple):
    """One scalar of a specialization constant, or all of an emulated one."""

    id: int
    offset: int  # within the constant
    size: int


class SpecConstant(NamedTuple):
    name: str
    offset: int  # among the defaults, which is also its place in the buffer of an emulated image
    size: int
    leaves: tuple[Leaf, ...]
    default: bytes | None


class AddOnRole(NamedTuple):
    id: str
    real: bool


def requirements(values: Mapping[str, Any]) -> Requirements:
    size = values.get("reqd_work_group_size_uint64_t") or values.get("reqd_work_group_size", ())
    matrices = f"{values.get('joint_matrix', '')};{values.get('joint_matrix_mad', '')}"
    return Requirements(
        aspects=values.get("aspects", ()),
        sub_group_size=values.get("reqd_sub_group_size"),
        # Stored with the fastest-varying dimension first, and filled to three with 1.
        work_group_size=size[: values.get("work_group_num_dim") or len(size)][::-1],
        compile_target=values.get("compile_target"),
        joint_matrix=tuple(filter(None, matrices.split(";"))),
        conditional=_conditional_aspects(values),
    )


def _conditional_aspects(values: Mapping[str, Any]) -> tuple[ConditionalAspects, ...]:
    parts = (key.rpartition("-") for key in values)
    kinds = ("condition", "conditional-aspects")
    pairs = []
    for number in dict.fromkeys(n for kind, _, n in parts if kind in kinds and n.isdigit()):
        try:
            pairs.append(ConditionalAspects(*(values[f"{kind}-{number}"] for kind in kinds)))
        except KeyError as missing:
            raise FormatError(f"[{sets.REQUIREMENTS}] {missing.args[0]} is missing") from None
    return tuple(pairs)


def spec_constants(
    descriptors: Mapping[str, Any], defaults: Mapping[str, bytes]
) -> dict[str, SpecConstant]:
    """The defaults lie back to back, in the order of the constants."""
    constants = {}
    blob = defaults.get("all")
    offset = 0
    for name, records in descriptors.items():
        size = max((record.Offset + record.Size for record in records), default=0)
        if blob is not None and offset + size > len(blob):
            raise FormatError(
                f"[{sets.SPEC_DEFAULTS}] has {len(blob)} bytes, but {name} ends at {offset + size}"
            )
        leaves = tuple(Leaf(*record) for record in records if record.ID != PADDING_ID)
        default = defaults.get(name) if blob is None else blob[offset : offset + size]
        constants[name] = SpecConstant(name, offset, size, leaves, default)
        offset += size
    return constants


def add_on_role(values: Mapping[str, bool]) -> AddOnRole | None:
    if len(values) > 1:
        raise FormatError(f"[{sets.ADD_ON_IMAGE}] must name one id, not {len(values)}")
    return AddOnRole(*next(iter(values.items()))) if values else None
