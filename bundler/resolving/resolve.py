"""Choosing the images for a kernel on a device. Pure: it loads and runs nothing."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ...formats.base.errors import UsageError, suggestion
from ..model.file import FatBinary
from ..model.filters import any_of
from ..model.image import Image, registered
from ..model.names import demangle, some_names
from ..system.collector import collecting_rarely
from ..targets import amd
from ..targets.device import Device
from ..targets.target import SPIRV, Kind
from . import fit, host_loaded, native, stock, symbols
from .clashes import Process
from .index import SearchPath
from .linked import Peculiar, link_of, peculiar
from .problem import Cause, Problem
from .resolution import Rejection, Resolution
from .shortcuts import Shortcuts

_SUGGEST_UP_TO = 500
_GENERIC_NOTE = "AdaptiveCpp compiles it at run time, with its back end for this kind of device"


@collecting_rarely
def resolve(
    fat: FatBinary,
    device: Device | str,
    kernel: str | None = None,
    *,
    libraries: Sequence[FatBinary] = (),
    runtimes: Mapping[str, str] | None = None,
) -> Resolution:
    """Work out whether one kernel runs on a device, and which images it loads there.

    The answer comes from the runtime's rules and the device's description, so the device need not
    be present.

    Args:
        fat: the file that holds the kernel, as `open()` returns it.
        device: a `Device`, or a name such as `pvc`, `sm_90` or `host`. See `Device.named()`.
        kernel: a name, as `select()` takes it, that matches exactly one kernel. It may be left out
            if the file has only one.
        libraries: opened files that `fat` is loaded with, in link order. Imported functions are
            looked up in them.
        runtimes: the oldest driver or runtime that must load the file, such as `{"cuda": "12.8"}`.
            Code that needs a later one is rejected.

    Returns:
        The images to link, or the reasons why the kernel does not run. A kernel that does not run
        raises no error; test the result's `ok`.

    Raises:
        UsageError: `kernel` matches no kernel or several, or the device is not known.
        FormatError: the file is damaged, or an add-on pair lacks one of its two images.
    """
    files = SearchPath(fat, libraries)
    names = _kernels(fat, files, kernel)
    if len(names) > 1:
        which = f"{kernel} names {len(names)} kernels" if kernel else f"holds {len(names)} kernels"
        raise UsageError(f"{which}; choose one of {some_names(names)}").at(fat.name)
    device = Device.of(device).with_runtimes(runtimes)
    return resolve_in(files, device, names[0], Process([fat, *libraries]))


@collecting_rarely
def resolve_all(
    fat: FatBinary,
    device: Device | str,
    kernel: str | Iterable[str] | None = None,
    *,
    libraries: Sequence[FatBinary] = (),
    runtimes: Mapping[str, str] | None = None,
) -> list[Resolution]:
    """Do what `resolve()` does for every kernel of a file, or for each that matches.

    Args:
        fat: the file that holds the kernels, as `open()` returns it.
        device: a `Device`, or a name such as `pvc`, `sm_90` or `host`. See `Device.named()`.
        kernel: resolve only the kernels that match: one name or several, each as `select()` takes
            it.
        libraries: opened files that `fat` is loaded with, in link order. Imported functions are
            looked up in them.
        runtimes: the oldest driver or runtime that must load the file, such as `{"cuda": "12.8"}`.
            Code that needs a later one is rejected.

    Returns:
        A result for each kernel, sorted by mangled name.

    Raises:
        UsageError: one of the names in `kernel` matches nothing, or the device is not known.
        FormatError: the file is damaged, or an add-on pair lacks one of its two images.
    """
    files, device = SearchPath(fat, libraries), Device.of(device).with_runtimes(runtimes)
    patterns: Sequence[str | None] = any_of(kernel, "kernel")
    names = sorted({name for one in patterns or [None] for name in _kernels(fat, files, one)})
    process = Process([fat, *libraries])
    answers = {
        name: answer if name == answer.kernel else replace(answer, kernel=name)
        for group in by_holders(files, names)
        for alike, answer in resolve_together(files, device, group, process)
        for name in alike
    }
    return [answers[name] for name in names]


def _kernels(fat: FatBinary, files: SearchPath, pattern: str | None) -> list[str]:
    """Return the kernels that match, or all if `pattern` is None. There is at least one."""
    kernels = files.own.kernels
    if found := list(kernels) if pattern is None else files.kernels_matching(pattern):
        return found
    if pattern is None or not kernels:
        raise UsageError("holds no kernels").at(fat.name)
    close = list(map(demangle, kernels)) if len(kernels) < _SUGGEST_UP_TO else []
    hint = suggestion(pattern, close) or "; `offbin kernels` lists them"
    raise UsageError(f"no kernel matches {pattern}{hint}").at(fat.name)


def resolve_in(
    files: SearchPath, device: Device, kernel: str, process: Process | None = None
) -> Resolution:
    """Return what loads for the kernel of this mangled name. `process` is searched for clashes."""
    return next(resolve_together(files, device, [kernel], process))[1]


def by_holders(files: SearchPath, kernels: Iterable[str]) -> Iterable[list[str]]:
    """Group the kernels that are in the same images. One that is in none stays alone."""
    groups: dict[Hashable, list[str]] = {}
    for name in kernels:
        groups.setdefault(tuple(files.holders(name)) or name, []).append(name)
    return groups.values()


def resolve_together(
    files: SearchPath,
    device: Device,
    kernels: Sequence[str],
    process: Process | None = None,
    shortcuts: Shortcuts | None = None,
) -> Iterator[tuple[Sequence[str], Resolution]]:
    """Yield the kernels that fare alike, of one group of `by_holders`, with the first's answer.

    With `shortcuts`, an answer gives the verdict and its reasons, but not what is linked.
    """
    holders = files.holders(kernels[0])
    if answer := _without_sycl_rules(files, device, kernels[0], holders):
        yield kernels, answer
        return
    holders = registered(holders)
    wrong = {image: problem for image in holders if (problem := fit.wrong_target(image, device))}
    loadable = _in_order_of_preference([image for image in holders if image not in wrong], device)
    verdicts = {image: fit.check(image, device) for image in loadable}
    main = next((image for image in loadable if not verdicts[image].unmet), None)
    rejected = [Rejection(image, problem.reason) for image, problem in wrong.items()]
    rejected += [
        Rejection(image, verdict.reason or _why_second(files, main or image, image))
        for image, verdict in verdicts.items()
        if image is not main
    ]
    if main is None:
        yield kernels, _unfit(files, device, kernels[0], wrong, verdicts, rejected)
        return
    linker, more = (shortcuts.link, ()) if shortcuts else (link_of, (device, process))
    # An image is asked about again if some of its kernels are in further images.
    if len(kernels) < len(main.kernels):
        link = files.once(linker, main, *more)
    else:
        link = linker(files, main, *more)
    groups: dict[Peculiar, list[str]] = {}
    images = [main, *loadable]
    for kernel in kernels:
        groups.setdefault(peculiar(files, device, kernel, images, process), []).append(kernel)
    for own, names in groups.items():
        yield names, link.resolution(names[0], main, loadable, rejected, own)


def _without_sycl_rules(
    files: SearchPath, device: Device, kernel: str, holders: Sequence[Image]
) -> Resolution | None:
    """Return the resolution of a kernel, unless DPC++'s runtime chooses among its images."""
    if not holders and kernel in files.own.missing:
        return native.resolve_missing(files, device, kernel)
    if not holders:
        return _never_linked(files, device, kernel)
    embedded = [image for image in holders if image.loaded_by_host]
    if embedded:
        # A registered kernel is launched through its runtime, which knows no other image.
        holders = registered(holders)
        is_registered = any(device.is_served_by(image.parsed_target) for image in holders)
        if not is_registered:
            return host_loaded.resolve(files, device, kernel, embedded)
    others = [image for image in holders if image.kind != Kind.SYCL]
    if len(others) == len(holders) or any(device.is_served_by(i.parsed_target) for i in others):
        return _with_symbols(files, native.resolve(files, device, kernel, others), others)
    if not device.backend and (generic := next(filter(fit.is_generic, holders), None)):
        return Resolution(kernel, device, generic, (generic,), warnings=(_GENERIC_NOTE,))
    return None


