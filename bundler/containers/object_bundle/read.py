"""Fat objects from before the device link: one section of device IR for each target."""

from ....formats.base.errors import FormatError, within
from ....formats.code import kinds
from ....formats.offload import bundle_id
from ....formats.offload.bundle import SECTION_PREFIX
from ...model.details import Description
from ...model.file import Container, Host
from ...model.payload import Payload
from ..bundle.details import BundleEntry
from ..bundle.read import image_of
from ..format import Source


def read_file(source: Source) -> None:
    """Return None, since an object bundle is always a host file."""


def read_host(host: Host, source: Source) -> list[Container]:
    """Return one container with the modules of all the bundle's sections, if there are any."""
    images, has_host, group = [], False, object()
    for name, data, loaded in host.sections:
        # In a loaded section, the same prefix names the payloads of a descriptor.
        if not name.startswith(SECTION_PREFIX) or loaded:
            continue
        entry = bundle_id.parse(name.removeprefix(SECTION_PREFIX))
        if entry.is_host:
            has_host = True
            continue
        with within(f"section {name}"):
            modules = list(kinds.modules(data))
        for module in modules:
            origin = source.origin.at(name, module.start - data.start if len(modules) > 1 else None)
            payload, details = Payload(module, None, origin), BundleEntry(entry.text)
            description = Description(payload, details, before_link=True)
            images.append(image_of(entry, description, origin, source, group))
    if has_host and not images:
        raise FormatError("holds the host part of an offload bundle, but no device part")
    return [Container("object bundle", None, source.origin, tuple(images))] if images else []
