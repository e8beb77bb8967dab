"""A release gate: does every kernel have code for every device that it is meant for?"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from ...formats.base.errors import UsageError
from ...formats.code import kinds
from ..model.file import FatBinary, File, Packaging
from ..model.identify import is_device_library
from ..model.image import Image, registered
from ..model.names import some
from ..model.salvage import UNREADABLE, without_damaged
from ..model.survey import read_kernels, read_kernels_for
from ..resolving import evidence, host_loaded
from ..resolving.clashes import Process
from ..resolving.coverage import kinds_for, units_without_kernels, witnesses
from ..resolving.index import Libraries
from ..resolving.intent import Component, Intent, components
from ..resolving.loaded import loaded_images
from ..resolving.shortcuts import Shortcuts
from ..resolving.specialized import Evidence
from ..system.collector import collecting_rarely
from ..targets.device import Device
from .check_findings import Check, Detail, Finding, counted
from .check_library import Options, Verdict

__all__ = ["Check", "Detail", "Finding", "check"]


@collecting_rarely
def check(
    fats: FatBinary | Iterable[FatBinary],
    devices: Device | str | Iterable[Device | str],
    *,
    strict: bool = False,
    no_surplus: bool = False,
    native_code: bool = False,
    allow: str | Iterable[str] | None = None,
    libraries: Sequence[FatBinary] = (),
) -> Check:
    """Check that every kernel has code for every device that it is meant to run on.

    A CUDA kernel is taken to be meant for every NVIDIA GPU in `devices`, and likewise for other
    vendors. The exception is a kernel that its library shows to be specialized for other GPUs, such
    as one built only for `sm_90a`. Those are counted in a note. For a baseline, size limits or
    rules for single files, use `gate()`.

    Args:
        fats: one `FatBinary` or several, as `open()` returns them.
        devices: the devices to check for: `Device` objects or names, as `Device.each()` takes them.
        strict: also fail on kernels that are specialized for other GPUs.
        no_surplus: also fail if there is code for a target that none of the devices loads.
        native_code: also fail if a device would have to compile a kernel from PTX, SPIR-V or other
            IR.
        allow: names or globs of the kernels that need not run on every device.
        libraries: opened files that may export functions which `fats` import. They are not checked
            themselves.

    Returns:
        The findings, and the number of kernels that were checked. A failed check raises no error;
        test the result's `ok`.

    Raises:
        UsageError: no file or no device is given, or a device is not known.
    """
    given = [fats] if isinstance(fats, FatBinary) else list(fats)
    rules = Options(strict, native_code, [allow] if isinstance(allow, str) else list(allow or ()))
    return check_with(given, devices, rules, no_surplus, libraries)


def check_with(
    given: Sequence[FatBinary],
    devices: Device | str | Iterable[Device | str],
    rules: Options,
    no_surplus: bool,
    libraries: Sequence[FatBinary],
) -> Check:
    """Do as `check` does, with its options in one value."""
    chosen = list(dict.fromkeys(Device.each(devices)))
    if not (given and chosen):
        raise UsageError(f"name the {'devices to check for' if given else 'files to check'}")
    read_kernels(image for library in libraries for image in library.images)
    gate = partial(judge, chosen, rules, no_surplus, libraries)
    try:
        return gate(given)
    except UNREADABLE:
        if len(given) == 1 and given[0].root.packaging is Packaging.SINGLE:
            raise
    return gate([without_damaged(fat, lambda member: gate([member])) for fat in given])


def judge(
    devices: Sequence[Device],
    rules: Options,
    no_surplus: bool,
    libraries: Sequence[FatBinary],
    given: Sequence[FatBinary],
    watch: Callable[[Component, Device, Verdict, Sequence[Finding]], object] | None = None,
) -> Check:
    """Do the work of `check`. `watch` is given each library's verdict and findings for a device."""
    images = [image for fat in given for image in fat.images]
    read_kernels_for(images, devices)
    found = [one for one in components(given) if not _has_only_device_libraries(one)]
    parts = [part for component in found for part in component.parts]
    exporters = [part for part in parts if any(image.properties.exports for image in part.images)]
    # SYCL and OpenMP kernels are of each kind of device that any of the files has such code for.
    loadable = [image for part in parts for image in part.images]
    served = {device: kinds_for(loadable, device) for device in devices}
    intents = {device: Intent(found, device) for device in devices}

    process = Process([*parts, *libraries])
    others = Libraries([*libraries, *exporters])
    # Only a watcher wants to know what is linked.
    shortcuts = {device: None if watch else Shortcuts(device, process) for device in devices}
    findings: list[Finding] = []
    notes: list[str] = []
    foreign: list[str] = []
    judged = dict.fromkeys((device.name for device in devices), 0)
    for component in found:
        findings += (one for library in component.libraries for one in _unreadable(library))
        verdicts = {
            one: Verdict(component, one, intents[one], rules.of(component)) for one in devices
        }
        for device, verdict in verdicts.items():
            own = verdict.judge(served[device], others, process, shortcuts[device])
            if watch:
                watch(component, device, verdict, own)
            findings += own
            judged[device.name] += verdict.judged
        notes += (f"{component.name}: {note}" for note in _notes(component, verdicts))
        has_kernels = any(image.kernels for part in component.parts for image in part.images)
        if has_kernels and not any(one.is_of_its_kind for one in verdicts.values()):
            foreign.append(component.name)
    if foreign:
        more = f", like {len(foreign) - 1} more" if foreign[1:] else ""
        notes.append(f"{foreign[0]}: not judged{more}: none of the devices is of its kind")
    if no_surplus:
        findings += _surplus(found, served)
    for fat in (fat for fat in given if not fat.containers):
        if fat.root.packaging in (Packaging.WHEEL, Packaging.PACKAGE):
            remedy = "see whether it was built without its GPU support"
            findings.append(Finding("empty", fat.name, "", "has no device code", remedy))
        else:
            notes.append(f"{fat.name}: not judged: it has no device code")
    for device in devices:
        if judged[device.name] or _has_code_without_kernels(parts, device):
            continue
        if any(is_device_library(image) and host_loaded.fits(image, device) for image in images):
            notes.append(f"{device.name}: only device libraries have code for it, and no kernel")
        else:
            findings.append(Finding("device", "", device.name, "nothing has code for it"))
    return Check(tuple(findings), judged, tuple(dict.fromkeys(notes)))


