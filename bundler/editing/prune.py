"""Removing the images that no program can ask for on the named devices."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...formats.base.errors import UsageError
from ..containers.kpack.join import apart, archives_of
from ..containers.rows import is_bare
from ..model.changes import Changes
from ..model.file import FatBinary, File
from ..model.image import Image, Origin, registered
from ..model.notes import Note, stored_size
from ..resolving import evidence, per_gpu
from ..resolving.coverage import kinds_for, witnesses
from ..resolving.intent import components
from ..resolving.loaded import loaded_images
from ..system.collector import collecting_rarely
from ..system.files import StrPath
from ..targets.device import Device
from . import deleting, fixed, intel_members, kpack_archives, lacking, whole_files
from .apply import apply
from .lacking import Lack
from .outcome import Outcome, Uncovered


@collecting_rarely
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
    """Remove from a finished file the device code that none of the given devices can load.

    Nothing is relinked. A kernel that has no code for one of the devices keeps its smallest image,
    so that `check()` still reports it. A few other images stay if `check()` needs them to recognize
    code that is meant for other GPUs.

    Args:
        path: the file, archive, wheel or folder to change.
        devices: the devices to keep code for: `Device` objects or names, as `Device.each()` takes
            them.
        output: where to write the result. One of `output`, `in_place` and `dry_run` is required.
        in_place: replace the input with the result.
        dry_run: work out the exact sizes, but write nothing.
        allow_empty: allow a file to lose all its device code.
        drop_ir: also remove SYCL's SPIR-V and embedded IR where all their kernels have native code
            for the devices. A program that asks for an input or object kernel bundle then fails.
        pin: keep the address and size of every container. The bytes that are freed become zeros, so
            the file keeps its size but packs better.
        remove_files: in a wheel or folder, delete whole files that hold only code for other GPUs.

    Returns:
        The old and new sizes, the kernels that have no code for a device, and notes on what was
        left unchanged.

    Raises:
        UsageError: no device is given, a device is not known, or all the device code would be
            removed and `allow_empty` is not set.
        UnsupportedError: the change cannot be made safely. Nothing is written.
        OSError: the input cannot be read, or the output cannot be written.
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
    removable_size: int

    def added_to(self, outcome: Outcome) -> Outcome:
        """Return the outcome of carrying out the changes, with what was found in deciding them."""
        return outcome._replace(
            notes=(*outcome.notes, *self.notes),
            uncovered=self.uncovered,
            removable_size=self.removable_size,
        )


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
    # These hold the code of the libraries beside them, and so are judged with those.
    archives = archives_of(root)
    unloaded = {file.origin for file in spare.files}
    removable = whole_files.with_companions(root, devices, unloaded - archives.keys())
    if not remove_files and not _without(root, removable).images:
        removable, unloaded = {}, set()  # nothing would be left, and so the option is no help
    rest = _without(root, removable if remove_files else ())

    # A program opens these by name, so they stay or go as a whole.
    whole = unloaded.union(file.origin for file in spare.witnesses)
    bare = [file for file in rest.root.leaves() if is_bare(file) and file.origin not in whole]
    whole.update(file.origin for file in bare)
    kept, shown, lacks = _choice(rest, whole, devices, allow_empty, drop_ir)

    if archives:
        used, idle = kpack_archives.settled(rest, kept, unloaded)
        kept |= used
        removable |= whole_files.with_companions(root, devices, idle)
    notes: list[str] = []
    smaller = intel_members.trimmed(rest, kept, devices, notes)
    removed = (i for i in fixed.changeable(apart(rest.root)) if i not in kept)
    changes = Changes(
        dict.fromkeys(image.index for image in removed) | smaller,
        pin=pin,
        witnesses=frozenset(image.index for image in shown),
        deleted=frozenset(removable if remove_files else ()),
    )

    bare = [file for file in bare if all(image.index not in smaller for image in file.images())]
    if bare and not (unloaded or spare.witnesses):
        notes.append(_bare_note(bare))
    if removable and not remove_files:
        notes.append(whole_files.saving_note(root, removable))
    if spare.witnesses:
        notes.append(whole_files.witness_note(spare.witnesses))
    lack_notes, uncovered = lacking.reported(rest, lacks)
    saving = 0 if remove_files else sum(removable.values())
    return Decision(changes, (*notes, *lack_notes), tuple(uncovered), saving)


def _choice(
    fat: FatBinary, whole: set[Origin], devices: Sequence[Device], allow_empty: bool, drop_ir: bool
) -> tuple[set[Image], set[Image], list[Lack]]:
    """Return the images to keep, those of them that only `check` needs, and what each device lacks.

    The files in `whole` are not judged, and keep all their images.
    """
    kept: set[Image] = set()
    shown: set[Image] = set()
    lacks: list[Lack] = []
    kinds = {device: kinds_for(fat.images, device) for device in devices}
    # File by file, so that the pages of a whole folder are never resident at once.
    for part in fat.parts():
        if part.root.origin in whole:
            kept.update(part.images)
            continue
        # What the host loads stays anyway, so its kernels need not be read.
        own = (one for one in part.containers if len(registered(one.images)) == len(one.images))
        file = FatBinary(part.root._replace(containers=tuple(own)))
        each = {device: loaded_images(file, device, drop_ir) for device in devices}
        loaded = set[Image]().union(*each.values())
        for device in each:
            found = list(witnesses(file, device, kinds[device], each[device]))
            lacks += (Lack(file, witness) for witness in found)
            if found and loaded != each[device]:  # another device's image may show the lack
                found = list(witnesses(file, device, kinds[device], loaded))
            shown.update(witness.image for witness in found)
        kept |= loaded
        if file.root.data:
            file.root.data.release()
    if lacks:
        shown |= _evidence(fat, devices, kept, shown, allow_empty)
    kept |= shown
    # `check` would no longer take such a file as an alternative to its neighbours.
    for leaf in fat.root.leaves():
        if per_gpu.leaves_its_family(leaf, kept):
            kept.update(leaf.images())
    return kept, shown, lacks


def _without(root: File, files: Iterable[Origin]) -> FatBinary:
    return FatBinary(deleting.remainder(root, Changes(deleted=frozenset(files))))


def _bare_note(files: Sequence[File]) -> Note:
    more = f", like {len(files) - 1} more" if files[1:] else ""
    size = stored_size(image for file in files for image in file.images())
    text, cause = f"left as it is{more}: it is a bare image", "bare images, opened by name"
    return Note(text, cause, size, is_left=True).at(files[0].origin)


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
