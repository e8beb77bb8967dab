"""The members of archives, and what all kinds of collection have in common."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ...formats.base.errors import FormatError
from ...formats.base.region import Region
from ...formats.hosts import DOCKER_MANIFEST, OCI_MARKER
from ..containers.format import Source
from ..model.file import Container, File, State
from ..model.image import Origin
from ..system.files import map_file


class Member(NamedTuple):
    """A file within an archive."""

    name: str
    data: Region
    path: str = ""  # where it is a file of its own
    fault: str = ""  # why it has no data


class Opener(NamedTuple):
    """How a collection has its members looked at and opened."""

    # Whether a member can hold device code, by its name and its first megabyte.
    wants: Callable[[str, Region], bool]
    # The member, or its mark if it is damaged; None if it has nothing to do with device code.
    open: Callable[[Source], File | None]


def damaged(origin: Origin, reason: object) -> File:
    """Return the mark for a member that cannot be read."""
    text = str(reason).removeprefix(f"{origin}: ")
    return File(origin, containers=(Container.broken(State.DAMAGED, origin, text),))


def broken_off(origin: Origin, reason: object) -> File:
    """Return the mark for a collection's own damage. As a member, it too needs a name."""
    return damaged(origin, reason)._replace(origin=origin.inside("<unread>"))


def own_name(origin: Origin) -> str:
    """Return the name of the innermost file."""
    return origin.members[-1] if origin.members else origin.file


def image_folders(names: Iterable[str]) -> list[str]:
    """Return the folders that may be saved container images, each with its slash or as ""."""
    split = (name.rpartition("/") for name in names if name.endswith((OCI_MARKER, DOCKER_MANIFEST)))
    marked = (one + slash for one, slash, last in split if last in (OCI_MARKER, DOCKER_MANIFEST))
    return list(dict.fromkeys(marked))


def of_archive(data: Region, path: str | None, strict: bool = True) -> Iterator[Member]:
    """Yield an archive's members. A thin one names them by their paths from its own folder.

    One that cannot be found is an error, or without `strict` a member with a `fault`.
    """
    from ...formats.hosts import archive

    for name, content in archive.parse(data):
        member = Member(name, content) if content is not None else _thin_member(name, path)
        if member.fault and strict:
            raise FormatError(member.fault)
        yield member


def _thin_member(name: str, archive_path: str | None) -> Member:
    path = os.path.join(os.path.dirname(archive_path or ""), name)
    reason = "is missing"
    if archive_path is not None and os.path.isfile(path):
        try:
            return Member(name, map_file(path), path)
        except OSError as error:
            reason = f"cannot be read: {error.strerror}"
    return Member(name, Region(b""), fault=f"the thin archive's member {name} {reason}")
