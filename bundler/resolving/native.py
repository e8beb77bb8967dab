"""What the CUDA, HIP and OpenMP runtimes load: one image of a container, by target alone."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product, takewhile
from typing import NamedTuple

from ...formats.code import kinds
from ..containers.kpack.details import KpackEntry
from ..containers.shared.wrapping import INTEL_OPENMP, Wrapping
from ..model.builds import members
from ..model.file import File
from ..model.image import Image
from ..reading.unlinked import device_links
from ..targets import intel
from ..targets.device import Device
from ..targets.target import HOST_CPU, SPIRV, Fit, Kind, Misfit
from . import needs, relinking
from .index import SearchPath, units
from .problem import Cause, Problem
from .resolution import Rejection, Resolution

_MAX_FEATURES = 4  # each doubles the settings to try
_MISSING_REMEDY = (
    "make the host and device passes see the same kernels, and give each object to the device link"
)
_LTO_REMEDY = "link with -dlto for a real processor, as no driver loads LTO IR"
_STRANDED: dict[str, tuple[Cause, str]] = {
    Kind.CUDA: (Cause.RELOCATABLE, "link with nvcc, or add the object that `nvcc -dlink` makes"),
    Kind.HIP: (
        Cause.UNDEFINED_BUNDLE,
        "link with the HIP compiler, or give `offbin wrap` the --host-object",
    ),
}


class Pick(NamedTuple):
    """The runtime's choice from one set of alternatives.

    Attributes:
        images: what it takes; several if the device leaves a feature open.
        rejected: the others.
        uncovered: the settings of open features for which there is no image.
        doubtful: the images that only some releases of the runtime load, and prefer.
        doubts: why some releases may load nothing.
    """

    images: tuple[Image, ...]
    rejected: tuple[Rejection, ...]
    uncovered: tuple[str, ...]
    doubtful: tuple[Image, ...]
    doubts: tuple[str, ...]


def _judge(image: Image, device: Device, setting: frozenset[str]) -> Fit | Misfit:
    """Judge an image for the device. `setting` fills in the features that it leaves open."""
    target = image.parsed_target
    if not device.is_served_by(target):
        reason = (
            f"is {image.kind} code for {image.target}, and {device.name} is another kind of device"
        )
        return Misfit(reason, is_certain=target.vendor is not None)
    lacks_spirv = device.backend == "opencl" and kinds.SPIRV.name not in device.codes
    if lacks_spirv and target.family == SPIRV:
        return Misfit(f"is SPIR-V, which {device.name} does not take")
    if Wrapping.of(image) == INTEL_OPENMP:
        return _judge_intel(image, device)
    is_open = image.target_is_inferred and not target.processor and image.code in ("bitcode", "ir")
    if is_open and target.family == device.target.family:
        return Fit(rank=())  # a file of IR that names no processor is compiled for any
    return device.fit(target, image.payload, setting)


def _judge_intel(image: Image, device: Device) -> Fit | Misfit:
    """Judge OpenMP code for Intel's devices. Native code names its GPUs itself, if at all."""
    family = image.parsed_target.family
    if family not in (SPIRV, *device.targets):
        return Misfit(f"is for {image.target}")
    if image.target == SPIRV and device.target.family == HOST_CPU:
        return Fit((0,), doubt="a CPU is used only with LIBOMPTARGET_DEVICETYPE=CPU")
    if family != intel.GPU_FAMILY:
        return device.fit(image.parsed_target, image.payload) if family == SPIRV else Fit((0,))
    verdicts = [device.fit(build.target, build) for build in members(image)]
    if fits := [one for one in verdicts if isinstance(one, Fit)]:
        return min(fits)
    return verdicts[0] if verdicts else Fit((0,), doubt="it does not name the GPU that it is for")


def best_case(image: Image, device: Device) -> Fit | Misfit:
    """Judge an image as if each open feature were set as it wants."""
    return _judge(image, device, image.parsed_target.features)


def _settings(alternatives: Sequence[Image], device: Device) -> Iterator[frozenset[str]]:
    """Yield each setting of the open features that matter to an image which could run."""
    named = {
        feature[:-1]
        for image in alternatives
        if image.parsed_target.features and isinstance(best_case(image, device), Fit)
        for feature in image.parsed_target.features
    }
    open_names = sorted(named.difference(one[:-1] for one in device.features))[:_MAX_FEATURES]
    return map(frozenset, product(*((f"{name}+", f"{name}-") for name in open_names)))


def _in_order_of_preference(fitting: Mapping[Image, Fit]) -> list[Image]:
    """Sort images that fit. libomptarget takes the first, and the other runtimes the best."""
    if all(image.kind == Kind.OPENMP for image in fitting):
        return list(fitting)
    return sorted(fitting, key=lambda image: (fitting[image].rank, fitting[image].tie_break))


