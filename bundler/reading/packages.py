"""Reading the payload of a tar file, a .conda, a .deb, a .rpm or an image's layer, in one pass."""

import os
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import NamedTuple

from ...formats.base.errors import OffbinError
from ...formats.base.region import FileBuffer, Region
from ...formats.hosts import DEB_MAGIC, RPM_MAGIC, compression, compression_of, is_tar, tar
from ...formats.hosts.stream import Chunks, Entry, EntryKind, Stream
from ..model.file import Package
from ..model.image import Origin
from ..system.threads import ahead, in_order
from .members import own_name
from .meter import meter
from .tree import Step, installed_name
from .unpacking import Found, Unpacker

_HEAD_SIZE = 512
_WORTH_A_THREAD = 256 << 10
_BLOCKS_IN_MEMORY = 192 << 20
_Pieces = Generator[bytes | memoryview, None, None]
_Advance = Callable[[int], None]


class Payload(NamedTuple):
    """The part of a package that holds its files, and how to read it.

    Attributes:
        stored: its bytes, compressed or not.
        entries: yields the entries of its unpacked bytes.
        chunks: yields and checks the stored bytes, if the package has a check for them.
    """

    stored: Region
    entries: Callable[[Stream], Iterator[Entry]] = tar.entries
    chunks: Callable[[], Chunks] | None = None


def payload_of(data: Region, unpacker: Unpacker) -> Payload:
    """Return the payload of a tar file, a .deb or a .rpm; or that of one compressed file."""
    head = data.head(_HEAD_SIZE)
    if head.startswith(DEB_MAGIC):
        from ...formats.hosts import deb

        unpacker.package = Package.DEB
        return Payload(deb.payload(data))
    if head.startswith(RPM_MAGIC):
        from ...formats.hosts import cpio, rpm

        unpacker.package = Package.RPM
        header = rpm.parse(data)
        return Payload(
            header.payload,
            lambda stream: cpio.entries(stream, header.files),
            lambda: header.checked(header.payload.chunks()),
        )

    def entries(stream: Stream) -> Iterator[Entry]:
        if is_tar(stream.peek(_HEAD_SIZE)):
            unpacker.package = Package.TAR
            yield from tar.entries(stream)
        else:
            unpacker.package = Package(compression_of(head) or Package.TAR)
            plain_name = re.sub(
                r"\.(gz|bz2|xz|zstd?)$", "", os.path.basename(own_name(unpacker.origin))
            )
            yield Entry(plain_name, EntryKind.FILE, content=stream.rest())

    return Payload(data, entries)


class Reading(NamedTuple):
    """What a payload installs, and the error that ended it early, if one did."""

    steps: list[Step[Found]]
    fault: OffbinError | None = None


def read(
    payload: Payload,
    origin: Origin,
    unpacker: Unpacker,
    put_off: Callable[[str], object] = lambda _: False,
) -> Reading:
    """Unpack a payload in one pass, and open each file as it goes by.

    The files whose names `put_off` is true of are kept, whatever they hold, and not opened.
    """
    stored, steps, place = payload.stored, [], origin
    is_plain = payload.chunks is None and _is_plain(stored.head(_HEAD_SIZE))
    # A range of a temporary file would keep all the rest of that file on the disk.
    in_place = is_plain and isinstance(stored.buffer, FileBuffer) and stored.buffer.can_change
    with meter(len(stored)) as advance:
        pieces = _metered(stored.views(), advance) if is_plain else _unpacked(payload, advance)
        with closing(pieces):
            stream = Stream(pieces)
            try:
                for entry in payload.entries(stream):
                    place = origin.inside(name := installed_name(entry.name))
                    unpacker.count(entry.name + entry.link, entry.size)
                    whole = stored if in_place else None
                    found = _member(entry, place, whole, unpacker, bool(put_off(name)))
                    steps.append(Step(name, entry.kind, entry.link, found))
                    place = origin
                if not is_plain:  # the checksum comes last
                    deque(unpacker.counted(stream.rest()), maxlen=0)
            except OffbinError as error:
                if place is origin and steps:
                    error.at(f"after {steps[-1].name or '.'}")
                elif place is not origin:
                    error.at(own_name(place))
                return Reading(steps, error.with_traceback(None))
    return Reading(steps)


def _is_plain(head: bytes) -> bool:
    return is_tar(head) or not compression_of(head)


def _unpacked(payload: Payload, advance: _Advance) -> _Pieces:
    """Unpack beside the reader: in several threads where the blocks allow it, and else in one."""
    stored = payload.stored
    is_large = len(stored) > _WORTH_A_THREAD
    if is_large and not payload.chunks and compression_of(stored.head(_HEAD_SIZE)) == "xz":
        from ...formats.hosts.xz_blocks import Block, blocks

        parts = blocks(stored)
        threads = _BLOCKS_IN_MEMORY // max([1, *(part.size for part in parts)]) - 1
        if len(parts) > 1 and threads > 1:
            with closing(in_order(Block.unpacked, parts, threads, lead=1)) as results:
                for part, pieces in zip(parts, results, strict=True):
                    advance(len(part.stored))
                    while pieces:
                        yield pieces.pop(0)
            return
    chunks = _metered((payload.chunks or stored.chunks)(), advance)
    yield from ahead(compression.unpacked(chunks), is_large)


def _metered(chunks: Chunks, advance: _Advance) -> _Pieces:
    for chunk in chunks:
        advance(len(chunk))
        yield chunk


def _member(
    entry: Entry, origin: Origin, whole: Region | None, unpacker: Unpacker, put_off: bool
) -> Found | None:
    """Return what is of interest in an entry. `whole` is the payload, if it needs no unpacking."""
    if entry.kind is not EntryKind.FILE:
        return None
    data: Region | None
    if whole is None or entry.offset is None:
        content = unpacker.counted(entry.content) if entry.offset is None else entry.content
        data = unpacker.take(entry.name, entry.size, content, always=put_off)
    else:
        data = whole.slice(entry.offset, entry.size, "its content")
        if not (put_off or unpacker.wants(entry.name, data)):
            return None
    if data is None:
        return None
    return Found(unpacker.shelf.keep(data)) if put_off else unpacker.open(origin, data)
