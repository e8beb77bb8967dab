"""Leaving out the entry points that one device cannot run, as its compiler would refuse them."""

from collections.abc import Sequence

from ...formats.sycl.aspects import name_of
from ...formats.sycl.known import Requirements
from ..resolving import fit
from ..targets.device import Device
from . import features
from .graph import Graph
from .groups import VIRTUAL
from .module.entities import Function, Global


def misfits(
    graph: Graph, entries: Sequence[Function], device: Device, abi: int | None
) -> dict[Function, str]:
    """Return the entry points that the device is known not to run, each with the reason.

    A virtual function is never one of them: the table of its class names it, called or not.
    Nor do its needs count for the kernels that make objects of that class.
    """
    module = graph.module

    def aspects(entities: Sequence[Global]) -> tuple[str, ...]:
        return tuple(name_of(number, abi) for number in features.used_aspects(module, entities))

    def linked_later(entity: Global) -> Global:
        if isinstance(entity, Function) and VIRTUAL in module.attributes(entity):
            return entity.declaration()
        return entity

    # Usually the device has all that the module uses, and no calls need to be followed.
    lacking = any(device.has(aspect) is False for aspect in aspects([*module.functions()]))
    found = {}
    for entry in entries:
        reached = graph.reach([entry.key], adapt=linked_later) if lacking else {}
        needs = Requirements(
            aspects=aspects([*reached.values()]),
            sub_group_size=max(
                features.numbers(module, entry, features.SUB_GROUP_SIZE), default=None
            ),
            work_group_size=features.work_group_size(module, entry)[::-1],
        )
        reason = fit.check_needs(needs, device).reason
        if reason and VIRTUAL not in module.attributes(entry):
            found[entry] = reason
    return found
