"""`ar` archives with GNU, BSD or Microsoft's names.

binutils' include/aout/ar.h describes the first two, and Microsoft's "PE Format" the third.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from construct import Bytes, Int32ub, Int64ub, Struct

from ..base import limits
from ..base.errors import FormatError, UnsupportedError
from ..base.layout import Layout
from ..base.pieces import Piece
from ..base.region import Region, align, decode_name, encode_name
from . import ARCHIVE_MAGIC, THIN_ARCHIVE_MAGIC

MAGIC, THIN_MAGIC = ARCHIVE_MAGIC, THIN_ARCHIVE_MAGIC


class MemberHeader(NamedTuple):
    """The header of a member, `ar_hdr`. Its numbers are text, padded with spaces."""

    ar_name: bytes
    ar_date: bytes
    ar_uid: bytes
    ar_gid: bytes
    ar_mode: bytes
    ar_size: bytes
    ar_fmag: bytes


HEADER = Layout(
    "archive member header",
    MemberHeader,
    Struct(
        "ar_name" / Bytes(16),
        "ar_date" / Bytes(12),
        "ar_uid" / Bytes(6),
        "ar_gid" / Bytes(6),
        "ar_mode" / Bytes(8),
        "ar_size" / Bytes(10),
        "ar_fmag" / Bytes(2),
    ),
)
INDEX_WORDS = {b"/": Int32ub, b"/SYM64/": Int64ub}
# Microsoft's further tables, such as `/<ECSYMBOLS>/` for ARM64EC and `/<XFGHASHMAP>/`.
_MICROSOFT_TABLE = rb"/<\w+>/"
_NAME_END = re.compile(rb"[\n\0]")  # GNU's and Microsoft's
_SHORT_NAME, MAX_MEMBER_SIZE = 15, 10**10 - 1


class Member(NamedTuple):
    """A file in an archive."""

    name: str
    data: Region | None  # None in a thin archive, where the name is a path


def parse(data: Region) -> Iterator[Member]:
    """Yield the members of an ordinary or thin archive, without its index and its name table."""
    thin = data.head(len(MAGIC)) == THIN_MAGIC
    long_names, allowance = b"", limits.sharing(len(data), "the names of its members")
    offset = len(MAGIC)
    while offset < len(data):
        header = HEADER.parse(data, offset)
        name, size = header.ar_name.rstrip(b" "), header.ar_size.strip()
        if header.ar_fmag != b"`\n" or not size.isdigit():
            raise FormatError(f"archive member header at {offset:#x} is damaged")
        special = name in (b"//", *INDEX_WORDS) or re.fullmatch(_MICROSOFT_TABLE, name)
        stored = special or not thin
        body = data.slice(offset + HEADER.size, int(size) if stored else 0, "archive member")
        if name == b"//":
            long_names = body.read()
        elif name in INDEX_WORDS and offset == len(MAGIC):
            # Microsoft's second member of this name has the same symbols, in another layout.
            _check_index(name, body, len(data))
        elif not special:
            name, body = _member_name(name, body, long_names, offset)
            allowance.spend(len(name))
            yield Member(decode_name(name), body if stored else None)
        offset = align(offset + HEADER.size + (int(size) if stored else 0), 2)


def _member_name(name: bytes, body: Region, long_names: bytes, at: int) -> tuple[bytes, Region]:
    if name.startswith(b"#1/") and name[3:].isdigit():  # BSD: the name precedes the content
        length = int(name[3:])
        text = body.slice(0, length, "archive member name").read()
        return text.rstrip(b"\0"), body.slice(length, len(body) - length, "archive member")
    if name.startswith(b"/") and name[1:].isdigit():
        start = int(name[1:])
        end = _NAME_END.search(long_names, start)
        if end is None:
            raise FormatError(f"archive member at {at:#x}: its name is not in the name table")
        name = long_names[start : end.start()]
    return name.removesuffix(b"/"), body


def _check_index(name: bytes, index: Region, archive_size: int) -> None:
    """Refuse an archive whose symbol index names a member past its end.

    An archive states no total size, so nothing else shows a cut between two members.
    """
    word = INDEX_WORDS[name]
    width = word.sizeof()
    count = word.parse(index.slice(0, width, "archive symbol index").read())
    last = word.parse(index.slice(count * width, width, "archive symbol index").read())
    if count and last >= archive_size:
        raise FormatError(
            f"archive symbol index names a member at {last:#x}, past the {archive_size} bytes "
            "present: truncated"
        )


class NewMember(NamedTuple):
    """A file to put into an archive."""

    name: str
    content: Piece
    symbols: Sequence[bytes] = ()  # for the index


def build(members: Sequence[NewMember]) -> list[Piece]:
    """Return a GNU archive with an index, and no dates or owners."""
    if not members:
        return [MAGIC]
    long_names, places = bytearray(), dict[bytes, bytes]()
    body: list[Piece] = []
    sizes = []
    for text, content, _ in members:
        name, size = encode_name(text), len(content)
        if size > MAX_MEMBER_SIZE:
            raise UnsupportedError(f"{size} bytes are too many for an archive member").at(text)
        if (len(name) > _SHORT_NAME or b"/" in name) and name not in places:
            places[name] = b"/%d" % len(long_names)
            long_names += name + b"/\n"
        body += [_header(places.get(name, name + b"/"), size, b"644"), content, b"\n" * (size % 2)]
        sizes.append(HEADER.size + align(size, 2))
    long_names += b"\n" * (len(long_names) % 2)
    names = _header(b"//", len(long_names), b"") + long_names if long_names else b""
    return [MAGIC + _index(members, list(accumulate(sizes, initial=len(names)))) + names, *body]


def _header(name: bytes, size: int, mode: bytes) -> bytes:
    zero = b"0" if mode else b""
    fields = (name.ljust(16), zero.ljust(12), zero.ljust(6), zero.ljust(6), mode.ljust(8))
    return HEADER.pack(*fields, b"%-10d" % size, b"`\n")


def _index(members: Sequence[NewMember], offsets: Sequence[int]) -> bytes:
    """Return the symbol index with its header. The members' `offsets` count from its end."""
    owners = [at for member, at in zip(members, offsets, strict=False) for _ in member.symbols]
    symbols = b"".join([name + b"\0" for member in members for name in member.symbols])
    if not owners:
        return b""
    for name, word in INDEX_WORDS.items():  # noqa: B007 - the first that is wide enough
        width = word.sizeof()
        size = align(width * (1 + len(owners)) + len(symbols), 2)
        start = len(MAGIC) + HEADER.size + size
        if start + offsets[-1] < 1 << 8 * width:
            break
    words = [value.to_bytes(width, "big") for value in (len(owners), *(start + o for o in owners))]
    return _header(name, size, b"0") + (b"".join(words) + symbols).ljust(size, b"\0")
