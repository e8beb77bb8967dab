"""Replacing and removing images, and changing their properties and constants."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...formats.base.errors import UnsupportedError, UsageError, within
from ...formats.sycl.set_names import PARAM_OPT
from ..containers.kpack.join import apart
from ..model.changes import Changes
from ..model.file import FatBinary
from ..model.filters import any_of, select_some
from ..model.image import Image
from ..model.names import some
from ..system.collector import collecting_rarely
from ..system.files import StrPath
from . import edit_checks, edit_values, fixed, kpack_archives, replacement
from .apply import apply
from .outcome import Outcome
from .replacement import Replacement

_LISTED = 5


@collecting_rarely
def edit(
    path: StrPath,
    output: StrPath | None = None,
    *,
    index: int | Iterable[int] | None = None,
    target: str | Iterable[str] | None = None,
    kernel: str | Iterable[str] | None = None,
    replace: StrPath | bytes | None = None,
    remove: bool = False,
    properties: Mapping[str, edit_values.Given] | None = None,
    unset: Iterable[str] = (),
    constants: Mapping[str, Any] | None = None,
    in_place: bool = False,
    dry_run: bool = False,
    allow_empty: bool = False,
    pin: bool = False,
) -> Outcome:
    """Replace or remove images in a finished file, or change their SYCL properties.

    `index`, `target` and `kernel` choose the images to edit; without them, all images are chosen.
    At least one edit is required, and `remove` cannot be combined with another.

    Args:
        path: the file, archive, wheel or folder to change.
        output: where to write the result. One of `output`, `in_place` and `dry_run` is required.
        index: edit only the images with these numbers, as in `select()`.
        target: edit only the images for these targets, as in `select()`.
        kernel: edit only the images that hold these kernels, as in `select()`.
        replace: new code, as a path or bytes, for the one image that the filters choose. A `.prop`
            file beside that path supplies new properties.
        remove: remove the chosen images.
        properties: properties to set, by `SET/NAME`, as in `{"device requirements/aspects": "fp64,
            gpu"}`.
        unset: properties to remove, each as `SET/NAME`, or as `SET` for a whole set.
        constants: new default values for specialization constants, as `load()` takes them.
        in_place: replace the input with the result.
        dry_run: work out the exact sizes, but write nothing.
        allow_empty: allow a file to lose all its device code.
        pin: keep the address and size of every container. The bytes that are freed become zeros, so
            the file keeps its size but packs better.

    Returns:
        The old and new sizes, and notes on the effects of the edit.

    Raises:
        UsageError: no edit is given, the filters match no image, or the edit would break the
            program.
        UnsupportedError: the change cannot be made safely. Nothing is written.
        OSError: the input cannot be read, or the output cannot be written.
    """
    unset = [unset] if isinstance(unset, str) else list(unset)
    alters = replace is not None or properties or unset or constants
    if remove and alters:
        raise UsageError("--remove goes with no other edit")
    if not (remove or alters):
        raise UsageError("name an edit: --replace, --remove, --set, --unset or --constant")
    numbers = None if index is None else [index] if isinstance(index, int) else list(index)
    kernels = any_of(kernel, "kernel")
    code = None if replace is None else Replacement.read(replace)
    notes: list[str] = []

    def decide(fat: FatBinary) -> Changes:
        with within(fat.name):
            selected = select_some(fat, numbers, target, kernels or None)
            chosen = _changeable(fat, kpack_archives.as_stored(fat, selected), bool(numbers))
            if remove and not allow_empty:
                kpack_archives.refuse_lost_unit(fat, chosen)
            results: dict[Image, Image | None] = dict.fromkeys(chosen)
            if remove and kernels and numbers is None:
                edit_checks.only_these_kernels(chosen, kernels)
            if not remove:
                new = [code.put_into(_only(chosen))] if code else chosen
                new = edit_values.with_properties(new, properties or {}, unset)
                if code:
                    is_given = edit_values.names_set(properties or {}, PARAM_OPT)
                    with within(f"{code.payload.origin} cannot replace image {chosen[0].index}"):
                        replacement.check(chosen[0], new[0], is_given or bool(code.properties))
                if constants:
                    new = edit_values.with_constants(fat, new, constants)
                results = dict(zip(chosen, new, strict=True))
            notes.extend(edit_checks.links(fat, results))
        changed = {old.index: new for old, new in results.items() if new is not old}
        return Changes(changed, pin=pin)

    outcome = apply(
        path, decide, output, in_place=in_place, dry_run=dry_run, allow_empty=allow_empty
    )
    return outcome._replace(notes=(*outcome.notes, *notes))


def _changeable(fat: FatBinary, chosen: Sequence[Image], by_number: bool) -> list[Image]:
    """Return the images that can change. Refuse the others if they are named, or are all."""
    reasons = fixed.reasons(apart(fat.root))
    own = [image for image in chosen if image not in reasons]
    other = next((image for image in chosen if image in reasons), None)
    if other and (by_number or not own):
        raise UnsupportedError(f"image {other.index} cannot change: it is one {reasons[other]}")
    return own


def _only(chosen: Sequence[Image]) -> Image:
    if len(chosen) > 1:
        listed = some((str(one.index) for one in chosen), _LISTED)
        raise UsageError(
            f"--replace takes one image, and {len(chosen)} pass the filters ({listed}); "
            "choose one with --image"
        )
    return chosen[0]
