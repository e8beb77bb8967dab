"""The kernels that `check` asks `resolve` about, and what it reads from the answers."""

from collections.abc import Iterable, Sequence

from ...formats.code import kinds
from ..model.image import Image, registered
from ..resolving import native
from ..resolving.index import SearchPath
from ..resolving.per_gpu import Unit
from ..resolving.problem import Cause, Problem
from ..resolving.resolution import Resolution
from ..resolving.resolve import by_holders
from ..targets.device import Device
from ..targets.target import SPIRV, Kind, family_of

NO_CODE = (Cause.NO_CODE, Cause.NO_CODE_NOR_PTX)


def to_judge(files: SearchPath, device: Device, served: set[str]) -> Iterable[list[str]]:
    """Return the kernels to judge, grouped by the images that hold them.

    `served` has the kinds of code that count for the device.
    """
    index = files.own
    for names in by_holders(files, index.kernels):
        name, images = names[0], index.kernels[names[0]]
        targets = index.unlinked.get(name)
        is_compiled = targets is not None and (
            Kind.SYCL in served or not set(targets).isdisjoint(device.targets)
        )
        is_registered = index.missing.get(name) in served
        if is_compiled or is_registered or any(i.kind in served for i in registered(images)):
            yield names


def lacking_units(
    files: SearchPath, answer: Resolution, holders: Sequence[Image]
) -> dict[Problem, Unit]:
    """Return the source that each problem is about, of those that say it has no code."""
    if not any(problem.cause in NO_CODE for problem in answer.causes):
        return {}
    own = (image for image in registered(holders) if image.kind != Kind.SYCL)
    units = dict.fromkeys(map(files.alternatives, own))
    return {files.remembered(native.shortfall, unit, answer.device): unit for unit in units}


def awaits_link(answer: Resolution) -> bool:
    """Return whether the kernel is in a SYCL object, which cannot have requirements yet."""
    main = answer.main
    return bool(main and main.kind == Kind.SYCL and main.before_link)


def doubt(answer: Resolution) -> str:
    """Return why the kernel may fail apart from its `causes`, or ""."""
    if answer.unknowns and not awaits_link(answer):
        return "; ".join(answer.unknowns)
    if answer.stock_runtime and not answer.stock_runtime.ok and not answer.causes:
        return f"the stock runtime {answer.stock_runtime.note}"
    return ""


def is_jit(image: Image) -> bool:
    """Return whether the image is, or will after the device link be, compiled at run time."""
    if image.before_link and image.code_type is not kinds.PTX:
        return family_of(image.parsed_target.triple) == SPIRV
    return image.code_type in kinds.PORTABLE
