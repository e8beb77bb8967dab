"""An image's bytes, wherever they are and however they are stored."""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from ..formats import limits, zstd
from ..formats.errors import within
from ..formats.region import Region
from .files import WholeFile
from .spool import spooled

_WHOLE = 32 << 20  # a frame that fits one piece is unpacked without a copy
_IN_MEMORY = 128 << 20


class Packing(NamedTuple):
    """How to get at bytes that are not simply one zstd frame."""

    unpack: Callable[[], Iterator[bytes | memoryview]]  # in pieces of a few megabytes
    # Payloads that share a compressed stream have one lane, and are best read in order.
    lane: Hashable = None
    stored_size: int | None = None  # its share of such a stream
    exact: bool = True  # False if the stated size includes padding that `unpack` drops
    check: Callable[[], None] | None = None  # raises if a stored hash is wrong


class Payload:
    """Nothing is read or unpacked until it is asked for. `origin` names the bytes in errors."""

    __slots__ = ("_length", "_size", "compression", "origin", "packing", "stored")

    def __init__(
        self,
        stored: bytes | Region | WholeFile,
        compression: str | None = None,
        origin: object = "payload",
        size: int | None = None,
        packing: Packing | None = None,
    ) -> None:
        self.stored = Region(stored) if isinstance(stored, bytes) else stored
        self.compression = compression
        self.origin = origin
        self.packing = packing
        self._size = size if compression else self.stored.size
        self._length: int | None = None

    @classmethod
    def of_file(cls, stored: Region | WholeFile, origin: object) -> "Payload":
        """A file has no header to say that it is compressed, so its first bytes decide."""
        return cls(stored, "zstd" if stored.head(len(zstd.MAGIC)) == zstd.MAGIC else None, origin)

    def __repr__(self) -> str:
        return f"<Payload of {self.stored_size} bytes, {self.compression or 'plain'}>"

    @property
    def is_zstd_frame(self) -> bool:
        return self.compression == "zstd" and self.packing is None

    @property
    def stored_size(self) -> int:
        share = self.packing and self.packing.stored_size
        return self.stored.size if share is None else share

    @property
    def size(self) -> int:
        """The size after decompression, as the container states it."""
        if self._size is None:
            with within(self.origin):
                size = zstd.content_size(self.stored.head(zstd.MAX_HEADER))
                limits.packing(self.stored.size).spend(size)
            self._size = size
        return self._size

    def __len__(self) -> int:
        """The exact size after decompression."""
        if self._length is None:
            exact = self.packing is None or self.packing.exact
            self._length = self.size if exact else sum(map(len, self.chunks()))
        return self._length

    def __bool__(self) -> bool:
        return True

    def chunks(self) -> Iterator[bytes | memoryview]:
        """The decompressed bytes, a few megabytes at a time."""
        return self._unpack(zstd.PIECE) if self.compression else self.stored.chunks()

    def _unpack(self, piece: int) -> Iterator[bytes | memoryview]:
        size = self.size
        with within(self.origin):
            if self.packing:
                yield from self.packing.unpack()
            else:
                yield from zstd.decompress(self.stored.chunks(), size, piece)

    def read(self) -> bytes:
        """The decompressed bytes."""
        return b"".join(self._unpack(_WHOLE)) if self.compression else self.stored.read()

    def region(self) -> Region:
        """The decompressed bytes, without a copy where they are mapped already.

        Large ones go to a temporary file, whose pages the system can take back.
        """
        if isinstance(self.stored, Region) and not self.compression:
            return self.stored
        return Region(self.read()) if self.size <= _IN_MEMORY else spooled(self.chunks())

    def head(self, size: int) -> bytes:
        if not self.compression:
            return self.stored.head(size)
        head = b""
        for chunk in self.chunks():
            head += chunk[: size - len(head)]
            if len(head) == size:
                break
        return head

    def unpacked(self) -> "Payload | Region | WholeFile":
        """The decompressed bytes as a piece of output."""
        return self if self.compression else self.stored
