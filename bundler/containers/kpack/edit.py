"""Removing code objects from a kpack archive, and changing its compression."""

from collections.abc import Sequence
from typing import cast

from ....formats.base.errors import UnsupportedError
from ....formats.base.pieces import Piece
from ....formats.base.region import Region
from ....formats.elf.rewrite.edits import Edit
from ....formats.offload import kpack
from ...model.changes import Changes
from ...model.compress import compress_all
from ...model.file import Container, Host
from .read import Unit

_LEVEL = 10


def edit_file(data: Region, containers: Sequence[Container], changes: Changes) -> list[Piece]:
    """Return the archive with the changes made. Every release of the runtime reads zstd."""
    payloads = {}
    for container in containers:
        for image in container.images:
            if (new := changes.result(image)) is image:
                payloads[cast(Unit, container.record).key, image.target] = image.payload
            elif new is not None:
                raise UnsupportedError("an image of a kpack archive can only be removed")
    was_compressed = any(i.payload.compression for one in containers for i in one.images)
    compress = was_compressed if changes.compress is None else changes.compress
    kept = list(payloads.values())
    if compress and (changes.level or not was_compressed):
        kept = compress_all(kept, changes.level or _LEVEL)
    stored: list[Piece] = [one.stored if compress else one.unpacked() for one in kept]
    return kpack.rebuilt(data, dict(zip(payloads, stored, strict=True)), compress)


def edit_host(host: Host, containers: Sequence[Container], changes: Changes, edit: Edit) -> None:
    """Refuse, since a library holds only the names of its archives."""
    raise UnsupportedError("its device code is in kpack archives; change those")
