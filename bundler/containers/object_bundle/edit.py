"""Fat objects from before the device link. A target that goes takes its section along."""

from collections.abc import Sequence

from ....formats.base.errors import UnsupportedError
from ....formats.base.pieces import Piece
from ....formats.base.region import Region
from ....formats.elf.rewrite.edits import Edit
from ....formats.offload import bundle_id
from ....formats.offload.bundle import SECTION_PREFIX
from ...model.changes import Changes
from ...model.file import Container, Host
from ...model.image import Image
from ...system.spool import spooled
from ...system.streams import blocks
from . import sections as objects


def edit_host(host: Host, containers: Sequence[Container], changes: Changes, edit: Edit) -> None:
    """Refuse, since an `Edit` cannot remove a section. `edit_file` does the work."""
    raise UnsupportedError("an object bundle can be edited only as a whole file")


def edit_file(data: Region, containers: Sequence[Container], changes: Changes) -> list[Piece]:
    """Return the object with the changes made.

    A target that loses its images loses its section, as a device link fails on an empty one.
    """
    modules: dict[str, list[Image]] = {}
    for image in (image for container in containers for image in container.images):
        modules.setdefault(image.origin.section.removeprefix(SECTION_PREFIX), []).append(image)
    entries = objects.entries(data)
    if len(dict(entries)) < len(entries) or any(
        name not in modules and not bundle_id.parse(name).is_host for name, _ in entries
    ):
        raise UnsupportedError("its bundle sections repeat, or are mixed with linked device code")
    parts: list[tuple[bundle_id.EntryId, Piece]] = []
    for name, content in entries:
        old = modules.get(name, [])
        new = list(filter(None, map(changes.result, old)))
        if any(image.properties for image in new):
            raise UnsupportedError("an object has no property sets until its device link")
        if new == old:
            parts.append((bundle_id.parse(name), content))
        elif new:
            joined = spooled(blocks(image.payload.unpacked() for image in new))
            parts.append((bundle_id.parse(name), joined))
    if all(entry.is_host for entry, _ in parts):
        return objects.host_part(data)
    return objects.build(data, parts, b"")
