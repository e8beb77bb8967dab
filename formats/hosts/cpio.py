"""The entries of cpio archives in RPM packages: the "new ASCII" form, and rpm's stripped one."""

import re
import stat
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from typing import NamedTuple

from construct import Bytes, Padding, Struct

from ..base.errors import FormatError
from ..base.layout import Layout
from ..base.region import Region, align, decode_name
from .stream import Entry, EntryKind, Stream

_MAGICS, _STRIPPED_MAGIC = (b"070701", b"070702"), b"07070X"
_TRAILER = "TRAILER!!!"
_MAX_NAME, _DIGITS, _ALIGNMENT = 1 << 16, 8, 4


class Header(NamedTuple):
    """The fields after the magic number that matter here. Each is hexadecimal text."""

    c_ino: bytes
    c_mode: bytes
    c_nlink: bytes
    c_filesize: bytes
    c_namesize: bytes


HEADER = Layout(
    "cpio header",
    Header,
    Struct(
        "c_ino" / Bytes(_DIGITS),
        "c_mode" / Bytes(_DIGITS),
        Padding(2 * _DIGITS),
        "c_nlink" / Bytes(_DIGITS),
        Padding(_DIGITS),
        "c_filesize" / Bytes(_DIGITS),
        Padding(4 * _DIGITS),
        "c_namesize" / Bytes(_DIGITS),
        Padding(_DIGITS),
    ),
)


class Description(NamedTuple):
    """What a header says of its entry."""

    name: str
    mode: int
    size: int  # of the content that follows, which of several hard links only the last has
    inode: Hashable  # equal for hard links; None for a file that has one name


def entries(stream: Stream, listed: Callable[[], list[Description]]) -> Iterator[Entry]:
    """Yield the entries, up to the trailer.

    A stripped header has only a number, which is a place in what `listed` returns.
    """
    listed = cache(listed)
    links: dict[Hashable, list[str]] = {}  # the names that wait for their content
    while True:
        name, mode, size, inode = _description(stream, listed)
        if name == _TRAILER:
            return
        stream.skip_to(start := align(stream.position, _ALIGNMENT))
        if stat.S_ISLNK(mode):
            yield Entry(name, EntryKind.SYMBOLIC_LINK, _text(stream, size))
        elif stat.S_ISDIR(mode):
            yield Entry(name, EntryKind.FOLDER)
        else:
            yield Entry(name, EntryKind.FILE, "", size, stream.take(size), start)
            if size:
                yield from (Entry(one, EntryKind.HARD_LINK, name) for one in links.pop(inode, ()))
            elif inode is not None:
                links.setdefault(inode, []).append(name)
        stream.skip_to(align(start + size, _ALIGNMENT))


def _description(stream: Stream, listed: Callable[[], list[Description]]) -> Description:
    start, magic = stream.position, stream.read(len(_STRIPPED_MAGIC))
    digits = stream.read(HEADER.size if magic in _MAGICS else _DIGITS)
    if re.fullmatch(rb"[0-9a-fA-F]+", digits):
        if magic in _MAGICS:
            fields = HEADER.parse(Region(digits))
            inode, mode, names, size, name_size = (int(field, 16) for field in fields)
            return Description(_text(stream, name_size), mode, size, inode if names > 1 else None)
        if magic == _STRIPPED_MAGIC and int(digits, 16) < len(listed()):
            return listed()[int(digits, 16)]
    raise FormatError(f"the cpio header at {start:#x} is damaged, or of an unknown kind")


def _text(stream: Stream, size: int) -> str:
    if size > _MAX_NAME:
        raise FormatError(f"the cpio name at {stream.position:#x} has {size} bytes: damaged")
    return decode_name(stream.read(size).rstrip(b"\0"))
