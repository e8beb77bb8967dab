"""A release gate: does every kernel have code for every device of its kind?"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from ...formats.base.errors import UsageError
from ...formats.code import kinds
from ..containers.rows import KPACK, format_of
from ..model.file import FatBinary, Packaging
from ..model.filters import matching_kernels
from ..model.identify import is_device_library
from ..model.image import Image, registered
from ..model.names import demangle
from ..model.salvage import UNREADABLE, without_damaged
from ..model.survey import read_kernels
from ..resolving import host_loaded, native
from ..resolving.coverage import definitions, kinds_for, units_without_kernels, witnesses
from ..resolving.index import Library, SearchPath
from ..resolving.loaded import loaded_images
from ..resolving.resolution import Resolution
from ..resolving.resolve import resolve_all
from ..targets.device import Device
from ..targets.target import SPIRV, Kind, family_of


class Finding(NamedTuple):
    """One reason why a check fails.

    Attributes:
        kind: `kernel`, `unit` (a source without kernels), `jit`, `surplus`, `device` or
            `unreadable`.
        file: the file concerned; "" for a device that nothing has code for.
        device: the device concerned, or "".
        cause: what is wrong.
        remedy: what would mend it, or "".
        kernels: the mangled names of the kernels that fail for this cause.
    """

    kind: str
    file: str
    device: str
    cause: str
    remedy: str = ""
    kernels: tuple[str, ...] = ()


class Check(NamedTuple):
    """The result of `check`.

    Attributes:
        findings: why it fails; none if it passes.
        judged: the number of kernels that were judged, by the name of the device.
        notes: what was not judged, or only in part.
    """

    findings: tuple[Finding, ...]
    judged: dict[str, int]
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether the check passes."""
        return not self.findings


def check(
    fats: FatBinary | Iterable[FatBinary],
    devices: Device | str | Iterable[Device | str],
    *,
    no_surplus: bool = False,
    native_code: bool = False,
    allow: str | Iterable[str] | None = None,
    libraries: Sequence[FatBinary] = (),
) -> Check:
    """Check that every kernel has code for every device of its kind.

    Args:
        fats: the opened files, folders or wheels.
        devices: the devices, as `Device` values or by name.
        no_surplus: also fail on a target that no device loads.
        native_code: also fail where only PTX, SPIR-V or IR fits.
        allow: names or globs of the kernels that are meant for only some of the devices.
        libraries: files that may export what `fats` import, and are not judged themselves.

    Returns:
        The findings, and what was judged.

    Raises:
        UsageError: there is no file or no device, or a device is not known.
    """
    given = [fats] if isinstance(fats, FatBinary) else list(fats)
    chosen = Device.each(devices)
    if not (given and chosen):
        raise UsageError(f"name the {'devices to check for' if given else 'files to check'}")
    allowed = [allow] if isinstance(allow, str) else list(allow or ())
    read_kernels(image for library in libraries for image in library.images)
    gate = partial(_check, chosen, no_surplus, native_code, allowed, libraries)
    try:
        return gate(given)
    except UNREADABLE:
        if len(given) == 1 and given[0].root.packaging is Packaging.SINGLE:
            raise
    return gate([without_damaged(fat, lambda member: gate([member])) for fat in given])


def _check(
    chosen: Sequence[Device],
    no_surplus: bool,
    native_code: bool,
    allowed: list[str],
    libraries: Sequence[FatBinary],
    given: Sequence[FatBinary],
) -> Check:
    files = [file for fat in given for file in fat.parts()]
    files = [one for one in files if not (one.images and all(map(is_device_library, one.images)))]
    exporters = [file for file in files if any(image.properties.exports for image in file.images)]
    # SYCL and OpenMP kernels are of each kind of device that any of the files has such code for.
    images = [image for file in files for image in file.images]
    served = [kinds_for(images, device) for device in chosen]
    findings: list[Finding] = []
    notes: list[str] = []
    judged = dict.fromkeys((device.name for device in chosen), 0)
    for file in files:
        read_kernels(file.images)
        findings += [Finding("unreadable", str(c.origin), "", c.unopened) for c in file.unopened]
        others = [*libraries, *(other for other in exporters if other is not file)]
        bare = units_without_kernels(file)
        embedded = {image.parsed_target for image in file.images if image.loaded_by_host}
        is_judged = any(device.is_served_by(target) for device in chosen for target in embedded)
        for device, own_kinds in zip(chosen, served, strict=True):
            if _is_for_other_gpus(file, device):
                notes.append(f"{file.name}: not judged for {device.name}: it is another GPU's")
                is_judged = True
                continue
            own = (unit for unit in bare if unit[0].kind in own_kinds)
            findings += _unit_failures(file.name, own, device, allowed)
            if not (names := _kernels_for(file, device, own_kinds)):
                continue
            answers, is_judged = resolve_all(file, device, names, libraries=others), True
            if any(answer.ok is None and _awaits_link(answer) for answer in answers):
                notes.append(f"{file.name}: judged by target alone, as its device link is to come")
            judged[device.name] += len(answers)
            findings += _failures(file.name, answers, allowed, native_code)
        if SearchPath(file, ()).own.kernels and not is_judged:
            notes.append(f"{file.name}: not judged: none of the devices is of its kind")
        if any(_is_lto(image) for unit in bare for image in unit):
            notes.append(f"{file.name}: judged by target alone, as LTO IR cannot be read")
        if no_surplus:
            findings += _surplus(file, chosen, served)
    for library in (Library(file) for fat in given for file in fat.root.libraries()):
        for device in chosen:
            if found := host_loaded.coverage(library, device):
                findings += _host_loaded_failures(library, device, found, allowed, native_code)
                judged[device.name] += len(found.served + (found.unserved if found.problem else ()))
                if found.unserved and not found.problem:
                    notes.append(_host_loaded_note(library, device, len(found.unserved)))
    # These count as code for a device though they may show no kernel.
    unnamed = {image.parsed_target for image in images if _is_lto(image) or image.loaded_by_host}
    findings += [
        Finding("device", "", device.name, "nothing has code for it")
        for device in chosen
        if not (judged[device.name] or any(map(device.is_served_by, unnamed)))
    ]
    return Check(tuple(findings), judged, tuple(dict.fromkeys(notes)))


