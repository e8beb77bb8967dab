"""Taking members out of a stream: those that can hold device code are kept, and no others."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from ...formats.base import limits
from ...formats.base.errors import UnsupportedError
from ...formats.base.region import Region
from ...formats.hosts.stream import Chunks
from ..containers.format import Source
from ..model.file import File, Package
from ..model.image import Origin
from ..system.spool import SMALL, spooled
from .members import Opener

MAX_MEMBER_SIZE = 16 << 30
# An entry takes time and memory however small it is, and counts as so many unpacked bytes.
ENTRY_COST, NAME_COST = 2048, 16


class Found(NamedTuple):
    """A member's bytes, and what came of opening them. `file` is None if that is put off."""

    data: Region
    file: File | None = None


class Unpacker:
    """Opens the members of one zip file or package, within the limits of the outermost one.

    Attributes:
        package: the kind of package, as far as reading it has shown; None for a plain zip file.
    """

    package: Package | None = None

    def __init__(self, source: Source, opener: Opener) -> None:
        assert source.shelf
        self.allowance = source.unpacked or limits.packing(len(source.data))
        self.origin, self.shelf, self.wants = source.origin, source.shelf, opener.wants
        self._source, self._open = source._replace(unpacked=self.allowance), opener.open

    def count(self, name: str, size: int = 0) -> None:
        """Count an entry against the limit, before any of it is unpacked."""
        self.allowance.spend(ENTRY_COST + NAME_COST * len(name) + size)

    def counted(self, chunks: Chunks) -> Iterator[bytes | memoryview]:
        """Yield chunks whose size nothing stated, and count them against the limit."""
        for chunk in chunks:
            self.allowance.spend(len(chunk))
            yield chunk

    def take(self, name: str, size: int, content: Chunks, always: bool = False) -> Region | None:
        """Return a member's bytes if they are wanted. Any thread may call this.

        A small member is in memory, and a large one in a temporary file of its own.
        """
        rest, parts, have = iter(content), [], 0
        for chunk in rest:
            parts.append(chunk)
            if (have := have + len(chunk)) > SMALL:
                break
        start = b"".join(parts)
        if not (always or (start and self.wants(name, Region(start)))):
            return None
        if size > MAX_MEMBER_SIZE:
            raise UnsupportedError(f"is larger than {MAX_MEMBER_SIZE >> 30} GiB")
        return spooled(chain([start], rest)) if have > SMALL else Region(start)

    def open(self, origin: Origin, data: Region) -> Found | None:
        """Open a member, and give its room back if it has nothing to do with device code."""
        mark = self.shelf.mark()
        data = self.shelf.keep(data)
        if file := self._open(self._source._replace(data=data, origin=origin)):
            return Found(data, file)
        self.shelf.give_back(mark)
        return None

    def file_at(self, origin: Origin, found: Found) -> File | None:
        """Return a member under its final name, which a link or a manifest may have changed."""
        if found.file and found.file.origin == origin:
            return found.file
        self.count("", len(found.data))
        return self._open(self._source._replace(data=found.data, origin=origin))
