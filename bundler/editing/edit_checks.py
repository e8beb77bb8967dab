"""The edits that would leave a program that cannot run, and are refused."""

from collections.abc import Iterable, Mapping, Sequence

from ...formats.base.errors import UsageError
from ...formats.base.region import Region
from ...formats.code import kinds
from ...formats.code.scalars import BUFFER, LOCAL
from ...formats.code.spirv_module import SpirvModule
from ..model import FatBinary, Image
from ..model.filters import matching_kernels
from ..model.names import demangle, some_names
from ..resolving.index import SearchPath
from ..targets.target import Kind, family_of

_INTEL_GPU = {kinds.INTEL_GPU, kinds.INTEL_GPUS}


def only_these_kernels(removed: Sequence[Image], patterns: Sequence[str]) -> None:
    """Refuse to remove an image by kernel if it holds kernels that were not named."""
    named = set(matching_kernels((k for i in removed for k in i.kernels), patterns, removed))
    for image in removed:
        if others := [name for name in image.kernels if name not in named]:
            raise UsageError(
                f"image {image.index} also holds {some_names(others)}; "
                f"give --image {image.index} to remove them all"
            )


def replacement(old: Image, new: Image) -> None:
    data, before = new.payload.region(), old.payload.region()
    kind, expected = kinds.identify(data.head(kinds.HEAD_SIZE)), old.code_type
    if not data:
        raise UsageError("it is empty")
    if expected is not kinds.UNKNOWN and kind is not expected and {kind, expected} != _INTEL_GPU:
        raise UsageError(f"it is {_kind(kind)}, not {_kind(expected)}")
    triples = kinds.triple(kind, data), kinds.triple(expected, before)
    if triples[1] and family_of(triples[0]) != family_of(triples[1]):
        raise UsageError(f"it is for {triples[0] or 'no target'}, not {triples[1]}")
    have, need = kinds.processors(kind, data), kinds.processors(expected, before)
    if not set(need) <= set(have):
        raise UsageError(f"it is for {', '.join(have) or 'no processor'}, not {', '.join(need)}")
    if read_kernels := kinds.kernel_reader(kind):
        _require("the kernel", old.kernels, read_kernels(data))
    if kind is expected is kinds.SPIRV:
        _same_interface(old, new, before, data)


def _kind(kind: kinds.Code) -> str:
    if kind is kinds.UNKNOWN:
        return "no known device code"
    return kind.name + (f" for {kind.target}" if kind.target else "")


def _require(what: str, needed: Iterable[str], present: Iterable[str]) -> None:
    have = set(present)
    if missing := [name for name in needed if name not in have]:
        raise UsageError(f"it lacks {what}{'s' * (len(missing) > 1)} {some_names(missing)}")


def _same_interface(old: Image, new: Image, before: Region, data: Region) -> None:
    """The host code and the properties stay, and both rely on these."""
    was, module = SpirvModule(before.read()), SpirvModule(data.read())
    exported = set(was.exports())
    offered = old.entries if new.properties.provided_virtual_sets else new.properties.exports
    _require("the function", [name for name in offered if name in exported], module.exports())
    types, old_types = module.constant_types(), was.constant_types()
    for constant in new.properties.spec_constants.values():
        for leaf in constant.leaves:
            if leaf.id in old_types and types.get(leaf.id) != old_types[leaf.id]:
                raise UsageError(
                    f"it lacks the specialization constant {demangle(constant.name)}, "
                    f"which has {old_types[leaf.id]} with the id {leaf.id}"
                )
    masks = old.properties.removed_arguments, new.properties.removed_arguments
    for kernel in old.kernels:
        signatures = [
            [(s.kind, None if s.kind in (BUFFER, LOCAL) else s.size) for s in m.parameters(kernel)]
            for m in (was, module)
        ]
        if signatures[0] != signatures[1] and masks[0].get(kernel) == masks[1].get(kernel):
            raise UsageError(
                f"its {demangle(kernel)} takes other arguments than the host code passes"
            )


def links(fat: FatBinary, results: Mapping[Image, Image | None]) -> list[str]:
    """Refuse to break a link within `fat`. The notes name those that other files may have."""
    own = [c for c in fat.containers if any(image.kind == Kind.SYCL for image in c.images)]
    images = [image for container in own for image in container.images]
    if any(image.properties.add_on for image in results):
        _whole_pairs(SearchPath(FatBinary.holding(own), ()), images, results)
    kept = [new for image in images if (new := results.get(image, image))]
    _virtual_functions_stay(results, kept)
    _constants_stay_settable(results, kept)
    exported = {(s, image.parsed_target.family) for image in kept for s in image.properties.exports}
    lost = {
        key: image
        for image in results
        for symbol in image.properties.exports
        if (key := (symbol, image.parsed_target.family)) not in exported
    }
    for image in kept if lost else ():
        for symbol in image.properties.imports:
            if exporter := lost.get((symbol, image.parsed_target.family)):
                raise UsageError(
                    f"image {exporter.index} exports {demangle(symbol)}, "
                    f"which image {image.index} imports; remove both, or neither"
                )
    names = dict.fromkeys(symbol for (symbol, _), i in lost.items() if not i.properties.add_on)
    for image, result in results.items():
        if result is None and image.properties.provided_virtual_sets:
            names |= dict.fromkeys(name for name in image.entries if name not in image.kernels)
    return [f"other files can no longer import {some_names(names)}"] if names else []


def _virtual_functions_stay(results: Mapping[Image, Image | None], kept: Sequence[Image]) -> None:
    """The runtime links every image of a set, so one of several is no less needed."""
    users = {
        (name, image.built_for): image
        for image in kept
        for name in image.properties.used_virtual_sets
    }
    for image, result in results.items():
        remaining = result.properties.provided_virtual_sets if result else ()
        for name in image.properties.provided_virtual_sets:
            if name not in remaining and (user := users.get((name, image.built_for))):
                raise UsageError(
                    f"image {image.index} holds virtual functions that image {user.index} "
                    "may call; remove both, or neither"
                )


def _constants_stay_settable(results: Mapping[Image, Image | None], kept: Sequence[Image]) -> None:
    """An image with frozen constants is right only while its twin serves the other values."""
    frozen = {
        (kernel, image.built_for): image
        for image in kept
        if image.properties.has_frozen_constants
        for kernel in image.kernels
    }
    for image, result in results.items() if frozen else ():
        for kernel in image.kernels if result is None and image.properties.spec_constants else ():
            if twin := frozen.get((kernel, image.built_for)):
                raise UsageError(
                    f"image {image.index} serves {demangle(kernel)} when a constant is set, and "
                    f"image {twin.index} has the defaults compiled in; remove both, or neither"
                )


def _whole_pairs(
    program: SearchPath, images: Sequence[Image], results: Mapping[Image, Image | None]
) -> None:
    for image in images:
        role = image.properties.add_on
        for pair_id in [*image.properties.add_ons, *([role.id] if role else [])]:
            for half in program.pair(image, pair_id).values():
                result = results.get(half, half)
                gone = result is None or result.properties.add_on != half.properties.add_on
                if gone and half is not image and results.get(image, image):
                    need = "is the other half of" if role and role.id == pair_id else "calls"
                    raise UsageError(
                        f"image {half.index} is half of add-on {pair_id}, and image {image.index} "
                        f"{need} it; remove both halves and their callers, or use `offbin prune`"
                    )