def _is_for_other_gpus(file: FatBinary, device: Device) -> bool:
    """Return whether it is a kpack archive without code for the device, which has its own.

    Only the library that leads to the archives shows whether one is missing.
    """
    is_archive = file.root.host is None and KPACK in map(format_of, file.containers[:1])
    return is_archive and not loaded_images(file, device)


def _is_lto(image: Image) -> bool:
    return image.payload.stated_code == kinds.LTO.name


def _kernels_for(file: FatBinary, device: Device, served: set[str]) -> list[str]:
    """Return the kernels that the device is judged on, given the kinds of code that serve it."""
    index = SearchPath(file, ()).own
    compiled = {
        name
        for name, targets in index.unlinked.items()
        if Kind.SYCL in served or set(targets) & set(device.targets)
    }
    return [
        name
        for name, images in index.kernels.items()
        if name in compiled or any(i.kind in served for i in registered(images))
    ]


def _unit_failures(
    file: str, units: Iterable[Sequence[Image]], device: Device, allowed: list[str]
) -> Iterator[Finding]:
    """Yield a finding for each unit that defines something, but has no code for the device."""
    for unit in units:
        if native.candidates(unit, device, linked=False):
            continue
        names = definitions(unit)
        exempt = set(matching_kernels(names or (), allowed)) if allowed else set()
        wanted = [name for name in names or () if name not in exempt]
        if wanted or names is None:
            cause = str(native.shortfall(unit, device))
            cause += f"; it defines {demangle(wanted[0])}" if wanted else ""
            yield Finding("unit", file, device.name, cause, native.remedy(unit[0], device))


def _host_loaded_failures(
    library: Library,
    device: Device,
    found: host_loaded.Coverage,
    allowed: list[str],
    native_code: bool,
) -> Iterator[Finding]:
    """Yield one finding if nothing in the library fits, or with `native_code` nothing native."""
    if found.problem:
        exempt = set(matching_kernels(found.unserved, allowed)) if allowed else set()
        names = tuple(name for name in found.unserved if name not in exempt)
        if names or not exempt:
            kind = "kernel" if names else "unit"
            yield Finding(kind, library.name, device.name, str(found.problem), found.remedy, names)
    elif native_code and found.needs_jit:
        cause = "only code that is compiled at run time fits"
        yield Finding("jit", library.name, device.name, cause, found.remedy, found.served)


def _host_loaded_note(library: Library, device: Device, count: int) -> str:
    kernels = "1 kernel has" if count == 1 else f"{count} kernels have"
    return (
        f"{library.name}: not judged for {device.name}: {kernels} no image that fits, "
        "but the host's own code may choose others"
    )


def _awaits_link(answer: Resolution) -> bool:
    """Return whether the kernel is in a SYCL object, which cannot have requirements yet."""
    main = answer.main
    return bool(main and main.kind == Kind.SYCL and main.before_link)


def _is_jit(image: Image) -> bool:
    """Return whether the image is, or will after the device link be, compiled at run time."""
    if image.before_link and image.code_type is not kinds.PTX:
        return family_of(image.parsed_target.triple) == SPIRV
    return image.code_type in kinds.PORTABLE


def _failures(
    file: str, answers: Sequence[Resolution], allowed: list[str], native_code: bool
) -> list[Finding]:
    """Return one finding for each cause, with the kernels that fail for it."""

    @cache  # matching reads every name, which a file that passes does not need
    def exempt() -> set[str]:
        return set(matching_kernels((one.kernel for one in answers), allowed)) if allowed else set()

    kernels: dict[Finding, list[str]] = {}
    for answer in answers:
        if answer.causes or (answer.unknowns and not _awaits_link(answer)):
            cause, kind = "; ".join(answer.problems or answer.unknowns), "kernel"
        elif answer.stock_runtime and not answer.stock_runtime.ok:
            cause, kind = f"the stock runtime {answer.stock_runtime.note}", "kernel"
        elif native_code and answer.main and _is_jit(answer.main):
            only = f"{answer.main.code} for {answer.main.target}"
            cause, kind = f"only {only} fits, which is compiled at run time", "jit"
        else:
            continue
        if answer.kernel not in exempt():
            finding = Finding(kind, file, answer.device.name, cause, "; ".join(answer.remedies))
            kernels.setdefault(finding, []).append(answer.kernel)
    return [finding._replace(kernels=tuple(names)) for finding, names in kernels.items()]


def _surplus(
    file: FatBinary, devices: Sequence[Device], served: Sequence[set[str]]
) -> Iterator[Finding]:
    """Yield the targets that `prune` would remove whole."""
    kept = {image for device in devices for image in loaded_images(file, device)}
    shown = {
        witness.image
        for device, own_kinds in zip(devices, served, strict=True)
        for witness in witnesses(file, device, own_kinds, kept)
    }
    used = {image.built_for for image in kept | shown} if kept else set()
    for name in dict.fromkeys(image.built_for for image in registered(file.images)):
        if name not in used:
            cause = f"holds code for {name}, which none of the devices loads"
            yield Finding("surplus", file.name, "", cause, "drop the target, or run `offbin prune`")
