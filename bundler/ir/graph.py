"""What a function or variable needs beside it, by sycl-post-link's rules."""

from collections.abc import Callable, Iterable, Mapping

from ...formats.base.lazy import cached_property
from .features import DEVICE_GLOBAL_SIZE, has_image_scope
from .module.calls import indirect_calls
from .module.entities import Function, Global, Variable
from .module.index import Module


class Graph:
    """The references between a module's entities, found as they are asked for."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._edges: dict[Global, list[str]] = {}

    @cached_property
    def indirect_targets(self) -> dict[tuple[str, tuple[str, ...]], list[str]]:
        """The functions that a call through a pointer may reach, by type."""
        targets: dict[tuple[str, tuple[str, ...]], list[str]] = {}
        for function in self.module.functions():
            if "referenced-indirectly" in self.module.attributes(function):
                signature = (function.return_type, function.parameter_types)
                targets.setdefault(signature, []).append(function.key)
        return targets

    @cached_property
    def visible_variables(self) -> list[str]:
        """The variables that are kept though unused, as the host or another image may use them.

        A variable with image scope goes only to its users, lest the host copy to an idle duplicate.
        """
        scoped = self.image_scope_variables
        users = self.module.functions() if scoped else ()
        placed = {key for function in users for key in scoped & function.references}
        visible = (v for v in self.module.variables() if v.is_definition and not v.is_discardable)
        return [variable.key for variable in visible if variable.key not in placed]

    @cached_property
    def image_scope_variables(self) -> frozenset[str]:
        """The device_globals that exist once in each image, not once on a device."""
        return frozenset(v.key for v in self.module.variables() if has_image_scope(self.module, v))

    def uses_image_scope(self, key: str) -> bool:
        """Return whether a function, or an action of it, reaches a variable with image scope."""
        scoped = self.image_scope_variables
        return bool(scoped) and not scoped.isdisjoint(self.reach([key]))

    def needs(self, entity: Global) -> list[str]:
        """Return the keys of the globals that an entity names, or may call through a pointer."""
        if entity not in self._edges:
            keys = [key for key in entity.references if key[0] == "@"]
            if self.indirect_targets and isinstance(entity, Function):
                for call in indirect_calls(entity):
                    keys += self.indirect_targets.get((call.return_type, call.parameter_types), ())
            self._edges[entity] = keys
        return self._edges[entity]

    def reach(
        self,
        roots: Iterable[str],
        instead: Mapping[str, Global] | None = None,
        adapt: Callable[[Global], Global] | None = None,
    ) -> dict[str, Global]:
        """Return the roots and all that they need, by key.

        Before an entity is followed, it is replaced by its entry in `instead`, or else by what
        `adapt` makes of it.
        """
        reached: dict[str, Global] = {}
        pending, originals = list(roots), self.module.globals
        while pending:
            key = pending.pop()
            if key in reached:
                continue
            entity = instead.get(key) if instead else None
            if entity is None:
                entity = adapt(originals[key]) if adapt else originals[key]
            reached[key] = entity
            pending += self.needs(entity)
        return reached

    def is_device_global(self, entity: Global) -> bool:
        """Return whether the entity is a SYCL device_global variable."""
        return isinstance(entity, Variable) and DEVICE_GLOBAL_SIZE in self.module.attributes(entity)
