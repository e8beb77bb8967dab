"""Opening a file: telling its format, and descending into folders, wheels and archives."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import count

from ..formats import archive, bundle, code, limits, zstd
from ..formats.errors import FormatError, OffbinError, UnsupportedError, within
from ..formats.region import Region
from . import hosts, members, sidecars
from .containers import READERS, Host, Reader, Source
from .files import StrPath, map_file
from .model import Container, FatBinary, Origin

MAX_NESTING = 8
_TABLE_START = rb"(\xef\xbb\xbf)?\s*\[(?!SYCL)[\w |]*[|\]]"
_COLLECTIONS = (archive.MAGIC, archive.THIN_MAGIC, members.ZIP_MAGIC)


class UnknownFormatError(FormatError):
    """The bytes are nothing that offbin knows."""


def open(source: StrPath | bytes | bytearray | memoryview) -> FatBinary:
    """Read the containers of a file, a folder or bytes. Payloads are read on demand."""
    if isinstance(source, bytes | bytearray | memoryview):
        return scan(Source(Region(bytes(source)), Origin("<bytes>"), count(), ()))
    path = os.fspath(source)
    if os.path.isdir(path):
        return _folder(path)
    return scan(Source(map_file(path), Origin(path), count(), (path,)))


def scan(source: Source) -> FatBinary:
    name, head = source.origin.file, source.data.head(code.HEAD_SIZE)
    source = source._replace(hosts=[])
    with within(name):
        if name.endswith(".table") or re.match(_TABLE_START, head):
            from .containers import table

            return FatBinary(table.read(source), name)
        containers = containers_in(source)
        if containers is None:
            raise UnknownFormatError(
                "is no host file, archive, offload container or device image"
                if head
                else "is empty"
            )
    return FatBinary(containers, name, source.hosts or ())


def is_image(head: bytes) -> bool:
    kind = code.identify(head)
    return bool(kind.target) or kind in (code.BITCODE, code.IR_TEXT) or head.startswith(zstd.MAGIC)


def own_file_readers(head: bytes) -> list[Reader]:
    return [reader for reader in READERS if reader.start and re.match(reader.start, head)]


def containers_in(source: Source) -> list[Container] | None:
    """None if the bytes are nothing known."""
    head = source.data.head(code.HEAD_SIZE)
    if head.startswith(_COLLECTIONS) and not is_image(head):
        return _collection(source, head)
    containers = _single_file(source, head)
    _check_sizes(containers or (), len(source.data))
    return containers


def _single_file(source: Source, head: bytes) -> list[Container] | None:
    code.check_machine(head)
    for reader in own_file_readers(head):
        found: list[Container] | None = hosts.module_of(reader).read_file(source)
        if found is not None:
            return found
    if is_image(head):
        return [_bare_image(source)]
    host = hosts.open_host(source.data)
    return host and hosts.containers_of(host, source)


def _collection(source: Source, head: bytes) -> list[Container]:
    if len(source.origin.members) >= MAX_NESTING:
        raise UnsupportedError(f"archives are nested more than {MAX_NESTING} deep")
    if head.startswith(members.ZIP_MAGIC):
        source, found = unzip(source)
        return _members(found, source, strict=False)
    on_disk = source.paths[-1] if source.paths and not source.origin.members else None
    return _members(members.of_archive(source.data, on_disk), source, strict=True)


def unzip(source: Source) -> tuple[Source, Iterable[members.Member]]:
    """The members worth opening, and the source to make theirs from, which carries the limit."""
    allowance = source.unzipped or limits.packing(len(source.data))
    found = members.of_zip(source.data, worth_opening, allowance)
    return source._replace(unzipped=allowance), found


def _check_sizes(containers: Iterable[Container], size: int) -> None:
    """Every later job takes time by the size of the images, whatever the file's own is."""
    payloads = [image.payload for container in containers for image in container.images]
    limits.sharing(size, "its images").spend(sum(payload.stored_size for payload in payloads))
    unpacked = 0
    for payload in payloads:
        if payload.compression:
            with suppress(FormatError):  # it comes again when this one image is read
                unpacked += payload.size
    limits.packing(size).spend(unpacked)


def _bare_image(source: Source) -> Container:
    from .containers import loose

    if code.identify(source.data.head(code.HEAD_SIZE)) in code.TEXTS:
        bundle.check_outside(source.data)
    own_file = source.paths and not source.origin.members
    files = {"": source.paths[-1], **sidecars.beside(source.paths[-1])} if own_file else {}
    image = loose.read(source.data, source.origin, next(source.numbers), files)
    return Container("image", None, source.origin, (image,), stored=source.data)


def worth_opening(head: bytes) -> bool:
    """Among other files, zstd data is not taken for an image."""
    if head.startswith(zstd.MAGIC):
        return False
    return (
        head.startswith((*_COLLECTIONS, *hosts.MAGICS))
        or is_image(head)
        or bool(own_file_readers(head))
    )


def _members(found: Iterable[members.Member], source: Source, strict: bool) -> list[Container]:
    """An archive is one input to a linker, so there a damaged member fails it all."""
    containers = []
    for name, data, path in found:
        paths = (*source.paths, path) if path else source.paths
        member = source._replace(data=data, origin=source.origin.inside(name), paths=paths)
        if not strict:
            containers += _tolerantly(member)
            continue
        with within(name):
            inner = containers_in(member)
            if inner is None and name.endswith((".o", ".obj")):
                raise FormatError("the member is no object file")
        containers += inner or ()
    return containers


def _tolerantly(source: Source) -> list[Container]:
    try:
        return containers_in(source) or []
    except OffbinError as error:
        return [Container("damaged", None, source.origin, (), unopened=str(error))]


def _folder(folder: str) -> FatBinary:
    met: list[tuple[Origin, Host]] = []
    containers, numbers = [], count()
    for path in members.of_folder(folder):
        try:
            data = map_file(path)
        except OSError as error:
            containers.append(
                Container("damaged", None, Origin(path), (), unopened=str(error.strerror))
            )
            continue
        if worth_opening(data.head(code.HEAD_SIZE)):
            containers += _tolerantly(Source(data, Origin(path), numbers, (path,), met))
    return FatBinary(containers, folder, met)
