"""Kernels that an image's code holds but that its .sym file leaves out."""

import warnings
from collections.abc import Iterator, Sequence

from ....formats.base.errors import FormatError, OffbinWarning, UnsupportedError, UsageError
from ....formats.code import kinds, spirv
from ...model.image import Image
from ...system.files import WholeFile, map_file
from ...targets.target import Kind

_STARTS = (kinds.HEAD_SIZE, 32 << 10)  # reading these is cheaper than mapping the file


def check_symbol_lists(images: Sequence[Image]) -> None:
    """Warn of the first kernel that no list names, since the runtime would never find it.

    A list may be short on purpose. An empty one raises UsageError, as its image would not even be
    registered, unless `extract` wrote it so for a container that had it so.
    """
    hand_made = [one for one in images if one.target_is_inferred]
    if first := next(_hidden([one for one in hand_made if not one.symbols], images), None):
        image, kernel = first
        raise UsageError(
            f"its list of symbols is empty, which hides the kernel {kernel}; "
            "fill the list, or leave it out to take the code's kernels"
        ).at(image.origin)
    from_files = [
        one for one in images if isinstance(one.payload.stored, WholeFile) or one.target_is_inferred
    ]
    if first := next(_hidden(from_files, images), None):
        image, kernel = first
        cause = f"its list of symbols lacks the kernel {kernel}, so the runtime will not find it"
        warnings.warn(f"{image.origin}: {cause}", OffbinWarning, stacklevel=4)


def _hidden(suspects: Sequence[Image], images: Sequence[Image]) -> Iterator[tuple[Image, str]]:
    """Yield the kernels of `suspects` that no image of their target lists.

    Splitting may copy a kernel into the image of one that calls it, so any list will do.
    """
    listed: dict[str, set[str]] = {}
    for image in images if suspects else ():
        listed.setdefault(image.target, set()).update(image.symbols or ())
    for image in suspects:
        if image.symbols is not None and image.kind == Kind.SYCL and not image.properties.add_on:
            names = listed[image.target]
            yield from ((image, name) for name in _kernels_in_code(image) if name not in names)


def _kernels_in_code(image: Image) -> list[str]:
    read_kernels, payload = kinds.kernel_reader(image.code_type), image.payload
    if read_kernels is None:
        return []
    try:
        if isinstance(payload.stored, WholeFile) and not payload.compression:
            for size in _STARTS if image.code_type is kinds.SPIRV else ():
                if (names := spirv.kernels_by_start(payload.stored.head(size))) is not None:
                    return names
            return read_kernels(map_file(payload.stored.path))  # only a little of it is needed
        return read_kernels(payload.region())
    except (FormatError, UnsupportedError):
        return []  # a list is how code that we cannot read gets wrapped