def _unfit(
    files: SearchPath,
    device: Device,
    kernel: str,
    wrong: Mapping[Image, Problem],
    verdicts: Mapping[Image, fit.Shortfalls],
    rejected: Sequence[Rejection],
) -> Resolution:
    """Return the resolution of a SYCL kernel of which no image fits the device."""
    loadable = list(verdicts)
    unmet = [(image, problem) for image in loadable for problem in verdicts[image].unmet]
    remedies = [remedy for verdict in verdicts.values() for remedy in verdict.remedies]
    advice = () if any(map(fit.is_generic, (*wrong, *loadable))) else (device.remedy(Kind.SYCL),)
    return Resolution(
        kernel,
        device,
        None,
        rejected=tuple(rejected),
        causes=tuple(problem.at(files.label(i)) for i, problem in (*wrong.items(), *unmet)),
        stock_runtime=None if device.backend else stock.predict(files, device, loadable),
        remedies=tuple(dict.fromkeys(remedies)) or advice,
        search_path=files,
    )


def _with_symbols(files: SearchPath, answer: Resolution, holders: Sequence[Image]) -> Resolution:
    """Add to the answer for a CUDA, HIP or OpenMP kernel what its code leaves undefined."""
    refused = {image for image, _ in answer.rejected}
    taken = [i for i in holders if i not in refused and answer.device.is_served_by(i.parsed_target)]
    found = symbols.gaps(files, taken)
    if not (found.problems or found.unknowns):
        return answer
    return replace(
        answer,
        causes=(*answer.causes, *found.problems),
        unknowns=(*answer.unknowns, *found.unknowns),
        remedies=tuple(dict.fromkeys([*answer.remedies, *found.problems.values()])),
    )


