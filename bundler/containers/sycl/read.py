"""The SYCL descriptors of DPC++ and of upstream LLVM, in wrapper objects and linked files."""

from functools import partial

from ....formats.base.errors import OffbinError
from ....formats.base.memory import Mapping, Memory
from ....formats.base.region import Region
from ....formats.sycl import descriptor, structs
from ....formats.sycl.sets import PropertySets
from ...model.details import Description
from ...model.file import Container, Host
from ...model.image import Image, LazyNames
from ...model.payload import Payload
from ..format import Source
from ..shared.program import Program, program_of


class Parsed:
    """A container's `record`: its descriptor, whose image records the images keep alive anyway."""

    __slots__ = ("descriptor",)

    def __init__(self, found: descriptor.Descriptor) -> None:
        self.descriptor = found


def descriptor_of(container: Container) -> descriptor.Descriptor:
    """Return the descriptor that a SYCL container was read from."""
    assert isinstance(container.record, Parsed)
    return container.record.descriptor


def read_file(source: Source) -> None:
    """Return None, since a descriptor is always inside a host file."""


def read_host(host: Host, source: Source) -> list[Container]:
    """Return a container for each descriptor. Raises a `FormatError` if damage hides one."""
    if (program := program_of(host)) is None:
        names = [s.name for s in host.named(structs.PAYLOAD_INDEX_SECTION)]
        reason = "SYCL descriptors are read only in 64-bit machine code"
        return [Container.unsupported("sycl", source.origin.at(n), reason) for n in names[:1]]
    found = list(descriptor.find(program.memory, program.pointer_areas))
    scope = object()
    selects = any(section.name == structs.SELECTOR_SECTION for section in host.sections)
    containers = [
        Container(
            "llvm sycl" if one.upstream else "sycl",
            structs.VERSION_OF_ABI[one.abi],
            source.origin.at(*program.locate(one.stored)),
            _images(program, one, source, selects),
            scope,
            record=Parsed(one),
        )
        for one in found
    ]
    indices = [m for name, m in program.sections if name == structs.PAYLOAD_INDEX_SECTION]
    # An edit leaves empty rows. They are no reason for the slow search for OpenMP images.
    sizes = (structs.PAYLOAD_INDEX.column(data, "Size") for _, data in indices)
    listed = sum(sum(map(bool, column)) for column in sizes)
    own = sum(record.BinaryStart < record.BinaryEnd for one in found for record in one.images)
    if listed > own and (openmp := _openmp_payloads(program)):
        indices = _without(program.memory, indices, openmp)
    descriptor.check_payload_index(program.memory, indices, found)
    return containers


def _openmp_payloads(program: Program) -> set[int]:
    """Return the addresses of the OpenMP images, which Intel lists in the payload index too."""
    from ....formats.offload import openmp

    memory = program.memory
    found = openmp.find(memory, program.pointer_areas)
    tables = ((one.table, one.table + len(one.images) * openmp.IMAGE.size) for one in found)
    return {image.ImageStart for span in tables for image in memory.table(openmp.IMAGE, *span)}


def _without(memory: Memory, indices: list[Mapping], starts: set[int]) -> list[Mapping]:
    """Return the payload index record by record, less the payloads at `starts`."""
    layout = structs.PAYLOAD_INDEX
    return [
        Mapping(at + number * layout.size, data.slice(number * layout.size, layout.size, "index"))
        for at, data in indices
        for number, record in enumerate(memory.table(layout, at, at + len(data)))
        if record.Start not in starts
    ]


def upstream_payloads(host: Host) -> list[Region]:
    """Return upstream LLVM's SYCL images, which lie bare among the offload binaries."""
    if (program := program_of(host)) is None:
        return []
    found = descriptor.find(program.memory, program.pointer_areas)
    records = (record for one in found if one.upstream for record in one.images)
    return [descriptor.payload(program.memory, record) for record in records]


def _images(
    program: Program,
    found: descriptor.Descriptor,
    source: Source,
    has_selector: bool,
) -> tuple[Image, ...]:
    images, memory = [], program.memory
    group, abi = object(), None if found.upstream else found.abi
    for record, index in zip(found.images, source.numbers, strict=False):
        try:
            stored = descriptor.payload(memory, record)
            target, compile_options, link_options = descriptor.strings(memory, record)
            manifest = descriptor.manifest(memory, record)
        except OffbinError as error:
            raise error.at(f"image {index}") from None
        origin = source.origin.at(*program.locate(stored))
        code_format = structs.FORMAT_NONE if found.upstream else record.Format
        packed = code_format == structs.FORMAT_ZSTD
        payload = Payload(stored, "zstd" if packed else None, origin)
        description = None
        if manifest or (code_format and not packed):
            from .details import SyclRecord  # few images have either

            details = SyclRecord(manifest, structs.FORMAT_NONE if packed else code_format)
            description = Description(payload, details)
        images.append(
            Image(
                payload,
                target,
                LazyNames(partial(descriptor.entry_names, memory, record), origin),
                PropertySets(partial(descriptor.property_sets, memory, record), abi, origin),
                compile_options,
                link_options,
                origin=origin,
                index=index,
                group=group,
                description=description,
                has_selector=has_selector,
                sources=source.paths,
                triple=target if found.upstream else "",
            )
        )
    return tuple(images)
