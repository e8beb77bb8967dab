"""Replacing and removing images, and changing their properties and constants."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace as replaced
from typing import Any

from ...formats.base.errors import UsageError, within
from ...formats.base.region import Region
from ..model import FatBinary, Image
from ..model.changes import Changes
from ..model.filters import any_of, select_some
from ..model.payload import Payload
from ..system.files import StrPath, map_file
from . import edit_checks, edit_values
from .apply import Outcome, apply

_LISTED = 5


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
    """Edit the images that pass the filters, which are those of `select`.

    `replace` is new code for one image. `properties` and `unset` name a property as `SET/NAME`.
    `constants` has new defaults of specialization constants, in the forms that `load` takes.
    """
    unset = [unset] if isinstance(unset, str) else list(unset)
    alters = replace is not None or properties or unset or constants
    if remove and alters:
        raise UsageError("--remove goes with no other edit")
    if not (remove or alters):
        raise UsageError("name an edit: --replace, --remove, --set, --unset or --constant")
    numbers = None if index is None else [index] if isinstance(index, int) else list(index)
    kernels = any_of(kernel, "kernel")
    code = None if replace is None else _payload(replace)
    notes: list[str] = []

    def decide(fat: FatBinary) -> Changes:
        with within(fat.name):
            chosen = select_some(fat, numbers, target, kernels or None)
            results: dict[Image, Image | None] = dict.fromkeys(chosen)
            if remove and kernels and numbers is None:
                edit_checks.only_these_kernels(chosen, kernels)
            if not remove:
                new = edit_values.with_properties(chosen, properties or {}, unset)
                if code:
                    new = [_with_code(chosen, new[0], code)]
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


def _payload(code: StrPath | bytes) -> Payload:
    if isinstance(code, bytes):
        return Payload.of_file(Region(code), "the replacement")
    return Payload.of_file(map_file(os.fspath(code)), code)


def _with_code(chosen: Sequence[Image], image: Image, code: Payload) -> Image:
    if len(chosen) > 1:
        listed = ", ".join(str(one.index) for one in chosen[:_LISTED])
        raise UsageError(
            f"--replace takes one image, and {len(chosen)} pass the filters "
            f"({listed}{', ...' * (len(chosen) > _LISTED)}); choose one with --image"
        )
    result = replaced(image, payload=code)
    with within(f"{code.origin} cannot replace image {image.index}"):
        edit_checks.replacement(chosen[0], result)
    return result
