"""Putting an image into a format that it did not come from: what to fill in, and what to refuse."""

import dataclasses
from collections.abc import Mapping

from ....formats.base.errors import UsageError
from ...model.image import Image
from ...targets.target import family_of
from ...targets.vendors import parse_target
from ..format import Settings
from ..sycl.details import SyclRecord
from .wrapping import Wrapping


def triple_of(target: str, recorded: str = "") -> str:
    """Return the recorded triple, unless the image has been given a target that contradicts it."""
    usual = parse_target(target)
    if "-" in target and not usual.processor:
        return target
    return recorded if family_of(recorded) == family_of(usual.triple) else usual.triple


def refuse(image: Image, holder: str, parts: Mapping[str, object]) -> None:
    """Raise a `UsageError` for the first of `parts` that is true, as `holder` would lose it.

    A manifest, LTO-IR and a wrapping are refused too, since only their own formats hold them.
    """
    if wrapping := Wrapping.of(image):
        what = f"an image that loads only as part of {wrapping}"
        raise UsageError(f"{holder} cannot hold {what}").at(image.origin)
    always = {
        "a manifest": SyclRecord.of(image).manifest,
        "LTO-IR without its fatbin entry": image.payload.stated_code == "lto",
    }
    for what, present in {**parts, **always}.items():
        if present:
            raise UsageError(f"{holder} cannot hold {what}").at(image.origin)


def refuse_compression(settings: Settings, holder: str) -> None:
    """Raise a `UsageError` if compression is asked of a format that has none."""
    if settings.compress:
        raise UsageError(f"{holder} cannot be compressed")


def has_own_symbols(image: Image) -> bool:
    """Return whether an image's container lists other names than its code shows."""
    if not image.symbols:
        return False
    return set(image.symbols) != set(dataclasses.replace(image, symbols=None).kernels)
