"""Putting pieces on disk. A failure leaves the inputs and any earlier output as they were."""

import errno
import os
import stat
import sys
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from ...formats.base.errors import UsageError
from ...formats.base.pieces import Piece, chunks_of, total_size
from ...formats.base.region import Region
from .files import STANDARD_STREAM, WholeFile
from .mapping import changed
from .staging import Staging, all_or_nothing, blaming
from .threads import in_order

Files = Iterable[tuple[str, Piece]]  # each one's name and content
FileWriter = Callable[[Files], list[str]]  # returns the names

_THREADED_FROM = 8 << 20
# The nanoseconds within the millisecond of a marked file's time of modification.
_MILLISECOND, _MARK = 1_000_000, 65_500
_RESERVE_FROM = 1 << 20
_MAX_CLAIM = 64 << 20  # the most that is reserved for content not yet unpacked
_LARGE = 1 << 17
_JOINED, _JOINED_FROM = 1 << 20, 64  # bytes in one write; pieces in a file
_EXISTING = os.O_WRONLY | getattr(os, "O_BINARY", 0)
_NEW = _EXISTING | os.O_CREAT | os.O_EXCL


def write_file(path: str, pieces: Sequence[Piece], inputs: Iterable[str] = ()) -> None:
    """Replace `path` atomically, unless it is one of the files `inputs`."""
    all_or_nothing(lambda staging: _stage(staging, path, pieces, inputs))


def write_output(path: str, pieces: Sequence[Piece], inputs: Iterable[str] = ()) -> None:
    """Write the output of one of LLVM's tools, to which `-` means standard output."""
    write_outputs([(path, pieces)], inputs)


def write_outputs(
    outputs: Sequence[tuple[str, Sequence[Piece]]], inputs: Iterable[str] = ()
) -> None:
    """Write several outputs as `write_output` does, all or none."""
    pieces, read = [piece for _, some in outputs for piece in some], list(inputs)
    # Entries of one compressed stream are best read in order, and a stream takes them so.
    side_by_side = (
        len(outputs) > 1
        and not any(path == STANDARD_STREAM or _is_stream(path) for path, _ in outputs)
        and len({path for path, _ in outputs}) == len(outputs)
        and not any(map(_is_unpacked, pieces))
        and total_size(pieces) >= _THREADED_FROM
    )

    def write_all(staging: Staging) -> None:
        def write(output: tuple[str, Sequence[Piece]]) -> None:
            path, content = output
            if path != STANDARD_STREAM:
                _stage(staging, path, content, read)
                return
            for piece in content:
                sys.stdout.buffer.writelines(chunks_of(piece))

        list(in_order(write, outputs) if side_by_side else map(write, outputs))

    all_or_nothing(write_all)


