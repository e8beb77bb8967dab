"""Rows of offload binaries: files, SYCLBIN files, and the `.llvm.offloading` sections."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from ....formats.base.errors import UnsupportedError, within
from ....formats.base.pieces import Piece, total_size
from ....formats.base.region import Region, align
from ....formats.elf import structs as elf
from ....formats.elf.file import ElfFile
from ....formats.elf.machines import x86_64
from ....formats.elf.rewrite.edits import Content, Edit, Move, Place
from ....formats.elf.rewrite.patches import Zeros
from ....formats.offload import offload_binary as codec
from ...model.changes import Changes
from ...model.file import Container, Host
from ..format import Settings
from ..syclbin.details import SyclbinImage
from .read import parts_of
from .write import write

_SETTINGS = Settings(x86_64.MACHINE)  # neither format records a machine


class _Row(NamedTuple):
    """The new content of a row of binaries."""

    pieces: list[Piece]
    moves: list[Move]  # of the binaries that stay


def edit_file(data: Region, containers: Sequence[Container], changes: Changes) -> list[Piece]:
    """Return a file of binaries with the changes made."""
    pieces = _row(data, containers, changes, pinned=False).pieces
    if not pieces:
        raise UnsupportedError("with no image left it would be empty; delete the file")
    return pieces


def edit_host(host: Host, containers: Sequence[Container], changes: Changes, edit: Edit) -> None:
    """Rewrite each section in which a binary changes, and repoint the OpenMP descriptors."""
    file = cast(ElfFile, host.elf)
    for container in containers:
        if _changed(container, changes) and not container.origin.section.startswith(codec.SECTION):
            from ..openmp import edit as openmp

            openmp.edit_host(host, [container], changes, edit)
    for index, (name, _, data) in enumerate(file.sections):
        own = [one for one in containers if 0 <= _stored(one).start - data.start < len(data)]
        if data and any(_changed(one, changes) for one in own):
            with within(f"section {name}"):
                if sum(s.data is data for s, _, _ in parts_of(host)) > 1:
                    raise UnsupportedError("it holds SYCL images too, and cannot be edited")
                _edit_section(file, index, own, changes, edit)


def _edit_section(
    file: ElfFile, index: int, containers: Sequence[Container], changes: Changes, edit: Edit
) -> None:
    _, header, data = file.sections[index]
    loaded = bool(header.sh_flags & elf.SHF_ALLOC)
    pinned = loaded and changes.pin
    pieces, moves = _row(data, containers, changes, pinned)
    if pinned:
        pieces.append(Zeros(len(data) - total_size(pieces)))
    edit.sections[index] = Content(pieces, codec.ALIGNMENT, moves, pinned)
    if not loaded:
        return
    from ..openmp.edit import repoint

    # A record names the whole binary up to LLVM 17, and the image in it from then on.
    ranges: dict[int, tuple[int, int] | None] = {}
    places = {move.old_offset: move for move in moves}
    for container in containers:
        stored = _stored(container)
        ranges |= _new_ranges(container, changes, places.get(stored.start - data.start))

    def relocate(old: Region) -> tuple[Place, Place] | None:
        if old.start not in ranges:
            raise UnsupportedError("an OpenMP descriptor points into the middle of an image")
        new = ranges[old.start]
        return new and (Place(index, new[0]), Place(index, new[1]))

    repoint(file, index, relocate, edit)


def _new_ranges(
    container: Container, changes: Changes, move: Move | None
) -> dict[int, tuple[int, int] | None]:
    """Return where a binary and each of its entries go, by their old starts; None if they go."""
    stored = _stored(container)
    entries = [entry.image for entry in next(codec.parse(stored)).entries]
    if move is None:
        return {part.start: None for part in (stored, *entries)}
    start = move.new_offset
    if not _changed(container, changes):
        inner = {one.start: (start + one.start - stored.start, len(one)) for one in entries}
    elif len(entries) == 1:
        head, code, _ = _binary(container, changes)
        inner = {entries[0].start: (start + len(head), len(code))}
    else:
        raise UnsupportedError("a linked offload binary of several images can only go as a whole")
    ranges = {**inner, stored.start: (start, move.new_size)}
    return {old: (new, new + size) for old, (new, size) in ranges.items()}


def _row(data: Region, containers: Sequence[Container], changes: Changes, pinned: bool) -> _Row:
    row, position = _Row([], []), 0
    for container in containers:
        stored = _stored(container)
        if not (new := _binary(container, changes)):
            continue
        old_offset, size = stored.start - data.start, total_size(new)
        if pinned and size > len(stored):
            raise UnsupportedError("a pinned offload binary cannot grow")
        start = old_offset if pinned else align(position, codec.ALIGNMENT)
        row.pieces.extend([bytes(start - position), *new])
        row.moves.append(Move(old_offset, len(stored), start, size))
        position = start + size
    return row


def _binary(container: Container, changes: Changes) -> list[Piece]:
    if not _changed(container, changes):
        return [_stored(container)]
    kept = list(filter(None, map(changes.result, container.images)))
    if kept and isinstance(container.images[0].details, SyclbinImage):
        from ..syclbin import write as syclbin

        return syclbin.write(kept, _SETTINGS)
    return write(kept, _SETTINGS)


def _changed(container: Container, changes: Changes) -> bool:
    return any(changes.result(image) is not image for image in container.images)


def _stored(container: Container) -> Region:
    return cast(Region, container.stored)