def _has_only_device_libraries(component: Component) -> bool:
    images = [image for library in component.libraries for image in library.images()]
    is_read = not any(part.unopened for part in component.parts)
    return bool(images) and is_read and all(map(is_device_library, images))


def _has_code_without_kernels(parts: Sequence[FatBinary], device: Device) -> bool:
    """Return whether there are variables, functions or LTO IR for the device."""
    return any(
        device.is_served_by(image.parsed_target)
        for part in parts
        for images in (
            (image for image in part.images if _is_lto(image) or image.loaded_by_host),
            loaded_images(part, device),
        )
        for image in images
    )


def _is_lto(image: Image) -> bool:
    return image.payload.stated_code == kinds.LTO.name


def _unreadable(library: File) -> Iterator[Finding]:
    """Yield a finding for each single file with code that could not be opened."""
    for leaf in library.leaves():
        name = str(leaf.origin)
        details = [Detail(str(c.origin), c.unopened) for c in leaf.containers if c.unopened]
        if details:
            more = f" (and {len(details) - 1} more places)" if details[1:] else ""
            yield Finding("unreadable", name, "", details[0].cause + more, details=tuple(details))


def _notes(component: Component, verdicts: dict[Device, Verdict]) -> Iterator[str]:
    """Yield what was not judged of a library, for all the devices together."""
    sentences = []
    special = {device: len(one.specialized) for device, one in verdicts.items() if one.evidence}
    if special:
        shown = {evidence for one in verdicts.values() for evidence in one.evidence}
        by = "; ".join(one for one in Evidence if one in shown)
        sentences.append(f"specialized for other GPUs: {_by_device(special)} ({by})")
    if left := {device: one.left_to_host for device, one in verdicts.items() if one.left_to_host}:
        sentences.append(f"not judged, as the host's own code picks images: {_by_device(left)}")
    if sentences:
        yield "; ".join(sentences)
    if any(one.awaits_link for one in verdicts.values()):
        yield "judged by target alone, as its device link is to come"
    images = [image for part in component.parts for image in part.images]
    bare = (unit for part in component.parts for unit in units_without_kernels(part))
    if any(map(_is_lto, images)) and any(_is_lto(image) for unit in bare for image in unit):
        yield "judged by target alone, as LTO IR cannot be read"


def _by_device(counts: dict[Device, int]) -> str:
    """Return such as "3 kernels on sm_80, 1 kernel on sm_90"."""
    return ", ".join(
        f"{counted(count, 'kernel') if count else 'some sources'} on {device.name}"
        for device, count in counts.items()
    )


def _surplus(found: Sequence[Component], served: dict[Device, set[str]]) -> Iterator[Finding]:
    """Yield a finding for each library with targets that `prune` would remove whole."""
    loaded: set[Image] = set()
    shown: set[Image] = set()
    for part in (part for component in found for part in component.parts):
        if own := {image for device in served for image in loaded_images(part, device)}:
            loaded |= own
            shown.update(w.image for one in served for w in witnesses(part, one, served[one], own))
    kept = loaded | shown
    kept |= evidence.needed(found, list(served), kept) if shown or len(served) > 1 else set()
    for component in found:
        images = registered(image for part in component.parts for image in part.images)
        used = {image.built_for for image in images if image in kept}
        if names := [one for one in dict.fromkeys(i.built_for for i in images) if one not in used]:
            cause = f"holds code for {some(names, 12)}, which none of the devices loads"
            remedy = "drop the target, or run `offbin prune`"
            yield Finding("surplus", component.name, "", cause, remedy)
