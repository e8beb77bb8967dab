"""kpack archives, and the references of the libraries whose code has been moved into them."""

from typing import NamedTuple

from ....formats.base.errors import FormatError, within
from ....formats.offload import kpack
from ....formats.offload.runtimes import HIP
from ...model.details import Description
from ...model.file import Container, Host
from ...model.image import Image
from ...model.payload import Payload
from ...targets import amd
from ...targets.target import Kind
from ..format import Source
from .details import KpackEntry

_REFERENCE_SECTIONS = (".rocm_kpack_ref", ".kpackrf")  # in ELF and in PE files


class Unit(NamedTuple):
    """The `record` of an archive's container."""

    key: str
    targets: frozenset[str]  # those that the runtime looks for in the archive


def read_file(source: Source) -> list[Container]:
    """Return a container for each translation unit of an archive."""
    archive = kpack.parse(source.data)
    containers = []
    for key, entries in archive.units.items():
        images, group = [], object()
        for target, stored, size in entries:
            origin = source.origin.at(key, stored.start - source.data.start)
            stated = "amdgpu" if target.startswith("gfx") else None
            compression = "zstd" if archive.is_compressed else None
            payload = Payload(stored, compression, origin, size, stated_code=stated)
            images.append(
                Image(
                    payload,
                    target,
                    kind=Kind.HIP,
                    origin=origin,
                    index=next(source.numbers),
                    group=group,
                    description=Description(payload, KpackEntry(key)),
                    sources=source.paths,
                    triple=amd.TRIPLE if stated else "",
                )
            )
        origin, record = source.origin.at(key), Unit(key, archive.targets)
        containers.append(Container("kpack", kpack.VERSION, origin, tuple(images), record=record))
    return containers


def read_host(host: Host, source: Source) -> list[Container]:
    """Return a mark for the code that a library leaves to archives, which `join` looks for."""
    units = [unit for one in host.named(HIP.record_section) for unit in kpack.units_of(one.data)]
    if not units:
        return []
    if not (sections := host.named(*_REFERENCE_SECTIONS)):
        raise FormatError("its device code is in .kpack files, but no section names them")
    name, data, _ = sections[0]
    with within(f"section {name}"):
        reference = kpack.parse_reference(data, units)
    reason = f"its device code is missing: there is no {' or '.join(reference.search_paths)}"
    # The mark stands for the section that had the code, as a split may leave some of it there.
    had_code = any(section.name == HIP.code_section for section in host.sections)
    origin = source.origin.at(HIP.code_section if had_code else name)
    return [Container.unsupported("kpack", origin, reason)._replace(record=reference)]
