"""Settling conditional calls for one device: true becomes a call, and false disappears."""

from collections.abc import Iterable, Mapping

from ...formats.base.errors import UsageError
from ...formats.sycl import architectures
from ...formats.sycl.conditions import ArchIs, leaves
from ..model.names import short_name
from ..targets.device import Device
from .graph import Graph
from .module import generate
from .module.index import Module
from .sites import Site, action_of, forwarder, stable_tag


def settle(
    module: Module, sites: Mapping[str, list[Site]], device: Device
) -> dict[str, list[Site]]:
    """Replace each conditional call by a plain call or by nothing, as the device decides.

    Returns the sites that its profile cannot decide, by the key of their function.
    """
    undecided: dict[str, list[Site]] = {}
    for key, found in sites.items():
        lines: dict[int, list[str]] = {}
        for number, site in enumerate(found):
            lines[site.call.line] = []
            holds = device.satisfies(site.condition)
            if holds is None:
                undecided.setdefault(key, []).append(site)
            elif holds:
                direct = forwarder(module, f"offbin_direct_{stable_tag(key, number)}", site)
                module.put(direct.with_linkage("internal"))
                lines[site.call.line] = generate.call_instead(site.call, direct, site.closure)
        module.put(action_of(module, key).with_body_lines(lines))
    return undecided


def refuse_undecided(
    graph: Graph, roots: Iterable[str], undecided: Mapping[str, list[Site]], device: Device
) -> None:
    """Raise if the roots reach an undecided call. A call in a dropped action does no harm."""
    for key in graph.reach([*roots, *graph.visible_variables]) if undecided else ():
        if sites := undecided.get(key):
            raise UsageError(
                f"whether {sites[0].condition} holds "
                f"is not known for {device.name}; leave the choice to load time, or describe the "
                "device in a TOML file for --for"
            ).at(short_name(graph.module.globals[key].name))


def compile_target(sites: Iterable[Site], device: Device) -> str | None:
    """Return the `compile_target` that ties an image with these settled calls to the device.

    It is None if the device's architecture is unknown.
    """
    if device.architecture == architectures.UNKNOWN:
        return None
    exact = any(isinstance(leaf, ArchIs) for site in sites for leaf in leaves(site.condition))
    return (
        device.architecture if exact or "spir64_x86_64" not in device.targets else "spir64_x86_64"
    )
