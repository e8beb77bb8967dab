"""Whether one SYCL image suits one device."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import prod
from typing import NamedTuple

from ...formats.code import kinds
from ...formats.sycl.known import Requirements
from ...formats.sycl.set_names import DEVICELIB_MASK, REQUIREMENTS
from ..containers.hcf.details import GENERIC, HcfBlob
from ..model.builds import members
from ..model.image import Image
from ..targets.device import Device
from ..targets.intel import NATIVE_FAMILIES
from ..targets.target import SPIRV, Fit, Kind, Misfit
from ..targets.vendors import find_architecture
from .problem import Cause, Problem

_CPU_CODE = NATIVE_FAMILIES["cpu"]
_OPTIONAL_TYPES = ("fp16", "fp64", "atomic64")
_STRAY_DOUBLE = "look for a stray double, such as 0.1 for 0.1f; else "
_REMEDIES = {
    Cause.LACKS_ASPECT: (
        "put what uses {subject} under if_device_has<aspect::{subject}>, "
        "or into a kernel of its own"
    ),
    Cause.WORK_GROUP_SIZE: "give the kernel a work-group size that {device} has",
    Cause.SUB_GROUP_SIZE: "give the kernel a sub-group size that {device} has",
}


class Shortfalls(NamedTuple):
    """The requirements of an image that a device does not meet, and those not known to be met."""

    unmet: list[Problem]
    unknown: list[str]

    @property
    def reason(self) -> str:
        """All that is unmet, as the end of a sentence that starts with the image; or ""."""
        return "; ".join(problem.reason for problem in self.unmet)

    @property
    def remedies(self) -> list[str]:
        """What would meet each of them."""
        return [
            (_STRAY_DOUBLE if p.subject == "fp64" else "")
            + _REMEDIES[p.cause].format(subject=p.subject, device=p.device)
            for p in self.unmet
        ]


def wrong_target(image: Image, device: Device) -> Problem | None:
    """Return why the device cannot load the image at all, or None if it can."""
    target = image.parsed_target
    if image.kind != Kind.SYCL:
        return Problem(Cause.WRONG_KIND, image, image.kind)
    if target.family not in device.targets:
        name = image.target or "no target"
        return Problem(Cause.WRONG_TARGET, image, name, ", ".join(device.targets))
    if device.codes and image.code not in device.codes:
        return Problem(Cause.WRONG_CODE, image, image.code, ", ".join(device.codes), device.name)
    if target.processor and isinstance(device.fit(target, image.payload), Misfit):
        return Problem(Cause.WRONG_DEVICE, image, image.target, device.architecture)
    built_for = image.properties.requirements.compile_target
    if built_for and _is_built_for(built_for, device) is False:
        return Problem(Cause.WRONG_DEVICE, image, built_for, device.architecture)
    return None


def _is_built_for(compile_target: str, device: Device) -> bool | None:
    """Return whether an image's `compile_target` names the device; None if both are too new."""
    if compile_target == _CPU_CODE:
        return _CPU_CODE in device.targets
    if found := find_architecture(compile_target):
        return found[1] == device.architecture
    return None if device.vendor and not device.has_profile else False


def is_generic(image: Image) -> bool:
    """Return whether it is AdaptiveCpp's IR, which fits any device, by none of DPC++'s rules."""
    return image.target == GENERIC and isinstance(image.details, HcfBlob)


def is_open(image: Image, device: Device) -> bool:
    """Return whether a later link, or a runtime whose rules are not known, may take the image."""
    target = image.parsed_target
    if target.embeds:  # for the runtime's own compiler, as in kernel fusion
        return target.embeds in device.targets
    if not (target.vendor and target.family in target.vendor.all_sycl_families):
        return True
    return target.family in device.targets and bool(target.processor or image.before_link)


def needed_aspects(requirements: Requirements, device: Device) -> list[str]:
    """Return the required aspects, with the conditional ones whose condition holds."""
    active = [c.aspects for c in requirements.conditional if device.satisfies(c.condition)]
    return list(
        dict.fromkeys(aspect for group in (requirements.aspects, *active) for aspect in group)
    )


def check(image: Image, device: Device, conditional: bool = True) -> Shortfalls:
    """Check the image's own requirements, in the runtime's order.

    Without `conditional`, aspects that hang on a condition are ignored, as by the stock runtime.
    """
    needs = image.properties.requirements
    if not conditional:
        needs = needs._replace(conditional=())
    verdict = check_needs(needs, device, image)
    if doubt := _unrecorded(image, device):
        verdict.unknown.append(doubt)
    return verdict


def check_needs(needs: Requirements, device: Device, image: Image | None = None) -> Shortfalls:
    """Check requirements, which are those of `image`, or of code that has no image yet."""
    is_esimd = bool(image and needs.sub_group_size is not None and image.properties.is_esimd)
    unmet, unknown = _shortfalls(needs, is_esimd, device)
    return Shortfalls([problem._replace(image=image) for problem in unmet], list(unknown))


@lru_cache(maxsize=1024)  # thousands of images share a few requirements
def _shortfalls(needs: Requirements, is_esimd: bool, device: Device) -> Shortfalls:
    verdict = Shortfalls([], [])
    for finding in (*_aspects(needs, device), *_sizes(needs, is_esimd, device)):
        if isinstance(finding, Problem):
            verdict.unmet.append(finding._replace(device=device.name))
        else:
            verdict.unknown.append(f"needs {finding}, which is not known for {device.name}")
    return verdict


