"""What an edit keeps of the kpack archives that hold the code of the libraries beside them."""

from collections.abc import Collection, Sequence

from ...formats.base.errors import UsageError
from ..containers.kpack.join import apart, archives_of, place_of
from ..containers.rows import KPACK, format_of
from ..model.file import FatBinary
from ..model.image import Image, Origin


def settled(
    fat: FatBinary, kept: Collection[Image], unloaded: Collection[Origin]
) -> tuple[set[Image], set[Origin]]:
    """Return the archives' images that are not to be removed, and the archives that can go whole.

    `unloaded` has the archives whose code for libraries outside the input is of no use.
    """
    archives = archives_of(fat.root)
    places: set[tuple[Origin, str]] = set()
    for file in (leaf for leaf in fat.root.leaves() if leaf.origin not in unloaded):
        for unit in (one.images for one in file.containers if format_of(one) is KPACK):
            own = [image for image in unit if image in kept]
            # A library's unit that no archive holds would count as missing code.
            if file.host and unit and not own:
                own = [min(unit, key=lambda image: image.target)]
            places.update(map(place_of, own))
    staying: set[Image] = set()
    idle: set[Origin] = set()
    for archive in (leaf for leaf in apart(fat.root).leaves() if leaf.origin in archives):
        used = {image for image in archive.images() if place_of(image) in places}
        staying |= used or set(archive.images())
        if not used:
            idle.add(archive.origin)
    return staying, idle


def as_stored(fat: FatBinary, images: Sequence[Image]) -> list[Image]:
    """Return the images, with an archive's own in place of each library's copy of it."""
    archives = archives_of(fat.root)
    leaves = (leaf for leaf in apart(fat.root).leaves() if leaf.origin in archives)
    stored = {place_of(image): image for leaf in leaves for image in leaf.images()}
    return list(dict.fromkeys(stored.get(place_of(image), image) for image in images))


def refuse_lost_unit(fat: FatBinary, removed: Sequence[Image]) -> None:
    """Raise if a library would then look for a translation unit that no archive holds."""
    places = set(map(place_of, removed))
    for library in (leaf for leaf in fat.root.leaves() if leaf.host):
        for unit in (one.images for one in library.containers if format_of(one) is KPACK):
            if unit and places.issuperset(map(place_of, unit)):
                raise UsageError(
                    f"no kpack archive would have any code for a source of {library.origin}, that "
                    f"of image {unit[0].index}; give --allow-empty if that is meant"
                )
