"""What the CUDA, HIP and OpenMP runtimes load: one image of a container, by target alone."""

from collections.abc import Mapping, Sequence
from itertools import product, takewhile
from typing import NamedTuple

from ..model import Image
from ..targets import processors
from ..targets.device import Device
from .index import Program
from .resolution import Rejection, Resolution

_MAX_FEATURES = 4


class Pick(NamedTuple):
    """For one set of alternatives. There are several images if the device leaves a feature open."""

    images: tuple[Image, ...]
    rejected: tuple[Rejection, ...]
    uncovered: tuple[str, ...]  # the settings of open features for which there is no image
    doubtful: tuple[Image, ...]  # those that only some releases of the runtime load, and prefer
    doubts: tuple[str, ...]  # why some releases may load nothing


def vendor_of(image: Image) -> str:
    """`nvidia`, `amd`, or `intel` for SPIR and CPU code."""
    names = (image.triple, image.target)
    if any(name.startswith(("nvptx", "llvm_nvptx", "sm_", "compute_")) for name in names):
        return "nvidia"
    amd = ("amdgcn", "llvm_amdgcn", "gfx", "spirv64-amd")
    return "amd" if any(name.startswith(amd) for name in names) else "intel"


def _rank(image: Image, device: Device, features: Mapping[str, str]) -> processors.Rank | str:
    vendor, stated = vendor_of(image), image.fields.get("code")
    if vendor != device.vendor:
        return (
            f"is {image.kind} code for {image.target}, and {device.name} is another kind of device"
        )
    if stated == "lto":
        return "is LTO IR, which only a device link takes"
    if vendor == "nvidia":
        return processors.nvidia_rank(
            image.target, image.code in ("ptx", "bitcode"), device.processor
        )
    if vendor == "amd":
        return processors.amd_rank(image.target, device.processor, features)
    wanted = "x86_64" if device.has("cpu") else "spir"
    return (0,) if image.target.startswith(wanted) else f"is for {image.target}"


def _doubt(image: Image, device: Device) -> str:
    """Return why only some releases of the runtime load an image that fits, or ""."""
    if device.vendor == "nvidia":
        is_ptx = image.code in ("ptx", "bitcode")
        return processors.nvidia_doubt(image.target, is_ptx, device.processor)
    return processors.amd_doubt(image.target, device.processor)


def _in_order_of_preference(fitting: Mapping[Image, processors.Rank]) -> list[Image]:
    """libomptarget takes the first compatible image, and the other runtimes the best."""
    if all(image.kind == "openmp" for image in fitting):
        return list(fitting)
    return sorted(fitting, key=fitting.__getitem__)


def pick(alternatives: Sequence[Image], device: Device) -> Pick:
    known = processors.features_of(":".join(["", *device.features]))
    # Only the features of images that could otherwise run matter.
    named = (
        processors.features_of(image.target)
        for image in alternatives
        if not isinstance(_rank(image, device, processors.features_of(image.target)), str)
    )
    open_ = sorted({name for features in named for name in features} - known.keys())[:_MAX_FEATURES]
    taken: dict[Image, None] = {}
    reasons: dict[Image, str] = {}
    uncovered: list[str] = []
    doubtful: list[Image] = []
    doubts: list[str] = []
    for signs in product("+-", repeat=len(open_)):
        setting = dict(zip(open_, signs, strict=True))
        ranks = {image: _rank(image, device, known | setting) for image in alternatives}
        fitting = {image: rank for image, rank in ranks.items() if not isinstance(rank, str)}
        preferred = _in_order_of_preference(fitting)
        ahead = list(takewhile(lambda image: _doubt(image, device), preferred))
        best = next(iter(preferred[len(ahead) :] or ahead), None)
        doubtful += ahead
        reasons |= {image: f"may fit, but {_doubt(image, device)}" for image in ahead}
        if best:
            taken[best] = None
            if best in ahead:
                doubts.append(f"image {best.index} is for {best.target}; {_doubt(best, device)}")
        else:
            uncovered.append(":".join(map("".join, setting.items())))
        for image, rank in ranks.items():
            second = f"fits too, but image {best and best.index} ({best and best.target}) is taken"
            reasons.setdefault(image, rank if isinstance(rank, str) else second)
    rejected = tuple(Rejection(image, why) for image, why in reasons.items() if image not in taken)
    return Pick(tuple(taken), rejected, tuple(uncovered), tuple(doubtful), tuple(doubts))


def candidates(alternatives: Sequence[Image], device: Device, linked: bool) -> set[Image]:
    """What `pick` takes, and what a link or the driver may take by rules that no file records."""
    taken: set[Image] = set()
    for kind in {image.kind for image in alternatives}:  # each has a runtime of its own
        own = [image for image in alternatives if image.kind == kind]
        unknown = {image for image in own if _is_unknown(image, device)}
        known = [image for image in own if image not in unknown]
        picked = pick(known, device)
        chosen = [*picked.images, *picked.doubtful]
        fitting = [image for image in known if _fits(image, device)]
        if kind == "openmp":  # AMD's own libomptarget looks for the exact processor first
            taken.update(i for i in fitting if _peer_key(i)[0] == device.processor)
        # A driver that is too old for the chosen PTX still reads PTX of an earlier ISA version.
        newest = max(map(_ptx_version, chosen), default=[])
        taken.update(image for image in fitting if [] < _ptx_version(image) < newest)
        # Nothing says which the driver prefers of two equals, or of sm_90 and sm_90a.
        peers = set(map(_peer_key, chosen))
        taken.update(unknown, (i for i in own if _peer_key(i) in peers and _fits(i, device)))
        # A later link may be for any processor whose code runs on this one.
        taken.update(
            image
            for image in own
            if (
                image.fields.get("code") == "lto"
                or (image.fields.get("before_link") and not linked)
            )
            and _fits(image, device)
        )
    return taken.union(pick(alternatives, device).images)


