"""What the containers of a comparison say about their images, in brief.

Property sets take more time and memory than small code does. So workers read them and return a
digest, and only those that differ are read again and decoded.
"""

import sys
from collections.abc import Sequence
from typing import NamedTuple

from ..model.image import Image
from ..system.spread import spread_small
from .contents import digest_of
from .size import target_of

_PER_IMAGE = 8 << 10  # the work of reading its tables, as a number of bytes


class Listing(NamedTuple):
    """What one image's container says about it.

    Attributes:
        built_for: as `Image.built_for`.
        target_name: what the summary calls its target, such as `cuda sm_90 PTX`.
        digest: equal for images with equal options, symbols and raw properties.
        kernels: as `Image.kernels`; None if only the code tells.
        is_add_on: whether it is half of a pair of add-ons.
        calls_add_ons: whether it needs such a pair, so that other images count for it too.
    """

    built_for: str
    target_name: str
    digest: bytes
    kernels: tuple[str, ...] | None
    is_add_on: bool
    calls_add_ons: bool


def listings(images: Sequence[Image]) -> dict[Image, Listing]:
    """Return the listing of each image. Equal ones are one object."""
    found = spread_small(_listing, images, lambda image: 0 if image.symbols is None else _PER_IMAGE)
    pool: dict[Listing, Listing] = {}
    return {image: pool.setdefault(one, one) for image, one in zip(images, found, strict=True)}


def _listing(image: Image) -> Listing:
    sets, symbols = image.properties, None if image.symbols is None else list(image.symbols)
    said = image.compile_options, image.link_options, symbols, sets
    is_listed = symbols is not None and not sets.provided_virtual_sets
    return Listing(
        sys.intern(image.built_for),
        sys.intern(target_of(image)),
        digest_of([ascii(said).encode()]),
        image.kernels if is_listed else None,
        bool(sets.add_on),
        bool(sets.add_ons),
    )
