"""An image's bytes, wherever they are and however they are stored."""

import io
import sys
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any, NamedTuple

from ...formats.base import limits, zstd
from ...formats.base.errors import FormatError, within
from ...formats.base.region import Region
from ...formats.code import kinds
from ..system.files import WholeFile
from ..system.spool import spooled

_WHOLE = 32 << 20  # a frame that fits one piece is unpacked without a copy
_OUTLINED_FROM = 256 << 10  # a smaller cubin is unpacked as quickly as its start
_ZSTD_BLOCK = 128 << 10  # the least that is unpacked at a time
_MAPPED_HEAD_UP_TO = 64 << 10


class Packing(NamedTuple):
    """How to get at bytes that are not simply one zstd frame."""

    unpack: Callable[[], Iterator[bytes | memoryview]]  # in pieces of a few megabytes
    # Payloads that share a compressed stream have one lane, and are best read in order.
    lane: Hashable = None
    stored_size: int | None = None  # its share of such a stream
    exact: bool = True  # False if the stated size includes padding that `unpack` drops
    check: Callable[[], None] | None = None  # raises if a stored hash is wrong


class Findings(NamedTuple):
    """What has been read from a payload's bytes so far."""

    code_type: kinds.Code | None = None
    kernels: tuple[str, ...] | None = None
    undefined: tuple[str, ...] | None = None
    has_local_variables: bool = False  # known with `undefined`, and for SPIR-V alone

    def __reduce__(self) -> tuple[Any, ...]:
        """Kinds of code are compared by identity, which a copy must keep."""
        number = _KINDS.index(self.code_type) if self.code_type else None
        return _findings, (number, *self[1:])


def _findings(number: int | None, *rest: Any) -> Findings:
    return Findings(None if number is None else _KINDS[number], *rest)


_KINDS = [kind for kind in vars(kinds).values() if isinstance(kind, kinds.Code)]
_NO_FINDINGS = Findings()


