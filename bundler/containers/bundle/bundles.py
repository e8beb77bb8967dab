"""The bundles in a file or a section, plain or compressed, and the payloads of their entries."""

import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ....formats.base import limits
from ....formats.base.errors import FormatError, within
from ....formats.base.region import Region
from ....formats.offload import bundle, bundle_id, compressed
from ...model.payload import Packing, Payload

if TYPE_CHECKING:
    from .content import Content

MAGICS = (bundle.MAGIC, compressed.MAGIC)
# Clang names this host in a bundle of device code alone, whatever machine it runs on.
USUAL_HOST = bundle_id.build("host", "x86_64-unknown-linux-gnu", "")
_HEAD_SIZE, _RELEASE_FROM = 512, 1 << 20


class Bundle(NamedTuple):
    """One bundle. `header` and `content` are those of a compressed one."""

    entries: tuple[bundle.Entry, ...]
    stored: Region
    header: compressed.Compressed | None = None
    content: "Content | None" = None

    def with_own_stream(self) -> "Bundle":
        """Return the same bundle with a new stream, whose memory is freed when the result is."""
        from .content import Content

        return self._replace(content=Content(self.header)) if self.header else self

    def check_hash(self) -> None:
        """Raise a `FormatError` if a compressed bundle's content differs from its stated hash."""
        header = self.header
        if header and (actual := compressed.digest(compressed.content(header))) != header.hash:
            raise FormatError(
                f"the compressed bundle states the hash {header.hash.hex()}, but has {actual.hex()}"
            )

    def payload(self, entry: bundle.Entry, origin: object) -> Payload:
        """Return an entry's bytes, which are unpacked only when they are read."""
        if self.header is None or self.content is None:
            return Payload(self.stored.slice(entry.offset, entry.size, entry.id), None, origin)
        unpack = partial(self.content.chunks, entry.offset, entry.size)
        share = entry.size * len(self.stored) // self.header.size
        packing = Packing(unpack, self.content, share, check=self.check_hash)
        return Payload(self.header.stream, self.header.method, origin, entry.size, packing)


def read(data: Region, comment: str | None = None) -> Iterator[Bundle]:
    """Yield the bundles of a file of its own; none if it is no bundle.

    Given its `comment`, a text bundle is found even after other lines.
    """
    head = data.head(_HEAD_SIZE)
    if head.startswith(MAGICS):
        yield from in_a_row(data, comment)
    elif entries := _text_entries(data, comment or bundle.comment_of(head)):
        yield Bundle(tuple(entries), data)


def in_a_row(data: Region, comment: str | None = None) -> Iterator[Bundle]:
    """Yield the bundles of a row. A linker joins those of its objects, with zeros between."""
    position, end = data.start, data.start + len(data)
    allowance = limits.packing(len(data))
    while found := re.compile(rb"[^\0]").search(data.buffer, position, end):
        offset = found.start() - data.start
        rest = data.slice(offset, len(data) - offset, "bundle")
        if offset:
            with within(f"bundle at {offset:#x}"):
                one = _first(rest, comment, allowance)
        else:
            one = _first(rest, comment, allowance)
        yield one
        if len(one.stored) >= _RELEASE_FROM:
            data.release()
        position = found.start() + len(one.stored)


def _first(data: Region, comment: str | None, allowance: limits.Allowance) -> Bundle:
    head = data.head(len(bundle.MAGIC))
    if head == bundle.MAGIC:
        entries, size = bundle.parse(data.slice, len(data))
        return Bundle(tuple(entries), data.slice(0, size, "bundle"))
    if not head.startswith(compressed.MAGIC):
        raise FormatError(f"it starts with {head[:8]!r}, which is no bundle's magic")
    from .content import Content

    header = compressed.parse(data)
    allowance.spend(header.size)
    content = Content(header)
    head = content.slice(0, min(_HEAD_SIZE, header.size), "bundle header").read()
    if head.startswith(bundle.MAGIC):
        entries, _ = bundle.parse(content.slice, header.size)
    else:
        comment = comment or bundle.comment_of(head)
        entries = _text_entries(content.whole(), comment) if comment else []
    if not entries:
        raise FormatError("the compressed data is no bundle")
    return Bundle(tuple(entries), header.stored, header, content)


def _text_entries(data: Region, comment: str | None) -> list[bundle.Entry]:
    return bundle.parse_text(data, comment) if comment else []
