"""The filters that every command shares."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from ...formats.base.errors import UsageError
from . import FatBinary, Image
from .names import demangle


def any_of(value: str | Iterable[str] | None, name: str) -> Sequence[str]:
    """Return the patterns of a filter; none if it is None.

    An empty list is refused, as it could mean everything or nothing.
    """
    patterns = [value] if isinstance(value, str) else list(value or ())
    if value is not None and not patterns:
        raise UsageError(f"the {name} filter is an empty list; give None for no filter")
    return patterns


def _matches(name: str, patterns: Sequence[str]) -> bool:
    # Equality first: `operator[]` is a name too.
    return name in patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


def matching_kernels(names: Iterable[str], kernel: str | Iterable[str] | None) -> list[str]:
    """The names that match a glob in their mangled or their demangled form; all, if given none."""
    patterns = any_of(kernel, "kernel")
    if not patterns:
        return list(names)
    return [
        name for name in names if _matches(name, patterns) or _matches(demangle(name), patterns)
    ]


def select(
    images: Iterable[Image],
    *,
    index: int | Iterable[int] | None = None,
    target: str | Iterable[str] | None = None,
    kernel: str | Iterable[str] | None = None,
) -> list[Image]:
    """The images that pass each filter given. A filter is one value, or several of which any do."""
    indices = None if index is None else {index} if isinstance(index, int) else set(index)
    targets, kernels = any_of(target, "target"), any_of(kernel, "kernel")
    # `spir64` also selects `spir64-unknown-unknown`, and `gfx90a` selects `gfx90a:xnack+`.
    targets = [*targets, *(f"{pattern}[-:]*" for pattern in targets)]
    if kernels:
        from .survey import read_kernels

        read_kernels(images := select(images, index=indices, target=targets or None))
    return [
        image
        for image in images
        if (indices is None or image.index in indices)
        and (
            not targets
            or _matches(image.target, targets)
            or (image.triple and _matches(image.triple, targets))
        )
        and (not kernels or matching_kernels(image.kernels, kernels))
    ]


def select_some(
    fat: FatBinary,
    index: list[int] | None,
    target: str | Iterable[str] | None,
    kernel: Iterable[str] | None,
) -> list[Image]:
    """As `select`, for a job that needs at least one image."""
    for number in index or ():
        if not 0 <= number < len(fat.images):
            raise UsageError(f"{fat.name}: has no image {number}, only 0 to {len(fat.images) - 1}")
    images = select(fat.images, index=index, target=target, kernel=kernel)
    if not images:
        raise UsageError(f"{fat.name}: none of its {len(fat.images)} images passes the filters")
    return images
