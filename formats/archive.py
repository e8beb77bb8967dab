"""`ar` archives with GNU or BSD names, as binutils' include/aout/ar.h describes them."""

from collections.abc import Iterator
from typing import NamedTuple

from construct import Bytes, Int32ub, Int64ub, Struct

from .errors import FormatError
from .layout import Layout
from .region import Region, align, decode_name

MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"

HEADER = Layout(
    "archive member header",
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
_INDEX_WORDS = {b"/": Int32ub, b"/SYM64/": Int64ub}


class Member(NamedTuple):
    name: str
    data: Region | None  # None in a thin archive, where the name is a path


def parse(data: Region) -> Iterator[Member]:
    thin = data.head(len(MAGIC)) == THIN_MAGIC
    long_names = b""
    offset = len(MAGIC)
    while offset < len(data):
        header = HEADER.parse(data, offset)
        name, size = header.ar_name.rstrip(b" "), header.ar_size.strip()
        if header.ar_fmag != b"`\n" or not size.isdigit():
            raise FormatError(f"archive member header at {offset:#x} is damaged")
        special = name in (b"//", *_INDEX_WORDS)
        stored = special or not thin
        body = data.slice(offset + HEADER.size, int(size) if stored else 0, "archive member")
        if name == b"//":
            long_names = body.read()
        elif special:
            _check_index(name, body, len(data))
        else:
            name, body = _member_name(name, body, long_names, offset)
            yield Member(decode_name(name), body if stored else None)
        offset = align(offset + HEADER.size + (int(size) if stored else 0), 2)


def _member_name(name: bytes, body: Region, long_names: bytes, at: int) -> tuple[bytes, Region]:
    if name.startswith(b"#1/") and name[3:].isdigit():  # BSD: the name precedes the content
        length = int(name[3:])
        text = body.slice(0, length, "archive member name").read()
        return text.rstrip(b"\0"), body.slice(length, len(body) - length, "archive member")
    if name.startswith(b"/") and name[1:].isdigit():
        start = int(name[1:])
        end = long_names.find(b"\n", start)
        if end < 0:
            raise FormatError(f"archive member at {at:#x}: its name is not in the name table")
        name = long_names[start:end]
    return name.removesuffix(b"/"), body


def _check_index(name: bytes, index: Region, archive_size: int) -> None:
    """An archive has no total size; only its symbol index shows a cut between two members."""
    word = _INDEX_WORDS[name]
    width = word.sizeof()
    count = word.parse(index.slice(0, width, "archive symbol index").read())
    last = word.parse(index.slice(count * width, width, "archive symbol index").read())
    if count and last >= archive_size:
        raise FormatError(
            f"archive symbol index names a member at {last:#x}, past the {archive_size} bytes "
            "present: truncated"
        )
