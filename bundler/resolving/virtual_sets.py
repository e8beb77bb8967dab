"""How DPC++'s runtime finds the images of a set of virtual functions."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from ...formats.base.errors import FormatError
from ...formats.sycl.set_names import VIRTUAL_FUNCTIONS
from ..containers.shared.program import program_of
from ..model.file import File
from ..model.image import Image
from ..targets.device import Device
from . import fit
from .index import FileIndex, SearchPath
from .problem import Cause, Problem

REMEDY = "link it with other options, such as without -fPIC, so that a zero byte follows the name"
_ABI_THAT_OVERREADS = 8


class Circle:
    """The images of one target that use some sets, and that a device can run."""

    def __init__(self, files: SearchPath, device: Device, target: str, *names: str) -> None:
        fitting = (image for image in users(files, names) if image.target == target)
        self.images = {image: None for image in fitting if not fit.check(image, device).unmet}


class Fellows(NamedTuple):
    """The images that the runtime links together, so that a table of functions has one address.

    Equal values stand for the same images, whichever of them is the main one.

    Attributes:
        circle: the users of the link's sets.
        alternatives: those that are left out, as they have a kernel of the main image.
        others: the rest of the link.
    """

    circle: Circle
    alternatives: frozenset[Image]
    others: frozenset[Image]

    def images(self) -> list[Image]:
        """Return the users that are linked."""
        return [image for image in self.circle.images if image not in self.alternatives]


def fellows(files: SearchPath, device: Device, linked: Collection[Image]) -> Fellows | None:
    """Return what the runtime adds to a link, whose main image is first; None if it uses no set."""
    if not (names := {name for image in linked for name in image.properties.used_virtual_sets}):
        return None
    main = next(iter(linked))
    circle = files.once(Circle, device, main.target, *sorted(names))
    holders = (image for kernel in main.kernels for image in files.holders(kernel))
    alternatives = frozenset(i for i in holders if i in circle.images and i not in linked)
    return Fellows(circle, alternatives, frozenset(i for i in linked if i not in circle.images))


def users(files: SearchPath, names: Iterable[str]) -> list[Image]:
    """Return the file's images that use one of the sets."""
    by_name = files.remembered(_users, files.own)
    return list(dict.fromkeys(image for name in sorted(names) for image in by_name.get(name, ())))


def _users(index: FileIndex) -> dict[str, list[Image]]:
    found: dict[str, list[Image]] = {}
    for image in index.scopes:
        for name in image.properties.used_virtual_sets:
            found.setdefault(name, []).append(image)
    return found


def misread(files: SearchPath, user: Image, providers: Iterable[Image]) -> Problem | None:
    """Return the problem of a set whose name the runtime reads differently in two images.

    The compiler stores the name without a NUL, and libsycl.so.8 reads on to the next one.
    """
    listed = user.properties.used_virtual_sets
    used, last = set(listed), listed[-1:]
    for provider in providers:
        for name in provider.properties.provided_virtual_sets:
            ours = _overrun(files, user) if name in last else b""
            if name in used and ours != _overrun(files, provider):
                return Problem(Cause.SET_MISREAD, user, name, files.label(provider))
    return None


def _overrun(files: SearchPath, image: Image) -> bytes:
    """Return the byte that the runtime takes for part of the last set's name, if any."""
    file, container = files.place(image)
    if not (
        container.format == "sycl" and file.is_linked and image.sycl_abi == _ABI_THAT_OVERREADS
    ):
        return b""
    return files.of_file(_overruns, image).get(image, b"")


def _overruns(file: File) -> dict[Image, bytes]:
    from ..containers.sycl.properties import Tables
    from ..containers.sycl.read import descriptor_of

    found: dict[Image, bytes] = {}
    if not (file.host and (program := program_of(file.host))):
        return found
    for container in (one for one in file.containers if one.format == "sycl"):
        for image, record in zip(container.images, descriptor_of(container).images, strict=True):
            if VIRTUAL_FUNCTIONS not in image.properties:
                continue
            table = Tables.read(program.memory, record).properties[VIRTUAL_FUNCTIONS]
            for value in (one for one in table.records.values() if one.ValAddr):
                # Where the mapped bytes end with the value, zeros follow.
                with suppress(FormatError):
                    end = value.ValAddr + value.ValSize
                    last, following = program.memory.region(end - 1, 2, "value").read()
                    found[image] = bytes([following]) if last and following else b""
    return found
