"""The files of a folder, and the container images that are saved in it."""

import os
import stat
from collections.abc import Iterator
from itertools import count

from ...formats.base import limits
from ...formats.base.errors import FormatError
from ...formats.base.region import Region
from ..containers.format import Source
from ..model.file import File, Packaging
from ..model.image import Origin
from ..system.files import map_file, real_prefix
from ..system.spool import Shelf
from .members import Opener, damaged, image_folders


def open_folder(folder: str, shelf: Shelf, opener: Opener) -> File:
    """Return the files that have to do with device code, and a mark for each unreadable thing."""
    whole = Source(Region(b""), Origin(folder), count(), (), shelf=shelf)
    faults = dict(_walk(folder))
    images, paths = _saved_images(whole, list(faults), opener)
    files = [image for image in images if image.members]
    for path in paths:
        origin = Origin(path)
        try:
            data = None if faults[path] else map_file(path)
        except OSError as error:
            data, faults[path] = None, str(error.strerror)
        if data is None:
            files.append(damaged(origin, faults[path]))
        elif opener.wants(path, data):
            # A small file was read whole, and thousands of them must not stay in memory.
            mark = shelf.mark()
            source = whole._replace(data=shelf.keep(data), origin=origin, paths=(path,))
            if file := opener.open(source):
                files.append(file)
            else:
                shelf.give_back(mark)
    if len(files) == 1 and files[0].origin == whole.origin:
        return files[0]  # the folder is a saved image, and no more
    return File(whole.origin, Packaging.FOLDER, members=tuple(files))


def _saved_images(whole: Source, paths: list[str], opener: Opener) -> tuple[list[File], list[str]]:
    """Return the saved container images, and the paths that are no part of one."""
    folder = whole.origin.file
    start = len(os.path.join(folder, ""))
    names = {path[start:].replace(os.sep, "/"): path for path in paths}
    if not image_folders(names):
        return [], paths
    from .installing import home_of, saved_images
    from .unpacking import Unpacker

    def part(name: str) -> Region | None:
        path = os.path.join(folder, name)
        try:
            return map_file(path) if os.path.isfile(path) else None
        except OSError as error:
            raise FormatError(str(error.strerror)).at(name) from None

    def place(home: str) -> Origin:
        return Origin(os.path.join(folder, home)) if home else whole.origin

    parts = (path for name, path in names.items() if home_of(name) is not None)
    allowance = limits.packing(sum(map(os.path.getsize, filter(os.path.isfile, parts))))
    images = saved_images(names, part, place, Unpacker(whole._replace(unpacked=allowance), opener))
    rest = [path for name, path in names.items() if home_of(name) not in images]
    return list(images.values()), rest


def _walk(folder: str) -> Iterator[tuple[str, str]]:
    """Yield the paths of a folder's regular files, in order, and those that cannot be reached.

    Each comes with the reason why it cannot, or "". Only a link that leads out is followed.
    """
    unlisted: list[tuple[str, str]] = []

    def note(error: OSError) -> None:
        if error.filename == folder:
            raise error
        unlisted.append((error.filename, str(error.strerror)))

    inside = real_prefix(folder)
    seen: set[str] = set()

    def is_new(path: str) -> bool:
        """Return whether a link, or a name below one, leads to what no other path does."""
        real = real_prefix(path)
        if real.startswith(inside) or inside.startswith(real) or real in seen:
            return False
        seen.add(real)
        return True

    outside: set[str] = set()
    for parent, folders, names in os.walk(folder, onerror=note, followlinks=True):
        kept = []
        for name in sorted(folders):
            path = os.path.join(parent, name)
            if parent in outside or os.path.islink(path):
                if not is_new(path):
                    continue
                outside.add(path)
            kept.append(name)
        folders[:] = kept
        for path in (os.path.join(parent, name) for name in sorted(names)):
            is_link = os.path.islink(path)
            try:
                mode = os.stat(path).st_mode
            except OSError as error:
                # A link to nothing hides no code, and installed trees have many.
                if not is_link or isinstance(error, PermissionError):
                    yield path, str(error.strerror)
                continue
            if stat.S_ISREG(mode) and (not (is_link or parent in outside) or is_new(path)):
                yield path, ""
    yield from unlisted
