"""Working out the new bytes of the libraries of a folder or a wheel, on all cores."""

from collections.abc import Sequence
from typing import NamedTuple

from ...formats.base.errors import within
from ...formats.base.pieces import Piece, chunks_of
from ...formats.base.region import Region
from ...formats.elf.rewrite.patches import Zeros
from ..model.changes import Changes
from ..model.file import File
from ..system.spool import Depot, Receipt
from ..system.spread import spread
from . import custody
from .plan import Made, new_content


class _Part(NamedTuple):
    """What a worker sends back for one library."""

    spared: set[int]  # the images that stay after all
    held_notes: list[str]
    notes: list[str]
    # A range is one of the old file, and a receipt is for new bytes.
    pieces: list[range | Receipt | Zeros] | None


def prepared(
    libraries: Sequence[File], changes: Changes, spare_held: bool, notes: list[str]
) -> tuple[Changes, Made]:
    """Return `changes` less those that are spared, and the contents that were made on the way.

    With `spare_held`, a container that cannot be changed safely stays, with a note. Its search and
    the new bytes both need the file's tables, so one worker does both.
    """
    changed = [one for one in libraries if any(i.index in changes.images for i in one.images())]
    # To compress takes all cores already, and to decompress makes no bytes until they are written.
    if changes.compress is not None or len(changed) < 2:
        return custody.sparing_held(changed, changes, notes) if spare_held else changes, {}
    made: Made = {}
    images = dict(changes.images)
    with Depot() as depot:
        parts = spread(
            lambda library: _part(library, changes, spare_held, depot),
            changed,
            lambda library: len(library.content),
        )
        for library, part in zip(changed, parts, strict=True):
            notes += part.held_notes
            for number in part.spared:
                del images[number]
            sent, old = part.pieces, library.content
            pieces = None if sent is None else [_received(one, old, depot) for one in sent]
            made[id(library)] = pieces, part.notes
    return changes._replace(images=images), made


def _part(library: File, changes: Changes, spare_held: bool, depot: Depot) -> _Part:
    numbers = [image.index for image in library.images() if image.index in changes.images]
    own = changes._replace(images={number: changes.images[number] for number in numbers})
    held_notes, notes = list[str](), list[str]()
    if spare_held:
        own = custody.sparing_held([library], own, held_notes)
    with within(library.origin):
        pieces = new_content(library, own, notes, [], {})
        sent = None if pieces is None else [_sent(one, library.content, depot) for one in pieces]
    depot.flush()
    return _Part(set(numbers).difference(own.images), held_notes, notes, sent)


def _sent(piece: Piece, old: Region, depot: Depot) -> range | Receipt | Zeros:
    if isinstance(piece, Region) and piece.buffer is old.buffer:
        return range(piece.start, piece.start + piece.size)
    return piece if isinstance(piece, Zeros) else depot.put(chunks_of(piece))


def _received(sent: range | Receipt | Zeros, old: Region, depot: Depot) -> Piece:
    if isinstance(sent, range):
        return Region(old.buffer, sent.start, len(sent))
    return sent if isinstance(sent, Zeros) else depot.take(sent)
