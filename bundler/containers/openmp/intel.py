"""The images in Intel's OpenMP container, which LLVM 22 also writes for `spirv64-intel`."""

from collections.abc import Hashable

from ....formats.base.region import Region
from ....formats.offload import intel_openmp
from ...model.details import Description
from ...model.image import Image
from ...model.payload import Payload
from ...targets.target import SPIRV, Kind
from ..format import Source
from ..shared.wrapping import INTEL_OPENMP

_UNKNOWN = "unknown"  # the target of code that shows none


def images_of(data: Region, source: Source, group: Hashable, triple: str = "") -> list[Image]:
    """Return the images of the container at `source.origin`. `triple` is the one stated for it."""
    images, outer = [], source.origin
    for code, compile_options, link_options in intel_openmp.parse(data):
        origin = outer.at(outer.section, (outer.offset or 0) + code.start - data.start)
        payload = Payload(code, None, origin)
        target = payload.code_type.target or _UNKNOWN
        stated = triple if target == SPIRV else ""
        images.append(
            Image(
                payload,
                stated or target,
                compile_options=compile_options,
                link_options=link_options,
                kind=Kind.OPENMP,
                origin=origin,
                index=next(source.numbers),
                group=group,
                description=Description(payload, INTEL_OPENMP),
                sources=source.paths,
                triple=stated,
            )
        )
    return images
