"""Removing the images that no program can ask for on the named devices."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...formats.base.errors import UsageError
from ..containers.rows import BARE_IMAGE, format_of
from ..model.changes import Changes
from ..model.file import FatBinary, File
from ..model.image import Image, Origin, registered
from ..model.names import some_names
from ..model.notes import Note, stored_size
from ..resolving import evidence
from ..resolving.coverage import Witness, kinds_for, witnesses
from ..resolving.intent import Intent, components
from ..resolving.loaded import loaded_images
from ..system.files import StrPath
from ..targets.device import Device
from . import deleting, fixed, whole_files
from .apply import Outcome, Uncovered, apply


def prune(
    path: StrPath,
    devices: Device | str | Iterable[Device | str],
    output: StrPath | None = None,
    *,
    in_place: bool = False,
    dry_run: bool = False,
    allow_empty: bool = False,
    drop_ir: bool = False,
    pin: bool = False,
    remove_files: bool = False,
) -> Outcome:
    """Remove the device code that none of the devices can load.

    A kernel without code for one of the devices keeps its smallest image, so that `check` still
    finds it. So do a few other images, if `check` needs them to tell that code is specialized.

    Args:
        path: a file, archive, wheel or folder.
        devices: the devices to keep code for, as `Device` values or by name.
        output: where to write the result. Give this, `in_place` or `dry_run`.
        in_place: replace the input.
        dry_run: work out the exact sizes, and write nothing.
        allow_empty: let a file lose all its device code.
        drop_ir: also remove SYCL's IR where native code fits. Input bundles then fail.
        pin: move and shorten no container.
        remove_files: delete the files of a wheel or folder that hold only other GPUs' builds.

    Returns:
        The sizes of each file, the kernels that lack code, and what was left as it is.

    Raises:
        UsageError: no device is named, or all the device code would go.
        UnsupportedError: the change cannot be made safely. Nothing is written.
    """
    chosen = Device.each(devices)
    if not chosen:
        raise UsageError("name the devices to keep code for")
    decisions: list[Decision] = []

    def changes_for(fat: FatBinary) -> Changes:
        decisions.append(
            decide(
                fat,
                chosen,
                allow_empty=allow_empty,
                drop_ir=drop_ir,
                pin=pin,
                remove_files=remove_files,
            )
        )
        return decisions[0].changes

    outcome = apply(
        path,
        changes_for,
        output,
        in_place=in_place,
        dry_run=dry_run,
        allow_empty=allow_empty,
        spare_emptied=True,
    )
    return decisions[0].added_to(outcome)


class Decision(NamedTuple):
    """What `prune` is to change in one input, and what it has to say of that."""

    changes: Changes
    notes: tuple[str, ...]
    uncovered: tuple[Uncovered, ...]

    def added_to(self, outcome: Outcome) -> Outcome:
        """Return the outcome of carrying out the changes, with what was found in deciding them."""
        return outcome._replace(notes=(*outcome.notes, *self.notes), uncovered=self.uncovered)


def decide(
    fat: FatBinary,
    devices: Sequence[Device],
    *,
    allow_empty: bool = False,
    drop_ir: bool = False,
    pin: bool = False,
    remove_files: bool = False,
) -> Decision:
    """Work out what an opened input loses for these devices. The options are those of `prune`."""
    root = fat.root
    spare = whole_files.of_code(root, devices)
    removable = whole_files.with_companions(root, devices, {file.origin for file in spare.files})
    if not remove_files and not _without(root, removable).images:
        removable = {}  # nothing would be left, and so the option is no help
    deleted = frozenset(removable if remove_files else ())
    rest = _without(root, deleted)
    # A program opens these by name, so they stay or go as a whole.
    unloaded = {*removable, *(file.origin for file in spare.witnesses)}
    bare = [file for file in rest.root.leaves() if _is_bare(file) and file.origin not in unloaded]
    whole = unloaded.union(file.origin for file in bare)
    kept = {i for file in rest.root.leaves() if file.origin in whole for i in file.images()}

    shown: set[Image] = set()
    uncovered: list[Uncovered] = []
    lacks: list[tuple[FatBinary, Witness]] = []
    for file, loaded, found in _judged_files(rest, whole, devices, drop_ir):
        kept |= loaded
        shown.update(witness.image for witness in found)
        uncovered.extend(_uncovered(file, found))
        lacks += ((file, witness) for witness in found)
    if shown:
        shown |= _evidence(rest, devices, kept, shown, allow_empty)
    kept |= shown
    changes = Changes(
        {image.index: None for image in fixed.changeable(rest.root) if image not in kept},
        pin=pin,
        witnesses=frozenset(image.index for image in shown),
        deleted=deleted,
    )

    notes = [_bare_note(bare)] if bare and not unloaded else []
    if removable and not remove_files:
        notes.append(whole_files.saving_note(root, removable))
    if spare.witnesses:
        notes.append(whole_files.witness_note(spare.witnesses))
    return Decision(changes, (*notes, *_lack_notes(rest, lacks)), tuple(uncovered))


def _without(root: File, files: Iterable[Origin]) -> FatBinary:
    return FatBinary(deleting.remainder(root, Changes(deleted=frozenset(files))))


def _is_bare(file: File) -> bool:
    return any(format_of(container) is BARE_IMAGE for container in file.containers)


def _bare_note(files: Sequence[File]) -> Note:
    more = f", like {len(files) - 1} more" if files[1:] else ""
    size = stored_size(image for file in files for image in file.images())
    text, cause = f"left as it is{more}: it is a bare image", "bare images, opened by name"
    return Note(text, cause, size, is_left=True).at(files[0].origin)


def _judged_files(
    fat: FatBinary, whole: set[Origin], devices: Sequence[Device], drop_ir: bool
) -> Iterator[tuple[FatBinary, set[Image], list[Witness]]]:
    """Go file by file, so that the pages of a whole folder are never resident at once."""
    kinds = [kinds_for(fat.images, device) for device in devices]
    for part in fat.parts():
        if part.root.origin in whole:
            continue
        # What the host loads stays anyway, so its kernels need not be read.
        own = tuple(
            one for one in part.containers if len(registered(one.images)) == len(one.images)
        )
        file = FatBinary(part.root._replace(containers=own))
        loaded = {image for device in devices for image in loaded_images(file, device, drop_ir)}
        found: list[Witness] = []
        for device, own_kinds in zip(devices, kinds, strict=True):
            found += witnesses(file, device, own_kinds, loaded)
        yield file, loaded, found
        if file.root.data:
            file.root.data.release()


def _evidence(
    fat: FatBinary,
    devices: Sequence[Device],
    loaded: set[Image],
    shown: set[Image],
    allow_empty: bool,
) -> set[Image]:
    """Return what else must stay, for `check` to tell specialized sources as it did before."""
    left = loaded | shown | set(fat.images).difference(fixed.changeable(fat.root))
    for library in () if allow_empty else fat.root.libraries():
        if loaded.isdisjoint(images := library.images()):  # it is left whole
            left.update(images)
    return evidence.needed(components([fat]), devices, left)


def _uncovered(file: FatBinary, found: Sequence[Witness]) -> Iterator[Uncovered]:
    for device in dict.fromkeys(witness.device for witness in found):
        names = (name for one in found if one.device is device for name in one.names)
        yield Uncovered(file.name, device.name, tuple(dict.fromkeys(names)))


def _lack_notes(fat: FatBinary, lacks: Sequence[tuple[FatBinary, Witness]]) -> Iterator[str]:
    """Yield a note for each file and device that lacks code, unless that code is specialized."""
    found = components([fat]) if lacks else []
    specialized = {
        (device, image)
        for device in dict.fromkeys(witness.device for _, witness in lacks)
        for verdicts in map(Intent(found, device).unserved, found)
        for unit, shown_by in verdicts.items()
        if shown_by
        for image in unit
    }
    names: dict[tuple[Origin, str], list[str]] = {}
    for file, witness in lacks:
        if (witness.device, witness.image) not in specialized:
            names.setdefault((file.root.origin, witness.device.name), []).extend(witness.names)
    for (origin, device), own in names.items():
        what = some_names(dict.fromkeys(own)) or "a source without kernels"
        lack, hint = f"{device} has no code for", "`offbin check` gives the cause"
        yield Note(f"{lack} {what}; {hint}", f"{lack} some kernels; {hint}").at(origin)
