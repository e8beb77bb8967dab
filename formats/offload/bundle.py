"""Binary and text offload bundles, as clang/lib/Driver/OffloadBundler.cpp defines them."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from construct import Bytes, Int64ul, Struct

from ..base import limits
from ..base.errors import FormatError
from ..base.layout import Layout
from ..base.pieces import Piece
from ..base.region import CHUNK, Region, align, decode_name, encode_name

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
SECTION_PREFIX = MAGIC.decode()  # in an object, each entry is a section named this and its ID
TEXT_START = rb"\s*(//|#|;) __CLANG_OFFLOAD_BUNDLE____START__ "
_TEXT_END = b" " + MAGIC + b"__END__ "
HIP_ALIGNMENT = 4096
_MAX_ID_SIZE, _MAX_ENTRIES = 4096, 1 << 16


class HeaderRecord(NamedTuple):
    """The start of a binary bundle."""

    Magic: bytes
    NumberOfBundles: int


HEADER = Layout(
    "bundle header", HeaderRecord, Struct("Magic" / Bytes(24), "NumberOfBundles" / Int64ul)
)


class EntryRecord(NamedTuple):
    """A row of the table of entries. The entry's ID, of `TripleSize` bytes, follows it."""

    Offset: int
    Size: int
    TripleSize: int


ENTRY = Layout(
    "bundle entry",
    EntryRecord,
    Struct("Offset" / Int64ul, "Size" / Int64ul, "TripleSize" / Int64ul),
)


class Entry(NamedTuple):
    """An entry's ID, and the place of its content in the bundle."""

    id: str
    offset: int
    size: int


def parse(take: Callable[[int, int, str], Region], size: int) -> tuple[list[Entry], int]:
    """Return the entries of a binary bundle, and the offset at which it ends.

    `take` slices the `size` bytes present, as `Region.slice` does. It is asked only front to back,
    so the bytes may be unpacked as they are needed.
    """
    count = HEADER.parse(take(0, HEADER.size, HEADER.name)).NumberOfBundles
    if not 0 < count <= _MAX_ENTRIES:
        raise FormatError(f"the bundle claims {count} entries: damaged")
    entries, position = [], HEADER.size
    for _ in range(count):
        offset, length, id_size = ENTRY.parse(take(position, ENTRY.size, ENTRY.name))
        if not 0 < id_size <= _MAX_ID_SIZE:
            raise FormatError(f"the bundle entry at {position:#x} has an ID of {id_size} bytes")
        name = decode_name(take(position + ENTRY.size, id_size, "bundle entry ID").read())
        entries.append(Entry(name, offset, length))
        position += ENTRY.size + id_size
    for name, offset, length in entries:
        if offset < position or offset + length > size:
            raise FormatError(
                f"bundle entry {name!r} at {offset:#x} ({length} bytes) does not fit in the "
                f"{size} bytes present: truncated or damaged"
            )
    limits.sharing(size, "the bundle's entries").spend(sum(entry.size for entry in entries))
    return entries, max(entry.offset + entry.size for entry in entries)


def build(entries: Sequence[tuple[str, Piece]], alignment: int = 1) -> list[Piece]:
    """Return a binary bundle of these IDs and contents, each at a multiple of `alignment`."""
    ids = [encode_name(name) for name, _ in entries]
    position = HEADER.size + sum(ENTRY.size + len(name) for name in ids)
    table = [HEADER.build(Magic=MAGIC, NumberOfBundles=len(entries))]
    body: list[Piece] = []
    for name, (_, content) in zip(ids, entries, strict=True):
        start = align(position, alignment)
        table += [ENTRY.build(Offset=start, Size=len(content), TripleSize=len(name)), name]
        blocks, rest = divmod(start - position, CHUNK)
        body += [bytes(CHUNK)] * blocks if blocks else []
        body += [bytes(rest), content]
        position = start + len(content)
    return [b"".join(table), *body]


def _markers(comment: str) -> tuple[bytes, bytes]:
    prefix = b"\n" + comment.encode() + b" " + MAGIC
    return prefix + b"__START__ ", prefix + b"__END__ "


def comment_of(head: bytes) -> str | None:
    """Return what starts a comment in a text bundle with these first bytes; None if it is none."""
    found = re.match(TEXT_START, head)
    return found[1].decode() if found else None


def parse_text(data: Region, comment: str) -> list[Entry]:
    """Return the entries of a text bundle. Each ends at the marker that repeats its ID."""
    opening, closing = _markers(comment)
    entries, position, done = [], 0, 0
    # An editor may have dropped the empty first line.
    at_top = data.head(len(opening) - 1) == opening[1:]
    while at_top or (position := data.find(opening, position)) >= 0:
        first = len(opening) - 1 if at_top else position + len(opening)
        at_top = False
        check_outside(data.slice(done, max(position - done, 0), "bundle"))
        start = data.find(b"\n", first) + 1
        name = data.slice(first, start - 1 - first, "bundle entry ID").head(_MAX_ID_SIZE)
        position = data.find(closing + name + b"\n", start)
        if position < 0 or not name:
            raise FormatError(f"bundle entry {decode_name(name)!r} has no end marker: truncated")
        entries.append(Entry(decode_name(name), start, position - start))
        done = position + len(closing + name)
    rest = data.slice(done, len(data) - done, "bundle")
    check_outside(rest)
    if entries and (tail := rest.head(len(opening) + 2).lstrip()) and opening[1:].startswith(tail):
        raise FormatError("the bundle ends in the middle of a start marker: truncated")
    return entries


def check_outside(text: Region) -> None:
    """Refuse text outside the entries that holds an end marker, as its start must be damaged."""
    at = 0
    while (at := text.find(_TEXT_END, at + 1)) >= 3:
        if text.slice(at - 3, 3, "marker").read().endswith((b"\n;", b"\n#", b"\n//")):
            raise FormatError("a bundle entry ends, but its start is damaged or follows other text")


def build_text(entries: Sequence[tuple[str, Piece]], comment: str) -> list[Piece]:
    """Return a text bundle of these IDs and contents. Its markers start with `comment`."""
    opening, closing = _markers(comment)
    pieces: list[Piece] = []
    for name, content in entries:
        line = encode_name(name) + b"\n"
        pieces += [opening + line, content, closing + line]
    return pieces
