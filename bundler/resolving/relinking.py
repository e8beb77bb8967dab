"""The link that a CUDA driver makes of relocatable code, where no linked image fits the device."""

from collections.abc import Sequence
from typing import NamedTuple

from ...formats.base.errors import within
from ..model.image import Image
from .problem import Cause, Problem

NOTICE = "the driver must link the file's relocatable code again when it loads"


class Relink(NamedTuple):
    """What a driver links again for one file and device.

    Attributes:
        images: the inputs that it takes, one for each source.
        problems: why the link fails, each with its remedy.
        doubts: why it may fail.
    """

    images: tuple[Image, ...] = ()
    problems: tuple[tuple[Problem, str], ...] = ()
    doubts: tuple[str, ...] = ()


def judge(images: Sequence[Image], lacking: Sequence[Problem], is_one_link: bool) -> Relink:
    """Judge a link of `images`. `lacking` has a problem for each source with nothing to give it.

    The inputs of several device links lie side by side in a file, so a fault is then only a doubt.
    """
    doubts = [f"{NOTICE}, but {problem}" for problem in lacking[:1]]
    if gap := _first_gap(images):
        if is_one_link:
            remedy = "give each -rdc source code for this GPU, and the device link all of them"
            return Relink(tuple(images), ((gap, remedy),))
        doubts.append(f"{NOTICE}, but {gap}")
    return Relink(tuple(images), (), tuple(doubts))


def _first_gap(images: Sequence[Image]) -> Problem | None:
    """Return the problem of a symbol that one of the images uses, and none defines."""
    from ...formats.code import linkage

    provided: set[str] = set()
    taken: dict[str, Image] = {}
    for image in images:
        if image.is_opaque:
            return None
        code = image.payload.region()
        with within(image.origin):
            provided.update(linkage.provided(image.code_type, code))
            variables = linkage.variables_taken(image.code_type, code)
        taken |= dict.fromkeys([*image.payload.undefined(code), *variables], image)
    offer = "no relocatable code for this GPU defines"
    gaps = (
        Problem(Cause.MISSING_IMPORT, image, name, offer, place=f"image {image.index}")
        for name, image in taken.items()
        if name not in provided
    )
    return next(gaps, None)
