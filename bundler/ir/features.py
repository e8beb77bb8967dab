"""What attributes and metadata say: a function's needs, and a device_global's size and scope."""

from collections.abc import Iterable
from typing import Any

from ...formats.base.errors import FormatError
from .module.entities import Global
from .module.index import Module

DEVICE_GLOBAL_SIZE = "sycl-device-global-size"
SUB_GROUP_SIZE, WORK_GROUP_SIZE = "intel_reqd_sub_group_size", "reqd_work_group_size"


def numbers(module: Module, entity: Global, kind: str) -> tuple[int, ...]:
    """Return the numbers in an entity's metadata of this kind.

    An aspect may be written as the pair of its name and number.
    """
    items: Iterable[Any] = module.metadata(entity, kind) or ()
    found = tuple(item[-1] if isinstance(item, tuple) and item else item for item in items)
    if not all(isinstance(number, int) for number in found):
        raise FormatError(f"!{kind} of {entity.name} is no list of numbers")
    return found


def work_group_size(module: Module, entity: Global) -> tuple[int, ...]:
    """Return the size that a kernel requires, fastest dimension first, or nothing."""
    return tuple(number % 2**64 for number in numbers(module, entity, WORK_GROUP_SIZE))


def used_aspects(
    module: Module, entities: Iterable[Global], kind: str = "sycl_used_aspects"
) -> tuple[int, ...]:
    """Return the numbers of the aspects that the entities list, sorted.

    Negative numbers are the compiler's own marks, and are left out.
    """
    marked = (entity for entity in entities if kind in entity.marks)
    return tuple(sorted({n for entity in marked for n in numbers(module, entity, kind) if n >= 0}))


def texts(module: Module, entity: Global, kind: str) -> tuple[str, ...]:
    """Return the items of an entity's metadata of this kind, as text."""
    return tuple(map(str, module.metadata(entity, kind) or ()))


def attribute_number(module: Module, entity: Global, name: str) -> int | None:
    """Return the number that a string attribute holds, or None if the entity lacks it."""
    value = module.attributes(entity).get(name)
    if value is not None and not (value.isascii() and value.isdigit() and len(value) < 10):
        raise FormatError(f'"{name}" of {entity.name} is {value!r}, not a number')
    return None if value is None else int(value)


def has_image_scope(module: Module, variable: Global) -> bool:
    """Return whether a device_global exists once in each image, and not once on a device."""
    return module.attributes(variable).get("sycl-device-image-scope", "false").lower() != "false"
