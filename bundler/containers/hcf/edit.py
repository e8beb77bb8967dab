"""Changing the images of an AdaptiveCpp HCF."""

from collections.abc import Sequence

from ....formats.base.errors import UnsupportedError
from ....formats.base.pieces import Piece
from ....formats.base.region import Region
from ....formats.elf.machines import x86_64
from ....formats.elf.rewrite.edits import Edit
from ...model.changes import Changes
from ...model.file import Container, Host
from ..format import Settings
from .write import write


def edit_file(data: Region, containers: Sequence[Container], changes: Changes) -> list[Piece]:
    """Return an HCF file with the changes made. Whatever follows the HCF stays."""
    (container,) = containers
    kept = list(filter(None, map(changes.result, container.images)))
    if not kept:
        raise UnsupportedError("an HCF file with no image is of no use; delete the file")
    end = len(container.stored or data)
    rest = data.slice(end, len(data) - end, "HCF")
    return [*write(kept, Settings(x86_64.MACHINE)), rest]


def edit_host(host: Host, containers: Sequence[Container], changes: Changes, edit: Edit) -> None:
    """Refuse, since the host code has the HCF's address and size compiled in."""
    raise UnsupportedError(
        f"section {containers[0].origin.section}: an HCF among a program's constants cannot be "
        "edited, since the code holds its address and size"
    )
