"""Telling the user that a pruned file no longer serves the GPUs that come after theirs."""

from collections.abc import Iterator

from ..model.changes import Changes
from ..model.file import File
from ..model.notes import Note, stored_size
from ..resolving.coverage import portable_ptx
from ..resolving.index import units

_LOST = (
    "PTX was removed, so later GPUs are no longer served; "
    "to keep it, add +PTX to your newest GPU, as in sm_90+PTX"
)


def notes(library: File, changes: Changes) -> Iterator[Note]:
    """Yield a note if a source of the library keeps code for the devices, and loses all its PTX."""
    lost = []
    for leaf in library.leaves():
        for unit in units(leaf.containers):
            kept = {image.index for image in unit if changes.result(image)}
            ptx = portable_ptx(unit)
            if ptx and not kept <= changes.witnesses and not any(map(changes.result, ptx)):
                lost.append(min(ptx, key=lambda image: image.payload.stored_size))
    if lost:
        yield Note(_LOST, size=stored_size(lost)).at(library.origin)
