"""An image that is a file of its own, with its .prop and .sym beside it."""

from collections.abc import Mapping

from ....formats.base.region import Region
from ....formats.code import kinds
from ....formats.sycl.sets import PropertySets
from ...model import identify
from ...model.image import Image, Origin
from ...model.payload import Payload
from ...system.files import WholeFile
from . import sidecars


def read(stored: Region | WholeFile, origin: Origin, index: int, files: Mapping[str, str]) -> Image:
    """Return the image in one file, with the target that its code shows.

    `files` holds the sidecars by suffix, and under "" the image's own path, if it has one.
    """
    if isinstance(stored, Region):
        kinds.check_intel_image(stored)
    payload = Payload.of_file(stored, origin)
    properties, symbols = files.get(sidecars.PROPERTIES), files.get(sidecars.SYMBOLS)
    shown = identify.identify(payload, is_sycl=bool(properties))
    return Image(
        payload,
        shown.target,
        sidecars.read_symbols(symbols) if symbols else None,
        sidecars.read_properties(properties) if properties else PropertySets(),
        kind=shown.kind,
        origin=origin,
        index=index,
        target_is_inferred=True,
        sources=tuple(files.values()),
        triple=shown.triple,
    )
