"""A release gate: does every kernel have code for every device of its kind?"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...formats.base.errors import UsageError
from ..model import FatBinary, Image, State
from ..model import identify as target
from ..model.filters import matching_kernels
from ..model.names import demangle
from ..resolving import native
from ..resolving.coverage import definitions, kinds_for, units_without_kernels, witnesses
from ..resolving.index import Program
from ..resolving.loaded import loaded_images
from ..resolving.resolution import Resolution
from ..resolving.resolve import resolve_all
from ..targets.device import Device

_JIT_CODE = ("ptx", "spirv", "bitcode", "ir")


class Finding(NamedTuple):
    kind: str  # kernel, unit, jit, surplus, device or unreadable
    file: str
    device: str
    cause: str
    remedy: str = ""
    kernels: tuple[str, ...] = ()


class Check(NamedTuple):
    findings: tuple[Finding, ...]
    judged: dict[str, int]  # the number of kernels for each device
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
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
    """`allow` has globs for the kernels that are meant for only some of the devices.

    `libraries` may export what the files import, and are not judged themselves.
    """
    given = [fats] if isinstance(fats, FatBinary) else list(fats)
    chosen = Device.each(devices)
    if not (given and chosen):
        raise UsageError(f"name the {'devices to check for' if given else 'files to check'}")
    allowed = [allow] if isinstance(allow, str) else list(allow or ())
    files = [file for fat in given for file in fat.parts()]
    exporters = [file for file in files if any(image.properties.exports for image in file.images)]
    # SYCL and OpenMP kernels are of each kind of device that any of the files has such code for.
    images = [image for file in files for image in file.images]
    kinds = [kinds_for(images, device) for device in chosen]
    findings, notes = [], []
    judged = dict.fromkeys((device.name for device in chosen), 0)
    for file in files:
        for container in file.unopened:
            if container.state is State.DAMAGED or not file.images:
                findings.append(
                    Finding("unreadable", str(container.origin), "", container.unopened)
                )
            else:
                notes.append(f"{container.origin}: not judged: {container.unopened}")
        others = [*libraries, *(other for other in exporters if other is not file)]
        bare, is_judged = units_without_kernels(file), False
        for device, own_kinds in zip(chosen, kinds, strict=True):
            own = (unit for unit in bare if unit[0].kind in own_kinds)
            findings += _unit_failures(file.name, own, device, allowed)
            if not (names := _kernels_for(file, device, own_kinds)):
                continue
            answers, is_judged = resolve_all(file, device, names, libraries=others), True
            if any(answer.ok is None and _awaits_link(answer) for answer in answers):
                notes.append(f"{file.name}: judged by target alone, as its device link is to come")
            judged[device.name] += len(answers)
            findings += _failures(file.name, answers, allowed, native_code)
        if Program(file, ()).own.kernels and not is_judged:
            notes.append(f"{file.name}: not judged: none of the devices is of its kind")
        if any(image.fields.get("code") == "lto" for unit in bare for image in unit):
            notes.append(f"{file.name}: judged by target alone, as LTO IR cannot be read")
        if no_surplus:
            findings += _surplus(file, chosen, kinds)
    has_lto = any(image.fields.get("code") == "lto" for image in images)
    findings += [
        Finding("device", "", device.name, "nothing has code for it")
        for device in chosen
        if not (judged[device.name] or (has_lto and device.vendor == "nvidia"))
    ]
    return Check(tuple(findings), judged, tuple(dict.fromkeys(notes)))


def _kernels_for(file: FatBinary, device: Device, kinds: set[str]) -> list[str]:
    index = Program(file, ()).own
    compiled = {
        name
        for name, targets in index.unlinked.items()
        if "sycl" in kinds or set(targets) & set(device.targets)
    }
    return [
        name
        for name, images in index.kernels.items()
        if name in compiled or any(i.kind in kinds for i in images)
    ]


def _unit_failures(
    file: str, units: Iterable[Sequence[Image]], device: Device, allowed: list[str]
) -> Iterator[Finding]:
    """A source without device code gets a container too, which nothing will ask for."""
    for unit in units:
        if native.candidates(unit, device, linked=False):
            continue
        names = definitions(unit)
        exempt = set(matching_kernels(names or (), allowed)) if allowed else set()
        wanted = [name for name in names or () if name not in exempt]
        if wanted or names is None:
            cause = native.shortfall(unit, device)
            cause += f"; it defines {demangle(wanted[0])}" if wanted else ""
            yield Finding("unit", file, device.name, cause, native.remedy(unit[0], device))


def _awaits_link(answer: Resolution) -> bool:
    """A SYCL object has no requirements yet, which is no fault of it."""
    main = answer.main
    return bool(main and main.kind == "sycl" and main.fields.get("before_link"))


def _is_jit(image: Image) -> bool:
    """The IR of an object becomes native code in the device link, if its target is native."""
    if image.fields.get("before_link") and image.code != "ptx":
        return target.family(image.target) in ("spir64", "spirv64") or "spirv" in image.target
    return image.code in _JIT_CODE


def _failures(
    file: str, answers: Sequence[Resolution], allowed: list[str], native_code: bool
) -> list[Finding]:
    """Kernels that fail for one cause make one finding."""
    kernels: dict[Finding, list[str]] = {}
    for answer in answers:
        if answer.problems or (answer.unknowns and not _awaits_link(answer)):
            cause, kind = "; ".join(answer.problems or answer.unknowns), "kernel"
        elif answer.stock_runtime and not answer.stock_runtime.ok:
            cause, kind = f"the stock runtime {answer.stock_runtime.note}", "kernel"
        elif native_code and answer.main and _is_jit(answer.main):
            only = f"{answer.main.code} for {answer.main.target}"
            cause, kind = f"only {only} fits, which is compiled at run time", "jit"
        else:
            continue
        if not (allowed and matching_kernels([answer.kernel], allowed)):
            finding = Finding(kind, file, answer.device.name, cause, "; ".join(answer.remedies))
            kernels.setdefault(finding, []).append(answer.kernel)
    return [finding._replace(kernels=tuple(names)) for finding, names in kernels.items()]


def _surplus(
    file: FatBinary, devices: Sequence[Device], kinds: Sequence[set[str]]
) -> Iterator[Finding]:
    """Yield the targets that `prune` would remove whole."""
    kept = {image for device in devices for image in loaded_images(file, device)}
    shown = {
        witness.image
        for device, own_kinds in zip(devices, kinds, strict=True)
        for witness in witnesses(file, device, own_kinds, kept)
    }
    used = set(map(target.built_for, kept | shown if kept else ()))
    for name in dict.fromkeys(map(target.built_for, file.images)):
        if name not in used:
            cause = f"holds code for {name}, which none of the devices loads"
            yield Finding("surplus", file.name, "", cause, "drop the target, or run `offbin prune`")
