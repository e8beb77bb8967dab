"""The device_globals of a kernel that is to be loaded: their memory, and symbols to find it by."""

from collections.abc import Mapping
from contextlib import suppress

from ...formats.base.errors import UnsupportedError
from ...formats.code.declared import VARIABLE_PREFIX, Storage
from ...formats.code.scalars import Slot
from ...formats.sycl.values import DeviceGlobal
from . import features
from .graph import Graph
from .module import generate, rewrite
from .module.entities import Variable
from .module.index import Module
from .module.types import Shape, Types

_HOST_ACCESS = (6147, 6188)  # SPIR-V's decoration of a device_global, in its two numberings


def expose(module: Module, kernel: str, listed: Mapping[str, DeviceGlobal]) -> list[Storage] | None:
    """Give each device_global that the kernel reaches its memory, under a visible symbol.

    The optimizer must then assume that others read and write it. `kernel` is a key, and `listed`
    is what the images' properties say, which is all that is left after a trip through SPIR-V.
    The result is None if they lack one, as a `.spv` file without its `.prop` does.
    """
    types = Types(module)
    found: list[Storage] = []
    are_known = True
    reached = Graph(module).reach([kernel])
    for key in sorted(key for key, entity in reached.items() if isinstance(entity, Variable)):
        variable = module.globals[key]
        assert isinstance(variable, Variable)
        name, facts = _facts(module, variable, listed)
        if not variable.is_definition or facts is None:
            are_known = are_known and not name
            continue
        size, image_scope = facts
        numbers: tuple[Slot, ...] = ()
        with suppress(UnsupportedError):  # the type is too large to lay out
            shape = types.shape(variable.type)
            # Without image scope, the value's type follows that of the pointer to it.
            value = shape if image_scope else (shape.members or ((0, shape),))[-1][1]
            numbers = tuple(sorted(_numbers(value))) if value.size == size else ()
        memory = variable
        if not image_scope:
            memory, pointer = rewrite.with_storage(variable, size, types)
            module.put(pointer)
        number = f"v{len(found)}"
        symbol = f"{VARIABLE_PREFIX}{len(number)}{number}E"
        module.put(rewrite.without_decorations(memory).with_linkage(""))
        module.rename({memory.key: generate.key_of(symbol)})
        found.append(Storage(name, symbol, size, numbers, variable.is_constant))
    return found if are_known else None


def _facts(
    module: Module, variable: Variable, listed: Mapping[str, DeviceGlobal]
) -> tuple[str, DeviceGlobal | None]:
    """Return a device_global's unique name, and its size and scope. Others have no name."""
    attributes = module.attributes(variable)
    if features.DEVICE_GLOBAL_SIZE in attributes:
        size = features.attribute_number(module, variable, features.DEVICE_GLOBAL_SIZE) or 0
        scoped = features.has_image_scope(module, variable)
        return attributes.get("sycl-unique-id", variable.name), DeviceGlobal(size, scoped)
    for decoration in module.metadata(variable, "spirv.Decorations") or ():
        if isinstance(decoration, tuple) and decoration[2:] and decoration[0] in _HOST_ACCESS:
            return decoration[2], listed.get(decoration[2])
    return "", None


def _numbers(shape: Shape) -> set[Slot]:
    if shape.members is None:
        return {rewrite.scalar_slot(shape)}
    members = shape.members if shape.is_struct else shape.members[:1]
    distinct = {member.type: member for _, member in members}
    return {slot for member in distinct.values() for slot in _numbers(member)}
