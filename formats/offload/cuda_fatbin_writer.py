"""Building CUDA fatbins and their entries, in the layouts of `cuda_fatbin`."""

from collections.abc import Sequence

from ..base.errors import UnsupportedError
from ..base.pieces import Piece, total_size
from ..base.region import Region, align
from .cuda_fatbin import (
    ALIGNMENT,
    ENTRY,
    ENTRY_VERSION,
    HEADER,
    KIND_PTX,
    MAGIC,
    STRING,
    VERSION,
    Header,
)


def lz4_compress(content: bytes) -> bytes:
    """Return one LZ4 block, as an entry stores it."""
    import lz4.block

    return bytes(lz4.block.compress(content, store_size=False))


def build(entries: Sequence[tuple[Header, Piece]]) -> list[Piece]:
    """Return one fatbin. Each piece is code as it is stored; plain PTX gets its NUL here."""
    pieces = [piece for header, stored in entries for piece in build_entry(header, stored)]
    size = total_size(pieces)
    return [HEADER.build(magic=MAGIC, version=VERSION, header_size=HEADER.size, size=size), *pieces]


def rebuild(fatbin: Region, entries: Sequence[Piece]) -> list[Piece]:
    """Return `fatbin` with other whole entries, or itself if they are the ones that it has."""
    header, size = HEADER.parse(fatbin), total_size(entries)
    if size == header.size and all(
        isinstance(piece, Region) and piece.buffer is fatbin.buffer for piece in entries
    ):
        return [fatbin]
    rest = fatbin.slice(HEADER.size, header.header_size - HEADER.size, HEADER.name).read()
    return [HEADER.pack(*header._replace(size=size)) + rest, *entries]


def _padded(string: bytes) -> bytes:
    return string.ljust(align(len(string), ALIGNMENT), b"\0")


def build_entry(header: Header, stored: Piece, before: Region | None = None) -> list[Piece]:
    """Return one entry: its record, its strings, its code and padding.

    `before` is the same entry in another form. All but the sizes and flags is then copied from it.
    """
    size = len(stored)
    if header.unpacked_size and size >> 32:
        raise UnsupportedError("a compressed fatbin entry holds less than 4 GiB")
    terminated = header.kind == KIND_PTX and not (header.unpacked_size or header.key)
    padded_size = align(size + 1 if terminated else size, ALIGNMENT)
    form = {
        "padded_size": padded_size,
        "compressed_size": size if header.unpacked_size else 0,
        "flags": header.flags,
        "unpacked_size": header.unpacked_size,
    }
    if before:
        old = ENTRY.parse(before)
        strings = before.slice(ENTRY.size, old.header_size - ENTRY.size, "header").read()
        return [ENTRY.pack(*old._replace(**form)) + strings, stored, bytes(padded_size - size)]
    strings = _padded(header.identifier + b"\0") if header.identifier else b""
    options_offset = ENTRY.size + len(strings) if header.options else 0
    if header.options:
        strings += STRING.build(offset=options_offset + STRING.size, size=len(header.options) - 1)
        strings += _padded(header.options)
    record = ENTRY.build(
        kind=header.kind,
        version=ENTRY_VERSION,
        header_size=ENTRY.size + len(strings),
        options_offset=options_offset,
        code_major=header.code_version[0],
        code_minor=header.code_version[1],
        sm=header.sm,
        identifier_offset=ENTRY.size if header.identifier else 0,
        identifier_size=len(header.identifier),
        key=header.key,
        **form,
    )
    return [record + strings, stored, bytes(padded_size - size)]
