"""Giving each library the code that the runtime would find for it in kpack archives.

A translation unit becomes one container of its library, with an image from each GPU's archive, as
it was before it was split. An archive keeps only the images that no opened library leads to.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple, cast

from ....formats.offload import kpack
from ...model.details import Description
from ...model.file import Container, File, Packaging
from ...model.image import Image, Origin
from .details import KpackEntry
from .read import Unit
from .search import Archives, Found


class _Joined(NamedTuple):
    """The `record` of a library's container: the opened archives in which it was looked for."""

    archives: tuple[File, ...]


def joined(root: File, on_disk: bool) -> File:
    """Return the tree with its references followed. `on_disk` is False for bytes from memory."""
    archives, taken = Archives(root.leaves()), set[Image]()

    def follow(file: File, mark: Container) -> Sequence[Container]:
        if not isinstance(reference := mark.record, kpack.Reference):
            return [mark]
        if file.origin.members:
            found = list(archives.of_member(file.origin, reference.search_paths))
        else:
            found = (
                list(archives.of_file(file.origin.file, reference.search_paths)) if on_disk else []
            )
        return list(_units(mark, reference, found, taken)) if found else [mark]

    root, numbers = _mapped(root, follow), count()

    def renumber(file: File, container: Container) -> Sequence[Container]:
        kept = [image for image in container.images if image not in taken]
        images = tuple(replace(image, index=next(numbers)) for image in kept)
        return [container._replace(images=images)] if images or not container.images else []

    return _mapped(root, renumber)


def archives_of(root: File) -> dict[Origin, File]:
    """Return the archives of a folder or wheel that its libraries lead to, as they were read."""
    if root.packaging is Packaging.SINGLE:
        records = {id(one.record): one.record for one in root.containers}.values()
        return {a.origin: a for one in records if isinstance(one, _Joined) for a in one.archives}
    if root.packaging not in (Packaging.FOLDER, Packaging.WHEEL):
        return {}
    return {origin: one for member in root.members for origin, one in archives_of(member).items()}


def place_of(image: Image) -> tuple[Origin, str]:
    """Return what is equal for an archive's image and for each library's copy of it."""
    return image.origin, image.target


def apart(root: File) -> File:
    """Return the tree with the code back in its archives, where an edit changes it.

    The images keep their numbers. Those of archives outside the tree stay with their libraries.
    """
    if not (archives := archives_of(root)):
        return root
    images = {place_of(image): image for image in reversed(root.images())}

    def outside(_: File, container: Container) -> Sequence[Container]:
        if not isinstance(container.record, _Joined):
            return [container]
        kept = tuple(i for i in container.images if i.origin.at("") not in archives)
        return [container._replace(images=kept)] if kept else []

    def renumbered(_: File, container: Container) -> Sequence[Container]:
        return [container._replace(images=tuple(images[place_of(i)] for i in container.images))]

    return _with_files(_mapped(root, outside), [_mapped(a, renumbered) for a in archives.values()])


def _with_files(tree: File, files: Sequence[File]) -> File:
    """Return the tree with each file in its folder or wheel, in place of any of that name."""
    if tree.packaging not in (Packaging.FOLDER, Packaging.WHEEL):
        return tree
    members = {member.origin: _with_files(member, files) for member in tree.members}
    for file in files:
        *outer, _ = file.origin.members or [""]
        wheel = Origin(file.origin.file, tuple(outer)) if file.origin.members else None
        if wheel == (tree.origin if tree.packaging is Packaging.WHEEL else None):
            members[file.origin] = file
    return tree._replace(members=tuple(members.values()))


def _mapped(file: File, change: Callable[[File, Container], Sequence[Container]]) -> File:
    """Return the tree with each container changed, and without the files that this empties."""
    if file.packaging is Packaging.SINGLE:
        containers = (new for old in file.containers for new in change(file, old))
        return file._replace(containers=tuple(containers))
    members = (_mapped(member, change) for member in file.members)
    return file._replace(members=tuple(m for m in members if m.containers or m.host or m.members))


def _units(
    mark: Container, reference: kpack.Reference, found: Sequence[Found], taken: set[Image]
) -> Iterator[Container]:
    """Yield a library's containers, and add the archives' images that they stand for to `taken`."""
    absent = []
    record = _Joined(tuple(one.archive.file for one in found if one.archive.file))
    for key in reference.keys:
        images: dict[str, Image] = {}
        group = object()
        for one in found:
            for image in _reached(one, key):
                if image.target not in images:  # the first archive that has it is used
                    taken.add(image)
                    description = Description(image.payload, KpackEntry(key, one.search_path))
                    images[image.target] = replace(image, group=group, description=description)
        if images:
            yield Container(
                "kpack", kpack.VERSION, mark.origin, tuple(images.values()), record=record
            )
        else:
            absent.append(key)
    damaged = {one.archive.name: one.archive.damage for one in found if one.archive.damage}
    yield from damaged.values()
    if absent and not damaged:
        more = f" and {len(absent) - 1} more" if len(absent) > 1 else ""
        first, *others = dict.fromkeys(one.archive.name for one in found)
        places = first + (f" or the {len(others)} other archives" if others else "")
        reason = f"the device code of {absent[0]}{more} is not in {places}"
        yield Container.unsupported("kpack", mark.origin, reason)


def _reached(found: Found, key: str) -> list[Image]:
    """Return a unit's images in an archive, less those that the runtime never looks for there."""
    if (container := found.archive.units.get(key)) is None:
        return []
    listed = cast(Unit, container.record).targets
    return [i for i in container.images if i.target in listed and _opens(i, found.target)]


def _opens(image: Image, named_for: str) -> bool:
    """Return whether every device that fits the image opens an archive with this id in its name."""
    from ...targets.vendors import parse_target

    if not named_for:
        return True
    own, named = image.parsed_target, parse_target(named_for)
    return own.processor == named.processor and own.features >= named.features
