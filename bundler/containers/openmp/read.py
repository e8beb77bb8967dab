"""OpenMP images that only a descriptor leads to, as Intel's compilers and LLVM 14 link them."""

from ....formats.base.errors import FormatError, UnsupportedError
from ....formats.base.region import Region
from ....formats.code import cpu_image, kinds
from ....formats.elf import structs as elf
from ....formats.offload import intel_openmp, offload_binary, openmp
from ...model import identify
from ...model.file import Container, Host
from ...model.image import Image
from ...model.payload import Payload
from ...targets.target import Kind
from ..format import Source
from ..offload_binary.read import containers_of
from ..shared import conversion
from ..shared.program import program_of
from . import intel


def read_file(source: Source) -> list[Container] | None:
    """Return Intel's container as a file of its own, or None for any other ELF file."""
    if not intel_openmp.is_container(source.data):
        return None
    images = tuple(intel.images_of(source.data, source, object()))
    return [Container("intel openmp", None, source.origin, images, stored=source.data)]


def read_host(host: Host, source: Source) -> list[Container]:
    """Return the images that descriptors lead to, apart from those in `.llvm.offloading`."""
    if (program := program_of(host)) is None:
        return []
    containers, seen = [], set()
    for found in openmp.find(program.memory, program.pointer_areas):
        images: list[Image] = []
        group, wrappers = object(), []
        for stored in found.images:
            section, offset = program.locate(stored)
            if section.startswith(offload_binary.SECTION) or stored.start in seen:
                continue  # it is listed with the offload binary around it
            seen.add(stored.start)
            inner = source._replace(origin=source.origin.at(section, offset))
            try:
                if stored.head(len(offload_binary.MAGIC)) == offload_binary.MAGIC:
                    containers += containers_of(stored, inner, linked=True)
                elif intel_openmp.is_container(stored):
                    images += intel.images_of(stored, inner, group)
                    wrappers.append(stored)
                else:
                    images.append(_image(stored, inner, group))
            except UnsupportedError as error:  # the file's other code can still be read
                mark = Container.unsupported("openmp", inner.origin, str(error))
                containers.append(mark._replace(stored=stored))
            except FormatError as error:
                raise error.at(f"section {section}") from None
        if images:
            origin = source.origin.at(*program.locate(found.stored))
            name, whole = ("intel openmp", wrappers[0]) if wrappers else ("openmp", None)
            containers.append(Container(name, None, origin, tuple(images), stored=whole))
    return containers


def _image(stored: Region, source: Source, group: object) -> Image:
    payload = Payload(stored, None, source.origin)
    target = _host_triple(stored) or identify.family_of_code(payload)
    return Image(
        payload,
        target,
        kind=Kind.OPENMP,
        origin=source.origin,
        index=next(source.numbers),
        group=group,
        sources=source.paths,
        triple=conversion.triple_of(target),
    )


def _host_triple(image: Region) -> str:
    """Return the triple of an image for a CPU, by its ELF machine; "" for any other code."""
    if (
        image.head(len(elf.MAGIC)) != elf.MAGIC
        or kinds.identify(image.head(kinds.HEAD_SIZE)).target
    ):
        return ""
    return cpu_image.triple(image)
