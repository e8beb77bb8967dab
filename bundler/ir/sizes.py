"""Kernels that would share one image although they require different sizes.

An image records one sub-group size, which the device must offer. It records a work-group size only
if all its kernels require that one, as the runtime refuses to launch them with any other.
"""

import warnings
from math import prod

from ...formats.base.errors import UsageError
from ..model.names import short_name
from . import features, groups
from .graph import Graph
from .module.entities import Function
from .module.index import Module
from .warning import SplitWarning

# Every device that has a profile takes a work-group within these limits.
_SMALL_WORK_GROUP, _SMALL_DEPTH = 128, 64


def can_share_an_image(graph: Graph, entries: list[Function], name: str) -> bool:
    """Return whether the entry points stay in one image, and warn if their sizes differ.

    Raises UsageError if they can neither stay together nor part. `name` names the IR.
    """
    module = graph.module
    sub_groups = _sub_group_conflict(module, entries)
    sized = _with_unrecorded_work_group(module, entries)
    if not (sub_groups or sized):
        return True
    large = [kernel for kernel in sized if _is_large(features.work_group_size(module, kernel))]
    cause = sub_groups or (
        f"{short_name((large or sized)[0].name)} requires a work-group size "
        "that other kernels do not"
    )
    variable = _shared_image_scope_variable(graph, entries) if sub_groups or large else None
    if sub_groups and variable:
        raise UsageError(
            f"{cause}, and an image records only one; but they cannot be parted, as kernels "
            f"with different needs use the device_image_scope variable {variable}"
        )
    together = not (sub_groups or large) or variable is not None
    outcome = (
        "the image cannot record it, so only the device's driver will check it"
        if together
        else "one image cannot record that, so kernels with different needs get separate images"
    )
    warnings.warn(SplitWarning(cause, name, outcome), stacklevel=2)
    return together


def _sub_group_conflict(module: Module, entries: list[Function]) -> str | None:
    kind = features.SUB_GROUP_SIZE
    stated = {features.numbers(module, e, kind): e for e in entries if kind in e.marks}
    if len(stated) < 2:
        return None
    first, second = (short_name(entry.name) for entry in list(stated.values())[:2])
    return f"{first} and {second} require different sub-group sizes"


def _with_unrecorded_work_group(module: Module, entries: list[Function]) -> list[Function]:
    sizes = {entry: features.work_group_size(module, entry) for entry in entries if entry.is_kernel}
    differ = len(set(sizes.values())) > 1
    return [kernel for kernel, size in sizes.items() if size and differ]


def _is_large(size: tuple[int, ...]) -> bool:
    return prod(size) > _SMALL_WORK_GROUP or any(depth > _SMALL_DEPTH for depth in size[2:])


def _shared_image_scope_variable(graph: Graph, entries: list[Function]) -> str | None:
    """Return the name of a variable that entry points with different needs both use."""
    module = graph.module
    scoped = graph.image_scope_variables
    seen: set[str] = set()
    for group in groups.group(module, entries, groups.only_needs, lambda _: None) if scoped else ():
        used = scoped.intersection(graph.reach(entry.key for entry in group))
        if shared := used & seen:
            return short_name(module.globals[min(shared)].name)
        seen |= used
    return None
