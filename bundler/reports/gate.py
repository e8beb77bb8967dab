"""`check` under a project's rules: exclusions, rules for some files, size budgets, a baseline."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from ...formats.base.errors import UsageError
from ..model.file import FatBinary, File, Packaging
from ..model.image import Origin
from ..model.kernel_names import KernelNames
from ..model.salvage import UNREADABLE
from ..reading import scan
from ..resolving.coverage import definitions, units_without_kernels
from ..system.collector import collecting_rarely
from ..targets.device import Device
from ..targets.releases import named_runtimes
from . import baseline
from .check import Check, Finding, check_with
from .check_library import Options
from .rules import Rules


class Gate(NamedTuple):
    """The result of `gate()`.

    Attributes:
        findings: the reasons why the release fails. Empty if it passes.
        judged: the number of kernels that were checked, by device name.
        notes: sentences that say what was not checked, or only in part.
        stale: a sentence for each exemption or rule that matches nothing.
        known: the findings that the baseline has too. They do not fail the release.
        files: the names of the files. If this result is saved as a baseline, a later run matches
            its own files with these.
    """

    findings: tuple[Finding, ...]
    judged: dict[str, int]
    notes: tuple[str, ...]
    stale: tuple[str, ...]
    known: tuple[Finding, ...]
    files: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether the release passes."""
        return not self.findings


@collecting_rarely
def gate(fats: FatBinary | Iterable[FatBinary], rules: Rules) -> Gate:
    """Check a release as `check()` does, under a project's rules and against its baseline.

    Args:
        fats: one `FatBinary` or several, as `open()` returns them.
        rules: the devices, exemptions, size limits and baseline, such as those that
            `Rules.of_project()` reads.

    Returns:
        The findings that are new since the baseline and, separately, the known ones.

    Raises:
        UsageError: there is no device, no file is left after the exclusions, or a device is not
            known.
        FormatError: the baseline cannot be read.
    """
    given = [fats] if isinstance(fats, FatBinary) else list(fats)
    result = _judged(given, rules)
    files = _file_names(given)
    findings, known = list(result.findings), list[Finding]()
    if rules.baseline:
        if (old := baseline.saved(rules.baseline)) is None:
            release = [scan.open(rules.baseline)]
            old = baseline.Release(_judged(release, rules).findings, _file_names(release))
        findings, known = baseline.only_new(findings, old, files)
    findings += _over_budget(given, rules)
    stale = tuple(_unused(given, rules))
    return Gate(tuple(findings), result.judged, result.notes, stale, tuple(known), files)


def _judged(given: Sequence[FatBinary], rules: Rules) -> Check:
    """Run `check` once for each list of devices that the rules give to some of the files."""
    libraries = list(map(scan.open, rules.libraries))
    parts: dict[tuple[str, ...] | None, list[FatBinary]] = {}
    for fat in given:
        for devices, part in _divided(fat, rules).items():
            parts.setdefault(devices, []).append(part)
    if given and set(parts) == {None}:
        raise UsageError("every file is excluded")
    allowed: dict[Origin, list[str]] = {}
    for rule in (rule for rule in rules.files if rule.allow):
        for file in _files_of(given, rule.match):
            allowed.setdefault(file.origin, []).extend(rule.allow)

    def allow_in(library: File) -> list[str]:
        return allowed.get(library.origin, [])

    options = Options(rules.strict, rules.native, rules.allow, allow_in)
    results = []
    for devices, own in (parts or {rules.devices: []}).items():
        if devices is not None:
            others = (fat for fats in parts.values() if fats is not own for fat in fats)
            runtimes = named_runtimes(rules.runtimes)
            chosen = [device.with_runtimes(runtimes) for device in Device.each(devices)]
            exporters = [*libraries, *filter(_exports, others)]
            results.append(check_with(own, chosen, options, rules.no_surplus, exporters))
    judged: dict[str, int] = {}
    for name, count in (item for result in results for item in result.judged.items()):
        judged[name] = judged.get(name, 0) + count
    notes = [note for result in results for note in result.notes]
    if rules.devices and rules.devices not in parts:
        notes.append(
            f"nothing is judged for {', '.join(rules.devices)}: each file has its own rule"
        )
    return Check(tuple(f for result in results for f in result.findings), judged, tuple(notes))


def _exports(fat: FatBinary) -> bool:
    try:
        return any(image.properties.exports for image in fat.images)
    except UNREADABLE:  # it is excluded, or else its own run reports that
        return False


