"""Bytes that are made on the way and needed again, kept out of memory where they are many."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import IO, NamedTuple, Self

from ...formats.base.region import Region
from .files import TEMPORARY_PREFIX
from .mapping import MappedFile

SMALL = 1 << 20
_SHELF_IN_MEMORY = _BOARD_SIZE = 32 << 20


@contextmanager
def _blaming_the_disk() -> Iterator[None]:
    """Report a failed write under the name of the folder, which the user can choose."""
    try:
        yield
    except OSError as error:
        if error.filename is not None:
            raise
        import tempfile

        cause = f"{error.strerror}; TMPDIR names the folder for temporary files"
        raise OSError(error.errno, cause, tempfile.gettempdir()) from None


def _temporary_file() -> IO[bytes]:
    import tempfile

    return tempfile.TemporaryFile()


def spooled(chunks: Iterable[bytes | memoryview]) -> Region:
    """Return the chunks as one region: in memory if it is small, and else in a temporary file.

    The file has no name, and goes when the region does.
    """
    rest, head = iter(chunks), bytearray()
    for chunk in rest:
        head += chunk
        if len(head) > SMALL:
            break
    else:
        return Region(bytes(head))
    with _blaming_the_disk(), _temporary_file() as file:
        file.write(head)
        file.writelines(rest)
        file.flush()
        return Region(MappedFile(file.fileno(), file.tell(), None))


def spooled_each(parts: Iterable[Iterable[bytes | memoryview]]) -> list[Region]:
    """Return a region for each part, as `spooled` does. All share one temporary file."""
    ends = [0]

    def chunks() -> Iterator[bytes | memoryview]:
        for part in parts:
            ends.append(ends[-1])
            for chunk in part:
                ends[-1] += len(chunk)
                yield chunk

    whole = spooled(chunks())
    return [whole.slice(start, end - start, "part") for start, end in pairwise(ends)]


class Mark(NamedTuple):
    """How full a shelf is."""

    in_memory: int = 0
    board: Region | None = None  # the temporary file that is being filled
    used: int = 0


class Shelf:
    """Room for any number of small regions: the first in memory, the rest in temporary files.

    Many share one file and one mapping, since a process may have only so many of either.
    """

    def __init__(self) -> None:
        self._mark = Mark()
        self._file: IO[bytes] | None = None

    def keep(self, data: Region) -> Region:
        """Return the same bytes, moved to a file if they are in memory and too many others are."""
        in_memory, board, used = self._mark
        if not isinstance(data.buffer, bytes):
            return data
        if in_memory + len(data) <= _SHELF_IN_MEMORY:
            self._mark = Mark(in_memory + len(data), board, used)
            return data
        with _blaming_the_disk():
            if self._file is None or board is None or used + len(data) > len(board):
                self.close()
                self._file, size = _temporary_file(), max(_BOARD_SIZE, len(data))
                self._file.truncate(size)  # it takes no room until it is written
                board, used = Region(MappedFile(self._file.fileno(), size, None)), 0
            self._file.seek(used)
            self._file.write(data.view())
            self._file.flush()
        self._mark = Mark(in_memory, board, used + len(data))
        return board.slice(used, len(data), "member")

    def mark(self) -> Mark:
        """Return how full the shelf is now, for `give_back`."""
        return self._mark

    def give_back(self, mark: Mark) -> None:
        """Free all that was kept since `mark`. Those regions must not be read again."""
        board = self._mark.board
        self._mark = mark if mark.board is board else Mark(mark.in_memory, board, 0)

    def close(self) -> None:
        """Close the file that is being filled. The regions stay valid."""
        file, self._file = self._file, None
        if file:
            with _blaming_the_disk():
                file.close()


class Receipt(NamedTuple):
    """Where in a `Depot` some bytes lie."""

    process: int
    start: int
    size: int


class Depot:
    """Temporary files, by which forked workers hand any number of bytes to their parent.

    A worker calls `put` and then `flush`. Once all have ended, the parent calls `take`.
    """

    def __enter__(self) -> Self:
        import tempfile

        self._folder = tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX)
        self._file: IO[bytes] | None = None
        self._taken: dict[int, Region] = {}
        return self

    def __exit__(self, *_: object) -> None:
        with self._folder:
            self.flush()

    def _path(self, process: int) -> str:
        return os.path.join(self._folder.name, str(process))

    def put(self, chunks: Iterable[bytes | memoryview]) -> Receipt:
        """Store the bytes in this process's file."""
        with _blaming_the_disk():
            self._file = self._file or open(self._path(os.getpid()), "ab")  # noqa: SIM115
            start = self._file.tell()
            self._file.writelines(chunks)
            return Receipt(os.getpid(), start, self._file.tell() - start)

    def flush(self) -> None:
        """Finish writing what was put."""
        file, self._file = self._file, None
        if file:
            with _blaming_the_disk():
                file.close()

    def take(self, receipt: Receipt) -> Region:
        """Return the bytes. They outlast the depot."""
        process, start, size = receipt
        if process not in self._taken:
            with open(self._path(process), "rb") as file:
                length = os.fstat(file.fileno()).st_size
                whole = MappedFile(file.fileno(), length, None) if length else b""
            self._taken[process] = Region(whole)
        return self._taken[process].slice(start, size, "new content")
