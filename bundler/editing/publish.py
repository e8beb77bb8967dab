"""Giving results their names, once all of them are written and checked."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ...formats.errors import UsageError
from ...formats.pieces import Piece
from ..files import WholeFile
from ..output import blaming, refuse_to_replace, temporary_in, write_new

Inode = tuple[int, int]


class Result(NamedTuple):
    path: str  # of the input
    pieces: Sequence[Piece]
    check: Callable[[str], None]  # raises if the file of this name is wrong


def inode(path: str) -> Inode:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def regular_files(folder: str) -> Iterator[str]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir(follow_symlinks=False):
            yield from regular_files(entry.path)
        elif entry.is_file(follow_symlinks=False):
            yield entry.path


def check_output(path: str, output: str) -> None:
    """Before the work, which may be long."""
    if not os.path.isdir(os.path.dirname(os.path.realpath(output))):
        raise UsageError(f"{output}: its folder does not exist; make that first")
    if not os.path.isdir(path):
        if output.endswith(os.sep) or os.path.isdir(output):
            example = os.path.join(output, os.path.basename(path))
            raise UsageError(f"{output}: names a folder; name the new file, as in {example}")
        refuse_to_replace([output], [path])
        if os.path.exists(output) and not os.path.isfile(output):
            raise UsageError(f"{output}: the output must be a regular file, to be read back")
    elif os.path.join(os.path.realpath(output), "").startswith(
        os.path.join(os.path.realpath(path), "")
    ):
        raise UsageError(f"{output}: the output would lie in the input; choose another name")
    elif os.path.exists(output) and (not os.path.isdir(output) or os.listdir(output)):
        raise UsageError(f"{output}: exists; the output must be a new or empty folder")


def as_file(path: str, result: Result | None, output: str) -> None:
    final = os.path.realpath(output)
    temporary = temporary_in(os.path.dirname(final))
    try:
        with blaming(output):
            _write(temporary, path, result)
            os.replace(temporary, final)
    finally:
        with suppress(OSError):
            os.unlink(temporary)


def as_folder(folder: str, results: Sequence[Result], output: str) -> None:
    final = os.path.realpath(output)
    staging = temporary_in(os.path.dirname(final))
    changed = {inode(result.path): result for result in results}
    written: dict[Inode, str] = {}

    def copy(source: str, target: str) -> None:
        if not os.path.isfile(source):
            raise UsageError(f"{source}: is no regular file, folder or link, and cannot be copied")
        key = inode(source)
        if key in written:
            os.link(written[key], target)
        else:
            _write(target, source, changed.get(key))
            written[key] = target

    try:
        with blaming(output):
            _copy_tree(folder, staging, copy)
            os.rename(staging, final)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _copy_tree(source: str, target: str, copy: Callable[[str, str], None]) -> None:
    """`shutil.copytree` would go on after a failure, and report all of them as one."""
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
    """A copy belongs to whoever makes it, so it is not set-user-ID."""
    status = os.stat(source)
    write_new(target, result.pieces if result else [WholeFile(source)])
    if result:
        result.check(target)
    else:
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))  # .pyc files rely on it
    os.chmod(target, status.st_mode & 0o777)


def in_place(path: str, results: Sequence[Result]) -> None:
    """A program that has the old file mapped keeps running, since no byte of it changes."""
    names: dict[Inode, list[str]] = {}
    for name in regular_files(path) if os.path.isdir(path) else [os.path.realpath(path)]:
        names.setdefault(inode(name), []).append(name)
    for result in results:
        if others := os.stat(result.path).st_nlink - len(names[inode(result.path)]):
            raise UsageError(
                f"{result.path}: {others} of its hard links would keep the old content; "
                "name a folder that holds them all, or write a new file with -o"
            )
    staged: dict[str, str] = {}
    try:
        for result in results:
            _stage(result, names[inode(result.path)], staged)
        for name, temporary in staged.items():
            with blaming(name):
                os.replace(temporary, name)
        for folder in {os.path.dirname(name) for name in staged}:
            _sync(folder)
    finally:
        for temporary in staged.values():
            with suppress(OSError):
                os.unlink(temporary)


def _stage(result: Result, names: Sequence[str], staged: dict[str, str]) -> None:
    staged |= {name: temporary_in(os.path.dirname(name)) for name in names}
    first, *others = (staged[name] for name in names)
    old = os.stat(result.path)
    with blaming(result.path):
        _write(first, result.path, result)
        new = os.stat(first)
        try:
            if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
                os.chown(first, old.st_uid, old.st_gid)
            _copy_attributes(result.path, first)
        except PermissionError:
            raise UsageError(
                f"{result.path}: its owner or attributes cannot be kept; write a new file with -o"
            ) from None
        os.chmod(first, stat.S_IMODE(old.st_mode))
        _sync(first)
        for other in others:
            os.link(first, other)


def _copy_attributes(source: str, target: str) -> None:
    """Access lists, capabilities and labels."""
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
