"""The files that a package installs. A saved container image installs those of its layers."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from ...formats.base.errors import OffbinError
from ...formats.base.region import Region
from ...formats.hosts import OCI_MARKER, oci, tar
from ...formats.hosts.stream import EntryKind
from ..model.file import File, Package, Packaging
from ..model.image import Origin
from . import packages
from .members import broken_off, image_folders
from .packages import Payload, Reading
from .tree import Step, Tree, installed_name
from .unpacking import Found, Unpacker

# The names that Docker, Podman, skopeo and crane give the parts of a saved image.
_PART = re.compile(
    r"(?s)(.*?/)??(oci-layout|index\.json|manifest\.json|blobs/\w+/[0-9a-f]{32,}"
    r"|[0-9a-f]{64}(/layer\.tar|\.tar(\.\w+)?))"
)


def home_of(name: str) -> str | None:
    """Return the folder of the saved image that a file may be part of, with its slash; or None."""
    match = _PART.fullmatch(name)
    return (match[1] or "") if match else None


def files(payload: Payload, unpacker: Unpacker) -> Iterator[File]:
    """Yield the installed files that have to do with device code; then raise, if it broke off."""
    origin, tree = unpacker.origin, Tree[Found](unpacker.allowance)
    # Whether a blob is a layer shows only in the manifest, which tends to come last.
    steps, fault = packages.read(payload, origin, unpacker, _PART.fullmatch)
    for step in steps:
        tree.install(step)
    left = dict(tree.files())

    def part(name: str) -> Region | None:
        found = tree.find(name, follow=True)
        return found.data if found else None

    images = saved_images(
        left, part, lambda home: origin.inside(home) if home else origin, unpacker
    )
    yield from (image for home, image in images.items() if home and image.members)
    if "" in images:
        unpacker.package = images[""].package or unpacker.package
        yield from images[""].members
    for name, found in left.items():
        if home_of(name) not in images and (file := unpacker.file_at(origin.inside(name), found)):
            yield file
    if fault:
        raise fault


def saved_images(
    names: Iterable[str], part: oci.Parts, place: Callable[[str], Origin], unpacker: Unpacker
) -> dict[str, File]:
    """Return the saved images among the files that have these names, by `home_of` their parts.

    `part` returns a file's bytes, and `place` the origin of a folder.
    """
    found = {}
    for home in image_folders(names):

        def own(name: str, home: str = home) -> Region | None:
            # A manifest cannot lead to any other file.
            return part(home + name) if home_of(name) == "" else None

        origin = place(home.rstrip("/"))
        try:
            if (images := oci.images(own)) is not None:
                members = tuple(_image_files(images, own, origin, unpacker))
                kind = Package.DOCKER if own(OCI_MARKER) is None else Package.OCI
                found[home] = File(origin, Packaging.PACKAGE, members=members, package=kind)
        except OffbinError as error:
            found[home] = File(origin, Packaging.PACKAGE, members=(broken_off(origin, error),))
    return found


def _image_files(
    images: list[oci.SavedImage], parts: oci.Parts, origin: Origin, unpacker: Unpacker
) -> Iterator[File]:
    """Yield the files of one image; or for each of several a member, named by tag and platform."""
    distinct: dict[object, oci.SavedImage] = {}  # an image may have several tags
    for image in images:
        distinct.setdefault((image.layers, image.fault), image)
    readings: dict[oci.Layer, Reading] = {}
    names = Counter[str]()
    for image in distinct.values():
        names[image.name] += 1
        name = image.name if names[image.name] == 1 else f"{image.name} #{names[image.name]}"
        if len(distinct) == 1:
            yield from _image(image, parts, origin, unpacker, readings)
        elif members := tuple(_image(image, parts, origin.inside(name), unpacker, readings)):
            yield File(origin.inside(name), Packaging.PACKAGE, members=members)


def _image(
    image: oci.SavedImage,
    parts: oci.Parts,
    origin: Origin,
    unpacker: Unpacker,
    readings: dict[oci.Layer, Reading],
) -> Iterator[File]:
    """Yield the files of one image. A layer that is in `readings` is not unpacked again."""
    tree = Tree[Found](unpacker.allowance)
    faults = [broken_off(origin, image.fault)] if image.fault else []
    for layer in image.layers:
        if layer not in readings:
            readings[layer] = _layer(layer, parts, origin, unpacker)
        steps, fault = readings[layer]
        unpacker.count(layer.part, sum(map(_weight, steps)))
        tree.install_layer(steps)
        if fault:
            faults.append(broken_off(origin, fault))
    for name, found in tree.files():
        if file := unpacker.file_at(origin.inside(name), found):
            yield file
    yield from faults


def _weight(step: Step[Found]) -> int:
    """Return what installing a step counts as, since a manifest may repeat a layer at will."""
    return 1024 + len(step.name)


def _layer(layer: oci.Layer, parts: oci.Parts, origin: Origin, unpacker: Unpacker) -> Reading:
    steps: list[Step[Found]] = []
    try:
        data = oci.content(parts, layer.part)
        if layer.file_name:
            name = installed_name(layer.file_name)
            steps = [Step(name, EntryKind.FILE, content=Found(data))]
        else:
            entries = partial(tar.entries, is_whole=bool(oci.DIGEST_NAME.fullmatch(layer.part)))
            steps, fault = packages.read(Payload(data, entries), origin, unpacker)
            if fault:
                return Reading(steps, fault.at(layer.part))
        oci.check_digest(layer.part, data)
    except OffbinError as error:
        return Reading(steps, error)
    return Reading(steps)
