"""Fat objects from before the device link: one section of device IR for each target."""

from ...formats.elf.file import ElfFile
from ...formats.elf.structs import SHF_ALLOC
from ...formats.errors import FormatError
from ...formats.sycl.structs import BUNDLE_PREFIX
from ..model import Container, Image
from ..payload import Payload
from . import Source

_KINDS = {"hipv4": "hip"}


def read(file: ElfFile, source: Source) -> list[Container]:
    images = []
    for name, header, data in file.sections:
        # With SHF_ALLOC, the same prefix names the payloads of a descriptor.
        if not name.startswith(BUNDLE_PREFIX) or header.sh_flags & SHF_ALLOC:
            continue
        kind, _, target = name.removeprefix(BUNDLE_PREFIX).partition("-")
        if kind == "host":
            continue
        if not (kind and target):
            raise FormatError(f"section {name} names no offload kind and target")
        origin = source.origin.at(name)
        images.append(
            Image(
                Payload(data, None, origin),
                target,
                kind=_KINDS.get(kind, kind),
                origin=origin,
                index=next(source.numbers),
                fields={"before_link": True},
                sources=source.paths,
            )
        )
    return [Container("object bundle", None, source.origin, tuple(images))] if images else []