def _divided(fat: FatBinary, rules: Rules) -> dict[tuple[str, ...] | None, FatBinary]:
    """Return the parts of a file by the devices that they are judged for; None for the excluded."""

    def devices_of(file: File) -> tuple[str, ...] | None:
        if any(_matches(file.origin, fat, pattern) for pattern in rules.exclude):
            return None
        own = (rule for rule in rules.files if _matches(file.origin, fat, rule.match))
        return tuple(name for rule in own for name in rule.devices) or rules.devices

    leaves = list(fat.root.leaves()) or [fat.root]
    places = {file.origin: devices_of(file) for file in leaves}
    if len(distinct := dict.fromkeys(places.values())) == 1:
        return dict.fromkeys(distinct, fat)
    return {
        devices: FatBinary(_keeping(fat.root, lambda file, d=devices: places[file.origin] == d))
        for devices in distinct
    }


def _keeping(root: File, wanted: Callable[..., bool]) -> File:
    """Return a collection with only the single files that are wanted."""
    kept = []
    for member in root.members:
        if member.packaging is not Packaging.SINGLE:
            if (inner := _keeping(member, wanted)).members:
                kept.append(inner)
        elif wanted(member):
            kept.append(member)
    return root._replace(members=tuple(kept))


def _matches(origin: Origin, fat: FatBinary, pattern: str) -> bool:
    """Return whether a glob matches a file's name, its path, or a folder or package around it.

    Of the path that was named, the folders above it count only where the glob spells them out.
    """
    inside = os.path.relpath(origin.file, os.path.dirname(os.path.abspath(fat.name)))
    parts = [*inside.split(os.sep), *"/".join(origin.members).split("/")]
    runs = ("/".join(parts[a:b]) for a in range(len(parts)) for b in range(a + 1, len(parts) + 1))
    names = (str(origin), os.path.normpath(origin.file), *runs)
    return any(fnmatchcase(name, pattern.removeprefix("./").rstrip("/")) for name in names)


def _every_file(root: File) -> Iterator[File]:
    yield root
    for member in root.members:
        yield from _every_file(member)


def _file_names(given: Sequence[FatBinary]) -> tuple[str, ...]:
    return tuple(str(file.origin) for fat in given for file in _every_file(fat.root))


def _files_of(given: Sequence[FatBinary], pattern: str) -> list[File]:
    files = ((file, fat) for fat in given for file in _every_file(fat.root))
    return [file for file, fat in files if _matches(file.origin, fat, pattern)]


def _unused(given: Sequence[FatBinary], rules: Rules) -> Iterator[str]:
    """Yield a note for each exemption or rule that matches nothing, as it is stale or misspelt."""
    for pattern in rules.exclude:
        if not _files_of(given, pattern):
            yield f"exclude {pattern} matches no file that has device code"
    scopes = [([fat.root for fat in given], rules.allow)]
    for rule in rules.files:
        if files := _files_of(given, rule.match):
            scopes.append((files, rule.allow))
        else:
            yield f"the rule for {rule.match} matches no file that has device code"
    for files, patterns in scopes:
        names = KernelNames(set(_names_in(files)) if patterns else ())
        for pattern in patterns:
            if not names.has_match(pattern):
                yield f"allow {pattern} matches no kernel"


def _names_in(files: Iterable[File]) -> Iterator[str]:
    """Yield the kernels of some files, and what their sources without kernels define."""
    for leaf in {leaf.origin: leaf for file in files for leaf in file.leaves()}.values():
        try:
            yield from (name for image in leaf.images() for name in image.kernels)
            for unit in units_without_kernels(FatBinary(leaf)):
                yield from definitions(unit) or ()
        except UNREADABLE:  # that is a finding already
            continue


def _over_budget(given: Sequence[FatBinary], rules: Rules) -> Iterator[Finding]:
    budgets = [(fat.root, rules.max_size) for fat in given]
    for rule in rules.files:
        libraries = ((file, fat) for fat in given for file in fat.root.libraries())
        own = (file for file, fat in libraries if _matches(file.origin, fat, rule.match))
        budgets += [(file, rule.max_size) for file in own]
    for file, budget in budgets:
        if budget is not None and (size := _size(file)) > budget:
            cause = f"has {size:,} bytes, {size - budget:,} over the budget of {budget:,}"
            remedy = "see `offbin size`; `offbin prune` and `offbin compress` may help"
            yield Finding("size", str(file.origin), "", cause, remedy)


def _size(file: File) -> int:
    """Return a file's size; for a folder, that of its files which have device code."""
    return len(file.data) if file.data else sum(map(_size, file.members))
