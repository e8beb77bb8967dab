"""The link that a CUDA driver makes of relocatable code, where no linked image fits the device."""

from collections.abc import Sequence
from typing import NamedTuple

from ...formats.base.errors import within
from ...formats.code import kinds
from ..model.file import File
from ..model.image import Image
from ..reading.unlinked import device_links
from ..targets.target import Kind
from .problem import Cause, Problem

NOTICE = "the driver must link the file's relocatable code again when it loads"
_REMEDY = "give each -rdc source code for this GPU, and the device link all of them"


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


def judge(images: Sequence[Image], left_out: Sequence[Image], is_one_link: bool) -> Relink:
    """Judge a link of `images`. `left_out` has an image of each source that has none that fits.

    The driver passes over such a source, so the link fails only for want of a symbol. The inputs
    of several device links lie side by side in a file, and such a want is then only a doubt.
    """
    taken = tuple(images)
    if unread := next((image for image in images if not _is_readable(image)), None):
        return Relink(taken, doubts=(f"{NOTICE}, and image {unread.index} cannot be read",))
    if (gap := _first_gap(images, left_out)) is None:
        return Relink(taken)
    if is_one_link:
        return Relink(taken, ((gap, _REMEDY),))
    return Relink(taken, doubts=(f"{NOTICE}, but {gap}",))


def never_defined(file: File) -> Problem | None:
    """Return the problem of a symbol that none of a linked file's relocatable code defines.

    nvlink checks only what it makes a cubin of, so a link of PTX alone lets this through.
    """
    inputs = [image for image in file.images() if image.before_link and image.kind == Kind.CUDA]
    if not (inputs and file.is_linked and all(map(_is_readable, inputs))):
        return None
    return _first_gap(inputs, ()) if () in device_links(file) else None


def _is_readable(image: Image) -> bool:
    return image.code_type in (kinds.PTX, kinds.CUBIN) and not image.is_opaque


def _first_gap(images: Sequence[Image], left_out: Sequence[Image]) -> Problem | None:
    """Return the problem of a symbol that one of the images uses, and none defines."""
    from ...formats.code import linkage

    lost: set[str] = set()
    for image in filter(_is_readable, left_out):
        with within(image.origin):
            lost.update(linkage.provided(image.code_type, image.payload.region()))
    provided: set[str] = set()
    taken: dict[str, Image] = {}
    for image in images:
        code = image.payload.region()
        with within(image.origin):
            provided.update(linkage.provided(image.code_type, code))
            variables = linkage.variables_taken(image.code_type, code, lost)
        taken |= dict.fromkeys([*image.payload.undefined(code), *variables], image)
    offer = "none of the relocatable code that is linked defines"
    gaps = (
        Problem(Cause.MISSING_IMPORT, image, name, offer, place=f"image {image.index}")
        for name, image in taken.items()
        if name not in provided
    )
    return next(gaps, None)
