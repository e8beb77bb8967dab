"""A file and its members, with the bytes that an edit needs. Images are numbered as by `scan`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from ...formats import archive, code
from ...formats.errors import FormatError, OffbinError, UnsupportedError, within
from ...formats.region import Region
from .. import members, scan
from ..containers import Host, Source
from ..files import map_file
from ..model import Container, FatBinary, Image, Origin


class Node(NamedTuple):
    kind: str  # file, archive, thin archive or wheel
    origin: Origin
    data: Region
    containers: Sequence[Container] = ()
    host: Host | None = None
    members: Sequence["Node"] = ()  # only those that hold something

    def files(self) -> Iterator["Node"]:
        if self.kind == "file":
            yield self
        for member in self.members:
            yield from member.files()

    def images(self) -> list[Image]:
        return [i for file in self.files() for one in file.containers for i in one.images]


def read(path: str) -> list[Node]:
    """A file, or those of a folder's files that hold something."""
    if not os.path.isdir(path):
        with within(path):
            return [read_file(path)]
    numbers = count()
    sources = (Source(map_file(p), Origin(p), numbers, (p,)) for p in members.of_folder(path))
    wanted = (one for one in sources if scan.worth_opening(one.data.head(code.HEAD_SIZE)))
    return _holding(map(_tolerantly, wanted))


def read_file(path: str) -> Node:
    node = _node(Source(map_file(path), Origin(path), count(), (path,)))
    if node is None:
        raise scan.UnknownFormatError("is no host file, archive, wheel or offload container")
    return node


def fat_binary(nodes: Sequence[Node], name: str) -> FatBinary:
    files = [file for node in nodes for file in node.files()]
    containers = [container for file in files for container in file.containers]
    return FatBinary(containers, name, [(file.origin, file.host) for file in files if file.host])


def _node(source: Source) -> Node | None:
    data, origin = source.data, source.origin
    head = data.head(len(archive.MAGIC))
    if not head.startswith((archive.MAGIC, archive.THIN_MAGIC, members.ZIP_MAGIC)):
        met: list[tuple[Origin, Host]] = []
        containers = scan.containers_in(source._replace(hosts=met))
        if containers is None:
            return None
        data.release()
        return Node("file", origin, data, containers, met[0][1] if met else None)
    if len(origin.members) >= scan.MAX_NESTING:
        raise UnsupportedError(f"archives are nested more than {scan.MAX_NESTING} deep")

    def inside(member: members.Member) -> Source:
        return source._replace(data=member.data, origin=origin.inside(member.name))

    if head.startswith(members.ZIP_MAGIC):
        source, unzipped = scan.unzip(source)
        found = map(inside, unzipped)
        return Node("wheel", origin, data, members=_holding(map(_tolerantly, found)))
    found = map(inside, members.of_archive(data, None if origin.members else origin.file))
    kind = "archive" if head == archive.MAGIC else "thin archive"
    return Node(kind, origin, data, members=_holding(map(_strictly, found)))


def _strictly(source: Source) -> Node | None:
    name = source.origin.members[-1]
    with within(name):
        node = _node(source)
        if node is None and name.endswith((".o", ".obj")):
            raise FormatError("the member is no object file")
    return node


def _tolerantly(source: Source) -> Node | None:
    try:
        return _node(source)
    except OffbinError as error:
        damaged = Container("damaged", None, source.origin, (), unopened=str(error))
        return Node("file", source.origin, Region(b""), [damaged])


def _holding(nodes: Iterable[Node | None]) -> list[Node]:
    return [node for node in nodes if node and (node.containers or node.members)]
