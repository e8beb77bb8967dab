"""The archives that a library's search paths lead to, in the order in which the runtime tries them.

The paths come from the inspected file. Those of a member never leave its package, and on disk only
a regular file that starts like an archive is read.
"""

import glob
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from ....formats.base import limits
from ....formats.base.errors import OffbinError
from ....formats.offload import kpack
from ...model.file import Container, File, State
from ...model.image import Origin
from ...system.files import WholeFile, map_file
from ..format import Source
from .read import Unit, read_file

_TARGET_ID = r"((?:gfx[0-9a-f]+(?:(?:-[0-9]+)?-generic)?|amdgcnspirv)(?::\w+[+-])*)"


class Archive(NamedTuple):
    """An archive's containers by key, or else the mark that says why it cannot be read."""

    name: str
    units: dict[str, Container]
    damage: Container | None = None
    file: File | None = None  # if it is among the opened files


class Found(NamedTuple):
    """An archive, and how it was reached."""

    archive: Archive
    search_path: str
    target: str  # what stands in its name for the placeholder, or ""


class Archives:
    """The archives among the opened files, and those on disk that have been read since."""

    def __init__(self, files: Iterable[File]) -> None:
        self._on_disk: dict[str, Archive | None] = {}  # by real path
        self._members: dict[Origin, dict[str, Archive]] = {}  # by package, then by path
        for file in files:
            if not (file.containers and isinstance(file.containers[0].record, Unit)):
                continue
            archive = _archive(file.origin, file.containers)._replace(file=file)
            if file.origin.members:
                package, path = _place(file.origin)
                self._members.setdefault(package, {})[path] = archive
            else:
                self._on_disk[os.path.realpath(file.origin.file)] = archive

    def of_member(self, library: Origin, paths: Sequence[str]) -> Iterator[Found]:
        """Yield the archives that a library finds among the members of its own package."""
        package, own = _place(library)
        members = self._members.get(package, {})
        for path in paths:
            wanted = posixpath.normpath(posixpath.join(posixpath.dirname(own), path))
            for name, target in _matching(wanted, members):
                yield Found(members[name], path, target)

    def of_file(self, library: str, paths: Sequence[str]) -> Iterator[Found]:
        """Yield the archives that a library on disk finds, as the environment directs it."""
        folder = os.path.dirname(os.path.realpath(library))
        override = _listed("ROCM_KPACK_PATH")
        for path in override or _listed("ROCM_KPACK_PATH_PREFIX"):
            if archive := self._read(path):
                yield Found(archive, "", "")
        for path in () if override else paths:
            wanted = os.path.realpath(os.path.join(folder, path))
            names = glob.iglob(glob.escape(wanted).replace(kpack.PLACEHOLDER, "*", 1))
            for name, target in _matching(wanted, names):
                if archive := self._read(name):
                    yield Found(archive, path, target)

    def _read(self, path: str) -> Archive | None:
        real = os.path.realpath(path)
        if real not in self._on_disk:
            self._on_disk[real] = _opened(path)
        return self._on_disk[real]


def _listed(variable: str) -> list[str]:
    return list(filter(None, os.environ.get(variable, "").split(os.pathsep)))


def _place(origin: Origin) -> tuple[Origin, str]:
    """Return a member's package, and its path as if that were unpacked at the root."""
    path = posixpath.normpath("/" + origin.members[-1].lstrip("/"))
    return Origin(origin.file, origin.members[:-1]), path


def _matching(path: str, names: Iterable[str]) -> list[tuple[str, str]]:
    """Return the names that a search path stands for, each with the target id in it."""
    before, placeholder, after = path.partition(kpack.PLACEHOLDER)
    pattern = re.compile(
        re.escape(before) + (_TARGET_ID if placeholder else "()") + re.escape(after)
    )
    return sorted((name, match[1]) for name in names if (match := pattern.fullmatch(name)))


def _archive(origin: Origin, containers: Iterable[Container]) -> Archive:
    units = {one.record.key: one for one in containers if isinstance(one.record, Unit)}
    return Archive(str(origin), units)


def _opened(path: str) -> Archive | None:
    """Read an archive on disk. Return None for any other file, as the runtime passes over it."""
    # The kernel's own files have no size, and are not even opened.
    if not (os.path.isfile(path) and os.path.getsize(path) >= len(kpack.MAGIC)):
        return None
    origin = Origin(path)
    try:
        if WholeFile(path).head(len(kpack.MAGIC)) != kpack.MAGIC:
            return None
        data = map_file(path)
        containers = read_file(Source(data, origin, count(), (path,)))
        sizes = (image.payload.size for one in containers for image in one.images)
        limits.packing(len(data)).spend(sum(sizes))
    except (OffbinError, OSError) as error:
        reason = str(error.strerror if isinstance(error, OSError) else error)
        return Archive(path, {}, Container.broken(State.DAMAGED, origin, reason))
    return _archive(origin, containers)