def _never_linked(files: SearchPath, device: Device, kernel: str) -> Resolution:
    """Return the resolution of a kernel that the host code has, but no image."""
    targets, linked = files.own.unlinked[kernel], files.own.linked_targets
    cause = Cause.LEFT_OUT_OF_LINK if linked else Cause.NEVER_LINKED
    return Resolution(
        kernel,
        device,
        None,
        causes=(Problem(cause, None, ", ".join(targets), ", ".join(linked)),),
        stock_runtime=stock.predict(files, device, ()),
        remedies=(f"link with the SYCL compiler and -fsycl -fsycl-targets={','.join(targets)}",),
    )


def _in_order_of_preference(loadable: Sequence[Image], device: Device) -> Sequence[Image]:
    """Sort images of a fitting target as the runtime prefers them.

    Native code comes first, the last registered at its head; then SPIR-V, in order of registration.
    """
    if len(loadable) < 2:
        return loadable
    portable = [image for image in loadable if image.parsed_target.family == SPIRV]
    compiled = [image for image in reversed(loadable) if image.parsed_target.family != SPIRV]
    if device.backend:  # our own loader binds constants, which such an image no longer has
        compiled.sort(key=lambda image: image.properties.has_frozen_constants)
    if amd.FAMILY in device.targets and not device.backend:  # only HIP's adapter looks inside
        compiled.sort(key=lambda image: not fit.names_device(image, device))
    return sorted(compiled + portable, key=lambda i: device.targets.index(i.parsed_target.family))


def _why_second(files: SearchPath, main: Image, other: Image) -> str:
    """Return why `other`, which fits, is not taken."""
    family = main.parsed_target.family
    if family != other.parsed_target.family:
        why = "is native code"
    elif family == amd.FAMILY and other.index > main.index:
        why = "names the device's processor"
    elif main.properties.has_frozen_constants:
        why = "is taken while no specialization constant is set"
    elif other.properties.has_frozen_constants:
        why = "can have its specialization constants set"
    else:
        why = "comes first" if family == SPIRV else "is registered later"
    return f"fits too, but {files.label(main)} {why}"
