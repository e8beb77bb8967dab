"""The new bytes of a file: each container goes to its planner, and each member to its archive."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ...formats.elf.edits import Edit
from ...formats.errors import UnsupportedError, within
from ...formats.pieces import Piece
from ...formats.region import Region
from ..containers import Host
from ..model import Container
from ..spool import spooled
from .changes import Changes
from .streams import blocks
from .tree import Node

# By `Container.format`.
_PLANNERS = {
    "bundle": "bundle",
    "compressed bundle": "bundle",
    "fatbin": "cuda",
    "hcf": "hcf",
    "llvm sycl": "sycl",
    "object bundle": "object_bundle",
    "offload binary": "offload_binary",
    "openmp": "openmp",
    "sycl": "sycl",
    "syclbin": "offload_binary",
}
_COMPRESSING = ("bundle", "cuda", "sycl")


def new_content(node: Node, changes: Changes, notes: list[str]) -> list[Piece] | None:
    """None if the file stays as it is. `notes` gains what the user should know."""
    if node.kind == "file":
        own: list[str] = []
        pieces = _file(node, changes, own)
        notes += [f"{node.origin}: {note}" for note in dict.fromkeys(own)]
        node.data.release()
        return pieces
    changed = []
    for member in node.members:
        with within(member.origin.members[-1]):
            if (pieces := new_content(member, changes, notes)) is not None:
                changed.append((member, pieces))
    if not changed:
        return None
    if node.kind == "thin archive":
        raise UnsupportedError(
            "a thin archive only names its members; edit those, and run ar again"
        )
    if node.kind == "archive":
        from ...formats import archive_edit

        return archive_edit.replace(node.data, [(member.data, new) for member, new in changed])
    from . import wheels

    return wheels.replace(node.data, {member.origin.members[-1]: new for member, new in changed})


def _file(node: Node, changes: Changes, notes: list[str]) -> list[Piece] | None:
    jobs = _jobs(node.containers, changes, notes)
    if not jobs:
        return None
    if "" in jobs:
        raise UnsupportedError("is a bare image, with no container to edit; replace the file")
    # Only this planner removes whole sections, so it comes last, and works on the others' result.
    last = jobs.pop("object_bundle", None)
    pieces = None
    if jobs and node.host:
        pieces = _host(node.host, jobs, changes, notes)
    elif jobs:
        ((name, containers),) = jobs.items()
        pieces = _planner(name).edit_file(node.data, containers, changes)
    if last:
        data: Region = node.data if pieces is None else spooled(blocks(pieces))
        pieces = _planner("object_bundle").edit_file(data, last, changes)
    return pieces


def _jobs(
    containers: Sequence[Container], changes: Changes, notes: list[str]
) -> dict[str, list[Container]]:
    """The planners that have something to do, each with all the containers of its format."""
    found: dict[str, list[Container]] = {}
    for container in containers:
        if not container.unopened:
            found.setdefault(_PLANNERS.get(container.format, ""), []).append(container)
    jobs = {}
    for name, own in found.items():
        images = [image for container in own for image in container.images]
        repacked = changes.compress is not None and any(
            bool(image.payload.compression) != changes.compress
            or (changes.compress and changes.level is not None)
            for image in images
        )
        if repacked and name not in _COMPRESSING:
            repacked = False
            if name:
                notes.append(f"its runtime or linker reads no compressed {own[0].format}")
        if repacked or any(changes.result(image) is not image for image in images):
            jobs[name] = own
    return jobs


def _host(
    host: Host, jobs: dict[str, list[Container]], changes: Changes, notes: list[str]
) -> list[Piece] | None:
    if host.elf is None:
        raise UnsupportedError("only ELF files can be edited, not COFF, PE or host bitcode")
    from ...formats.elf.rewrite import rewrite

    edit = Edit()
    for name, containers in jobs.items():
        _planner(name).edit_host(host, containers, changes, edit)
    pieces = rewrite(host.elf, edit) if edit.sections or edit.pointers or edit.patches else None
    notes += edit.notes
    return pieces


def _planner(name: str) -> Any:
    return import_module(f".{name}", __package__)
