"""AdaptiveCpp HCF: a file of its own, or constants of a host file."""

from ....formats.base import limits
from ....formats.base.errors import within
from ....formats.offload import hcf
from ....formats.offload.hcf import Node
from ...model.details import Description
from ...model.file import Container, Host
from ...model.image import Image, Origin
from ...model.payload import Payload
from ...targets.vendors import parse_target
from ..format import Source
from ..rows import DEVICE_SECTIONS
from ..shared import conversion
from .details import PROVIDERS, HcfBlob, target_of


def read_file(source: Source) -> list[Container] | None:
    """Return the file's one HCF, or None if it is other text."""
    key = f"{hcf.FIRST_KEY}=".encode()
    if source.data.head(len(key)) != key and not hcf.has_marker(source.data):
        return None
    return [_container(hcf.parse(source.data), source, source.origin.at("", 0))]


def read_host(host: Host, source: Source) -> list[Container]:
    """Return the HCFs among a host file's constants."""
    containers = []
    for name, data, loaded in host.sections:
        if loaded and not name.startswith((".text", *DEVICE_SECTIONS)):
            with within(f"section {name}"):
                containers += [
                    _container(
                        found, source, source.origin.at(name, found.stored.start - data.start)
                    )
                    for found in hcf.find(data)
                ]
    return containers


def _kernels(root: Node) -> dict[str, list[str]]:
    """Return the kernels by the name of the image that provides them.

    The code cannot tell, as these kernels have no calling convention of their own.
    """
    kernels: dict[str, list[str]] = {}
    for kernel in root.listed("kernels"):
        for provider in kernel.listed(PROVIDERS):
            kernels.setdefault(provider.name, []).append(kernel.name)
    return kernels


def _container(found: hcf.Hcf, source: Source, origin: Origin) -> Container:
    kernels, group = _kernels(found.root), object()
    images = []
    # Each image carries the whole tree.
    limits.sharing(len(found.stored), "its images' trees").spend(len(found.text) * len(found.blobs))
    for number, (holder, blob) in enumerate(zip(found.root.holders(), found.blobs, strict=True)):
        at = origin.at(origin.section, (origin.offset or 0) + blob.start - found.stored.start)
        target = target_of(holder)
        payload = Payload(blob, None, at)
        images.append(
            Image(
                payload,
                target,
                kernels.get(holder.name),
                kind=parse_target(target).usual_kind,
                origin=at,
                index=next(source.numbers),
                group=group,
                description=Description(payload, HcfBlob(number, found.marker, found.text)),
                sources=source.paths,
                triple=conversion.triple_of(target) if parse_target(target).processor else "",
            )
        )
    return Container("hcf", None, origin, tuple(images), stored=found.stored)