def pick(alternatives: Sequence[Image], device: Device) -> Pick:
    """Return what the runtime takes from one container, for each setting of open features."""
    taken: dict[Image, None] = {}
    reasons: dict[Image, str] = {}
    uncovered: list[str] = []
    doubtful: list[Image] = []
    doubts: list[str] = []
    for setting in _settings(alternatives, device):
        verdicts = {image: _judge(image, device, setting) for image in alternatives}
        fitting = {i: v for i, v in verdicts.items() if isinstance(v, Fit) and not v.needs_link}
        preferred = _in_order_of_preference(fitting)
        in_doubt = {image for image, verdict in fitting.items() if verdict.doubt}
        ahead = list(takewhile(in_doubt.__contains__, preferred))
        best = next(iter(preferred[len(ahead) :] or ahead), None)
        doubtful += ahead
        if best is None:
            uncovered.append(":".join(sorted(setting)))
        else:
            taken[best] = None
            if best in ahead:
                doubts.append(f"image {best.index} is for {best.target}; {fitting[best].doubt}")
        for image, verdict in verdicts.items():
            reasons.setdefault(image, _why_not(verdict, best))
    rejected = tuple(Rejection(image, why) for image, why in reasons.items() if image not in taken)
    return Pick(tuple(taken), rejected, tuple(uncovered), tuple(doubtful), tuple(doubts))


def _why_not(verdict: Fit | Misfit, best: Image | None) -> str:
    if isinstance(verdict, Misfit):
        return verdict.reason
    if verdict.needs_link or best is None:
        return "is LTO IR, which only a device link takes"
    if verdict.doubt:
        return f"may fit, but {verdict.doubt}"
    return f"fits too, but image {best.index} ({best.target}) is taken"


def candidates(alternatives: Sequence[Image], device: Device, linked: bool) -> set[Image]:
    """Return what `pick` takes, and what a link or a driver may take by unrecorded rules."""
    taken: set[Image] = set()
    runtimes = {image.kind for image in alternatives}
    for kind in runtimes:
        taken |= _candidates([i for i in alternatives if i.kind == kind], device, linked)
    return taken.union(pick(alternatives, device).images) if len(runtimes) > 1 else taken


def _candidates(images: Sequence[Image], device: Device, linked: bool) -> set[Image]:
    """Return the candidates among the images of one runtime."""
    verdicts = {image: best_case(image, device) for image in images}
    unknown = {image for image, verdict in verdicts.items() if _is_unknown(image, verdict, device)}
    fitting = {i: v for i, v in verdicts.items() if isinstance(v, Fit) and i not in unknown}
    picked = pick(list(fitting), device)
    chosen = [*picked.images, *picked.doubtful]
    ranks = {fitting[image].rank for image in chosen}
    newest_ptx = max(map(_ptx_version, chosen), default=())
    return unknown | {
        image
        for image, verdict in fitting.items()
        if verdict.rank in ranks
        # A later link may be for any processor whose code runs on this one.
        or verdict.needs_link
        or (image.before_link and not linked)
        # A driver that is too old for the chosen PTX still reads that of an earlier ISA version.
        or () < _ptx_version(image) < newest_ptx
        # AMD's own libomptarget looks for the exact processor first.
        or (image.kind == Kind.OPENMP and image.parsed_target.processor == device.processor)
    }


def _is_unknown(image: Image, verdict: Fit | Misfit, device: Device) -> bool:
    if isinstance(verdict, Misfit) and not verdict.is_certain:
        return True
    return image.is_opaque and device.is_served_by(image.parsed_target)


def _ptx_version(image: Image) -> tuple[int, ...]:
    return image.code_version if image.payload.stated_code == kinds.PTX.name else ()


def judged_holders(holders: Sequence[Image], device: Device, files: SearchPath) -> Sequence[Image]:
    """Return the images of a kernel that count: linked ones of the device's vendor, if any.

    Where a CUDA device link made nothing that fits, the driver links its inputs again, and so
    those count instead.
    """
    linked = [image for image in holders if not image.before_link] or holders
    inputs = [image for image in holders if image.before_link and image.kind == Kind.CUDA]
    if len(linked) < len(holders) and any(_loads(image, device) for image in inputs):
        one_of_each_file = {id(files.place(image)[0]): image for image in linked}.values()
        unfit = (files.of_file(_unfit_links, image, device) for image in one_of_each_file)
        replaced = {image for links in unfit for link in links for image in link}
        if replaced.intersection(linked):
            linked = [*(image for image in linked if image not in replaced), *inputs]
    return [image for image in linked if device.is_served_by(image.parsed_target)] or linked


def _loads(image: Image, device: Device) -> bool:
    verdict = best_case(image, device)
    return isinstance(verdict, Fit) and not verdict.needs_link


def _unfit_links(file: File, device: Device) -> list[tuple[Image, ...]]:
    """Return the results of the file's CUDA device links that have nothing for the device."""
    return [link for link in device_links(file) if not any(_loads(i, device) for i in link)]


