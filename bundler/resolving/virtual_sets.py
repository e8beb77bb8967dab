"""How DPC++'s runtime finds the images of a set of virtual functions."""

from collections.abc import Iterable
from contextlib import suppress

from ...formats.base.errors import FormatError
from ...formats.sycl.set_names import VIRTUAL_FUNCTIONS
from ..containers.shared.program import program_of
from ..model.file import File
from ..model.image import Image
from .index import FileIndex, SearchPath
from .problem import Cause, Problem

REMEDY = "link it with other options, such as without -fPIC, so that a zero byte follows the name"
_ABI_THAT_OVERREADS = 8


def fellow_users(files: SearchPath, images: Iterable[Image]) -> list[Image]:
    """Return the file's other images that use a set which one of `images` uses.

    The runtime links them all, so that a table of virtual functions has one address.
    """
    names = {name for image in images for name in image.properties.used_virtual_sets}
    users = files.remembered(_users, files.own) if names else {}
    return list(dict.fromkeys(image for name in sorted(names) for image in users.get(name, ())))


def _users(index: FileIndex) -> dict[str, list[Image]]:
    users: dict[str, list[Image]] = {}
    for image in index.scopes:
        for name in image.properties.used_virtual_sets:
            users.setdefault(name, []).append(image)
    return users


def misread(files: SearchPath, user: Image, providers: Iterable[Image]) -> Problem | None:
    """Return the problem of a set whose name the runtime reads differently in two images.

    The compiler stores the name without a NUL, and libsycl.so.8 reads on to the next one.
    """
    last = user.properties.used_virtual_sets[-1:]
    for provider in providers:
        for name in provider.properties.provided_virtual_sets:
            ours = _overrun(files, user) if name in last else b""
            if name in user.properties.used_virtual_sets and ours != _overrun(files, provider):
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
