"""Giving the members of a wheel other contents or names, and its RECORD their rows."""

import copy
import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from ...formats.base.errors import FormatError, UnsupportedError, within
from ...formats.base.pieces import Piece, total_size
from ...formats.base.region import Region
from ...formats.hosts import zip as codec
from ..system.spool import spooled
from . import record
from .deflating import Deflater, segments

if TYPE_CHECKING:
    from .labels import Relabelling

_RECORD = r"[^/]+\.dist-info/RECORD"
_BLOCK, _MAX_TEXT = 1 << 20, 64 << 20


def replace(
    data: Region, contents: Mapping[str, Sequence[Piece] | None], only_smaller: bool = False
) -> tuple[list[Piece], list[str]]:
    """Return the new wheel, and the names of the members that were replaced or deleted.

    A member whose content is None is deleted, with its row of RECORD. With `only_smaller`, a member
    stays as it is unless it then takes less room in the wheel.
    """
    wheel = _Wheel(data)
    for name, pieces in contents.items():
        if pieces is None:
            wheel.delete(name)
        else:
            wheel.put(name, pieces, only_smaller)
    return wheel.built(), list(wheel.rows)


def relabel(data: Region, change: "Relabelling", notes: list[str]) -> list[Piece]:
    """Return the wheel in its new version. `notes` gains what that means for installing it."""
    wheel = _Wheel(data)
    name = change.metadata_name(wheel.members)
    wheel.put(name, [change.metadata(wheel.text(name), notes)])
    wheel.rename({old: change.member_name(old) for old in wheel.members})
    return wheel.built()


class _Wheel:
    """A wheel that is being changed. Members go by their old names throughout."""

    def __init__(self, data: Region) -> None:
        with zipfile.ZipFile(data.stream()) as file:
            entries, self._comment = file.infolist(), file.comment
        self.members = {one.filename: codec.Member(one, codec.stored(data, one)) for one in entries}
        if len(self.members) < len(entries):
            raise FormatError("has two members of one name")
        if any(re.fullmatch(_RECORD + r"\.(jws|p7s)", name) for name in self.members):
            raise UnsupportedError("its RECORD is signed, and an edit would void the signature")
        self.rows: dict[str, list[str]] = {}  # those of RECORD that change
        self._data = data
        self._renamed: dict[str, str] = {}

    def text(self, name: str) -> bytes:
        """Return the content of a member that has not been changed."""
        entry = self.members[name].entry
        with within(name):
            if entry.file_size > _MAX_TEXT:
                raise UnsupportedError(f"is larger than {_MAX_TEXT >> 20} MiB")
            return b"".join(codec.content(self._data, entry))

    def put(self, name: str, pieces: Sequence[Piece], only_smaller: bool = False) -> None:
        old = self.members[name].entry
        member, digest = _member(old, pieces)
        if not only_smaller or member.entry.compress_size < old.compress_size:
            self.members[name] = member
            self.rows[name] = record.row(name, digest, total_size(pieces))

    def delete(self, name: str) -> None:
        del self.members[name]
        self.rows[name] = []

    def rename(self, names: Mapping[str, str]) -> None:
        if len(set(names.values())) < len(names):
            raise FormatError("two of its members would get one name")
        self._renamed = {old: new for old, new in names.items() if old != new}

    def built(self) -> list[Piece]:
        """Return the zip file, with its RECORD brought up to date."""
        members = dict(self.members)
        for name in (name for name in members if re.fullmatch(_RECORD, name)):
            members[name], _ = _member(members[name].entry, [self._new_record(self.text(name))])
        for old, new in self._renamed.items():
            members[old] = codec.renamed(members[old], new)
        return codec.build(list(members.values()), self._comment)

    def _new_record(self, old: bytes) -> bytes:
        listed = {row[0]: row for row in record.rows_of(old)} if self._renamed else {}
        moved = {
            name: [new, *row[1:]]
            for name, new in self._renamed.items()
            if (row := self.rows.get(name, listed.get(name)))
        }
        return record.with_rows(old, self.rows | moved)


def _member(old: zipfile.ZipInfo, pieces: Sequence[Piece]) -> tuple[codec.Member, bytes]:
    """Return a member with this content, stored as the old one was, and the content's SHA-256."""
    entry, digest = copy.copy(old), hashlib.sha256()
    entry.CRC, entry.file_size = 0, total_size(pieces)

    def hashed() -> Iterator[bytes]:
        for block in segments(pieces, _BLOCK):
            digest.update(block)
            entry.CRC = zlib.crc32(block, entry.CRC)
            yield block

    if entry.compress_type == zipfile.ZIP_STORED:
        stored = spooled(hashed())
    else:
        entry.compress_type, stored = zipfile.ZIP_DEFLATED, Deflater.current().stream(hashed())
    entry.compress_size = len(stored)
    return codec.Member(entry, stored), digest.digest()
