"""Changing a bare image. Only Intel's multi-device archive has parts that can go."""

from collections.abc import Sequence

from ....formats.base.errors import UnsupportedError
from ....formats.base.pieces import Piece
from ....formats.base.region import Region
from ....formats.code import kinds
from ....formats.elf.rewrite.edits import Edit
from ...model.changes import Changes
from ...model.file import Container, Host

_REFUSAL = "is a bare image, with no container to edit; replace the file"


def edit_file(data: Region, containers: Sequence[Container], changes: Changes) -> list[Piece]:
    """Return the archive that takes the place of the file's own, and refuse all other changes."""
    (old,) = (image for container in containers for image in container.images)
    new = changes.result(old)
    if not (
        new
        and new.code_type is old.code_type is kinds.INTEL_GPUS
        and new.payload.compression == old.payload.compression
        and new.properties is old.properties
    ):
        raise UnsupportedError(_REFUSAL)
    return [new.payload.stored]


def edit_host(host: Host, containers: Sequence[Container], changes: Changes, edit: Edit) -> None:
    """Refuse, since a bare image is a file of its own."""
    raise UnsupportedError(_REFUSAL)
