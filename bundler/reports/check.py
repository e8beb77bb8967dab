"""A release gate: does every kernel have code for every device of its kind?"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from .. import native
from ..device import Device
from ..filters import matching_kernels
from ..model import FatBinary, Image, Origin
from ..resolution import Resolution
from ..resolve import loaded_images, resolve_all
from ..symbols import Program

_JIT_CODE = ("ptx", "spirv", "bitcode", "ir")


class Finding(NamedTuple):
    kind: str  # kernel, jit, surplus, device or unreadable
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
) -> Check:
    """`allow` has globs for the kernels that are meant for only some of the devices."""
    given = [fats] if isinstance(fats, FatBinary) else list(fats)
    chosen = Device.each(devices)
    allowed = [allow] if isinstance(allow, str) else list(allow or ())
    files = [file for fat in given for file in files_of(fat)]
    exporters = [file for file in files if any(image.properties.exports for image in file.images)]
    findings, notes = [], []
    judged = dict.fromkeys((device.name for device in chosen), 0)
    for file in files:
        for container in file.unopened:
            if container.format == "damaged" or not file.images:
                findings.append(
                    Finding("unreadable", str(container.origin), "", container.unopened)
                )
            else:
                notes.append(f"{container.origin}: not judged: {container.unopened}")
        libraries = [other for other in exporters if other is not file]
        own = [device for device in chosen if _kernels_for(file, device)]
        for device in own:
            answers = resolve_all(file, device, _kernels_for(file, device), libraries=libraries)
            judged[device.name] += len(answers)
            findings += _failures(file.name, answers, allowed, native_code)
        if Program(file, ()).own.kernels and not own:
            notes.append(f"{file.name}: not judged: none of the devices is of its kind")
        if no_surplus:
            findings += _surplus(file, chosen)
    findings += [
        Finding("device", "", name, "nothing has code for it")
        for name, n in judged.items()
        if not n
    ]
    return Check(tuple(findings), judged, tuple(notes))


def files_of(fat: FatBinary) -> Iterator[FatBinary]:
    """Each library of a wheel or folder, and each member of an archive, on its own."""
    places = [container.origin[:2] for container in fat.containers]
    hosts = {origin[:2]: (origin, host) for origin, host in fat.hosts}
    if len({*places, *hosts}) <= 1 and set(places) <= {(fat.name, ())}:
        yield fat
        return
    for place, containers in groupby(fat.containers, lambda container: container.origin[:2]):
        own = [hosts.pop(place)] if place in hosts else []
        yield FatBinary(list(containers), str(Origin(*place)), own)
    yield from (FatBinary((), str(Origin(*place)), [host]) for place, host in hosts.items())


def _kernels_for(file: FatBinary, device: Device) -> list[str]:
    """SYCL and OpenMP kernels are of each kind of device that their file has code for."""
    index = Program(file, ()).own
    kinds = {image.kind for image in file.images if native.vendor_of(image) == device.vendor}
    compiled = {
        name for name, targets in index.unlinked.items() if set(targets) & set(device.targets)
    }
    return [
        name
        for name, images in index.kernels.items()
        if name in compiled or any(i.kind in kinds for i in images)
    ]


def _failures(
    file: str, answers: Sequence[Resolution], allowed: list[str], native_code: bool
) -> list[Finding]:
    """Kernels that fail for one cause make one finding."""
    kernels: dict[Finding, list[str]] = {}
    for answer in answers:
        if not answer.ok:
            cause, kind = "; ".join(answer.problems or answer.unknowns), "kernel"
        elif answer.stock_runtime and not answer.stock_runtime.ok:
            cause, kind = f"the stock runtime {answer.stock_runtime.note}", "kernel"
        elif native_code and answer.main and answer.main.code in _JIT_CODE:
            only = f"{answer.main.code} for {answer.main.target}"
            cause, kind = f"only {only} fits, which is compiled at run time", "jit"
        else:
            continue
        if not (allowed and matching_kernels([answer.kernel], allowed)):
            finding = Finding(kind, file, answer.device.name, cause, "; ".join(answer.remedies))
            kernels.setdefault(finding, []).append(answer.kernel)
    return [finding._replace(kernels=tuple(names)) for finding, names in kernels.items()]


def _surplus(file: FatBinary, devices: Sequence[Device]) -> Iterator[Finding]:
    def label(image: Image) -> str:
        return image.properties.requirements.compile_target or image.target

    used = {label(image) for device in devices for image in loaded_images(file, device)}
    for name in dict.fromkeys(label(image) for image in file.images if label(image) not in used):
        cause = f"holds code for {name}, which none of the devices loads"
        yield Finding("surplus", file.name, "", cause, "drop the target, or run `offbin prune`")