def _aspects(needs: Requirements, device: Device) -> Iterator[Problem | str]:
    """Yield a problem for each aspect that is lacking, and the words for each that is not known."""
    for aspect in needed_aspects(needs, device):
        if (present := device.has(aspect)) is None:
            yield f"aspect {aspect}"
        elif not present:
            yield Problem(Cause.LACKS_ASPECT, subject=aspect)
    for condition, aspects in needs.conditional:
        if device.satisfies(condition) is None and not all(map(device.has, aspects)):
            yield f"{', '.join(aspects)} if {condition}"
    if needs.joint_matrix:
        yield f"the matrix shapes {'; '.join(needs.joint_matrix)}"


def _sizes(needs: Requirements, is_esimd: bool, device: Device) -> Iterator[Problem | str]:
    """Yield the same as `_aspects`, for the sizes of the work-group and the sub-group."""
    if size := needs.work_group_size:
        text = "x".join(map(str, size))
        total, each = device.max_work_group_size, device.max_work_item_sizes
        if total is not None and prod(size) > total:
            yield Problem(Cause.WORK_GROUP_SIZE, None, text, f"the limit is {total} work-items")
        elif each and any(need > limit for need, limit in zip(reversed(size), each, strict=False)):
            limits = "x".join(map(str, reversed(each[: len(size)])))
            yield Problem(Cause.WORK_GROUP_SIZE, None, text, f"the limits are {limits}")
        elif total is None:
            yield f"work-group size {text}"
    if needs.sub_group_size is not None and not is_esimd:
        if (sizes := device.sub_group_sizes) is None:
            yield f"sub-group size {needs.sub_group_size}"
        elif needs.sub_group_size not in sizes:
            offer = ", ".join(map(str, sizes)) or "none"
            yield Problem(Cause.SUB_GROUP_SIZE, None, str(needs.sub_group_size), offer)


def _unrecorded(image: Image, device: Device) -> str:
    """Return what the image does not say of itself, though the verdict hangs on it; or ""."""
    sets, built_for = image.properties, image.properties.requirements.compile_target
    if image.before_link or (not sets and image.code_type is kinds.BITCODE):
        return "is from before the device link, so its requirements are not recorded"
    predates_requirements = DEVICELIB_MASK in sets and REQUIREMENTS not in sets
    if predates_requirements and not all(map(device.has, _OPTIONAL_TYPES)):
        return "is from a compiler that did not record requirements"
    if built_for and _is_built_for(built_for, device) is None:
        return f"was compiled for {built_for}, which may be another device than {device.name}"
    if built_for or device.backend or image.parsed_target.family in (SPIRV, _CPU_CODE):
        return ""
    return "" if image.code_type in (kinds.BITCODE, kinds.IR_TEXT) else _by_its_code(image, device)


def _by_its_code(image: Image, device: Device) -> str:
    """Return why the processors that the code names leave a doubt, or ""."""
    if not members(image):
        return "is native code that does not record which device it is for"
    verdicts = _native_verdicts(image, device)
    if is_rebuilt(image, device) or refused_by_driver(image, device):
        return ""
    doubts = [verdict.doubt for verdict in verdicts if not isinstance(verdict, Misfit)]
    if not doubts:
        return f"is for {_processors(image)}, which may be other devices than {device.name}"
    return f"may fit, but {doubts[0]}" if all(doubts) else ""


def _native_verdicts(image: Image, device: Device) -> list[Fit | Misfit]:
    builds = (build for build in members(image) if build.code_type is not kinds.SPIRV)
    return [device.fit(build.target, build) for build in builds]


def _processors(image: Image) -> str:
    return ", ".join(dict.fromkeys(build.target.text for build in members(image)))


def names_device(image: Image, device: Device) -> bool:
    """Return whether the code inside an image is for the device's very processor."""
    return any(build.target.processor == device.processor for build in members(image))


def is_rebuilt(image: Image, device: Device) -> bool:
    """Return whether the driver compiles the SPIR-V inside native code, as none of that fits.

    Intel's GPU driver does so under Level Zero and OpenCL alike.
    """
    has_ir = any(build.code_type is kinds.SPIRV for build in members(image))
    return has_ir and all(isinstance(one, Misfit) for one in _native_verdicts(image, device))


def refused_by_driver(image: Image, device: Device) -> Problem | None:
    """Return the problem of code that names only other processors, and holds no IR.

    The runtime does not look at these names, so it takes such an image even if another would run.
    """
    if device.backend or image.properties.requirements.compile_target or not members(image):
        return None
    verdicts = _native_verdicts(image, device)
    if is_rebuilt(image, device) or not all(
        isinstance(v, Misfit) and v.is_certain for v in verdicts
    ):
        return None
    return Problem(Cause.WRONG_DEVICE, image, _processors(image), device.architecture)


def union(images: Iterable[Image], device: Device) -> Requirements:
    """Return the requirements of images that are linked together.

    Aspects and matrix shapes add up. Sizes belong to the kernel, so the first stated holds.
    """
    parts = [image.properties.requirements for image in images]
    return Requirements(
        aspects=tuple(dict.fromkeys(a for part in parts for a in needed_aspects(part, device))),
        sub_group_size=next((p.sub_group_size for p in parts if p.sub_group_size), None),
        work_group_size=next((p.work_group_size for p in parts if p.work_group_size), ()),
        compile_target=next((p.compile_target for p in parts if p.compile_target), None),
        joint_matrix=tuple(dict.fromkeys(shape for part in parts for shape in part.joint_matrix)),
    )
