"""The edits that would leave a program that cannot run, and are refused."""

from collections.abc import Mapping, Sequence

from ...formats.base.errors import UsageError
from ...formats.sycl.set_names import SPEC_CONSTANTS
from ..model.file import FatBinary
from ..model.filters import matching_kernels
from ..model.image import Image
from ..model.names import short_name, some_names
from ..resolving.index import SearchPath
from ..targets.target import Kind


def only_these_kernels(removed: Sequence[Image], patterns: Sequence[str]) -> None:
    """Refuse to remove an image by kernel if it holds kernels that were not named."""
    named = set(matching_kernels((k for i in removed for k in i.kernels), patterns, removed))
    for image in removed:
        if others := [name for name in image.kernels if name not in named]:
            raise UsageError(
                f"image {image.index} also holds {some_names(others)}; "
                f"give --image {image.index} to remove them all"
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
    lost = {(s, i.parsed_target.family): i for i in results for s in i.properties.exports}
    for image in kept if lost else ():
        for symbol in image.properties.exports:
            lost.pop((symbol, image.parsed_target.family), None)
    for image in kept if lost else ():
        for symbol in image.properties.imports:
            if exporter := lost.get((symbol, image.parsed_target.family)):
                raise UsageError(
                    f"image {exporter.index} exports {short_name(symbol)}, "
                    f"which image {image.index} imports; remove both, or neither"
                )
    names = dict.fromkeys(symbol for (symbol, _), i in lost.items() if not i.properties.add_on)
    for image, result in results.items():
        if result is None and image.properties.provided_virtual_sets:
            names |= dict.fromkeys(name for name in image.entries if name not in image.kernels)
    return [f"other files can no longer import {some_names(names)}"] if names else []


def _virtual_functions_stay(results: Mapping[Image, Image | None], kept: Sequence[Image]) -> None:
    """Refuse to lose virtual functions that are in use. The runtime links all images of a set."""
    if not any(image.properties.provided_virtual_sets for image in results):
        return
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
    """Refuse to leave an image with frozen constants without the twin that serves other values."""
    removed = [i for i, new in results.items() if new is None and SPEC_CONSTANTS in i.properties]
    if not removed:
        return
    frozen = {
        (kernel, image.built_for): image
        for image in kept
        if image.properties.has_frozen_constants
        for kernel in image.kernels
    }
    for image in removed if frozen else ():
        for kernel in image.kernels if image.properties.spec_constants else ():
            if twin := frozen.get((kernel, image.built_for)):
                raise UsageError(
                    f"image {image.index} serves {short_name(kernel)} when a constant is set, and "
                    f"image {twin.index} has the defaults compiled in; remove both, or neither"
                )


def _whole_pairs(
    program: SearchPath, images: Sequence[Image], results: Mapping[Image, Image | None]
) -> None:
    """Refuse to lose half of an add-on pair, or a pair that a kept image calls."""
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
