"""New code for an image. The host code stays, so the code must offer all that it relies on."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from ...formats.base.errors import UsageError
from ...formats.base.memory import WORD
from ...formats.base.region import Region
from ...formats.code import interface, kinds
from ...formats.code.scalars import BUFFER, LOCAL
from ...formats.code.spirv_module import SpirvModule
from ...formats.sycl import set_names
from ...formats.sycl.sets import PropertySets
from ..containers.cuda.details import FatbinEntry
from ..containers.loose import sidecars
from ..model.image import Image
from ..model.names import short_name, some_names
from ..model.payload import Payload
from ..system.files import StrPath, map_file
from ..targets.target import Kind, family_of

_INTEL_GPU = {kinds.INTEL_GPU, kinds.INTEL_GPUS}
# The sets that describe the code, and not the image's place in its program.
_OF_THE_CODE = set_names.ALL - {set_names.ADD_ON_IMAGE}


class Replacement(NamedTuple):
    """New code, and the properties of the `.prop` file beside it, if there is one."""

    payload: Payload
    properties: PropertySets | None

    @staticmethod
    def read(code: StrPath | bytes) -> "Replacement":
        """Return the replacement that a file or bytes hold."""
        if isinstance(code, bytes):
            return Replacement(Payload.of_file(Region(code), "the replacement"), None)
        path = os.fspath(code)
        beside = sidecars.beside(path).get(sidecars.PROPERTIES)
        properties = sidecars.read_properties(beside) if beside else None
        return Replacement(Payload.of_file(map_file(path), path), properties)

    def put_into(self, image: Image) -> Image:
        """Return `image` with this code, and with what its `.prop` file says of the code."""
        if isinstance(image.details, FatbinEntry) and image.code_type is kinds.CUBIN:
            # A fatbin records only the padded size, and zeros after an ELF file do no harm.
            padded = self.payload.read() + bytes(-self.payload.size % WORD)
            return replace(image, payload=Payload(Region(padded), None, self.payload.origin))
        if self.properties is None or image.kind != Kind.SYCL or not image.sycl_abi:
            return replace(image, payload=self.payload)
        given = self.properties.assuming(image.sycl_abi).encoded(image.sycl_abi)
        sets = {
            name: given[name] if name in _OF_THE_CODE else values
            for name, values in image.properties.items()
            if name in given or name not in _OF_THE_CODE
        }
        sets |= {name: values for name, values in given.items() if name in _OF_THE_CODE and values}
        properties = PropertySets(sets, image.sycl_abi, self.properties.origin)
        is_same = properties.same_as(image.properties)
        return replace(
            image, payload=self.payload, properties=image.properties if is_same else properties
        )


def check(old: Image, new: Image, mask_is_given: bool) -> None:
    """Raise a `UsageError` unless the program can use the code of `new` in place of that of `old`.

    `mask_is_given` says that the user has stated which arguments the new code leaves out.
    """
    data, before = new.payload.region(), old.payload.region()
    kind = _check_target(old.code_type, before, data)
    if read_kernels := kinds.kernel_reader(kind):
        _require("the kernel", old.kernels, read_kernels(data))
    if kind is old.code_type is kinds.SPIRV:
        _check_spirv(old, new, SpirvModule(before.read()), SpirvModule(data.read()))
    elif (was := interface.of_code(old.code_type, before)) and (
        now := interface.of_code(kind, data)
    ):
        _require("the variable", was.variables, now.variables)
        for kernel in _with_same_mask(old, new):
            if was.arguments.get(kernel) != now.arguments.get(kernel):
                raise _other_arguments(kernel)
    _check_masks(old, new, kind, mask_is_given)
    _require("the variable", old.properties.device_globals, new.properties.device_globals)


def _check_target(expected: kinds.Code, before: Region, data: Region) -> kinds.Code:
    """Return the kind of the new code, or raise if it is not for the old code's target."""
    kind = kinds.identify(data.head(kinds.HEAD_SIZE))
    if not data:
        raise UsageError("it is empty")
    if expected is not kinds.UNKNOWN and kind is not expected and {kind, expected} != _INTEL_GPU:
        raise UsageError(f"it is {_describe(kind)}, not {_describe(expected)}")
    triple, old_triple = kinds.triple(kind, data), kinds.triple(expected, before)
    if old_triple and family_of(triple) != family_of(old_triple):
        raise UsageError(f"it is for {triple or 'no target'}, not {old_triple}")
    have, need = kinds.processors(kind, data), kinds.processors(expected, before)
    if not set(need) <= set(have):
        raise UsageError(f"it is for {', '.join(have) or 'no processor'}, not {', '.join(need)}")
    return kind


