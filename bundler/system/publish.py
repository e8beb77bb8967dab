"""Giving results their names, once all of them are written and checked."""

import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from ...formats.base.errors import UsageError
from ...formats.base.pieces import Piece
from .files import WholeFile, lies_in
from .output import refuse_to_replace, write_new
from .spread import spread
from .staging import Staging, all_or_nothing, blaming

Inode = tuple[int, int]


class Result(NamedTuple):
    """The new content of one input file, with the check that it must pass once it is written."""

    path: str  # the input's path
    pieces: Sequence[Piece]
    check: Callable[[str], None] | None = None  # raises if the file of this name is wrong


class Revision(NamedTuple):
    """All that changes in one input, which is a file or a folder."""

    path: str
    results: Sequence[Result]
    deleted: Sequence[str] = ()  # files of the folder; the symbolic links to them go too


class _Copy(NamedTuple):
    target: str
    source: str
    result: Result | None

    def cost(self) -> int:
        """Return the bytes to be handled. A result is written, and then read back."""
        return os.path.getsize(self.source) * (2 if self.result else 1)


def inode(path: str) -> Inode:
    """Return the device and inode numbers, which all the hard links of a file share."""
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    """Yield all under a folder but the folders, in order of name. No link is followed."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir(follow_symlinks=False):
            yield from _entries(entry.path)
        else:
            yield entry


def regular_files(folder: str) -> Iterator[str]:
    """Yield the paths of all regular files under a folder, in order of name. Links are skipped."""
    return (entry.path for entry in _entries(folder) if entry.is_file(follow_symlinks=False))


def names_gone(revision: Revision) -> set[str]:
    """Return the names that a revision deletes, with its links, below the folder's real path."""
    gone = set(map(own_name, revision.deleted))
    if not gone:
        return gone
    links = [one.path for one in _entries(os.path.realpath(revision.path)) if one.is_symlink()]
    targets = {
        link: own_name(os.path.join(os.path.dirname(link), os.readlink(link))) for link in links
    }
    while dangling := {link for link in targets.keys() - gone if targets[link] in gone}:
        gone |= dangling
    return gone


def own_name(path: str) -> str:
    """Return the real path of a name itself, which may be that of a symbolic link."""
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def _check_link(path: str) -> None:
    """Refuse to write through a symbolic link, unless it is a second name within one folder.

    What lies elsewhere may serve others too, as the cache of a package manager does.
    """
    link = str(PurePath(path))  # without a final slash, but with each `..`, which may follow a link
    if os.path.islink(link):
        target = os.path.realpath(link)
        if os.path.dirname(target) != os.path.dirname(own_name(link)):
            raise UsageError(
                f"is a symbolic link to {target}, which others may use too; "
                "name that path if it is meant, or write a new file with -o"
            ).at(path)


def check_output(path: str, output: str) -> None:
    """Raise a `UsageError` if the result for `path` could not be written as `output`.

    This is called before the work, which may be long.
    """
    if not os.path.isdir(os.path.dirname(os.path.realpath(output))):
        raise UsageError("its folder does not exist; make that first").at(output)
    if not os.path.isdir(path):
        if output.endswith(os.sep) or os.path.isdir(output):
            example = os.path.join(output, os.path.basename(path))
            raise UsageError(f"names a folder; name the new file, as in {example}").at(output)
        refuse_to_replace([output], [path])
        if os.path.exists(output) and not os.path.isfile(output):
            raise UsageError("the output must be a regular file, to be read back").at(output)
        if os.path.exists(output):
            _check_link(output)
    elif lies_in(output, path):
        raise UsageError("the output would lie in the input; choose another name").at(output)
    elif os.path.exists(output) and (not os.path.isdir(output) or os.listdir(output)):
        raise UsageError("exists; the output must be a new or empty folder").at(output)


def together(
    revisions: Callable[[Callable[[str], None]], Iterable[tuple[Revision, str | None]]],
) -> None:
    """Write each revision as its output, or with None over its input: all of them, or none.

    `revisions` is given a function that keeps other writers out of a folder until the end.
    """
    replaced: set[str] = set()

    def stage_all(staging: Staging) -> None:
        for revision, output in revisions(staging.lock):
            if output is None:
                replaced.update(_in_place(staging, revision))
                continue
            with blaming(output):
                target = staging.temporary_for(output)
                if os.path.isdir(revision.path):
                    _as_folder(revision, target)
                else:
                    _write(target, revision.path, next(iter(revision.results), None))

    all_or_nothing(stage_all)
    for folder in set(map(os.path.dirname, replaced)):
        _sync(folder)