class Payload:
    """The bytes of one image. They are read and decompressed only when you ask for them.

    Reading raises a `FormatError` if the bytes are damaged or their file has been overwritten, and
    a `UsageError` if the file has been closed. `Payload(data)` makes a payload of your own bytes.

    Attributes:
        stored: the bytes as the file stores them, which may be compressed.
        compression: `zstd`, `lz4` or `zlib`; None if the bytes are not compressed.
        origin: what error messages call these bytes.
        packing: for offbin's own use: how to decompress bytes that are not one zstd frame.
        stated_code: the kind of code if the container states it: `ptx`, `cubin`, `lto` or `amdgpu`.
            Otherwise None.
        findings: for offbin's own use: what has been read from the bytes so far.
    """

    __slots__ = (
        "_length",
        "_size",
        "compression",
        "findings",
        "origin",
        "packing",
        "stated_code",
        "stored",
    )

    def __init__(
        self,
        stored: bytes | Region | WholeFile,
        compression: str | None = None,
        origin: object = "payload",
        size: int | None = None,
        packing: Packing | None = None,
        stated_code: str | None = None,
    ) -> None:
        self.stored = Region(stored) if isinstance(stored, bytes) else stored
        self.compression = compression
        self.origin = origin
        self.packing = packing
        self.stated_code = stated_code
        self.findings = _NO_FINDINGS
        self._size = size if compression else self.stored.size
        self._length: int | None = None

    @classmethod
    def of_file(cls, stored: Region | WholeFile, origin: object) -> "Payload":
        """Return a file's payload, which is compressed if it starts like a zstd frame."""
        return cls(stored, "zstd" if stored.head(len(zstd.MAGIC)) == zstd.MAGIC else None, origin)

    def __repr__(self) -> str:
        return f"<Payload of {self.stored_size} bytes, {self.compression or 'plain'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle this payload's bytes, and not the file around them."""
        if self.packing is None:
            data, packing = b"".join(self.stored.chunks()), None
        else:
            data = self.read()
            packing = Packing(partial(iter, [data]), None, self.stored_size, self.packing.exact)
        return Payload, (data, self.compression, self.origin, self._size, packing, self.stated_code)

    def reduce_in_place(self) -> tuple[Any, ...]:
        """Return what `__reduce__` does, but with the whole file, or a table's path to it."""
        held = self.stored, self.compression, self.origin, self._size, self.packing
        return Payload, (*held, self.stated_code)

    def stating(self, name: str) -> "Payload":
        """Return the same bytes, stated to be the kind of code that has this name."""
        return Payload(self.stored, self.compression, self.origin, self._size, self.packing, name)

    @property
    def code_type(self) -> kinds.Code:
        """The kind of code: as its container states it, or else by its first bytes."""
        return self.findings.code_type or self._identify(self)

    def _identify(self, data: "Payload | Region") -> kinds.Code:
        stated = kinds.BY_NAME.get(self.stated_code or "")
        kind = stated or kinds.identify(data.head(kinds.HEAD_SIZE))
        self.findings = self.findings._replace(code_type=kind)
        return kind

    def kernels(self, data: Region | None = None) -> tuple[str, ...]:
        """Return the kernels that the code defines. `data` is `region()`, if that is at hand."""
        kind, names, _, _ = self.findings
        if names is None:
            if data is None and (self.compression or kinds.kernel_reader(self.code_type)):
                data = self.region()
            kind = kind or self._identify(self if data is None else data)
            read = kinds.kernel_reader(kind)
            with within(self.origin):
                # A name recurs in the image for each target, and one copy is enough.
                names = tuple(map(sys.intern, read(data))) if read and data is not None else ()
            self._check()
            self.findings = self.findings._replace(code_type=kind, kernels=names)
        return names

    def undefined(self, data: Region | None = None) -> tuple[str, ...]:
        """Return the symbols that the code uses, and that neither it nor a driver defines."""
        names = self.findings.undefined
        if names is None:
            from ...formats.code import spirv, undefined

            kind = self.findings.code_type or self._identify(self if data is None else data)
            code = self.region if data is None else lambda: data
            with within(self.origin):
                if kind is kinds.SPIRV:
                    start = spirv.declarations((self if data is None else data).chunks())
                    names, is_local = (
                        undefined.of_spirv(start, code),
                        spirv.has_local_variables(start),
                    )
                else:
                    names, is_local = undefined.of_code(kind, code), False
            self._check()
            self.findings = self.findings._replace(undefined=names, has_local_variables=is_local)
        return names

    def _check(self) -> None:
        if isinstance(self.stored, Region):
            self.stored.check()

    def _stored_head(self, size: int) -> bytes:
        stored = self.stored
        if isinstance(stored, Region) and stored.size > _MAPPED_HEAD_UP_TO:
            # One touch of a mapping can make megabytes resident, which a read does not.
            return b"".join(stored.slice(0, min(size, stored.size), "its start").chunks())
        self._check()
        return stored.head(size)

    @property
    def lane(self) -> Hashable:
        """What it is unpacked from: a stream that it shares with others, or else itself."""
        return (self.packing and self.packing.lane) or self

    @property
    def is_zstd_frame(self) -> bool:
        """Whether the stored bytes are one zstd frame of exactly the code."""
        return self.compression == "zstd" and self.packing is None

    @property
    def stored_size(self) -> int:
        """The bytes that it takes in its file, or its share of a stream compressed with others."""
        share = self.packing and self.packing.stored_size
        return self.stored.size if share is None else share

    @property
    def size(self) -> int:
        """The size after decompression, as the container states it. `len()` is exact."""
        if self._size is None:
            with within(self.origin):
                size = zstd.content_size(self._stored_head(zstd.MAX_HEADER))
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
        """Yield the decompressed bytes in pieces of a few megabytes, to keep memory use low."""
        return self._unpack(zstd.PIECE) if self.compression else self.stored.chunks()

    def _unpack(self, piece: int) -> Iterator[bytes | memoryview]:
        size = self.size
        with within(self.origin):
            if self.packing:
                yield from self._checked(self.packing)
            else:
                yield from zstd.decompress(self.stored.chunks(), size, piece)

    def _checked(self, packing: Packing) -> Iterator[bytes | memoryview]:
        """Yield the unpacked pieces, checking around each that the mapped file has not changed."""
        self._check()
        try:
            for chunk in packing.unpack():
                self._check()
                yield chunk
                self._check()
        except FormatError:
            self._check()
            raise

    def read(self) -> bytes:
        """Return all the bytes, decompressed."""
        chunks = self._unpack(_WHOLE) if self.compression else self.stored.chunks()
        # `join` would hold all pieces beside the result. A lone piece is not copied here either.
        whole = io.BytesIO(next(chunks, b""))
        whole.seek(0, io.SEEK_END)
        whole.writelines(chunks)
        return whole.getvalue()

    def region(self) -> Region:
        """Return the decompressed bytes, without a copy where they are mapped already.

        Large ones go to a temporary file, whose pages the system can take back.
        """
        if isinstance(self.stored, Region) and not self.compression:
            self.stored.check()
            return self.stored
        return Region(self.read()) if self.size <= _WHOLE else spooled(self.chunks())

    def outline(self) -> Region | None:
        """Return a stand-in for `region()` that has only the symbols, where that saves unpacking.

        Damage in the rest of the code then goes unseen.
        """
        if self.stated_code != "cubin" or not self.compression or self.size < _OUTLINED_FROM:
            return None
        from ...formats.code import cubin_outline

        return cubin_outline.outline(self._unpack(_ZSTD_BLOCK))

    def head(self, size: int) -> bytes:
        """Return the first `size` decompressed bytes, or all of them if there are fewer."""
        if not self.compression:
            return self._stored_head(size)
        head = b""
        for chunk in self.chunks():
            head += chunk[: size - len(head)]
            if len(head) == size:
                break
        return head

    def unpacked(self) -> "Payload | Region | WholeFile":
        """Return the decompressed bytes as a piece of output."""
        return self if self.compression else self.stored