def _describe(kind: kinds.Code) -> str:
    if kind is kinds.UNKNOWN:
        return "no known device code"
    return kind.name + (f" for {kind.target}" if kind.target else "")


def _require(what: str, needed: Iterable[str], present: Iterable[str]) -> None:
    have = set(present)
    if missing := [name for name in needed if name not in have]:
        plural = "s" if len(missing) > 1 else ""
        raise UsageError(f"it lacks {what}{plural} {some_names(missing)}")


def _other_arguments(kernel: str) -> UsageError:
    return UsageError(f"its {short_name(kernel)} takes other arguments than the host code passes")


def _with_same_mask(old: Image, new: Image) -> list[str]:
    """Return the kernels to which the runtime will pass the same arguments as before."""
    before, after = old.properties.removed_arguments, new.properties.removed_arguments
    return [kernel for kernel in old.kernels if before.get(kernel) == after.get(kernel)]


def _check_masks(old: Image, new: Image, kind: kinds.Code, mask_is_given: bool) -> None:
    """Refuse code of which it is not known which of the host's arguments it takes.

    The compiler removes unused arguments, and only a property says which. Two builds can remove
    different ones, and still have the same signature.
    """
    before, after = old.properties.removed_arguments, new.properties.removed_arguments
    for kernel in old.kernels:
        if (mask := before.get(kernel)) is None:
            continue
        if kernel in after and after[kernel].arguments != mask.arguments:
            raise _other_arguments(kernel)
        if not mask_is_given and (mask.removed or kind is not kinds.SPIRV):
            raise UsageError(
                f"it does not show which arguments of {short_name(kernel)} it leaves out; put the "
                ".prop file of its build beside it, as `offbin extract` does"
            )


def _check_spirv(old: Image, new: Image, was: SpirvModule, module: SpirvModule) -> None:
    """Compare the exported functions, the constants and the kernels' arguments."""
    exported = set(was.exports())
    offered = old.entries if new.properties.provided_virtual_sets else new.properties.exports
    _require("the function", [name for name in offered if name in exported], module.exports())
    types, old_types = module.constant_types(), was.constant_types()
    for constant in new.properties.spec_constants.values():
        for leaf in constant.leaves:
            if leaf.id in old_types and types.get(leaf.id) != old_types[leaf.id]:
                raise UsageError(
                    f"it lacks the specialization constant {short_name(constant.name)}, "
                    f"which has {old_types[leaf.id]} with the id {leaf.id}"
                )
    for kernel in old.kernels:
        before, after = _by_position(old, was, kernel), _by_position(new, module, kernel)
        if after is None or any(before[n] != after[n] for n in after if before and n in before):
            raise _other_arguments(kernel)
    for kernel in _with_same_mask(old, new):
        if len(was.parameters(kernel)) != len(module.parameters(kernel)):
            raise _other_arguments(kernel)


def _by_position(image: Image, module: SpirvModule, kernel: str) -> dict[int, object] | None:
    """Return the type of each argument by the host's numbering; None if the mask does not fit."""
    types = [
        (slot.kind, None if slot.kind in (BUFFER, LOCAL) else slot.size)
        for slot in module.parameters(kernel)
    ]
    mask = image.properties.decoded_one(set_names.PARAM_OPT, kernel)
    if mask is None:
        return dict(enumerate(types))
    positions = [n for n in range(mask.arguments) if n not in mask.removed]
    return dict(zip(positions, types, strict=True)) if len(positions) == len(types) else None
