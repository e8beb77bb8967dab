"""Giving results their names, once all of them are written and checked."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ...formats.base.errors import UsageError
from ...formats.base.pieces import Piece
from .files import WholeFile
from .output import refuse_to_replace, write_new
from .staging import Staging, all_or_nothing, blaming

Inode = tuple[int, int]


class Result(NamedTuple):
    """The new content of one input file, with the check that it must pass once it is written."""

    path: str  # the input's path
    pieces: Sequence[Piece]
    check: Callable[[str], None]  # raises if the file of this name is wrong


def inode(path: str) -> Inode:
    """Return the device and inode numbers, which all the hard links of a file share."""
    status = os.stat(path)
    return status.st_dev, status.st_ino


def regular_files(folder: str) -> Iterator[str]:
    """Yield the paths of all regular files under a folder, in order of name. Links are skipped."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir(follow_symlinks=False):
            yield from regular_files(entry.path)
        elif entry.is_file(follow_symlinks=False):
            yield entry.path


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
    elif os.path.join(os.path.realpath(output), "").startswith(
        os.path.join(os.path.realpath(path), "")
    ):
        raise UsageError("the output would lie in the input; choose another name").at(output)
    elif os.path.exists(output) and (not os.path.isdir(output) or os.listdir(output)):
        raise UsageError("exists; the output must be a new or empty folder").at(output)


def as_file(path: str, result: Result | None, output: str) -> None:
    """Write the result as `output`, or with None, a copy of `path`."""
    with blaming(output):
        all_or_nothing(lambda staging: _write(staging.temporary_for(output), path, result))


def as_folder(folder: str, results: Sequence[Result], output: str) -> None:
    """Write a copy of `folder` as `output`, with the results in place of their inputs."""
    changed = {inode(result.path): result for result in results}
    written: dict[Inode, str] = {}

    def copy(source: str, target: str) -> None:
        if not os.path.isfile(source):
            raise UsageError("is no regular file, folder or link, and cannot be copied").at(source)
        key = inode(source)
        if key in written:
            os.link(written[key], target)
        else:
            _write(target, source, changed.get(key))
            written[key] = target

    with blaming(output):
        all_or_nothing(lambda staging: _copy_tree(folder, staging.temporary_for(output), copy))


def _copy_tree(source: str, target: str, copy: Callable[[str, str], None]) -> None:
    """Copy a folder, each file by `copy`. Unlike `shutil.copytree`, stop at the first failure."""
    os.mkdir(target)
    for entry in list(os.scandir(source)):
        path = os.path.join(target, entry.name)
        if entry.is_symlink():
            os.symlink(os.readlink(entry.path), path)
        elif entry.is_dir():
            _copy_tree(entry.path, path, copy)
        else:
            copy(entry.path, path)
    shutil.copystat(source, target)


def _write(target: str, source: str, result: Result | None) -> None:
    """Write the result, or a copy of `source`, with the source's permissions.

    The new file belongs to whoever makes it, so it is never set-user-ID.
    """
    status = os.stat(source)
    write_new(target, result.pieces if result else [WholeFile(source)])
    if result:
        result.check(target)
    else:
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))  # .pyc files rely on it
    os.chmod(target, status.st_mode & 0o777)


def in_place(path: str, results: Sequence[Result]) -> None:
    """Replace the inputs by the results, all or none.

    A program that has an old file mapped keeps running, since no byte of that changes.
    """
    names: dict[Inode, list[str]] = {}
    for name in regular_files(path) if os.path.isdir(path) else [os.path.realpath(path)]:
        names.setdefault(inode(name), []).append(name)
    for result in results:
        if others := os.stat(result.path).st_nlink - len(names[inode(result.path)]):
            raise UsageError(
                f"{others} of its hard links would keep the old content; "
                "name a folder that holds them all, or write a new file with -o"
            ).at(result.path)
    staged = [(result, names[inode(result.path)]) for result in results]

    def stage_all(staging: Staging) -> None:
        for result, own in staged:
            _stage(staging, result, own)

    all_or_nothing(stage_all)
    for folder in {os.path.dirname(name) for _, own in staged for name in own}:
        _sync(folder)


def _stage(staging: Staging, result: Result, names: Sequence[str]) -> None:
    first, *others = map(staging.temporary_for, names)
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
