"""The new bytes of a file: each container goes to its editor, and each member to its archive."""

from collections.abc import Sequence

from ...formats.base.errors import UnsupportedError, within
from ...formats.base.pieces import Piece, total_size
from ...formats.base.region import Region
from ...formats.elf.rewrite.edits import Edit
from ..containers.format import Compression, Editor, Format
from ..containers.rows import BARE_IMAGE, format_of
from ..model.changes import Changes
from ..model.file import Container, File, Host, Packaging
from ..model.image import Image
from ..model.notes import Note, stored_size
from ..system.spool import spooled
from ..system.streams import blocks
from . import custody, deleting, fixed, read_only

_Jobs = dict[Format, list[Container]]  # the containers that each format's editor gets
_Members = list[tuple[File, list[Piece]]]
# Contents that are worked out already, each with its notes, by the `id` of their file.
Made = dict[int, tuple[list[Piece] | None, list[str]]]


def new_content(
    file: File, changes: Changes, notes: list[str], members: _Members, made: Made
) -> list[Piece] | None:
    """Return the new bytes of a file, or None if it stays as it is.

    `notes` gains what the user should know, and `members` each member that a wheel replaces.
    """
    if read_only.reason(file):
        return None
    if id(file) in made:
        pieces, own = made[id(file)]
        notes += own
        return pieces
    own = []
    if file.packaging is Packaging.SINGLE:
        pieces = _file(file, changes, own)
        own = [Note.of(note).at(file.origin) for note in dict.fromkeys(own)]
        file.release()
    else:
        pieces = _collection(file, changes, own, members, made)
    if changes.compress and pieces is not None and total_size(pieces) > len(file.content):
        notes.append(_left(file, "compressing it would make it larger"))
        return None
    notes += own
    return pieces


def _left(file: File, why: str) -> Note:
    return Note.left(why, stored_size(file.images())).at(file.origin)


def _collection(
    file: File, changes: Changes, notes: list[str], members: _Members, made: Made
) -> list[Piece] | None:
    changed = []
    notes_of: dict[str, list[str]] = {}
    for member in file.members:
        name = member.origin.members[-1]
        with within(name):
            own = notes_of.setdefault(name, [])
            if (pieces := new_content(member, changes, own, [], made)) is not None:
                changed.append((member, pieces))
    result, deleted = None, deleting.of_wheel(file, changes)
    if changed and file.packaging is Packaging.THIN_ARCHIVE:
        raise UnsupportedError(
            "a thin archive only names its members; edit those, and run ar again"
        )
    if changed and file.packaging is Packaging.ARCHIVE:
        from ...formats.hosts import archive_edit

        result = archive_edit.replace(
            file.content, [(member.content, new) for member, new in changed]
        )
    elif changed or deleted:
        from . import wheels

        contents = {member.origin.members[-1]: new for member, new in changed}
        pieces, replaced = wheels.replace(
            file.content, contents | dict.fromkeys(deleted), only_smaller=bool(changes.compress)
        )
        result = pieces if replaced else None
        for member, new in changed:
            if (name := member.origin.members[-1]) in replaced:
                members.append((member, new))
            else:
                notes_of[name] = [_left(member, "the wheel's own compression packs it better")]
    notes += (note for own in notes_of.values() for note in own)
    return result


def _file(file: File, changes: Changes, notes: list[str]) -> list[Piece] | None:
    jobs = _jobs(file.containers, changes, notes)
    if not jobs:
        return None
    editors = {row: _editor(row) for row in jobs}
    held = custody.find_held(file, [one for own in jobs.values() for one in own], changes)
    jobs = _around_held(jobs, held, changes, notes)
    shared = {row: own for row, own in jobs.items() if file.host and not row.section_per_target}
    pieces = _host(file.host, shared, held, changes, notes) if file.host and shared else None
    # An editor that rewrites the whole file comes last, and works on the others' result.
    for row, containers in jobs.items():
        if row not in shared:
            data: Region = file.content if pieces is None else spooled(blocks(pieces))
            pieces = editors[row].edit_file(data, containers, changes)
    return pieces


def _jobs(containers: Sequence[Container], changes: Changes, notes: list[str]) -> _Jobs:
    """Return the formats whose editors have something to do, each with all its containers."""
    found: _Jobs = {}
    by_editor: dict[object, Format] = {}
    for container in containers:
        if not (container.unopened or fixed.why_fixed(container)):
            row = format_of(container)
            # Formats with one editor can share a section, so the editor needs them all at once.
            found.setdefault(by_editor.setdefault(row.editor, row), []).append(container)
    jobs = {}
    for row, own in found.items():
        images = [image for container in own for image in container.images]
        repacked = any(_recodes(image, changes) for image in images)
        if repacked and row.compression is Compression.NOTHING:
            repacked = False
            if row.editor and row is not BARE_IMAGE:
                notes.append(f"its runtime or linker reads no compressed {own[0].format}")
        if repacked or any(changes.result(image) is not image for image in images):
            jobs[row] = own
    return jobs


def _around_held(jobs: _Jobs, held: custody.Held, changes: Changes, notes: list[str]) -> _Jobs:
    """Refuse a change to a held image, and return the jobs that can go on without touching one."""
    for image, reason in held.images.items():
        if changes.result(image) is not image:
            raise UnsupportedError(f"the container of image {image.index} cannot change: {reason}")
    if changes.compress is None:
        return jobs
    notes += custody.held_notes({i: why for i, why in held.images.items() if _recodes(i, changes)})
    remaining = {}
    for row, containers in jobs.items():
        images = [image for container in containers for image in container.images]
        # The SYCL editor gives all payloads their form at once.
        if row.records_payloads and not held.images.keys().isdisjoint(images):
            why = "the rest of the SYCL code, which changes only as a whole"
            notes.append(Note.left(why, stored_size(set(images).difference(held.images))))
        elif not held.images.keys() >= set(images):
            remaining[row] = containers
    return remaining


def _recodes(image: Image, changes: Changes) -> bool:
    is_packed = bool(image.payload.compression)
    return changes.compress is not None and (
        is_packed != changes.compress or (is_packed and changes.level is not None)
    )


def _host(
    host: Host,
    jobs: _Jobs,
    held: custody.Held,
    changes: Changes,
    notes: list[str],
) -> list[Piece] | None:
    if host.elf is None:
        raise UnsupportedError("only ELF files can be edited, not COFF, PE or host bitcode")
    from ...formats.elf.rewrite.steps import rewrite

    edit = Edit(held=held.starts)
    for row, containers in jobs.items():
        has_held = any(image in held.images for one in containers for image in one.images)
        pin = changes.pin or (has_held and not row.packs_around)
        _editor(row).edit_host(host, containers, changes._replace(pin=pin), edit)
    pieces = rewrite(host.elf, edit) if edit.sections or edit.pointers or edit.patches else None
    notes += edit.notes
    return pieces


def _editor(row: Format) -> Editor:
    if row.editor is None:
        raise UnsupportedError("this kind of container is only read")
    return row.editor()
