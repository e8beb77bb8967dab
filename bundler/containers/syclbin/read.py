"""SYCLBIN files. The images of one abstract module share its property sets."""

from collections.abc import Callable
from typing import cast

from ....formats.base.errors import FormatError
from ....formats.base.region import Region, decode_name
from ....formats.offload import offload_binary
from ....formats.sycl import properties, set_names
from ....formats.sycl import syclbin as codec
from ....formats.sycl.properties import RawSets
from ....formats.sycl.sets import PropertySets
from ...model.details import Description
from ...model.file import Container
from ...model.image import Image, Origin
from ...model.payload import Payload
from ...targets.vendors import parse_target
from ..format import Source
from .details import SyclbinImage, text_of


def container_of(
    binary: offload_binary.Binary, source: Source, origin_of: Callable[[Region], Origin]
) -> Container:
    """Return the SYCLBIN that an offload binary holds. `origin_of` names a part of it."""
    version, metadata, modules = codec.parse(binary)
    state = metadata.get(codec.GLOBAL_SET, {}).pop("state", None)
    if not isinstance(state, int) or state >= len(codec.STATES):
        raise FormatError("SYCLBIN states no known bundle state")
    global_sets = _rest(metadata)
    images, group = [], object()
    for number, (sets, own_images) in enumerate(modules):
        names = sets.get(set_names.KERNEL_NAMES)
        symbols = None if names is None else list(names | sets.get(set_names.EXPORTS, {}))
        for native, described, code in own_images:
            values = described.get(codec.NATIVE_SET if native else codec.IR_SET, {})
            triple = text_of(values.pop("target", None))
            arch = text_of(values.pop("arch", None)) if native else None
            ir_type = None if native else values.pop("type", codec.IR_SPIRV)
            if not isinstance(ir_type, int | None):
                raise FormatError("the type of a SYCLBIN IR module is no number")
            details = SyclbinImage(
                codec.STATES[state], global_sets, number, arch, ir_type, _rest(described)
            )
            origin = origin_of(cast(Region, code))
            payload = Payload(cast(Region, code), None, origin)
            images.append(
                Image(
                    payload,
                    arch if arch and parse_target(arch).processor else triple,
                    symbols,
                    PropertySets(sets.copy, None, origin),
                    origin=origin,
                    index=next(source.numbers),
                    group=group,
                    description=Description(payload, details),
                    sources=source.paths,
                    triple=triple,
                )
            )
    origin = origin_of(binary.stored)
    return Container("syclbin", version, origin, tuple(images), group, binary.stored)


def _rest(sets: RawSets) -> str | None:
    """Return the metadata of a later release as .prop text, or None if there is none."""
    rest = {name: values for name, values in sets.items() if values}
    return decode_name(properties.build(rest)) if rest else None
