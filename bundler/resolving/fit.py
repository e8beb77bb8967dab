"""Whether one image suits one device."""

from collections.abc import Iterable
from math import prod
from typing import NamedTuple

from ...formats.sycl import architectures
from ...formats.sycl.known import Requirements
from ...formats.sycl.set_names import DEVICELIB_MASK, REQUIREMENTS
from ..model import Image
from ..model import identify as target
from ..targets import processors
from ..targets.device import Device

_PORTABLE = ("spir64", "spir64_x86_64")
_FAMILIES = (*_PORTABLE, "spir64_gen", "spir64_fpga", "nvptx64", "amdgcn")
_REMEDY = "put what uses {0} under if_device_has<aspect::{0}>, or into a kernel of its own"
_OPTIONAL_TYPES = ("fp16", "fp64", "atomic64")


class Fit(NamedTuple):
    unmet: list[str]
    unknown: list[str]
    remedies: list[str]


def wrong_target(image: Image, device: Device) -> str | None:
    """Why the device cannot load this image at all, if it cannot."""
    if image.kind != "sycl":
        return f"is {image.kind} code, not SYCL"
    if target.family(image.target) not in device.targets:
        return f"is for {image.target or 'no target'}; the device loads {', '.join(device.targets)}"
    if device.codes and image.code not in device.codes:
        return f"is {image.code} code; {device.name} loads {', '.join(device.codes)}"
    built_for = image.properties.requirements.compile_target
    if built_for == "spir64_x86_64" and built_for in device.targets:
        return None
    if built_for and architectures.canonical(built_for) != device.architecture:
        return f"was compiled for {built_for}, not {device.architecture}"
    return None


def is_open(image: Image, device: Device) -> bool:
    """Whether a later link, or a runtime whose rules are not known, may take it for the device."""
    family = target.family(target.in_descriptor(image))
    if family in target.EMBEDDED_IR:  # for the runtime's own compiler, as in kernel fusion
        return target.EMBEDDED_IR[family] in device.targets
    if family not in _FAMILIES:
        return True
    names_processor = target.family(image.target) != family
    return family in device.targets and bool(names_processor or image.fields.get("before_link"))


def target_remedy(device: Device) -> str:
    name = "spir64" if device.vendor == "intel" else device.architecture
    return f"add {name} to -fsycl-targets, when compiling and when linking"


def needed_aspects(requirements: Requirements, device: Device) -> list[str]:
    """With the conditional ones whose condition holds."""
    active = [c.aspects for c in requirements.conditional if device.satisfies(c.condition)]
    return list(
        dict.fromkeys(aspect for group in (requirements.aspects, *active) for aspect in group)
    )


def check(image: Image, device: Device, conditional: bool = True) -> Fit:
    """The image's own requirements, in the runtime's order."""
    fit = Fit([], [], [])

    def require(met: bool | None, need: str, offer: str = "", remedy: str = "") -> None:
        if met is None:
            fit.unknown.append(f"needs {need}, which is not known for {device.name}")
        elif not met:
            fit.unmet.append(f"needs {need}{offer}")
            fit.remedies.append(
                remedy or f"give the kernel a {need.rpartition(' ')[0]} that {device.name} has"
            )

    needs = image.properties.requirements
    if not conditional:
        needs = needs._replace(conditional=())
    for aspect in needed_aspects(needs, device):
        require(
            device.has(aspect),
            f"aspect {aspect}",
            f", which {device.name} lacks",
            _REMEDY.format(aspect),
        )
    for condition, aspects in needs.conditional:
        if device.satisfies(condition) is None and not all(map(device.has, aspects)):
            require(None, f"{', '.join(aspects)} if {condition}")
    if needs.joint_matrix:
        require(None, f"the matrix shapes {'; '.join(needs.joint_matrix)}")
    if size := needs.work_group_size:
        need = f"work-group size {'x'.join(map(str, size))}"
        total, each = device.max_work_group_size, device.max_work_item_sizes
        if total is not None and prod(size) > total:
            require(False, need, f"; the limit is {total} work-items")
        elif each is not None and any(map(int.__gt__, reversed(size), each)):
            require(False, need, f"; the limits are {'x'.join(map(str, each[: len(size)][::-1]))}")
        elif total is None:
            require(None, need)
    if needs.sub_group_size is not None and not image.properties.is_esimd:
        sizes = device.sub_group_sizes
        met = None if sizes is None else needs.sub_group_size in sizes
        offer = f"; {device.name} has {', '.join(map(str, sizes or ['none']))}"
        require(met, f"sub-group size {needs.sub_group_size}", offer)
    if image.fields.get("before_link") or (not image.properties and image.code == "bitcode"):
        fit.unknown.append("is from before the device link, so its requirements are not recorded")
    elif _predates_requirements(image) and not all(map(device.has, _OPTIONAL_TYPES)):
        fit.unknown.append("is from a compiler that did not record requirements")
    elif target.family(image.target) not in _PORTABLE and not (
        needs.compile_target or device.backend or image.code in ("bitcode", "ir")
    ):
        fit.unknown.extend(_by_its_code(image, device))
    return fit


def _by_its_code(image: Image, device: Device) -> list[str]:
    """The runtime does not choose by this, so a misfit is left to the driver."""
    builds = target.builds(image) if device.vendor == "nvidia" else ()
    if not builds:
        return ["is native code that does not record which device it is for"]
    ranks = [processors.nvidia_rank(*build, device.processor) for build in builds]
    reasons = [rank for rank in ranks if isinstance(rank, str)]
    return [f"{reasons[0]}, so the driver should refuse it"] if reasons == ranks else []


def _predates_requirements(image: Image) -> bool:
    return DEVICELIB_MASK in image.properties and REQUIREMENTS not in image.properties


def union(images: Iterable[Image], device: Device) -> Requirements:
    """Aspects and matrix shapes add up. Sizes belong to the kernel, so the first stated holds."""
    parts = [image.properties.requirements for image in images]
    return Requirements(
        aspects=tuple(dict.fromkeys(a for part in parts for a in needed_aspects(part, device))),
        sub_group_size=next((p.sub_group_size for p in parts if p.sub_group_size), None),
        work_group_size=next((p.work_group_size for p in parts if p.work_group_size), ()),
        compile_target=next((p.compile_target for p in parts if p.compile_target), None),
        joint_matrix=tuple(dict.fromkeys(shape for part in parts for shape in part.joint_matrix)),
    )