def _is_stream(path: str) -> bool:
    """Return whether the path is a pipe or a device, which must be written to and not replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


def _stage(staging: Staging, path: str, pieces: Sequence[Piece], inputs: Iterable[str]) -> None:
    with blaming(path):
        if _is_stream(path):
            _write(path, _EXISTING, pieces)
        else:
            refuse_to_replace([path], inputs)
            _write(staging.temporary_for(path), _NEW, pieces)


def write_new(path: str, pieces: Sequence[Piece]) -> None:
    """Write a staged file, to which the caller gives its mode."""
    _write(path, _NEW, pieces, mode=0o600)


def write_folder(path: str, files: Files, inputs: Iterable[str] = (), mode: int = 0o666) -> None:
    """Make the files appear in the folder `path`, in order, once all are written."""
    fill_folder(path, lambda write: write(files), inputs, mode)


def fill_folder(
    path: str,
    fill: Callable[[FileWriter], list[str]],
    inputs: Iterable[str] = (),
    mode: int = 0o666,
    outdated: Callable[[Sequence[str]], Sequence[str]] | None = None,
) -> None:
    """Do what `write_folder` does, for files that `fill` writes in any number of steps.

    `fill` is given the writer, which a forked process may use too, and returns all the names.
    `outdated` is given those, and returns the names of other files there, which then go. With it,
    the new files are marked for `is_marked`.
    """
    final = parent = os.path.realpath(path)
    while not os.path.exists(parent):
        parent = os.path.dirname(parent)
    now = time.time_ns()
    marked = now - now % _MILLISECOND + _MARK if outdated else None

    def stage(staging: Staging) -> None:
        folder = staging.temporary_in(parent)
        os.mkdir(folder)
        names = fill(partial(_write_each, folder, mode, marked))
        if parent != final:
            os.makedirs(os.path.dirname(final), exist_ok=True)
            try:
                os.rename(folder, final)  # one step, which needs no undoing
                return
            except OSError:
                if not os.path.isdir(final):  # else another writer was first
                    raise
        staging.lock(final)
        gone = outdated(names) if outdated else ()
        refuse_to_replace([os.path.join(path, name) for name in (*gone, *names)], inputs)
        old = staging.temporary_in(final)
        os.mkdir(old)
        for name in gone:
            staging.move(None, os.path.join(path, name), os.path.join(old, name))
        for name in names:
            staging.move(*(os.path.join(place, name) for place in (folder, path, old)))

    with blaming(path):
        all_or_nothing(stage)


def is_marked(path: str) -> bool:
    """Return whether `fill_folder` marked this file, and nothing has written to it since.

    The mark is in the last digits of its time of modification. Unlike a checksum, that costs no
    pass over the content. A file system with coarse times loses it, which errs on the safe side.
    """
    return os.lstat(path).st_mtime_ns % _MILLISECOND == _MARK


def write_programs(folder: str, scripts: Mapping[str, bytes]) -> None:
    """Write executable files into `folder`."""
    write_folder(folder, scripts.items(), mode=0o777)


def _write_each(folder: str, mode: int, modified: int | None, files: Files) -> list[str]:
    """Write the files into `folder`, and return their names.

    Large files are unpacked and written on all cores, as neither step holds Python's lock.
    """
    names: list[str] = []
    lanes: dict[Hashable, list[tuple[str, Piece]]] = {}
    for name, content in files:
        names.append(name)
        path = f"{folder}{os.sep}{name}"
        lane = _shared_stream(content)
        stays_put = isinstance(content, Region) and isinstance(content.buffer, bytes)
        is_small = isinstance(content, bytes) or stays_put or content.size < _LARGE
        if is_small and not _is_unpacked(content):
            _write(path, _NEW, [content], False, mode, modified)
        else:  # the small ones share a lane, as each is mostly Python's work
            lanes.setdefault(lane or (folder if is_small else path), []).append((path, content))

    def write_lane(lane: Iterable[tuple[str, Piece]]) -> None:
        for path, content in lane:
            _write(path, _NEW, [content], True, mode, modified)

    runs = lanes.values()
    list(in_order(write_lane, runs, lead=len(runs)) if len(runs) > 1 else map(write_lane, runs))
    return names


def refuse_to_replace(outputs: Iterable[str], inputs: Iterable[str]) -> None:
    """Raise if an output is a folder, or is one of the inputs under any name."""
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
            raise UsageError("the output would replace an input; choose another name").at(output)


def _write(
    path: str,
    flags: int,
    pieces: Sequence[Piece],
    reserve: bool = True,
    mode: int = 0o666,
    modified: int | None = None,
) -> None:
    """Write the pieces to one file, by system calls: file objects are slow on many small files."""
    descriptor = os.open(path, flags, mode)
    try:
        is_reserved = reserve and flags == _NEW and _reserve(descriptor, pieces)
        for piece in _joined(pieces) if len(pieces) >= _JOINED_FROM else pieces:
            if not (isinstance(piece, WholeFile) and _copy_in_kernel(piece, descriptor)):
                _write_piece(piece, descriptor)
        if is_reserved:  # a size that is claimed may include padding
            os.ftruncate(descriptor, os.lseek(descriptor, 0, os.SEEK_CUR))
        if modified:
            os.utime(descriptor if os.utime in os.supports_fd else path, ns=(modified, modified))
    finally:
        os.close(descriptor)


def _joined(pieces: Sequence[Piece]) -> Iterator[Piece | memoryview]:
    """Yield the pieces with the small ones joined. The kernel takes large writes twice as fast.

    The joined ones share one buffer, so each must be written before the next is asked for.
    """
    buffer, used = memoryview(bytearray(_JOINED)), 0
    for piece in pieces:
        size = len(piece) if isinstance(piece, bytes) else piece.size
        stays_apart = size > _JOINED or not isinstance(piece, bytes | Region | WholeFile)
        if stays_apart or used + size > _JOINED:
            yield buffer[:used]
            used = 0
        if stays_apart:
            yield piece
        elif isinstance(piece, WholeFile):
            piece.read_into(buffer[used : used + size])
            used += size
        else:
            for chunk in chunks_of(piece):
                buffer[used : used + len(chunk)] = chunk
                used += len(chunk)
    yield buffer[:used]


def _write_piece(piece: Piece | memoryview, descriptor: int) -> None:
    try:
        for chunk in _chunks(piece):
            while chunk and (written := os.write(descriptor, chunk)) < len(chunk):
                chunk = memoryview(chunk)[written:]
    except OSError:
        if isinstance(piece, Region):
            piece.check()  # the pages of a file that has shrunk are a "bad address"
        raise


def _chunks(piece: Piece | memoryview) -> Iterable[bytes | memoryview]:
    if isinstance(piece, Region):
        return piece.views()
    return [piece] if isinstance(piece, (bytes, memoryview)) else piece.chunks()


def _reserve(descriptor: int, pieces: Sequence[Piece]) -> bool:
    """Allocate a large file's space at once, and return whether that was tried.

    Writes then go faster, and ext4 does not flush the file when it is renamed over another.
    """
    match pieces:
        case [piece] if not isinstance(piece, bytes) and _is_unpacked(piece):
            size = min(piece.size, _MAX_CLAIM)
        case _:
            size = total_size(pieces)
    if size < _RESERVE_FROM or not hasattr(os, "posix_fallocate"):
        return False
    with suppress(OSError):  # a real lack of space fails the writes too
        os.posix_fallocate(descriptor, 0, size)
    return True


def _copy_in_kernel(source: WholeFile, output: int) -> bool:
    """Have the kernel copy the file. Return False, with nothing written, if it cannot."""
    if not hasattr(os, "copy_file_range"):
        return False
    left = source.size
    with source.stamp.reopened() as descriptor:
        try:
            while left:
                copied = os.copy_file_range(descriptor, output, left)
                if not copied:
                    raise changed(source.path)
                left -= copied
        except OSError:
            if left < source.size:
                raise
            return False
        source.stamp.check(descriptor)
    return True


def _is_unpacked(piece: Piece) -> bool:
    """Return whether the piece is unpacked as it is written, so that its size is only a claim."""
    return not isinstance(piece, bytes) and piece.lane is not None


def _shared_stream(piece: Piece) -> Hashable:
    """Return the compressed stream that the piece shares with others, or None."""
    lane: object = None if isinstance(piece, bytes) else piece.lane
    return None if lane is piece else lane
