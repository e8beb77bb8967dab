"""The whole files that an edit deletes from a folder or a wheel."""

import os

from ..model.changes import Changes
from ..model.file import File, Packaging
from ..model.image import Origin
from ..model.notes import Note
from ..system.files import real_prefix

LEADS_OUT = "the link leads out of the folder"


def remainder(file: File, changes: Changes) -> File:
    """Return the tree of files without those that are deleted."""
    if not changes.deleted or file.packaging not in (Packaging.FOLDER, Packaging.WHEEL):
        return file
    kept = (member for member in file.members if member.origin not in changes.deleted)
    return file._replace(members=tuple(remainder(member, changes) for member in kept))


def of_wheel(file: File, changes: Changes) -> list[str]:
    """Return the names of the members that go, if the file is a wheel."""
    if file.packaging is not Packaging.WHEEL:
        return []
    own = file.origin.file, file.origin.members
    inner = (one for one in changes.deleted if one.members)
    return sorted(one.members[-1] for one in inner if (one.file, one.members[:-1]) == own)


def of_folder(root: File, changes: Changes, notes: list[str]) -> list[Origin]:
    """Return the files that go, if `root` is a folder. Those outside it stay, with a note."""
    if root.packaging is not Packaging.FOLDER:
        return []
    gone, inside = [], real_prefix(root.origin.file)
    for path in sorted(one.file for one in changes.deleted if not one.members):
        if real_prefix(os.path.dirname(path)).startswith(inside):
            gone.append(Origin(path))
        else:
            notes.append(Note.left(LEADS_OUT, os.path.getsize(path)).at(Origin(path)))
    return gone
