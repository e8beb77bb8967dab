"""AdaptiveCpp HCF: a file of its own, or constants of a host file."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any

from ....formats.base import limits
from ....formats.base.errors import UsageError, within
from ....formats.base.pieces import Piece
from ....formats.base.region import encode_name
from ....formats.offload import hcf
from ....formats.offload.hcf import Node
from ...model import Container, Host, Image, Origin
from ...model.payload import Payload
from ...targets.vendors import parse_target
from .. import DEVICE_SECTIONS, Settings, Source
from ..shared import conversion

_NAME, _FIELD = "HCF", "hcf"
_FIELD_TYPES = {"tree": str, "blob": int, "marker": str}
_PROVIDERS = "image-providers"


def read_file(source: Source) -> list[Container] | None:
    key = f"{hcf.FIRST_KEY}=".encode()
    if source.data.head(len(key)) != key and not hcf.has_marker(source.data):
        return None
    return [_container(hcf.parse(source.data), source, source.origin.at("", 0))]


def read_host(host: Host, source: Source) -> list[Container]:
    containers = []
    for name, data, loaded in host.sections:
        if loaded and not name.startswith((".text", *DEVICE_SECTIONS)):
            with within(f"section {name}"):
                containers += [
                    _container(
                        found, source, source.origin.at(name, found.stored.start - data.start)
                    )
                    for found in hcf.find(data)
                ]
    return containers


def _target(holder: Node) -> str:
    """The generic flow's IR is compiled for any device; other flows name a node for its target."""
    return "generic" if holder.get("format") == "llvm-ir" else holder.name


def _kernels(root: Node) -> dict[str, list[str]]:
    """By the name of the image that provides them. They have no calling convention to show."""
    kernels: dict[str, list[str]] = {}
    for kernel in root.listed("kernels"):
        for provider in kernel.listed(_PROVIDERS):
            kernels.setdefault(provider.name, []).append(kernel.name)
    return kernels


def _container(found: hcf.Hcf, source: Source, origin: Origin) -> Container:
    kernels, group = _kernels(found.root), object()
    shared = {"marker": found.marker, "tree": found.text}
    images = []
    # Each image carries the whole tree.
    limits.sharing(len(found.stored), "its images' trees").spend(len(found.text) * len(found.blobs))
    for number, (holder, blob) in enumerate(zip(found.root.holders(), found.blobs, strict=True)):
        at = origin.at(origin.section, (origin.offset or 0) + blob.start - found.stored.start)
        target = _target(holder)
        images.append(
            Image(
                Payload(blob, None, at),
                target,
                kernels.get(holder.name),
                kind=parse_target(target).usual_kind,
                origin=at,
                index=next(source.numbers),
                group=group,
                fields={_FIELD: {"blob": number, **shared}},
                sources=source.paths,
                triple=conversion.triple_of(target) if parse_target(target).processor else "",
            )
        )
    return Container("hcf", None, origin, tuple(images), stored=found.stored)


def write(images: Sequence[Image], settings: Settings) -> list[Piece]:
    """Images from an HCF keep its tree, which the runtime needs; any other gets a new node."""
    conversion.refuse_compression(settings, _NAME)
    owns = {image: conversion.own_fields(image, _FIELD, _FIELD_TYPES) for image in images}
    for image in images:
        _check(image, owns[image], next(filter(None, owns.values()), {}))
    kept = [image for image in images if owns[image]]
    root = _kept_tree(kept, owns) if kept else _new_tree(images)
    placed = dict(
        zip(map(id, root.holders()), sorted(kept, key=lambda i: owns[i]["blob"]), strict=True)
    )
    for image in images:
        if not owns[image]:
            placed[id(_add(root, image))] = image
    payloads = [placed[id(holder)].payload for holder in root.holders()]
    hcf.place_blobs(root, list(map(len, payloads)))
    marker = owns[kept[0]]["marker"] if kept else hcf.MARKER
    return [encode_name(hcf.build_text(root) + marker), *(p.unpacked() for p in payloads)]


def _check(image: Image, own: Mapping[str, Any], first: Mapping[str, Any]) -> None:
    if own and (own.keys() != _FIELD_TYPES.keys() or own["marker"] not in hcf.MARKERS):
        raise UsageError(f"{image.origin}: its field {_FIELD} is malformed")
    lost = {
        f"an image of kind {image.kind}": image.kind
        not in ("sycl", image.parsed_target.usual_kind),
        "property sets": image.properties,
        "compile or link options": image.compile_options or image.link_options,
        "the images of two HCF objects, as each has its own id": own
        and own["tree"] != first["tree"],
    }
    conversion.refuse(image, _NAME, lost)


def _new_tree(images: Sequence[Image]) -> Node:
    """The runtime tells objects apart by their id, so it follows from the content."""
    digest = blake2b(digest_size=8)
    for image in images:
        for chunk in image.payload.chunks():
            digest.update(chunk)
    object_id = str(int.from_bytes(digest.digest(), "little"))
    return Node("root", [(hcf.FIRST_KEY, object_id), ("generator", "offbin")], [])


def _kept_tree(images: Sequence[Image], owns: Mapping[Image, Mapping[str, Any]]) -> Node:
    """Without the nodes of the images that were left out, or the kernels that only those had."""
    with within(images[0].origin):
        root = hcf.parse_text(owns[images[0]]["tree"])
    absent = dict(enumerate(root.holders()))
    for image in images:
        holder = absent.pop(owns[image]["blob"], None)
        if holder is None or _target(holder) != image.target:
            raise UsageError(f"{image.origin}: its HCF has no free node for {image.target}")
        if holder.get("format") == "llvm-ir" and image.code not in ("bitcode", "unknown"):
            raise UsageError(f"{image.origin}: its HCF node holds bitcode, not {image.code} code")
    gone, names = (
        {id(n.child(hcf.BINARY)) for n in absent.values()},
        {n.name for n in absent.values()},
    )
    for holder in absent.values():
        if len(holder.holders()) == 1:
            gone.add(id(holder))
    for kernel in root.listed("kernels"):
        providers = kernel.listed(_PROVIDERS)
        gone.update(id(provider) for provider in providers if provider.name in names)
        if providers and all(provider.name in names for provider in providers):
            gone.add(id(kernel))
    for node in root.walk():
        node.children[:] = [child for child in node.children if id(child) not in gone]
    return root


def _add(root: Node, image: Image) -> Node:
    if root.child(image.target) or image.target in ("kernels", hcf.BINARY):
        raise UsageError(f"{image.origin}: {_NAME} cannot hold a second node named {image.target}")
    holder = _child(root, image.target)
    _child(holder, hcf.BINARY)
    if conversion.has_own_symbols(image):
        kernels = _child(root, "kernels")
        known = {kernel.name: kernel for kernel in kernels.children}
        for name in dict.fromkeys(image.kernels):
            if name not in known:
                known[name] = Node(name, [], [])
                kernels.children.append(known[name])
            _child(_child(known[name], _PROVIDERS), holder.name)
    return holder


def _child(parent: Node, name: str) -> Node:
    child = parent.child(name)
    if child is None:
        parent.children.append(child := Node(name, [], []))
    return child
