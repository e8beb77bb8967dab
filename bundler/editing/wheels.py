"""Giving members of a wheel other contents, and its RECORD their hashes."""

import copy
import csv
import hashlib
import io
import re
import zipfile
import zlib
from base64 import urlsafe_b64encode
from collections.abc import Iterator, Mapping, Sequence

from ...formats.base.errors import FormatError, UnsupportedError
from ...formats.base.pieces import Piece, total_size
from ...formats.base.region import Region, decode_name, encode_name
from ...formats.hosts import zip as codec
from ..system.spool import spooled
from ..system.streams import blocks
from ..system.threads import in_order

_RECORD = r"[^/]+\.dist-info/RECORD"
_BLOCK = 1 << 20


def replace(
    data: Region, contents: Mapping[str, Sequence[Piece] | None], only_smaller: bool = False
) -> tuple[list[Piece], list[str]]:
    """Return the new wheel, and the names of the members that were replaced or deleted.

    A member whose content is None is deleted, with its row of RECORD. With `only_smaller`, a member
    stays as it is unless it then takes less room in the wheel.
    """
    with zipfile.ZipFile(data.stream()) as wheel:
        entries, comment, names = wheel.infolist(), wheel.comment, wheel.namelist()
        if len(set(names)) < len(names):
            raise FormatError("has two members of one name")
        if any(re.fullmatch(_RECORD + r"\.(jws|p7s)", name) for name in names):
            raise UnsupportedError("its RECORD is signed, and an edit would void the signature")
        try:
            records = {name: wheel.read(name) for name in names if re.fullmatch(_RECORD, name)}
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise FormatError(f"damaged zip file: {error}") from None
    members = {entry.filename: codec.Member(entry, codec.stored(data, entry)) for entry in entries}
    rows: dict[str, list[str]] = {}
    for name, pieces in contents.items():
        if pieces is None:
            del members[name]
            rows[name] = []
            continue
        member, digest = _member(members[name].entry, pieces)
        if not only_smaller or member.entry.compress_size < members[name].entry.compress_size:
            members[name] = member
            rows[name] = [name, f"sha256={digest}", str(total_size(pieces))]
    for name, text in records.items():
        members[name], _ = _member(members[name].entry, [_with_rows(text, rows)])
    return codec.build(list(members.values()), comment), list(rows)


def _with_rows(record: bytes, rows: Mapping[str, list[str]]) -> bytes:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\r\n" if b"\r\n" in record else "\n")
    try:
        old = list(filter(None, csv.reader(io.StringIO(decode_name(record), newline=""))))
    except csv.Error as error:
        raise FormatError(f"damaged RECORD: {error}") from None
    listed = {row[0] for row in old}
    writer.writerows(filter(None, (rows.get(row[0], row) for row in old)))
    writer.writerows(row for name, row in rows.items() if row and name not in listed)
    return encode_name(output.getvalue())


def _member(old: zipfile.ZipInfo, pieces: Sequence[Piece]) -> tuple[codec.Member, str]:
    entry, digest = copy.copy(old), hashlib.sha256()
    entry.CRC, entry.file_size = 0, total_size(pieces)

    def hashed() -> Iterator[bytes]:
        for block in blocks(pieces, _BLOCK):
            digest.update(block)
            entry.CRC = zlib.crc32(block, entry.CRC)
            yield block

    if entry.compress_type == zipfile.ZIP_STORED:
        stored = spooled(hashed())
    else:
        entry.compress_type, stored = zipfile.ZIP_DEFLATED, spooled(_deflated(hashed()))
    entry.compress_size = len(stored)
    return codec.Member(entry, stored), urlsafe_b64encode(digest.digest()).decode().rstrip("=")


def _deflated(parts: Iterator[bytes]) -> Iterator[bytes]:
    """Yield one deflate stream. Each part ends on a byte boundary, so each can have a core."""

    def deflate(part: bytes, ending: int = zlib.Z_SYNC_FLUSH) -> bytes:
        packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
        return packer.compress(part) + packer.flush(ending)

    yield from in_order(deflate, parts)
    yield deflate(b"", zlib.Z_FINISH)
