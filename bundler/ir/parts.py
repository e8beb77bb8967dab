"""Cutting one group of entry points, with all that it needs, out of a module."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ...formats.sycl.conditions import Condition
from ...formats.sycl.known import AddOnRole
from .graph import Graph
from .groups import VIRTUAL, is_copied, is_exported
from .module.entities import Alias, Function, Global, Variable


@dataclass
class Part:
    """The content of one image."""

    entries: Sequence[Function]
    entities: dict[str, Global]
    add_ons: Mapping[str, Condition] = field(default_factory=dict)
    role: AddOnRole | None = None
    # Declared here and defined by an image of the same family, so neither imported nor missing.
    from_family: frozenset[str] = frozenset()
    lists: Mapping[str, Sequence[str]] = field(default_factory=dict)  # new named metadata


def _without_initializer(entity: Global) -> Global:
    return entity.declaration() if isinstance(entity, Variable) else entity


class Cutter:
    """The collector of each part's entities, in the form that they take there."""

    def __init__(self, graph: Graph, imports: bool, whole: bool, hidden: frozenset[str]) -> None:
        """Prepare to cut the graph's module.

        With `imports`, exported functions that are not `hidden` are declared instead of copied.
        With `whole`, the module becomes a single part.
        """
        self.graph = graph
        self._module = graph.module
        self._imports, self._whole, self._hidden = imports, whole, hidden
        # An alias must point at a definition.
        aliases = (e for e in self._module.globals.values() if isinstance(e, Alias))
        self._aliased = {key for alias in aliases for key in alias.references}
        self._adapted: dict[Global, Global] = {}

    def reach(self, roots: Iterable[str], instead: Mapping[str, Global]) -> dict[str, Global]:
        """Return the roots and all that they need, adapted, or replaced from `instead`."""
        return self.graph.reach(roots, instead, self.adapt)

    def main(
        self,
        entries: Sequence[Function],
        instead: Mapping[str, Global] | None = None,
        more: Iterable[str] = (),
    ) -> dict[str, Global]:
        """Return the entities of a main image with these entry points, and the roots `more`."""
        own = {**{entry.key: self._as_entry(entry) for entry in entries}, **(instead or {})}
        roots = [*(entry.key for entry in entries), *more, *self.graph.visible_variables]
        if not self._whole:
            if any(self._is_virtual(entry) for entry in entries):
                own = {**self._called_virtual_functions(entries), **own}
            return self.reach(roots, own)
        roots += [key for keys in self.graph.indirect_targets.values() for key in keys]
        entities = self.reach(roots, own)
        return self.reach([*entities, *self._comdat_members(entities)], own)

    def _as_entry(self, entry: Function) -> Function:
        return entry.with_linkage("") if self._is_virtual(entry) else entry

    def _is_virtual(self, entity: Global) -> bool:
        return VIRTUAL in self._module.attributes(entity)

    def _called_virtual_functions(self, entries: Sequence[Function]) -> dict[str, Global]:
        """Return copies of the virtual functions that these call by name, as in `Base::f()`.

        The runtime links only the sets that a kernel uses, and theirs may be another.
        """
        originals = self._module.globals
        called = self.graph.reach((entry.key for entry in entries), adapt=_without_initializer)
        return {
            key: originals[key].with_linkage("internal")
            for key in called
            if self._is_virtual(originals[key]) and originals[key].is_definition
        }

    def _comdat_members(self, entities: Iterable[str]) -> list[str]:
        originals = self._module.globals
        kept = {originals[key].comdat for key in entities if key in originals} - {None}
        return [key for key, entity in originals.items() if entity.comdat in kept]

    def adapt(self, entity: Global) -> Global:
        """Return the form that an entity takes in a part of which it is no entry point."""
        if entity not in self._adapted:
            self._adapted[entity] = self._adapt(entity)
        return self._adapted[entity]

    def _adapt(self, entity: Global) -> Global:
        if isinstance(entity, Alias):
            return entity.with_linkage("internal")
        if not (isinstance(entity, Function) and entity.is_definition) or entity.is_kernel:
            return entity
        attributes = self._module.attributes(entity)
        imported = (
            self._imports
            and is_exported(self._module, entity)
            and entity.name not in self._hidden
            and not is_copied(entity, imports=True)
        )
        if VIRTUAL in attributes or (imported and entity.key not in self._aliased):
            return entity.declaration()
        keep = entity.is_local or "referenced-indirectly" in attributes
        return entity if keep else entity.with_linkage("internal")
