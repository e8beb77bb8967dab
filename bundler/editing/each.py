"""Pruning one build for each of several devices, with each input read once."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ...formats.base.errors import UsageError, within
from ...formats.base.pieces import total_size
from ...formats.sycl import architectures
from ..model.file import FatBinary
from ..model.image import Image, Origin
from ..model.notes import Note
from ..system import publish
from ..system.collector import collecting_rarely
from ..system.files import StrPath, map_file
from ..system.spool import spooled
from ..system.streams import blocks
from ..targets.device import Device
from ..targets.target import SPIRV, Misfit
from . import deflating, readback, several, wheels
from .apply import Plan, open_input, planned, write
from .labels import Relabelling, Release
from .outcome import Outcome
from .prune import Decision, decide


class Variant(NamedTuple):
    """One result of `prune_each()`: one input, pruned for one device.

    Attributes:
        label: the short name for the device in file names and versions, such as `sm90`.
        devices: the names that you gave for this label. `H100` and `H200`, for example, share one
            label and one result.
        name: the result's path within the output folder.
        version: a wheel's new version, such as `1.0+sm90`; None for any other input.
        outcome: the sizes and notes, as `prune()` returns them.
    """

    label: str
    devices: tuple[str, ...]
    name: str
    version: str | None
    outcome: Outcome


class _Job(NamedTuple):
    label: str
    devices: Sequence[Device]
    name: str
    relabelling: Relabelling | None


@collecting_rarely
def prune_each(
    paths: StrPath | Iterable[StrPath],
    devices: Device | str | Iterable[Device | str],
    folder: StrPath | None = None,
    *,
    dry_run: bool = False,
    allow_empty: bool = False,
    drop_ir: bool = False,
    pin: bool = False,
    remove_files: bool = False,
) -> list[Variant]:
    """Write a separate pruned copy of each input for each device.

    A wheel gets the device's label in its version, as in `foo-1.0+sm90-py3-none-any.whl`. If it
    requires the exact version of another of the wheels, that requirement gets the label too. Any
    other input keeps its name, in a folder for the label, as in `sm90/libfoo.so`. If one copy
    fails, none is written.

    Args:
        paths: one or several files, archives, wheels or folders.
        devices: the devices to make copies for: `Device` objects or names, as `Device.each()` takes
            them.
        folder: the folder for the results, which is created if it is missing. Either this or
            `dry_run` is required.
        dry_run: work out the exact sizes, but write nothing.
        allow_empty: allow a file to lose all its device code, and an input to have no code for a
            device.
        drop_ir: as for `prune()`.
        pin: as for `prune()`.
        remove_files: as for `prune()`.

    Returns:
        An entry for each copy, ordered by input and then by device.

    Raises:
        UsageError: an input has no code for one of the devices, or two results would have the same
            name.
        FormatError: a wheel's file name and its metadata disagree.
        UnsupportedError: a change cannot be made safely.
    """
    given: Iterable[StrPath] = [paths] if isinstance(paths, str | os.PathLike) else paths
    inputs = [os.fspath(path) for path in given]
    by_label: dict[str, list[Device]] = {}
    for device in Device.each(devices):
        by_label.setdefault(label_of(device), []).append(device)
    if not (inputs and by_label):
        raise UsageError("name the inputs, and the devices to keep code for")
    if not (folder or dry_run):
        raise UsageError("name a folder for the results with -o, or give --dry-run")
    several.refuse_repeats(inputs)
    jobs, variants = _jobs(inputs, by_label), []
    options = {"drop_ir": drop_ir, "pin": pin, "remove_files": remove_files}

    def target(job: _Job) -> str:
        return os.path.join(folder or "", job.name)

    def plans() -> Iterator[tuple[Plan, str]]:
        for path, own in jobs.items():
            for job, plan in zip(own, _plans(path, own, allow_empty, options), strict=True):
                outcome = plan.outcome._replace(output=None if dry_run else target(job))
                names = tuple(dict.fromkeys(device.name for device in job.devices))
                version = job.relabelling.version if job.relabelling else None
                variants.append(Variant(job.label, names, job.name, version, outcome))
                yield plan, target(job)
        several.refuse_without_code([variant.outcome for variant in variants])

    targets = [(path, target(job)) for path, own in jobs.items() for job in own if folder]
    with several.making_room(targets, in_place=False, dry_run=dry_run), deflating.sharing():
        if dry_run:
            for _ in plans():
                pass
        else:
            write(plans())
    return variants


def label_of(device: Device) -> str:
    """Return a device's local version label, such as `sm90`, `sm90.ptx` or `gfx90a.xnackon`."""
    if device.architecture == architectures.UNKNOWN:
        name = os.path.basename(device.name).removesuffix(".toml")
    else:
        name = re.sub("^[a-z]+_gpu_", "", device.architecture)
    features = (one[:-1] + ("on" if one[-1] == "+" else "off") for one in sorted(device.features))
    parts = [re.sub("[^a-z0-9]", "", part.lower()) for part in (name, *features)]
    # A label of digits would be read as a number, and lose its leading zeros.
    if not parts[0] or parts[0].isdigit():
        parts[0] = f"device{parts[0]}"
    return ".".join([*parts, "ptx"] if device.wants_ptx else parts)