def _relink(file: File, device: Device) -> relinking.Relink:
    """Return what the driver links again for the device; nothing if the linked code fits."""
    if not (file.is_linked and _unfit_links(file, device)):
        return relinking.Relink()
    chosen = {
        unit: pick(unit, device).images
        for unit in units(file.containers)
        if unit[0].kind == Kind.CUDA and all(image.before_link for image in unit)
    }
    taken = [image for images in chosen.values() for image in images]
    left_out = [unit[0] for unit, images in chosen.items() if not images]
    return relinking.judge(taken, left_out, is_one_link=len(device_links(file)) == 1)


def resolve(files: SearchPath, device: Device, kernel: str, holders: Sequence[Image]) -> Resolution:
    """Return what loads for a CUDA, HIP or OpenMP kernel, or for a variable that `holders` have.

    Each translation unit registers a copy of its own, so each must have code for the device.
    """
    own, holding = judged_holders(holders, device, files), set(holders)
    images: list[Image] = []
    rejected: list[Rejection] = []
    unknowns: list[str] = []
    remedies: dict[Problem, str] = {}
    if stranded := next((image for image in own if image in files.own.stranded), None):
        cause, advice = _STRANDED[stranded.kind]
        remedies[Problem(cause)] = advice
    for alternatives in dict.fromkeys(map(files.alternatives, own)):
        chosen = files.remembered(pick, alternatives, device)
        images += chosen.images
        rejected += chosen.rejected
        unknowns += chosen.doubts
        if not chosen.images:
            remedies[shortfall(alternatives, device)] = remedy(alternatives[0], device)
        elif chosen.uncovered:
            settings = " or ".join(chosen.uncovered)
            unknowns.append(f"{_unit(alternatives)} has no image for {settings}; name the setting")
        for image in (image for image in chosen.images if image not in holding):
            problem = Problem(Cause.KERNEL_LEFT_OUT, image, image.target).at(files.label(image))
            remedies[problem] = f"see whether the source leaves the kernel out for {image.target}"
    relinked: tuple[Image, ...] = ()
    if inputs := [image for image in images if image.before_link and image.kind == Kind.CUDA]:
        relinked, problems, doubts = files.of_file(_relink, inputs[0], device)
        remedies.update(problems)
        unknowns += doubts
    for image in dict.fromkeys([*images, *relinked]) if device.releases else ():
        if late := needs.too_new(files, image, device):
            late = late.at(files.label(image))
            if older := _older_alternative(files, image, device):
                unknowns.append(f"{late}, but may fall back on {files.label(older)}")
            else:
                remedies[late] = needs.remedy(late)
    return Resolution(
        kernel,
        device,
        images[0] if images else None,
        tuple(dict.fromkeys([*images[:1], *relinked])),
        rejected=tuple(rejected),
        causes=tuple(remedies),
        unknowns=tuple(unknowns),
        warnings=(relinking.NOTICE,) if relinked and not (unknowns or remedies) else (),
        remedies=tuple(dict.fromkeys(remedies.values())),
        search_path=files,
    )


def _older_alternative(files: SearchPath, image: Image, device: Device) -> Image | None:
    """Return an image that the driver can read, and may take in place of a cubin that is too new.

    From PTX that is too new it does not fall back.
    """
    others = files.alternatives(image) if image.code_type is kinds.CUBIN else ()
    fitting = (other for other in others if _loads(other, device))
    return next((other for other in fitting if not needs.too_new(files, other, device)), None)


def resolve_missing(files: SearchPath, device: Device, kernel: str) -> Resolution:
    """Return the resolution of a kernel that the host code registers, and that no image has."""
    problem = Problem(Cause.NOT_IN_DEVICE_CODE, subject=files.own.missing[kernel])
    advice = _LTO_REMEDY if files.own.has_lto and problem.subject == Kind.CUDA else _MISSING_REMEDY
    return Resolution(kernel, device, None, causes=(problem,), remedies=(advice,))


def shortfall(alternatives: Sequence[Image], device: Device) -> Problem:
    """Return the problem of a container that has no image for the device."""
    first = alternatives[0]
    could_be_ptx = first.kind == Kind.CUDA and device.is_served_by(first.parsed_target)
    cause = Cause.NO_CODE_NOR_PTX if could_be_ptx else Cause.NO_CODE
    have = ", ".join(dict.fromkeys(map(_describe, alternatives)))
    return Problem(cause, None, device.name, have, place=_unit(alternatives))


def _describe(image: Image) -> str:
    stated = image.payload.stated_code or ""
    return image.target + {kinds.PTX.name: " PTX", kinds.LTO.name: " LTO"}.get(stated, "")


def _unit(alternatives: Sequence[Image]) -> str:
    first, last = alternatives[0].index, alternatives[-1].index
    numbers = f"image {first}" if first == last else f"images {first} to {last}"
    return f"the container of {numbers}"


def remedy(image: Image, device: Device) -> str:
    """Return how the source of `image` would get code for the device."""
    details = image.details
    if isinstance(details, Wrapping | KpackEntry) and (advice := details.remedy(device.target)):
        return advice
    if image.kind == Kind.OPENMP or device.is_served_by(image.parsed_target):
        return device.remedy(image.kind)
    return f"use a device that {image.kind} code for {image.target} can run on"
