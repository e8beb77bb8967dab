"""RPM packages, as rpm's docs/manual/format_v4.md has them: a lead, two headers, a payload."""

import hashlib
import stat
from collections.abc import Iterator
from typing import Any

from construct import Array, Bytes, Int16ub, Int32ub, Int64ub, Padding, Struct

from ..base import limits
from ..base.errors import FormatError
from ..base.region import Region, align, encode_name
from .cpio import Description
from .stream import Chunks

# These are big-endian and few, so Construct reads them itself.
_INTRO = Struct("magic" / Bytes(4), Padding(4), "il" / Int32ub, "dl" / Int32ub)
_INDEX_ENTRY = Struct("tag" / Int32ub, "type" / Int32ub, "offset" / Int32ub, "count" / Int32ub)
_LEAD_SIZE, _HEADER_MAGIC, _MAX_TAGS = 96, b"\x8e\xad\xe8\x01", 0xFFFF
_FILEMODES, _FILEFLAGS, _FILEDEVICES, _FILEINODES = 1030, 1037, 1095, 1096
_DIRINDEXES, _BASENAMES, _DIRNAMES = 1116, 1117, 1118
_LONGFILESIZES, _PAYLOADSHA256 = 5008, 5092
_GHOST = 1 << 6  # a file that the package owns, and does not hold


class Header:
    """A table of tagged values, and the bytes that follow it."""

    def __init__(self, data: Region, offset: int) -> None:
        intro = _INTRO.parse(data.slice(offset, _INTRO.sizeof(), "RPM header").read())
        if intro.magic != _HEADER_MAGIC or intro.il > _MAX_TAGS:
            raise FormatError(f"the RPM header at {offset:#x} is damaged")
        offset += _INTRO.sizeof()
        index = data.slice(offset, intro.il * _INDEX_ENTRY.sizeof(), "RPM header index")
        self._tags = {one.tag: one for one in Array(intro.il, _INDEX_ENTRY).parse(index.read())}
        self._values = data.slice(offset + len(index), intro.dl, "RPM header data")
        self.end = offset + len(index) + intro.dl
        self.payload = data.slice(self.end, len(data) - self.end, "RPM payload")

    def checked(self, chunks: Chunks) -> Iterator[bytes | memoryview]:
        """Yield the payload's chunks, and then compare their digest with the stated one."""
        digest = hashlib.sha256()
        for chunk in chunks:
            digest.update(chunk)
            yield chunk
        if self._strings(_PAYLOADSHA256) not in ([], [digest.hexdigest()]):
            raise FormatError("the payload does not have its stated SHA-256: truncated or damaged")

    def files(self) -> list[Description]:
        """Return what a stripped archive leaves out of its headers. rpm writes one for 4 GiB."""
        folders, names = self._strings(_DIRNAMES), self._strings(_BASENAMES)
        modes, sizes = self._numbers(_FILEMODES, Int16ub), self._numbers(_LONGFILESIZES, Int64ub)
        places, flags, devices, inodes = (
            self._numbers(tag, Int32ub)
            for tag in (_DIRINDEXES, _FILEFLAGS, _FILEDEVICES, _FILEINODES)
        )
        columns = (modes, sizes, places, flags, devices, inodes)
        if any(len(one) != len(names) for one in columns) or max(places, default=0) >= len(folders):
            raise FormatError("the RPM header's list of files is damaged")
        limits.sharing(len(self._values), "the names of its files").spend(
            sum(len(folders[place]) for place in places)
        )
        identities = list(zip(devices, inodes, strict=True))
        last_link = {one: n for n, one in enumerate(identities) if not flags[n] & _GHOST}
        found = []
        for n, mode in enumerate(modes):
            is_stored = stat.S_ISREG(mode) and last_link.get(identities[n]) == n
            size = sizes[n] if is_stored or stat.S_ISLNK(mode) else 0
            found.append(Description(folders[places[n]] + names[n], mode, size, identities[n]))
        return found

    def _numbers(self, tag: int, word: Any) -> list[int]:
        if not (entry := self._tags.get(tag)):
            return []
        stored = self._values.slice(entry.offset, entry.count * word.sizeof(), f"RPM tag {tag}")
        return list(Array(entry.count, word).parse(stored.read()))

    def _strings(self, tag: int) -> list[str]:
        if not (entry := self._tags.get(tag)):
            return []
        found, offset = [], entry.offset
        for _ in range(entry.count):
            found.append(self._values.string(offset, f"RPM tag {tag}"))
            offset += len(encode_name(found[-1])) + 1
        return found


def parse(data: Region) -> Header:
    """Return the main header, which follows that of the signatures."""
    return Header(data, align(Header(data, _LEAD_SIZE).end, 8))
