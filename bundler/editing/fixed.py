"""The images that no edit changes, wherever they lie. The rest of their file still can."""

from collections.abc import Iterable, Iterator

from ..containers.kpack.read import Unit
from ..containers.rows import GCC, INTEL_OPENMP, KPACK, format_of
from ..model.file import Container, File
from ..model.image import Image
from ..model.notes import Note, stored_size

# Each follows the word "image" or "images".
_HOST_LOADED = "that the host's own code loads"
_ELSEWHERE = "in kpack archives outside the input; give the folder that holds both"
_BY_FORMAT = {
    GCC.name: "that GCC linked among the program's data",
    INTEL_OPENMP.name: "registered with Intel's OpenMP container",
}


def why_fixed(container: Container) -> str:
    """Return what keeps a container's images as they are, in words that follow "images"; or ""."""
    if any(image.loaded_by_host for image in container.images):
        return _HOST_LOADED
    if format_of(container) is KPACK and not isinstance(container.record, Unit):
        return _ELSEWHERE
    return _BY_FORMAT.get(format_of(container).name, "")


def reasons(file: File) -> dict[Image, str]:
    """Return the images of a file or collection that never change, each with its `why_fixed`."""
    return {i: why for one in _containers(file) if (why := why_fixed(one)) for i in one.images}


def changeable(file: File) -> list[Image]:
    """Return the other images."""
    return [image for one in _containers(file) if not why_fixed(one) for image in one.images]


def notes(libraries: Iterable[File]) -> Iterator[str]:
    """Yield a note for each library and reason."""
    for library in libraries:
        groups: dict[str, list[Image]] = {}
        for image, why in reasons(library).items():
            groups.setdefault(why, []).append(image)
        for why, own in groups.items():
            images = "1 image" if len(own) == 1 else f"{len(own)} images"
            note = Note.left(f"{images} {why}", stored_size(own), f"images {why}")
            yield note.at(library.origin)


def _containers(file: File) -> Iterator[Container]:
    return (container for leaf in file.leaves() for container in leaf.containers)
