"""An image's bytes, wherever they are and however they are stored."""

from collections.abc import Iterator

from ..formats import zstd
from ..formats.errors import within
from ..formats.region import Region
from .files import WholeFile


class Payload:
    """Nothing is read or unpacked until it is asked for. `origin` names the bytes in errors."""

    __slots__ = ("_size", "compression", "origin", "stored")

    def __init__(
        self,
        stored: bytes | Region | WholeFile,
        compression: str | None = None,
        origin: object = "payload",
        size: int | None = None,
    ) -> None:
        self.stored = Region(stored) if isinstance(stored, bytes) else stored
        self.compression = compression
        self.origin = origin
        self._size = size if compression else self.stored.size

    @classmethod
    def of_file(cls, stored: Region | WholeFile, origin: object) -> "Payload":
        """A file has no header to say that it is compressed, so its first bytes decide."""
        return cls(stored, "zstd" if stored.head(len(zstd.MAGIC)) == zstd.MAGIC else None, origin)

    def __repr__(self) -> str:
        return f"<Payload of {self.stored_size} bytes, {self.compression or 'plain'}>"

    @property
    def stored_size(self) -> int:
        return self.stored.size

    @property
    def size(self) -> int:
        """The size after decompression."""
        if self._size is None:
            with within(self.origin):
                self._size = zstd.content_size(self.stored.head(zstd.MAX_HEADER))
        return self._size

    def __len__(self) -> int:
        return self.size

    def chunks(self) -> Iterator[bytes | memoryview]:
        """The decompressed bytes, a few megabytes at a time."""
        if not self.compression:
            yield from self.stored.chunks()
            return
        size = self.size
        with within(self.origin):
            yield from zstd.decompress(self.stored.chunks(), size)

    def read(self) -> bytes:
        """The decompressed bytes."""
        return b"".join(self.chunks()) if self.compression else self.stored.read()

    def region(self) -> Region:
        """The decompressed bytes, without a copy where they are mapped already."""
        if isinstance(self.stored, Region) and not self.compression:
            return self.stored
        return Region(self.read())

    def head(self, size: int) -> bytes:
        if not self.compression:
            return self.stored.head(size)
        return bytes(next(self.chunks(), b"")[:size])

    def unpacked(self) -> "Payload | Region | WholeFile":
        """The decompressed bytes as a piece of output."""
        return self if self.compression else self.stored
