"""The manifests of saved container images: an OCI image layout, and what `docker save` writes."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..base.errors import FormatError, OffbinError, UnsupportedError, within
from ..base.region import Region
from . import DOCKER_MANIFEST, OCI_MARKER

DIGEST_NAME = re.compile(r"(?:blobs/(sha256|sha512)/)?([0-9a-f]+)(?:\.tar(?:\.gz)?)?")
_INDEX = "index.json"
_MAX_DOCUMENT, _MAX_MANIFESTS, _MAX_DEPTH = 4 << 20, 4096, 8
_NAME_KEYS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")
_FILE_NAME_KEY, _ATTESTATION_KEY = "org.opencontainers.image.title", "vnd.docker.reference.type"
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError, RecursionError)

Parts = Callable[[str], Region | None]  # returns the file that has a name, if there is one


class Layer(NamedTuple):
    """One step in making an image's files."""

    part: str  # the name of the file that holds it
    file_name: str = ""  # where it is one file of an artifact, and no tar file


class SavedImage(NamedTuple):
    """One image for one platform."""

    name: str
    layers: tuple[Layer, ...] = ()
    fault: str = ""  # why its manifest could not be read


def images(parts: Parts) -> list[SavedImage] | None:
    """Return the images that the files describe, or None if they are no saved image."""
    listed = _docker_images(parts(DOCKER_MANIFEST))
    if parts(OCI_MARKER) is None:
        return listed
    indexed = _layout_images(parts)
    if listed is None:
        return indexed
    # Docker writes both. Its own list has one platform of each image, and its index has them all,
    # even those that it never pulled.
    known = {image.layers for image in listed}
    others = (image for image in indexed if image.layers and image.layers not in known)
    return listed + [
        image for image in others if all(parts(layer.part) is not None for layer in image.layers)
    ]


def _layout_images(parts: Parts) -> list[SavedImage]:
    found = []
    for image in _indexed(parts, _INDEX, "", 0):
        found.append(image)
        if len(found) > _MAX_MANIFESTS:
            raise UnsupportedError(f"has more than {_MAX_MANIFESTS} manifests")
    return [image for image in found if image.layers or image.fault]


def content(parts: Parts, name: str) -> Region:
    """Return the file that a manifest names, or raise a `FormatError` if it is missing."""
    if (data := parts(name)) is None:
        raise FormatError("is missing from the saved image").at(name)
    return data


def check_digest(name: str, data: Region) -> None:
    """Raise a `FormatError` if a blob does not have the digest that its name states."""
    if match := DIGEST_NAME.fullmatch(name):
        digest = hashlib.new(match[1] or "sha256")
        for chunk in data.chunks():
            digest.update(chunk)
        if digest.hexdigest() != match[2]:
            raise FormatError("does not have the digest that it is named by: damaged").at(name)


def _document(data: Region) -> Any:
    if len(data) > _MAX_DOCUMENT:
        raise ValueError(f"it is larger than {_MAX_DOCUMENT >> 20} MiB")
    return json.loads(data.read())


def _docker_images(manifest: Region | None) -> list[SavedImage] | None:
    """Many programs have a manifest.json, so one of another shape is no error."""
    if manifest is None:
        return None
    try:
        return [
            SavedImage(
                str((one.get("RepoTags") or [one["Config"]])[0]),
                tuple(Layer(name.removeprefix("./")) for name in one["Layers"] or ()),
            )
            for one in _document(manifest)
        ] or None
    except _MALFORMED:
        return None


def _indexed(parts: Parts, part: str, name: str, depth: int) -> Iterator[SavedImage]:
    """Yield one item for an index or a manifest, and one for each that it leads to."""
    try:
        data = content(parts, part)
        check_digest(part, data)
        with within(part):
            if depth > _MAX_DEPTH:
                raise UnsupportedError(f"indexes are nested more than {_MAX_DEPTH} deep")
            layers, children = _parse(data, name)
    except OffbinError as error:
        yield SavedImage(name or part, fault=str(error))
        return
    yield SavedImage(name or part, layers)
    for child, child_name in children:
        yield from _indexed(parts, child, child_name, depth + 1)


def _parse(data: Region, name: str) -> tuple[tuple[Layer, ...], list[tuple[str, str]]]:
    """Return a manifest's layers, and the part and the name of each manifest of an index."""
    try:
        document = _document(data)
        if "manifests" not in document:
            return tuple(map(_layer, document["layers"] or ())), []
        return (), [
            (_blob(one), _name(one, name))
            for one in document["manifests"] or ()
            if _ATTESTATION_KEY not in _annotations(one)
        ]
    except _MALFORMED as error:
        raise FormatError(f"is no sound image manifest or index ({error})") from None


def _annotations(descriptor: Any) -> Any:
    return descriptor.get("annotations") or {}


def _blob(descriptor: Any) -> str:
    if not re.fullmatch(r"[a-z0-9]+:[0-9a-f]{32,128}", digest := descriptor["digest"]):
        raise ValueError("a digest is malformed")
    return f"blobs/{digest.replace(':', '/')}"


def _layer(descriptor: Any) -> Layer:
    part = _blob(descriptor)
    if re.search(r"\btar\b", descriptor["mediaType"]):
        return Layer(part)
    return Layer(part, str(_annotations(descriptor).get(_FILE_NAME_KEY, part)))


def _name(descriptor: Any, outer: str) -> str:
    """Return an image's tag and platform, such as `app:1.0 linux/arm64`."""
    tag = outer or next(filter(None, map(_annotations(descriptor).get, _NAME_KEYS)), "")
    platform = descriptor.get("platform") or {}
    words = filter(None, map(platform.get, ("os", "architecture", "variant")))
    return " ".join(filter(None, (tag, "/".join(words))))
