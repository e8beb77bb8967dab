"""Fat objects from before the device link: one section of device IR for each target."""

from ...formats import code
from ...formats.errors import FormatError, within
from ...formats.sycl.structs import BUNDLE_PREFIX
from ..model import Container, Image
from ..payload import Payload
from . import Host, Source

_KINDS = {"hipv4": "hip"}


def read_host(host: Host, source: Source) -> list[Container]:
    images, has_host = [], False
    for name, data, loaded in host.sections:
        # In a loaded section, the same prefix names the payloads of a descriptor.
        if not name.startswith(BUNDLE_PREFIX) or loaded:
            continue
        kind, _, target = name.removeprefix(BUNDLE_PREFIX).partition("-")
        if kind == "host":
            has_host = True
            continue
        if not (kind and target):
            raise FormatError(f"section {name} names no offload kind and target")
        with within(f"section {name}"):
            modules = list(code.modules(data))
        for module in modules:
            origin = source.origin.at(name, module.start - data.start if len(modules) > 1 else None)
            images.append(
                Image(
                    Payload(module, None, origin),
                    target,
                    kind=_KINDS.get(kind, kind),
                    origin=origin,
                    index=next(source.numbers),
                    fields={"before_link": True},
                    sources=source.paths,
                )
            )
    if has_host and not images:
        raise FormatError("holds the host part of an offload bundle, but no device part")
    return [Container("object bundle", None, source.origin, tuple(images))] if images else []
