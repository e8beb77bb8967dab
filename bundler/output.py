"""Putting pieces on disk. A failure leaves the inputs and any earlier output as they were."""

import errno
import os
import stat
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress

from ..formats.errors import UsageError
from ..formats.pieces import Piece, chunks_of, total_size
from ..formats.region import Region
from .files import WholeFile
from .payload import Payload
from .threads import in_order

_RESERVE_FROM = 1 << 20
_LARGE = 1 << 17
_EXISTING = os.O_WRONLY | getattr(os, "O_BINARY", 0)
_NEW = _EXISTING | os.O_CREAT | os.O_EXCL


def write_file(path: str, pieces: Sequence[Piece], inputs: Iterable[str] = ()) -> None:
    """Replace `path` atomically, unless it is one of the files `inputs`."""
    with blaming(path):
        if os.path.exists(path) and not os.path.isfile(path):
            _write(path, _EXISTING, pieces)  # a pipe or a device, which must stay what it is
            return
        refuse_to_replace([path], inputs)
        final = os.path.realpath(path)
        temporary = temporary_in(os.path.dirname(final))
        try:
            _write(temporary, _NEW, pieces)
            os.replace(temporary, final)
        except BaseException:
            with suppress(OSError):
                os.unlink(temporary)
            raise


def write_new(path: str, pieces: Sequence[Piece]) -> None:
    """For a caller that gives the file its final name and mode itself."""
    _write(path, _NEW, pieces, mode=0o600)


def write_folder(path: str, files: Iterable[tuple[str, Piece]], inputs: Iterable[str] = ()) -> None:
    """The files appear in `path`, in order, once all are written. Others there are left alone."""
    import shutil

    final = parent = os.path.realpath(path)
    while not os.path.exists(parent):
        parent = os.path.dirname(parent)
    staging = temporary_in(parent)
    try:
        with blaming(path):
            os.mkdir(staging)
            names = _write_each(staging, files)
            if parent != final:
                os.makedirs(os.path.dirname(final), exist_ok=True)
                try:
                    os.rename(staging, final)
                    return
                except OSError:
                    if not os.path.isdir(final):  # else another writer was first
                        raise
            refuse_to_replace([os.path.join(path, name) for name in names], inputs)
            with _undisturbed(final):
                for name in names:
                    os.replace(os.path.join(staging, name), os.path.join(final, name))
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def _undisturbed(folder: str) -> Iterator[None]:
    """Neither Ctrl-C nor a second writer may leave a mix of two sets of files."""
    import signal

    if not hasattr(signal, "pthread_sigmask"):  # Windows, which cannot lock a folder either
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    with ExitStack() as stack:
        stack.callback(os.close, descriptor)
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
        stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def write_programs(folder: str, scripts: Mapping[str, bytes]) -> None:
    write_folder(folder, scripts.items())
    for path in (os.path.join(folder, name) for name in scripts):
        mode = os.stat(path).st_mode
        os.chmod(path, mode | (mode & 0o444) >> 2)  # executable for whoever may read it


def _write_each(folder: str, files: Iterable[tuple[str, Piece]]) -> list[str]:
    """Large files are unpacked and written on all cores, as neither holds Python's lock."""
    names: list[str] = []
    lanes: dict[Hashable, list[tuple[str, Piece]]] = {}
    for name, content in files:
        names.append(name)
        path = f"{folder}{os.sep}{name}"
        packing = content.packing if isinstance(content, Payload) else None
        lane = packing and packing.lane
        stays_put = isinstance(content, Region) and isinstance(content.buffer, bytes)
        if lane is None and (isinstance(content, bytes) or stays_put or content.size < _LARGE):
            _write(path, _NEW, [content], reserve=False)
        else:
            lanes.setdefault(lane or path, []).append((path, content))
    if lanes:
        list(in_order(_write_lane, lanes.values()))
    return names


def _write_lane(files: Iterable[tuple[str, Piece]]) -> None:
    for path, content in files:
        _write(path, _NEW, [content], reserve=not isinstance(content, Payload))


def temporary_in(folder: str) -> str:
    return os.path.join(folder, f".offbin-{os.urandom(8).hex()}.tmp")


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Report a failed write under the name that the user gave, not under a temporary one."""
    try:
        yield
    except OSError as error:
        if error.filename is None or ".offbin-" in str(error.filename):
            raise OSError(error.errno, error.strerror, path) from None
        raise


def refuse_to_replace(outputs: Iterable[str], inputs: Iterable[str]) -> None:
    existing = {}
    for path in outputs:
        with suppress(FileNotFoundError):
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), path)
            existing[status.st_dev, status.st_ino] = path
    for path in set(inputs) if existing else ():
        try:
            status = os.stat(path)
        except FileNotFoundError:
            continue
        if output := existing.get((status.st_dev, status.st_ino)):
            raise UsageError(f"{output}: the output would replace an input; choose another name")


def _write(
    path: str, flags: int, pieces: Sequence[Piece], reserve: bool = True, mode: int = 0o666
) -> None:
    """Python's own file objects cost more than the writing, on thousands of small files."""
    descriptor = os.open(path, flags, mode)
    try:
        if reserve and flags == _NEW:
            _reserve(descriptor, total_size(pieces))
        for piece in pieces:
            if isinstance(piece, WholeFile) and _copy_in_kernel(piece, descriptor):
                continue
            for chunk in chunks_of(piece):
                while chunk:
                    chunk = memoryview(chunk)[os.write(descriptor, chunk) :]
    finally:
        os.close(descriptor)


def _reserve(descriptor: int, size: int) -> None:
    """Writes go faster, and ext4 does not flush the file when it is renamed over another."""
    if size >= _RESERVE_FROM and hasattr(os, "posix_fallocate"):
        with suppress(OSError):  # a real lack of space fails the writes too
            os.posix_fallocate(descriptor, 0, size)


def _copy_in_kernel(source: WholeFile, output: int) -> bool:
    """False, with nothing written, where the system or the two file systems cannot."""
    if not hasattr(os, "copy_file_range"):
        return False
    descriptor, left = source.open(), source.size
    try:
        while left:
            copied = os.copy_file_range(descriptor, output, left)
            if not copied:
                raise source.changed()
            left -= copied
    except OSError:
        if left < source.size:
            raise
        return False
    finally:
        os.close(descriptor)
    return True
