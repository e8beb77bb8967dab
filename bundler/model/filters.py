"""The filters that every command shares."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from ...formats.base.errors import UsageError
from ..system.collector import collecting_rarely
from .file import FatBinary
from .image import Image


def any_of(value: str | Iterable[str] | None, name: str) -> Sequence[str]:
    """Return the patterns of a filter; none if it is None.

    An empty list is refused, as it could mean everything or nothing.
    """
    patterns = [value] if isinstance(value, str) else list(value or ())
    if value is not None and not patterns:
        raise UsageError(f"the {name} filter is an empty list; give None for no filter")
    return patterns


def matching_kernels(
    names: Iterable[str], kernel: str | Iterable[str] | None, images: Iterable[Image] = ()
) -> list[str]:
    """Return the names that pass the kernel filter, in order. `images` may register more names."""
    patterns, listed = any_of(kernel, "kernel"), dict.fromkeys(names)
    if not patterns:
        return list(listed)
    from .kernel_names import KernelNames

    known = KernelNames(listed, images)
    found = {name for pattern in patterns for name in known.matching(pattern)}
    return [name for name in listed if name in found]


@collecting_rarely
def select(
    images: Iterable[Image],
    *,
    index: int | Iterable[int] | None = None,
    target: str | Iterable[str] | None = None,
    kernel: str | Iterable[str] | None = None,
) -> list[Image]:
    """Filter images by number, target or kernel.

    An image must pass every filter that is not None. A filter is one value, or a list of which any
    one may match.

    Args:
        images: the images to choose from, such as `fat.images`.
        index: an image's number, as `offbin ls` shows it.
        target: a target such as `sm_90`, a triple, or a glob for either. `gfx90a` also matches
            `gfx90a:xnack+`.
        kernel: a kernel that the image must hold. Give its mangled name, its source name, the last
            part of that name (`Ramp` for `launch(queue&)::Ramp`), or a glob.

    Returns:
        The images that pass, in their original order. The list may be empty.

    Raises:
        UsageError: `target` or `kernel` is an empty list.
        FormatError: the kernels of an image had to be read, and its code is damaged.
    """
    indices = None if index is None else {index} if isinstance(index, int) else set(index)
    targets, kernels = any_of(target, "target"), any_of(kernel, "kernel")
    # `spir64` also selects `spir64-unknown-unknown`, and `gfx90a` selects `gfx90a:xnack+`.
    patterns = [*targets, *(f"{pattern}[-:]*" for pattern in targets)]
    chosen = [
        image
        for image in images
        if (indices is None or image.index in indices)
        and (not patterns or _is_for(image, patterns))
    ]
    if not kernels:
        return chosen
    from .survey import read_kernels

    read_kernels(chosen)
    names = (name for image in chosen for name in image.kernels)
    wanted = set(matching_kernels(names, kernels, chosen))
    return [image for image in chosen if not wanted.isdisjoint(image.kernels)]


def _is_for(image: Image, patterns: Sequence[str]) -> bool:
    names = (image.target, image.triple) if image.triple else (image.target,)
    return any(name == one or fnmatchcase(name, one) for name in names for one in patterns)


def select_some(
    fat: FatBinary,
    index: list[int] | None,
    target: str | Iterable[str] | None,
    kernel: Iterable[str] | None,
) -> list[Image]:
    """Return what `select` does, or raise a `UsageError` if that is no image."""
    numbers = {image.index for image in fat.images} if index else set()
    for number in index or ():
        if number not in numbers:
            # The numbers of a damaged member's images are skipped.
            known = " that can be read" if fat.unopened else f", only 0 to {len(numbers) - 1}"
            raise UsageError(f"has no image {number}{known}").at(fat.name)
    images = select(fat.images, index=index, target=target, kernel=kernel)
    if not images:
        raise UsageError(f"none of its {len(fat.images)} images passes the filters").at(fat.name)
    return images