def _jobs(inputs: Sequence[str], by_label: Mapping[str, list[Device]]) -> dict[str, list[_Job]]:
    releases = {}
    for path in inputs:
        if path.endswith(".whl") and not os.path.isdir(path):
            with within(path):
                releases[path] = Release.of_wheel(os.path.basename(path))

    def job(path: str, label: str) -> _Job:
        name = several.own_name(path)
        if path not in releases:
            return _Job(label, by_label[label], os.path.join(label, name), None)
        change = Relabelling(releases[path], label, tuple(releases.values()))
        return _Job(label, by_label[label], change.file_name(name), change)

    return {path: [job(path, label) for label in by_label] for path in inputs}


def _plans(
    path: str, jobs: Sequence[_Job], allow_empty: bool, options: Mapping[str, bool]
) -> Iterator[Plan]:
    """Yield the plan for each job, once all the devices are known to have code."""
    try:
        fat = open_input(path)
    except UsageError:
        if not (plan := several.plan_without_code(path)):
            raise
        yield from (_relabelled(plan, job.relabelling, None) for job in jobs)
        return
    decisions = [decide(fat, job.devices, allow_empty=allow_empty, **options) for job in jobs]
    for job, decision in () if allow_empty else zip(jobs, decisions, strict=True):
        if not _has_code(fat, job.devices, decision):
            targets = ", ".join(dict.fromkeys(image.target for image in fat.images))
            raise UsageError(
                f"has no code for {job.devices[0].name}, only for {targets}; "
                "leave that device out, or give --allow-empty"
            ).at(path)
    for job, decision in zip(jobs, decisions, strict=True):
        plan = planned(fat, decision.changes, allow_empty=allow_empty, spare_emptied=True)
        plan = plan._replace(outcome=decision.added_to(plan.outcome))
        yield _relabelled(plan, job.relabelling, fat)


def _has_code(fat: FatBinary, devices: Sequence[Device], decision: Decision) -> bool:
    """Return whether any image stays because the devices may load it."""
    changes = decision.changes
    kept = (one for one in fat.images if changes.result(one) and one.index not in changes.witnesses)
    return any(_may_load(device, image) for image in kept for device in devices)


def _may_load(device: Device, image: Image) -> bool:
    target = image.parsed_target
    if target.vendor is None:
        return target.family != SPIRV or SPIRV in device.targets
    if not target.processor:  # a SYCL image that is judged by its members
        return device.is_served_by(target)
    verdict = device.fit(target, image.payload)
    return not (isinstance(verdict, Misfit) and verdict.is_certain)


def _relabelled(plan: Plan, change: Relabelling | None, fat: FatBinary | None) -> Plan:
    """Return the plan for a wheel with its new version. No member is packed again."""
    if change is None:
        return plan
    path, notes = plan.outcome.path, list[str]()
    if plan.revision.results:
        (result,) = plan.revision.results
        data = spooled(blocks(result.pieces))
    else:
        images, unopened = (
            (readback.own_images(fat), len(fat.unopened)) if fat is not None else ([], 0)
        )
        check = partial(readback.check, expected=images, unopened=unopened)
        result, data = publish.Result(path, (), check), map_file(path)
    with within(path):
        pieces = wheels.relabel(data, change, notes)
    (file,) = plan.outcome.files
    outcome = plan.outcome._replace(
        files=(file._replace(new_size=total_size(pieces), changed=True),),
        notes=(
            *plan.outcome.notes,
            *(Note(note).at(Origin(path)) for note in dict.fromkeys(notes)),
        ),
    )
    return Plan(outcome, plan.revision._replace(results=[result._replace(pieces=pieces)]))
