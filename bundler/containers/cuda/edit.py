"""Changing the entries of CUDA fatbins. One that loses them all keeps its header, and registers."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ....formats.base import lz4_block, zstd
from ....formats.base.errors import UnsupportedError
from ....formats.base.pieces import Piece
from ....formats.base.region import Region
from ....formats.elf.rewrite.edits import Edit
from ....formats.offload import cuda_fatbin as fatbin
from ....formats.offload import cuda_fatbin_writer as fatbin_writer
from ....formats.offload.runtimes import CUDA
from ...model.changes import Changes
from ...model.file import Container, Host
from ...model.image import Image
from ...model.payload import Payload
from ...system.spool import spooled
from ..shared import packing, recoding, runtimes
from . import write as cuda_writer


class _Entry(NamedTuple):
    """An image that is kept."""

    header: fatbin.Header  # as for plain code
    payload: Payload
    verbatim: Region | None  # None for a replacement
    compression: str | None  # that it had


def edit_host(host: Host, containers: Sequence[Container], changes: Changes, edit: Edit) -> None:
    """Pack the changed fatbins into their sections, and repoint the records that name them."""
    free = [one for one in containers if one.stored and one.stored.start not in edit.held]
    items = _items(host, free, changes, edit.notes)
    packing.in_host(host, packing.among(containers, items), CUDA, changes.pin, edit)


def edit_file(data: Region, containers: Sequence[Container], changes: Changes) -> list[Piece]:
    """Return a file of fatbins with the changes made."""
    items = _items(None, containers, changes, [])
    return packing.in_file(data, items, fatbin.ALIGNMENT, changes.pin)


def _items(
    host: Host | None, containers: Sequence[Container], changes: Changes, notes: list[str]
) -> list[packing.Item]:
    kept = {c.stored: _kept(c.stored, c.images, changes) for c in containers if c.stored}
    best = None
    if changes.compress and any(kept.values()):
        images = [image for container in containers for image in container.images]
        runtime = runtimes.CudaRuntime(host, images)
        best = runtime.compression(changes.runtimes)
        if best == "lz4" and runtime.may_take_zstd:
            notes.append("LZ4 is used; --runtime cuda=12.4 or later allows zstd, which is smaller")
    built = iter(_built([e for entries in kept.values() for e in entries], best, changes))
    items = []
    for stored, entries in kept.items():
        pieces = [piece for _ in entries for piece in next(built)]
        items.append(packing.Item(stored, fatbin_writer.rebuild(stored, pieces)))
    return items


def _kept(stored: Region, images: Sequence[Image], changes: Changes) -> list[_Entry]:
    entries = []
    # The reader keeps no headers, as a library can have tens of thousands of entries.
    for image, (header, whole) in zip(images, fatbin.whole_entries(stored), strict=True):
        result = changes.result(image)
        if result is None:
            continue
        new = None if result is image else recoding.replacement(image, result, "a fatbin")
        if new is None:
            entries.append(_Entry(header, image.payload, whole, header.compression))
        elif header.is_opaque:
            raise UnsupportedError("only NVIDIA's tools can write such an entry").at(image.origin)
        else:
            entries.append(
                _Entry(cuda_writer.header_of(new), new.payload, None, header.compression)
            )
    stored.release()
    return entries


def _built(entries: Sequence[_Entry], best: str | None, changes: Changes) -> list[Sequence[Piece]]:
    """Return the pieces of each entry, in the codec that it is to have."""
    built: dict[int, Sequence[Piece]] = {}
    jobs = {}
    for position, entry in enumerate(entries):
        wanted = entry.compression if changes.compress is None else best
        again = changes.compress and changes.level and wanted == "zstd"
        if entry.verbatim and (
            entry.header.is_opaque or (wanted == entry.compression and not again)
        ):
            built[position] = [entry.verbatim]
        elif wanted:
            jobs[position] = partial(_compressed, entry, wanted, changes.level)
        else:
            built[position] = _plain(entry)
    for position, made in zip(jobs, recoding.side_by_side(list(jobs.values())), strict=True):
        entry = entries[position]
        if entry.verbatim and not 0 < len(made) < len(entry.verbatim):
            built[position] = [entry.verbatim]
        else:
            built[position] = [made] if made else _plain(entry)
    return [built[position] for position in range(len(entries))]


def _plain(entry: _Entry) -> list[Piece]:
    return fatbin_writer.build_entry(
        entry.header.stored_as(None), entry.payload.unpacked(), entry.verbatim
    )


def _compressed(entry: _Entry, compression: str, level: int | None) -> list[Piece]:
    """Return the pieces of a compressed entry; none if the code is too large for the codec."""
    content = cuda_writer.content_of(entry.payload, entry.header)
    size, stored = len(content), Region(b"")
    if compression == "zstd":
        stored = spooled(zstd.compress(content.chunks(), size, level or cuda_writer.LEVEL))
    elif size < lz4_block.MAX_SIZE:
        stored = Region(fatbin_writer.lz4_compress(content.read()))
    if not (size and stored) or len(stored) >> 32:
        return []
    return fatbin_writer.build_entry(
        entry.header.stored_as(compression, size), stored, entry.verbatim
    )
