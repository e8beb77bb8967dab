"""Carrying out `Changes` on a file, an archive, a wheel or a folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ...formats.base.errors import UsageError, within
from ...formats.base.pieces import Piece, total_size
from ..containers.rows import BARE_IMAGE, FILE_TABLE, format_of
from ..model.changes import Changes
from ..model.file import FatBinary, File, Packaging
from ..model.image import Image
from ..reading import scan
from ..system import publish
from ..system.files import StrPath
from . import custody, fixed, read_only, readback
from .plan import new_content


class EditedFile(NamedTuple):
    """What became of one file.

    Attributes:
        path: the input's path.
        old_size: its size in bytes before.
        new_size: its size afterwards.
        kept: the number of images that it still has.
        removed: the number that it lost.
        changed: whether any byte differs.
    """

    path: str
    old_size: int
    new_size: int
    kept: int
    removed: int
    changed: bool


class Uncovered(NamedTuple):
    """The kernels or variables of one file that have no code for one device.

    Attributes:
        file: the file's name.
        device: the device's name.
        names: the mangled names.
    """

    file: str
    device: str
    names: tuple[str, ...]


class Outcome(NamedTuple):
    """The result of `prune`, `compress`, `decompress` or `edit`.

    Attributes:
        path: the input.
        output: where the result was written; None after a dry run.
        files: what became of the file; of a folder, those files that have device code.
        notes: what was not moved, not changed or not read, and why.
        uncovered: from `prune`, what has no code for one of the devices.
        unread: those of the notes that are about code which could not be read.
    """

    path: str
    output: str | None
    files: tuple[EditedFile, ...]
    notes: tuple[str, ...]
    uncovered: tuple[Uncovered, ...] = ()
    unread: tuple[str, ...] = ()

    @property
    def old_size(self) -> int:
        """The bytes of all `files` before."""
        return sum(one.old_size for one in self.files)

    @property
    def new_size(self) -> int:
        """The bytes of all `files` afterwards."""
        return sum(one.new_size for one in self.files)


def apply(
    path: StrPath,
    decide: Callable[[FatBinary], Changes],
    output: StrPath | None = None,
    *,
    in_place: bool = False,
    dry_run: bool = False,
    allow_empty: bool = False,
    spare_emptied: bool = False,
) -> Outcome:
    """Open `path`, ask `decide` once for the changes, and write the result.

    With `spare_emptied`, a file that would lose all its code stays whole if another keeps some,
    and so does a container that cannot be changed safely.
    """
    path, output = os.fspath(path), None if output is None else os.fspath(output)
    _check_request(path, output, in_place, dry_run)
    fat = scan.open(path)
    if any(format_of(container) is FILE_TABLE for container in fat.containers):
        raise UsageError("is a file table; change its rows or its files, and wrap it again").at(
            path
        )
    if not fat.images:
        first = next((f"{c.origin}: {c.unopened}" for c in fat.unopened), None)
        raise UsageError(first or f"{path}: holds no images")
    read_only.check(fat.root)
    unread = tuple(f"{one.origin}: left as it is: {one.unopened}" for one in fat.unopened)
    notes = list(unread)
    changes = read_only.sparing(fat.root, decide(fat), spare_emptied, notes)
    files = [one for one in _own_files(fat.root, changes, notes) if not read_only.reason(one)]
    libraries = [library for file in files for library in file.libraries()]
    notes += fixed.notes(libraries)
    libraries = [library for library in libraries if fixed.changeable(library)]
    changes = _without_lone_witnesses(libraries, changes, allow_empty)
    if not allow_empty:
        changes = _without_emptying(libraries, changes, spare_emptied, notes)
    if spare_emptied:
        changes = custody.sparing_held(files, changes, notes)
    notes += (note for library in libraries for note in _lost_kinds(library, changes))
    summaries, results = [], []
    for file in files:
        with within(file.origin):
            pieces = new_content(file, changes, notes)
        if file.images():
            summaries.append(_summary(file, changes, pieces))
        if pieces is not None:
            results.append(_result(file, changes, pieces))
    if dry_run:
        output = None
    elif output is None:
        publish.in_place(output := path, results)
    elif os.path.isdir(path):
        publish.as_folder(path, results, output)
    else:
        publish.as_file(path, results[0] if results else None, output)
    return Outcome(path, output, tuple(summaries), tuple(notes), unread=unread)


def _check_request(path: str, output: str | None, in_place: bool, dry_run: bool) -> None:
    if output is not None and in_place:
        raise UsageError("give either -o or --in-place, not both")
    if not (output or in_place or dry_run):
        raise UsageError("name the output with -o, or give --in-place or --dry-run")
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise UsageError("is no regular file or folder").at(path)
    if output is not None:
        publish.check_output(path, output)


def _own_files(root: File, changes: Changes, notes: list[str]) -> list[File]:
    """Return each file of a folder once, whatever its names, and none outside the folder."""
    if root.packaging is not Packaging.FOLDER:
        return [root]
    own: dict[publish.Inode, File] = {}
    inside = os.path.join(os.path.realpath(root.origin.file), "")
    for file in (member for member in root.members if member.data is not None):
        if not os.path.realpath(file.origin.file).startswith(inside):
            notes.append(f"{file.origin}: left as it is: the link leads out of the folder")
            continue
        first = own.setdefault(key := publish.inode(file.origin.file), file)
        if not any(image.index in changes.images for image in first.images()):
            own[key] = file
    return list(own.values())


def _without_lone_witnesses(
    libraries: Sequence[File], changes: Changes, allow_empty: bool
) -> Changes:
    """Return `changes` with the libraries emptied that would keep nothing but witnesses.

    Beside a library that keeps real code, an emptied one would pass `check`. So it stays whole, or
    with `allow_empty` keeps its witnesses.
    """
    kept = [{i.index for i in fixed.changeable(one) if changes.result(i)} for one in libraries]
    lone = [indices for indices in kept if indices <= changes.witnesses]
    if allow_empty and len(lone) < len(kept):
        return changes
    return changes._replace(images={**changes.images, **{n: None for own in lone for n in own}})


def _without_emptying(
    libraries: Sequence[File], changes: Changes, spare: bool, notes: list[str]
) -> Changes:
    emptied = [one for one in libraries if not any(map(changes.result, fixed.changeable(one)))]
    if not emptied:
        return changes
    bare = sum(any(format_of(c) is BARE_IMAGE for c in one.containers) for one in libraries)
    if not spare or len(emptied) + bare >= len(libraries):
        raise UsageError(
            f"would lose all its device code, which is for "
            f"{_targets(fixed.changeable(emptied[0]))}; give --allow-empty if that is meant"
        ).at(emptied[0].origin)
    notes += (
        f"{one.origin}: left as it is: it has no code for these devices, only for "
        f"{_targets(fixed.changeable(one))}; --allow-empty removes that"
        for one in emptied
    )
    spared = {image.index for one in emptied for image in one.images()}
    return changes._replace(images={n: i for n, i in changes.images.items() if n not in spared})


def _lost_kinds(library: File, changes: Changes) -> Iterator[str]:
    """Yield a note for each of SYCL, CUDA and HIP that a file loses while it keeps another."""
    images = fixed.changeable(library)
    kept = {image.kind for image in images if changes.result(image)}
    for kind in sorted({image.kind for image in images} - kept) if kept else ():
        targets = _targets([image for image in images if image.kind == kind])
        yield f"{library.origin}: keeps none of its {kind} code, which was for {targets}"


def _targets(images: Sequence[Image]) -> str:
    return ", ".join(dict.fromkeys(image.target for image in images))


def _summary(file: File, changes: Changes, pieces: Sequence[Piece] | None) -> EditedFile:
    results = list(map(changes.result, file.images()))
    size, removed = len(file.content), results.count(None)
    new_size = size if pieces is None else total_size(pieces)
    return EditedFile(
        file.origin.file, size, new_size, len(results) - removed, removed, pieces is not None
    )


def _result(file: File, changes: Changes, pieces: Sequence[Piece]) -> publish.Result:
    def check(written: str) -> None:
        kept = list(filter(None, map(changes.result, readback.own_images(FatBinary(file)))))
        with within(file.origin):
            readback.check(written, kept, len(FatBinary(file).unopened))

    return publish.Result(file.origin.file, pieces, check)
