"""OpenMP images that only a descriptor leads to, as in files linked by LLVM 14 and older."""

from ....formats.base.region import Region
from ....formats.code import kinds
from ....formats.elf import structs as elf
from ....formats.elf.machines import machine_numbered
from ....formats.elf.memory import memory_of, pointer_areas
from ....formats.offload import offload_binary, openmp
from ...model import identify
from ...model.file import Container, Host
from ...model.image import Image
from ...model.payload import Payload
from ...targets.target import Kind
from ..format import Source
from ..offload_binary.read import containers_of
from ..rows import DEVICE_SECTIONS
from ..shared import conversion

_INTEL_NOTES = b".note.inteloneompoffload\0"  # a section of that container


def read_file(source: Source) -> None:
    """Return None, since a descriptor is always inside a host file."""


def read_host(host: Host, source: Source) -> list[Container]:
    """Return the images that descriptors lead to, apart from those in `.llvm.offloading`."""
    if (file := host.elf) is None:
        return []
    containers, seen = [], set()
    for found in openmp.find(memory_of(file), pointer_areas(file, DEVICE_SECTIONS)):
        images, group = [], object()
        for stored in found.images:
            section, offset = file.locate(stored)
            if section.startswith(offload_binary.SECTION) or stored.start in seen:
                continue  # it is listed with the offload binary around it
            seen.add(stored.start)
            origin = source.origin.at(section, offset)
            if stored.head(len(offload_binary.MAGIC)) == offload_binary.MAGIC:
                containers += containers_of(stored, source._replace(origin=origin), linked=True)
                continue
            if stored.find(_INTEL_NOTES) >= 0:
                reason = "Intel's container of OpenMP code for SPIR targets cannot be read"
                containers.append(Container.unsupported("openmp", origin, reason))
                continue
            payload = Payload(stored, None, origin)
            target = _host_triple(stored) or identify.family_of_code(payload)
            images.append(
                Image(
                    payload,
                    target,
                    kind=Kind.OPENMP,
                    origin=origin,
                    index=next(source.numbers),
                    group=group,
                    sources=source.paths,
                    triple=conversion.triple_of(target),
                )
            )
        if images:
            origin = source.origin.at(*file.locate(found.stored))
            containers.append(Container("openmp", None, origin, tuple(images)))
    return containers


def _host_triple(image: Region) -> str:
    """Return the triple of an image for a CPU, by its ELF machine; "" for any other code."""
    if (
        image.head(len(elf.MAGIC)) != elf.MAGIC
        or kinds.identify(image.head(kinds.HEAD_SIZE)).target
    ):
        return ""
    machine = machine_numbered(elf.EHDR.parse(image).e_machine)
    return machine.triple if machine else ""
