"""The libraries that an edit would leave without device code, or without one kind of it."""

from collections.abc import Iterator, Sequence

from ...formats.base.errors import UsageError
from ..containers.rows import is_bare
from ..model.changes import Changes
from ..model.file import File
from ..model.image import Image
from ..model.notes import Note, stored_size
from . import fixed


def without_lone_witnesses(
    libraries: Sequence[File], changes: Changes, allow_empty: bool
) -> Changes:
    """Return `changes` with the libraries emptied that would keep nothing but witnesses.

    Beside a library that keeps real code, an emptied one would pass `check`. So it stays whole, or
    with `allow_empty` keeps its witnesses.
    """
    kept = [{i.index for i in fixed.changeable(one) if changes.result(i)} for one in libraries]
    lone = [indices for indices in kept if indices <= changes.witnesses]
    if allow_empty and len(lone) < len(kept):
        return changes
    return changes._replace(images={**changes.images, **{n: None for own in lone for n in own}})


def sparing(libraries: Sequence[File], changes: Changes, spare: bool, notes: list[str]) -> Changes:
    """Refuse to empty a library. With `spare`, leave it whole instead if another keeps code."""
    emptied = [one for one in libraries if not any(map(changes.result, fixed.changeable(one)))]
    if not emptied:
        return changes
    bare = sum(map(is_bare, libraries))
    if not spare or len(emptied) + bare >= len(libraries):
        raise refusal(emptied[0], fixed.changeable(emptied[0]))
    notes += (
        Note.left(
            f"it has no code for these devices, only for {_targets(fixed.changeable(one))}; "
            "--allow-empty removes that",
            stored_size(fixed.changeable(one)),
            "no code for these devices; --allow-empty removes it",
        ).at(one.origin)
        for one in emptied
    )
    spared = {image.index for one in emptied for image in one.images()}
    return changes._replace(images={n: i for n, i in changes.images.items() if n not in spared})


def refusal(file: File, images: Sequence[Image]) -> UsageError:
    """Return the error for a file that would lose these images, and has no others."""
    return UsageError(
        f"would lose all its device code, which is for {_targets(images)}; "
        "give --allow-empty if that is meant"
    ).at(file.origin)


def lost_kinds(library: File, changes: Changes) -> Iterator[str]:
    """Yield a note for each of SYCL, CUDA and HIP that a file loses while it keeps another."""
    images = fixed.changeable(library)
    kept = {image.kind for image in images if changes.result(image)}
    for kind in sorted({image.kind for image in images} - kept) if kept else ():
        targets = _targets([image for image in images if image.kind == kind])
        cause = f"keeps none of its {kind} code"
        yield Note(f"{cause}, which was for {targets}", cause).at(library.origin)


def _targets(images: Sequence[Image]) -> str:
    return ", ".join(dict.fromkeys(image.target for image in images))
