"""The files that an edit leaves whole: packages, and static archives with a damaged member."""

from collections.abc import Iterator

from ...formats.base.errors import UnsupportedError
from ..model.changes import Changes
from ..model.file import File, Packaging, State
from ..model.notes import Note, stored_size

_PACKAGE = "this kind of package is only read; unpack it, and change its files"
_DAMAGED = "a static archive with a damaged member"


def reason(file: File) -> str:
    """Return why a file cannot be changed as a whole, or ""."""
    if file.packaging is Packaging.PACKAGE:
        return _PACKAGE
    if file.packaging in (Packaging.ARCHIVE, Packaging.THIN_ARCHIVE):
        # It is one input to a linker, and the unread member may need what the others would lose.
        for mark in (one for leaf in file.leaves() for one in leaf.containers):
            if mark.state is State.DAMAGED:
                return ": ".join((*mark.origin.members[len(file.origin.members) :], mark.unopened))
    return ""


def check(root: File) -> None:
    """Refuse an input whose images are all in such files."""
    files = list(_found(root))
    if files and sum(len(file.images()) for file in files) == len(root.images()) > 0:
        raise _refusal(next(file for file in files if file.images()))


def sparing(root: File, changes: Changes, may_do_nothing: bool, notes: list[str]) -> Changes:
    """Return `changes` without those to such files, and add a note for each of the files."""
    files = [file for file in _found(root) if file.images()]
    for file in files:
        cause = _PACKAGE if file.packaging is Packaging.PACKAGE else _DAMAGED
        notes.append(Note.left(_advice(file), stored_size(file.images()), cause).at(file.origin))
    spared = {image.index: file for file in files for image in file.images()}
    images = {number: new for number, new in changes.images.items() if number not in spared}
    if changes.images and not (images or may_do_nothing):
        raise _refusal(spared[next(iter(changes.images))])
    return changes._replace(images=images, witnesses=changes.witnesses.difference(spared))


def _refusal(file: File) -> UnsupportedError:
    return UnsupportedError(_advice(file)).at(file.origin)


def _advice(file: File) -> str:
    """Return the `reason`, with the command that unpacks a package which has a path."""
    if file.package is None or file.origin.members:
        return reason(file)
    from .unpack_commands import command

    return f"{reason(file)}: {command(file, file.package)}"


def _found(file: File) -> Iterator[File]:
    if reason(file):
        yield file
    else:
        for member in file.members:
            yield from _found(member)