def _as_folder(revision: Revision, output: str) -> None:
    """Write a copy of the folder, with the results in place of their inputs."""
    changed = {inode(result.path): result for result in revision.results}
    gone = {os.path.relpath(name, os.path.realpath(revision.path)) for name in names_gone(revision)}
    folders: list[tuple[str, str]] = []
    copies: dict[Inode, _Copy] = {}
    links: list[tuple[str, str]] = []

    def lay_out(folder: str, inside: str) -> None:
        """Make the folders and the symbolic links, and list the files."""
        os.mkdir(own := os.path.join(output, inside))
        for entry in list(os.scandir(folder)):
            name, target = os.path.join(inside, entry.name), os.path.join(own, entry.name)
            if name in gone:
                continue
            if entry.is_symlink():
                os.symlink(os.readlink(entry.path), target)
            elif entry.is_dir():
                lay_out(entry.path, name)
            elif not entry.is_file():
                why = "is no regular file, folder or link, and cannot be copied"
                raise UsageError(why).at(entry.path)
            elif (key := inode(entry.path)) in copies:
                links.append((copies[key].target, target))
            else:
                copies[key] = _Copy(target, entry.path, changed.get(key))
        folders.append((folder, own))

    lay_out(revision.path, "")
    spread(lambda copy: _write(*copy), list(copies.values()), _Copy.cost)
    for first, other in links:
        os.link(first, other)
    for source, target in folders:  # last, since one may be read-only
        shutil.copystat(source, target)


def _write(target: str, source: str, result: Result | None) -> None:
    """Write the result, or a copy of `source`, with the source's permissions.

    The new file belongs to whoever makes it, so it is never set-user-ID.
    """
    status = os.stat(source)
    write_new(target, result.pieces if result else [WholeFile(source)])
    if result:
        if result.check:
            result.check(target)
    else:
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))  # .pyc files rely on it
    os.chmod(target, status.st_mode & 0o777)


def _in_place(staging: Staging, revision: Revision) -> list[str]:
    """Stage the results over their inputs, and return the names that change.

    A program that has an old file mapped keeps running, since no byte of that changes.
    """
    if revision.results or revision.deleted:
        _check_link(revision.path)
    path, gone = os.path.realpath(revision.path), names_gone(revision)
    names: dict[Inode, list[str]] = {}
    for name in regular_files(path) if os.path.isdir(path) else [path]:
        names.setdefault(inode(name), []).append(name)
    for result in revision.results:
        if others := os.stat(result.path).st_nlink - len(names[inode(result.path)]):
            raise UsageError(
                f"{others} of its hard links would keep the old content; "
                "name a folder that holds them all, or write a new file with -o"
            ).at(result.path)
    replaced = sorted(gone)
    for name in replaced:
        staging.move(None, name, staging.temporary_in(os.path.dirname(name)))
    staged = []
    for result in revision.results:
        own = [name for name in names[inode(result.path)] if name not in gone]
        staged.append((result, list(map(staging.temporary_for, own))))
        replaced += own
    spread(lambda job: _stage(*job), staged, lambda job: os.path.getsize(job[0].path))
    return replaced


def _stage(result: Result, temporaries: Sequence[str]) -> None:
    first, *others = temporaries
    old = os.stat(result.path)
    with blaming(result.path):
        _write(first, result.path, result)
        new = os.stat(first)
        try:
            if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
                os.chown(first, old.st_uid, old.st_gid)
            _copy_attributes(result.path, first)
        except PermissionError:
            raise UsageError("its owner or attributes cannot be kept; write a new file with -o").at(
                result.path
            ) from None
        os.chmod(first, stat.S_IMODE(old.st_mode))
        _sync(first)
        for other in others:
            os.link(first, other)


def _copy_attributes(source: str, target: str) -> None:
    """Copy the extended attributes: access lists, capabilities and labels."""
    try:
        names = os.listxattr(source) if hasattr(os, "listxattr") else []
    except OSError:  # the file system has none
        return
    # The user's attributes need a writable file, so they precede the system's access list.
    os.chmod(target, stat.S_IRUSR | stat.S_IWUSR)
    for name in sorted(names, reverse=True):
        os.setxattr(target, name, os.getxattr(source, name))


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
