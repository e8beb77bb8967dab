"""Typed views that take several properties to fill (sycl/doc/design/PropertySets.md)."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ..base.errors import FormatError
from . import set_names as sets
from .conditions import Condition

if TYPE_CHECKING:
    from .values import LeafRecord

PADDING_ID = 0xFFFFFFFF


class ConditionalAspects(NamedTuple):
    """Aspects that an image requires only on devices that meet a condition.

    Attributes:
        condition: the condition under which they are required.
        aspects: the names of the aspects.
    """

    condition: Condition
    aspects: tuple[str, ...]


class Requirements(NamedTuple):
    """What a device must support to run an image.

    Attributes:
        aspects: the names of the aspects that it must have.
        sub_group_size: the sub-group size that it must support, or None.
        work_group_size: the work-group size that it must support, in the order of the source's
            attribute. Empty if no size is required.
        compile_target: the architecture or target that the image was compiled for, or None.
        joint_matrix: the `joint_matrix` types and operations that it must support, as the compiler
            wrote them.
        conditional: the aspects that are required only if a condition holds.
    """

    aspects: tuple[str, ...] = ()
    sub_group_size: int | None = None
    work_group_size: tuple[int, ...] = ()
    compile_target: str | None = None
    joint_matrix: tuple[str, ...] = ()
    conditional: tuple[ConditionalAspects, ...] = ()


class Leaf(NamedTuple):
    """One scalar within a specialization constant. An emulated constant is a single leaf.

    Attributes:
        id: the scalar's SpecId in the code.
        offset: its offset within the constant, in bytes.
        size: its size in bytes.
    """

    id: int
    offset: int
    size: int


class SpecConstant(NamedTuple):
    """A specialization constant that an image uses.

    Attributes:
        name: its unique name, as the compiler wrote it.
        offset: its offset among the image's default values, in bytes. If the constants are
            emulated, this is also its offset in their buffer.
        size: its size in bytes, with padding.
        leaves: the scalars that it consists of.
        default: the bytes of its default value, or None if the image states none.
    """

    name: str
    offset: int
    size: int
    leaves: tuple[Leaf, ...]
    default: bytes | None


class AddOnRole(NamedTuple):
    """Which add-on pair an image belongs to, and which of the pair's two images it is.

    Attributes:
        id: the id by which other images refer to the pair.
        real: True for the image with the real code; False for the stub, whose functions are empty.
    """

    id: str
    real: bool


def requirements(values: Mapping[str, Any]) -> Requirements:
    """Return the requirements that the decoded values of their set state."""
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
    descriptors: Mapping[str, Sequence["LeafRecord"]], defaults: Mapping[str, bytes]
) -> dict[str, SpecConstant]:
    """Return the constants by name, from their two decoded sets.

    The defaults lie back to back, in the order of the constants.
    """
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
    """Return the role that the decoded set of an add-on image states, or None if it is empty."""
    if len(values) > 1:
        raise FormatError(f"[{sets.ADD_ON_IMAGE}] must name one id, not {len(values)}")
    return AddOnRole(*next(iter(values.items()))) if values else None
