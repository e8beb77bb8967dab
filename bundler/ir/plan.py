"""From a module to its parts: which entry points share one, and how conditional calls go."""

from collections.abc import Callable, Hashable, Iterable

from ..targets.device import Device
from . import ahead, checks, features, groups, runnable, sizes
from .add_ons import AddOnPlanner
from .graph import Graph
from .inputs import Loaded
from .module.entities import Function, Variable
from .parts import Cutter, Part
from .sites import Site, find_sites


class Plan:
    """The parts that a module is cut into.

    With `device`, conditional calls are settled; without, they get add-on pairs. With `keep_sizes`,
    kernels whose required sizes one image cannot record are separated even if `by` is "none". With
    `only_for`, the entry points that this device cannot run are in `left_out`, and in no part.
    With `spares`, exported functions are kept even without `exports`, in parts after all others.
    """

    def __init__(
        self,
        loaded: Loaded,
        by: str | groups.Grouping,
        exports: bool,
        imports: bool,
        device: Device | None,
        abi: int | None,
        keep_sizes: bool = False,
        only_for: Device | None = None,
        spares: bool = False,
    ) -> None:
        module, hidden = loaded.module, loaded.from_libraries
        self.graph = graph = Graph(module)
        self._device = device
        _drop_keep_alive_lists(graph)
        self.sites = find_sites(module, abi)
        undecided = ahead.settle(module, self.sites, device) if device else {}
        entries = groups.entry_points(module, exports or imports, hidden)
        self.left_out = runnable.misfits(graph, entries, only_for, abi) if only_for else {}
        self.entries = [entry for entry in entries if entry not in self.left_out]
        is_whole = keep_sizes and by == "none"
        if is_whole and not sizes.can_share_an_image(graph, self.entries, loaded.name):
            by = groups.only_needs
        self.cutter = Cutter(graph, imports, by == "none", hidden)
        planner = None
        if device:
            ahead.refuse_undecided(graph, [entry.key for entry in self.entries], undecided, device)
        elif self.sites:
            planner = AddOnPlanner(self.cutter, self.sites, abi)
        needs = planner.conditional_needs if planner else self._settled_needs
        grouped = groups.group(module, self.entries, by, needs)
        used = (self._without_idle_copies(group, imports) for group in grouped)
        self.groups = [group for group in used if group]
        if spares and not (exports or imports):
            self._add_spares(groups.entry_points(module, True, hidden), by, needs)
        self.groups = self.groups or [[]]
        kept = {entry for group in self.groups for entry in group}
        self.entries = [entry for entry in self.entries if entry in kept]
        checks.refuse_shared_image_scope(graph, self.groups)
        self._families = [planner and planner.plan(entries) for entries in self.groups]

    def __len__(self) -> int:
        return sum(len(family) if family else 1 for family in self._families)

    def family(self, number: int) -> list[Part]:
        """Return the main part of group `number`, then its add-ons."""
        entries = self.groups[number]
        return self._families[number] or [Part(entries, self.cutter.main(entries))]

    def sites_in(self, keys: Iterable[str]) -> list[Site]:
        """Return the conditional calls in the functions with these keys."""
        return [site for key in keys for site in self.sites.get(key, ())] if self.sites else []

    def compile_target(self, keys: Iterable[str]) -> str | None:
        """Return the device to which settled calls tie a part with these entities, or None."""
        settled = self.sites_in(keys) if self._device else []
        return ahead.compile_target(settled, self._device) if self._device and settled else None

    def _add_spares(
        self,
        found: list[Function],
        by: str | groups.Grouping,
        needs: Callable[[Function], Hashable],
    ) -> None:
        """Add groups for the exported functions, so that no kernel's image pays for one.

        A function that shares a variable with image scope joins the group that has the variable.
        One that would make the split fail is left out, as it is without `spares`.
        """
        graph, known = self.graph, set(self.entries)
        scoped = graph.image_scope_variables
        unlowered = checks.needing_lowerings(graph.module)
        held = [set(scoped.intersection(graph.reach(e.key for e in one))) for one in self.groups]
        free = []
        for spare in (function for function in found if function not in known):
            reached = graph.reach([spare.key]) if scoped or unlowered else {}
            if not unlowered.keys().isdisjoint(reached):
                continue
            used = scoped.intersection(reached)
            owners = [number for number, variables in enumerate(held) if variables & used]
            if not used:
                free.append(spare)
            elif not owners:
                self.groups.append([spare])
                held.append(set(used))
            elif not owners[1:] and groups.asks_no_more(
                graph.module, spare, self.groups[owners[0]]
            ):
                self.groups[owners[0]].append(spare)
                held[owners[0]] |= used
        if free:
            self.groups += groups.group(graph.module, free, "source" if by == "none" else by, needs)
        self.entries += [entry for one in self.groups for entry in one if entry not in known]

    def _without_idle_copies(self, group: list[Function], imports: bool) -> list[Function]:
        """Return a group without the exports that it does not use, and that none can import."""
        optional = {
            entry.key
            for entry in group
            if not entry.is_kernel
            and groups.is_copied(entry, imports)
            and groups.VIRTUAL not in self.graph.module.attributes(entry)
        }
        if not optional:
            return group
        used = self.graph.reach(entry.key for entry in group if entry.key not in optional)
        return [entry for entry in group if entry.key in used]

    def _settled_needs(self, entry: Function) -> Hashable:
        """Return a key for an entry point's needs, which include those of the actions it keeps."""
        if not self.sites or self.graph.uses_image_scope(entry.key):
            return None
        reached = self.graph.reach([entry.key])
        aspects = features.used_aspects(self.graph.module, reached.values())
        return aspects, self.compile_target(reached)


def _drop_keep_alive_lists(graph: Graph) -> None:
    """Remove `llvm.used`, and the device_globals in a SPIR module's `llvm.compiler.used`.

    These lists served the compiler. Kept, they would put what they list into every part. A
    device_global that only the list names becomes internal, so that it goes into none.
    """
    module = graph.module
    module.globals.pop("@llvm.used", None)
    listed = module.globals.get("@llvm.compiler.used")
    if isinstance(listed, Variable) and module.triple.startswith("spir"):
        device_globals = frozenset(v.key for v in module.variables() if graph.is_device_global(v))
        del module.globals[listed.key]
        idle = set(device_globals & listed.references)
        for entity in module.globals.values() if idle else ():
            idle -= (idle & entity.references) - {entity.key}
        for key in idle:
            if module.globals[key].is_definition:
                module.put(module.globals[key].with_linkage("internal"))
        if rest := listed.without_elements(device_globals):
            module.put(rest)
