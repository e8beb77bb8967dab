"""The entries of a tar file, read forwards by `tarfile`, which is kept from ending in silence."""

import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..base.errors import FormatError, UnsupportedError
from . import is_tar
from .stream import Entry, EntryKind, Stream

# Long names, attributes and the map of a sparse file, which `tarfile` reads whole.
_MAX_HEADER, _MAX_HEADERS = 128 << 10, 4 << 20
_MAX_PADDING = 1 << 20  # the last record is filled with zeros; GNU tar's are of 10 KiB
_SPARSE_PIECE = 64 << 10
_DAMAGE = (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError)
_KINDS = {
    tarfile.DIRTYPE: EntryKind.FOLDER,
    tarfile.SYMTYPE: EntryKind.SYMBOLIC_LINK,
    tarfile.LNKTYPE: EntryKind.HARD_LINK,
}


class _File:
    """A stream as the file that `tarfile` wants, with a limit on the headers of one entry."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self.seek = stream.skip_to
        self.room = _MAX_HEADERS

    def tell(self) -> int:
        return self._stream.position

    def read(self, size: int) -> bytes:
        self.room -= size
        if not 0 <= size <= _MAX_HEADER or self.room < 0:
            raise UnsupportedError(f"the tar headers at {self.tell():#x} are too large")
        return self._stream.read(size)


class _StrictInfo(tarfile.TarInfo):
    """A header whose damage is an error. `tarfile` takes it for the end of the file."""

    __slots__ = ()

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.InvalidHeaderError as error:  # type: ignore[attr-defined]
            raise tarfile.ReadError(error) from None


def entries(stream: Stream, is_whole: bool = False) -> Iterator[Entry]:
    """Yield the entries, up to the mark that ends them.

    A file that `is_whole` by some other proof may lack that mark, as the layers of umoci do.
    """
    if is_whole and stream.at_end():
        return
    file: Any = _File(stream)
    with _reporting(stream):
        archive: Any = tarfile.TarFile(fileobj=file, tarinfo=_StrictInfo, encoding="utf-8")
        while info := archive.next():
            archive.members.clear()
            if info.size < 0:
                raise ValueError("a negative size")
            yield (entry := _entry(archive, info, stream))
            if is_whole and entry.offset is not None:
                stream.skip_to(entry.offset + entry.size)
            padding = archive.offset - stream.position
            if is_whole and padding < tarfile.BLOCKSIZE and not stream.peek(padding + 1)[padding:]:
                return
            stream.skip_to(archive.offset)
            file.room = _MAX_HEADERS
    # Zeros in the place of a header look like the end, but the true end has two such blocks.
    if stream.peek(tarfile.BLOCKSIZE).strip(b"\0"):
        raise FormatError(f"damaged tar file: the header before {stream.position:#x} is blank")
    _check_last(stream)


def _check_last(stream: Stream) -> None:
    """Refuse tar files that were joined by `cat`. `tar` passes over the later ones in silence."""
    padding = stream.peek(_MAX_PADDING + tarfile.BLOCKSIZE)
    if is_tar(padding.lstrip(b"\0")):
        raise UnsupportedError("another tar file follows the end of the first; name each alone")


def _entry(archive: Any, info: tarfile.TarInfo, stream: Stream) -> Entry:
    if info.type in _KINDS:
        return Entry(info.name, _KINDS[info.type], info.linkname)
    if info.isdev():
        return Entry(info.name, EntryKind.FILE)
    if info.issparse():
        stored = max(archive.offset - info.offset_data, 0)
        return Entry(info.name, EntryKind.FILE, "", stored, _sparse(archive, info, stream))
    return Entry(info.name, EntryKind.FILE, "", info.size, stream.take(info.size), info.offset_data)


def _sparse(archive: Any, info: tarfile.TarInfo, stream: Stream) -> Iterator[bytes | memoryview]:
    """Yield a sparse file's content, with zeros in its holes."""
    with _reporting(stream):
        archive.fileobj.room = info.size
        yield from iter(partial(archive.extractfile(info).raw.read, _SPARSE_PIECE), b"")


@contextmanager
def _reporting(stream: Stream) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise FormatError(f"damaged tar header before {stream.position:#x}: {error}") from None
