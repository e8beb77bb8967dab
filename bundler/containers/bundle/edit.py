"""Changing the entries of Clang's offload bundles. The host's entry always stays."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import gcd
from typing import NamedTuple

from ....formats.base.errors import UnsupportedError
from ....formats.base.pieces import Piece, total_size
from ....formats.base.region import Region
from ....formats.elf.rewrite.edits import Edit
from ....formats.offload import bundle, bundle_id, compressed
from ....formats.offload.runtimes import HIP
from ...model.changes import Changes
from ...model.compress import compress_bundle
from ...model.file import Container, Host
from ...targets.releases import ROCM_LARGE, Version
from ..shared import packing, recoding, runtimes
from . import bundles

_HEAD_SIZE = 512


class _Form(NamedTuple):
    """How a bundle is compressed."""

    version: int
    method: str


def edit_host(host: Host, containers: Sequence[Container], changes: Changes, edit: Edit) -> None:
    """Pack the changed bundles into their section, and repoint the records that name them."""
    free = [one for one in containers if one.stored and one.stored.start not in edit.held]
    items = _items(host, free, changes)
    packing.in_host(host, packing.among(containers, items), HIP, changes.pin, edit)


def edit_file(data: Region, containers: Sequence[Container], changes: Changes) -> list[Piece]:
    """Return a file of bundles with the changes made."""
    items = _items(None, containers, changes)
    return packing.in_file(data, items, bundle.HIP_ALIGNMENT, changes.pin)


def _items(
    host: Host | None, containers: Sequence[Container], changes: Changes
) -> list[packing.Item]:
    headers = (_bundle_of(container).header for container in containers)
    forms = [_Form(header.version, header.method) for header in headers if header]
    release = cache(partial(runtimes.rocm, host, changes.runtimes))
    items: list[packing.Item] = []
    jobs = {}
    for container in containers:
        one = _bundle_of(container)
        stored = one.stored
        new = _rebuilt(container, one, changes)
        own = one.header and _Form(one.header.version, one.header.method)
        wanted = bool(own) if changes.compress is None else changes.compress
        if new is None and wanted == bool(own) and not (changes.compress and changes.level):
            new = [stored]
        else:
            new = new or [_content(one, container)]
            if wanted:
                form = own or _form(forms, release, total_size(new))
                level = changes.level or compressed.DEFAULT_LEVEL
                jobs[len(items)] = partial(_compressed, container, changes, form, level)
        items.append(packing.Item(stored, new))
        stored.release()
    for position, made in zip(jobs, recoding.side_by_side(list(jobs.values())), strict=True):
        items[position] = items[position]._replace(pieces=[made])
    return items


def _bundle_of(container: Container) -> bundles.Bundle:
    assert isinstance(container.record, bundles.Bundle)
    return container.record.with_own_stream()


def _compressed(container: Container, changes: Changes, form: _Form, level: int) -> list[Piece]:
    """Return the changed bundle, compressed. Its stream's window is freed when the job ends."""
    one = _bundle_of(container)
    plain = _rebuilt(container, one, changes) or [_content(one, container)]
    return compress_bundle(plain, form.version, level, form.method)


def _form(forms: Sequence[_Form], release: Callable[[], Version], size: int) -> _Form:
    """Return the form for a bundle that was plain: as its neighbours, or else by the runtime."""
    # The margin is for content that does not shrink.
    is_large = not compressed.fits(2, size * 101 // 100)
    if forms:
        return max(forms)
    # Every runtime that reads any version reads 2.
    return _Form(3 if release() >= ROCM_LARGE and is_large else 2, "zstd")


def _content(one: bundles.Bundle, container: Container) -> Piece:
    if one.header is None:
        return one.stored
    return one.payload(bundle.Entry("bundle", 0, one.header.size), container.origin)


def _rebuilt(container: Container, one: bundles.Bundle, changes: Changes) -> list[Piece] | None:
    """Return the changed bundle, not compressed; or None if its entries stay as they are."""
    images, is_changed = iter(container.images), False
    entries: list[tuple[str, Piece]] = []
    for entry in one.entries:
        payload = one.payload(entry, container.origin)
        if not bundle_id.parse(entry.id).is_host:
            image = next(images)
            result = changes.result(image)
            if result is None:
                is_changed = True
                continue
            if result is not image and (new := recoding.replacement(image, result, "a bundle")):
                payload, is_changed = new.payload, True
        entries.append((entry.id, payload.unpacked()))
    if not is_changed:
        return None
    entries = entries or [(bundles.USUAL_HOST, b"")]  # no reader takes a bundle without entries
    head = one.payload(bundle.Entry("", 0, min(_HEAD_SIZE, _size(one))), container.origin).read()
    if head.startswith(bundle.MAGIC):
        alignment = gcd(bundle.HIP_ALIGNMENT, *(entry.offset for entry in one.entries))
        return bundle.build(entries, alignment)
    comment = bundle.comment_of(head)
    if comment is None:
        raise UnsupportedError("there is text before the bundle").at(container.origin)
    return bundle.build_text(entries, comment)


def _size(one: bundles.Bundle) -> int:
    return one.header.size if one.header else len(one.stored)