def _is_unknown(image: Image, device: Device) -> bool:
    vendor = vendor_of(image)
    if not image.target:
        return True
    if vendor != device.vendor or vendor == "intel":
        return False
    named = processors.is_known(image.target) and device.processor
    return "entry_kind" in image.fields or not named


def _peer_key(image: Image) -> tuple[str, object]:
    name = image.target.partition(":")[0]
    return name.rstrip("af") if vendor_of(image) == "nvidia" else name, image.fields.get("code")


def _ptx_version(image: Image) -> list[int]:
    return list(image.fields.get("code_version", ())) if image.code == "ptx" else []


def _fits(image: Image, device: Device) -> bool:
    """With some setting of the features that the device leaves open."""
    if image.fields.get("code") == "lto":
        return not isinstance(processors.nvidia_rank(image.target, True, device.processor), str)
    features = processors.features_of(":".join([image.target, *device.features]))
    return not isinstance(_rank(image, device, features), str)


def judged_holders(holders: Sequence[Image], device: Device) -> Sequence[Image]:
    """Return the images of a kernel that count: linked ones of the device's vendor, if any."""
    linked = [image for image in holders if not image.fields.get("before_link")] or holders
    return [image for image in linked if vendor_of(image) == device.vendor] or linked


def resolve(program: Program, device: Device, kernel: str, holders: Sequence[Image]) -> Resolution:
    """Each translation unit registers a copy of its own, so each must have code for the device."""
    own = judged_holders(holders, device)
    images: list[Image] = []
    rejected: list[Rejection] = []
    problems: list[str] = []
    unknowns: list[str] = []
    remedies: list[str] = []
    if not program.own.stranded.isdisjoint(own) and own[0].kind == "hip":
        problems.append("the host code needs a symbol __hip_fatbin, which nothing defines")
        remedies.append("link with the HIP compiler, or give `offbin wrap` the --host-object")
    elif not program.own.stranded.isdisjoint(own):
        problems.append("it was compiled with -rdc, but the device link never ran")
        remedies.append("link with nvcc, or add the object that `nvcc -dlink` makes")
    for alternatives in dict.fromkeys(map(program.alternatives, own)):
        chosen = program.remembered(pick, alternatives, device)
        images += chosen.images
        rejected += chosen.rejected
        unknowns += chosen.doubts
        if not chosen.images:
            problems.append(shortfall(alternatives, device))
            remedies.append(remedy(alternatives[0], device))
        elif chosen.uncovered:
            settings = " or ".join(chosen.uncovered)
            unknowns.append(f"{_unit(alternatives)} has no image for {settings}; name the setting")
        for image in (image for image in chosen.images if image not in holders):
            problems.append(
                f"{program.label(image)} ({image.target}) is taken, but lacks this kernel"
            )
            remedies.append(f"see whether the source leaves the kernel out for {image.target}")
    return Resolution(
        kernel,
        device,
        images[0] if images else None,
        tuple(images[:1]),
        rejected=tuple(rejected),
        problems=tuple(problems),
        unknowns=tuple(unknowns),
        remedies=tuple(dict.fromkeys(remedies)),
        program=program,
    )


def shortfall(alternatives: Sequence[Image], device: Device) -> str:
    have = ", ".join(dict.fromkeys(map(_describe, alternatives)))
    no_ptx = alternatives[0].kind == "cuda" and device.vendor == "nvidia"
    return (
        f"{_unit(alternatives)} has {have}: nothing for {device.name}"
        + ", and no PTX to fall back on" * no_ptx
    )


def _describe(image: Image) -> str:
    return image.target + {"ptx": " PTX", "lto": " LTO"}.get(image.fields.get("code", ""), "")


def _unit(alternatives: Sequence[Image]) -> str:
    first, last = alternatives[0].index, alternatives[-1].index
    return (
        f"the container of image {first}"
        if first == last
        else f"the container of images {first} to {last}"
    )


def remedy(image: Image, device: Device) -> str:
    if vendor_of(image) != device.vendor and image.kind != "openmp":
        return f"use a device that {image.kind} code for {image.target} can run on"
    if device.has("cpu"):
        return "compile its source with -fopenmp-targets=x86_64-pc-linux-gnu"
    if device.vendor == "intel":
        return "compile its source with icpx -fiopenmp -fopenmp-targets=spir64"
    if image.kind == "cuda":
        virtual = device.processor.replace("sm_", "compute_")
        return f"compile its source with -gencode arch={virtual},code={device.processor}"
    return (
        f"compile its source with --offload-arch={':'.join([device.processor, *device.features])}"
    )
