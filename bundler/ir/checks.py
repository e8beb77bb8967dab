"""What must be refused, because the image would be wrong."""

from collections.abc import Iterable, Iterator, Sequence

from ...formats.base.errors import UnsupportedError, UsageError
from ...formats.code.undefined import bare_name
from ..model.names import short_name
from .graph import Graph
from .module.entities import Global
from .module.index import Module

# The features that sycl-post-link lowers and offbin does not, by how their symbols start.
_BY_NAME = {
    "__builtin_invoke_simd": "invoke_simd",
    "__regcall3____builtin_invoke_simd": "invoke_simd",
    "__esimd_": "ESIMD",
    "llvm.genx.": "ESIMD",
    "__spirv_AccessChain": "joint matrix element access",
    "llvm.sycl.alloca": "private_alloca",
    "__AsanKernelMetadata": "the address sanitizer",
    "__MsanKernelMetadata": "the memory sanitizer",
    "__TsanKernelMetadata": "the thread sanitizer",
}
_PREFIXES = tuple(_BY_NAME)


def missing_lowering(module: Module, entity: Global) -> str | None:
    """Return the name of the feature that an entity needs sycl-post-link for, or None."""
    if "sycl_explicit_simd" in entity.marks:
        return "ESIMD"
    if "sycl-host-pipe" in module.attributes(entity):
        return "host pipes"
    name = bare_name(entity.name)
    return (
        next(_BY_NAME[p] for p in _PREFIXES if name.startswith(p))
        if name.startswith(_PREFIXES)
        else None
    )


def needing_lowerings(module: Module) -> dict[str, str]:
    """Return the feature that each entity needs sycl-post-link for, by key, if it needs one."""
    return {key: what for key, e in module.globals.items() if (what := missing_lowering(module, e))}


def _lowerings(graph: Graph, roots: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield each reached name that needs sycl-post-link, with the feature that it needs."""
    module = graph.module
    found = needing_lowerings(module)
    for key in graph.reach([*roots, *graph.visible_variables]) if found else ():
        if key in found:
            yield short_name(module.globals[key].name), found[key]


def refuse_missing_lowerings(graph: Graph, roots: Iterable[str]) -> None:
    """Raise if the roots reach a feature that only sycl-post-link can lower."""
    if first := next(_lowerings(graph, roots), None):
        name, what = first
        raise UnsupportedError(
            f"{name} needs the lowering of {what}, which only sycl-post-link has"
        )


def refuse_with_add_ons(graph: Graph, roots: Iterable[str]) -> None:
    """Raise if the roots reach a feature that needs all of a kernel's code in one module."""
    for name, what in _lowerings(graph, roots):
        if what in ("ESIMD", "invoke_simd") or what.endswith("sanitizer"):
            raise UnsupportedError(f"{name} uses {what}, which cannot go with conditional calls")


def refuse_shared_image_scope(graph: Graph, groups: Sequence[Sequence[Global]]) -> None:
    """Raise if two groups use a device_global with image scope, as each would have its own."""
    module, scoped = graph.module, graph.image_scope_variables
    users: dict[str, str] = {}
    for entries in groups if scoped else ():
        for key in sorted(scoped.intersection(graph.reach(entry.key for entry in entries))):
            if key in users:
                raise UsageError(
                    f"the device_global {short_name(module.globals[key].name)} has "
                    f"device_image_scope, but the images of {users[key]} and "
                    f"{short_name(entries[0].name)} both use it; split more coarsely"
                )
            users[key] = short_name(entries[0].name)
