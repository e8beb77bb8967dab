"""Deferring conditional calls to load time: a main image, and real and stub add-on images.

Each image, real add-ons too, gets one pair for each (condition, aspects) among its own calls.
Every call goes through a forwarder with a name of its own, so all else in an add-on is internal.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from ...formats.base.errors import UnsupportedError
from ...formats.sycl import aspects
from ...formats.sycl.conditions import ACTION_PREFIX, Condition, leaves
from ...formats.sycl.known import AddOnRole
from ...formats.sycl.logic import implies, meaning
from ..model.names import short_name
from . import features
from .module import generate
from .module.entities import Alias, Function, Global, Variable
from .parts import Cutter, Part
from .sites import Site, action_of, forwarder, stable_tag

MAX_PAIRS = 10_000  # for one main image
_MAX_NESTING = 200
_Action = tuple[str, str]  # a function's key, and the type of its closure


@dataclass
class _Image:
    """A main image or a real add-on, before variables are shared out."""

    id: str = ""
    forwarders: dict[_Action, tuple[str, Site]] = field(default_factory=dict)  # with their names
    entries: dict[str, Function] = field(default_factory=dict)
    instead: dict[str, Global] = field(default_factory=dict)
    add_ons: dict[str, Condition] = field(default_factory=dict)
    declared: set[str] = field(default_factory=set)


class AddOnPlanner:
    """The planner of one module's add-on pairs, which numbers them across all its main images."""

    def __init__(self, cutter: Cutter, sites: Mapping[str, list[Site]], abi: int | None) -> None:
        self._cutter, self._module = cutter, cutter.graph.module
        self._sites, self._abi = sites, abi
        self._count = 0
        self._needs: dict[str, Hashable] = {}
        self._aspects: dict[str, tuple[int, ...]] = {}
        # The module as it is when no action is followed.
        self._cut = {key: self._rewritten(key, {}) for key in sites}
        self._adapted = {key: cutter.adapt(function) for key, function in self._cut.items()}

    def _rewritten(self, key: str, callees: Mapping[Site, Function]) -> Function:
        """Return a function whose conditional calls go to `callees`, or are gone if it is empty."""
        lines = {
            site.call.line: generate.call_instead(site.call, callees[site], site.closure)
            if callees
            else []
            for site in self._sites[key]
        }
        return action_of(self._module, key).with_body_lines(lines)

    def _reach(self, roots: Sequence[str]) -> dict[str, Global]:
        return self._cutter.graph.reach(roots, self._cut)

    def _aspects_of(self, action: str) -> tuple[int, ...]:
        if action not in self._aspects:
            self._aspects[action] = features.used_aspects(
                self._module, self._reach([action]).values()
            )
        return self._aspects[action]

    def _holders(self, reached: Mapping[str, Global]) -> list[str]:
        """Return the keys of the reached definitions with conditional calls, in module order."""
        keys = (key for key in reached if key in self._sites and reached[key].is_definition)
        return sorted(keys, key=lambda key: reached[key].order)

    def conditional_needs(self, function: Function) -> Hashable:
        """Return a key for the aspects that a function needs under each condition.

        The users of a variable with image scope must share an image, so they all get one key.
        """
        if self._cutter.graph.uses_image_scope(function.key):
            return "image scope"
        return self._needs_of(function.key, 0)

    def _needs_of(self, key: str, depth: int) -> Hashable:
        if depth > _MAX_NESTING:
            raise UnsupportedError(f"conditional calls are nested more than {_MAX_NESTING} deep")
        if key not in self._needs:
            self._needs[key] = key  # in a cycle, the function stands for itself
            needs = set()
            holders = self._holders(self._reach([key]))
            for site in (site for holder in holders for site in self._sites[holder]):
                names = (aspects.name_of(n, self._abi) for n in self._aspects_of(site.action))
                own = tuple(name for name in names if not implies(site.condition, name))
                nested = self._needs_of(site.action, depth + 1)
                if own or nested:
                    needs.add((meaning(site.condition), own, nested))
            self._needs[key] = frozenset(needs)
        return self._needs[key]

    def plan(self, entries: Sequence[Function]) -> list[Part] | None:
        """Return the main part, then each pair's real and stub; None without conditional calls."""
        cut = {entry.key: self._cut[entry.key] for entry in entries if entry.key in self._cut}
        in_main = self._cutter.main(entries, {**self._adapted, **cut})
        if not self._holders(in_main):
            return None
        # Images of different files may be linked at run time, but never two with the same entries.
        scope = stable_tag(*sorted(entry.key for entry in entries))
        images = [_Image(entries={entry.key: entry for entry in entries})]
        pairs: dict[Hashable, _Image] = {}
        for image in images:  # the list grows, as real add-ons name pairs of their own
            actions = [action for action, _ in image.forwarders]
            own = self._cutter.reach(actions, self._adapted) if actions else in_main
            images += self._redirect(image, self._holders(own), pairs, scope)
            if len(images) > MAX_PAIRS:
                raise UnsupportedError(f"one image would have more than {MAX_PAIRS} add-on pairs")
        return list(self._parts(images[0], images[1:], scope))

    def _redirect(
        self, image: _Image, holders: list[str], pairs: dict[Hashable, _Image], scope: str
    ) -> list[_Image]:
        """Send the image's conditional calls to forwarders, and return the pairs that are new."""
        groups: dict[Hashable, list[Site]] = {}
        for site in (site for key in holders for site in self._sites[key]):
            groups.setdefault((meaning(site.condition), self._aspects_of(site.action)), []).append(
                site
            )
        new, callees = [], {}
        for kind, sites in groups.items():
            actions = {(site.action, site.closure.type): site for site in sites}
            identity = (kind, frozenset(actions))
            if identity not in pairs:
                pairs[identity] = self._new_pair(actions, stable_tag(scope, len(pairs)))
                new.append(pairs[identity])
            pair = pairs[identity]
            conditions = (site.condition for site in sites)
            image.add_ons[pair.id] = min(conditions, key=lambda c: len(list(leaves(c))))
            for site in sites:
                name, _ = pair.forwarders[site.action, site.closure.type]
                action = action_of(self._module, site.action)
                callee = callees[site] = generate.forwarder_declaration(
                    name, site.closure.type, action
                )
                image.instead.setdefault(callee.key, callee)
                image.declared.add(callee.key)
        for key in holders:
            function = self._rewritten(key, callees)
            if key in image.entries:
                image.entries[key] = function
            else:
                image.instead[key] = self._cutter.adapt(function)
        return new

    def _new_pair(self, actions: Mapping[_Action, Site], scope: str) -> _Image:
        self._count += 1
        pair = _Image(str(self._count))
        for number, (action, site) in enumerate(actions.items()):
            name = ACTION_PREFIX + stable_tag(scope, number)
            pair.forwarders[action] = name, site
            pair.instead[generate.key_of(name)] = forwarder(self._module, name, site)
        return pair

    def _parts(self, main: _Image, pairs: list[_Image], scope: str) -> Iterator[Part]:
        entries = list(main.entries.values())
        exported = [[generate.key_of(name) for name, _ in p.forwarders.values()] for p in pairs]
        contents = [
            self._cutter.reach(keys, p.instead) for keys, p in zip(exported, pairs, strict=True)
        ]
        is_device_global = self._cutter.graph.is_device_global
        moved = [key for entities in contents for key, e in entities.items() if is_device_global(e)]
        in_main = self._cutter.main(entries, main.instead, moved)
        shared = self._shared_variables([in_main, *contents])
        # A local name may be taken in another file, and a numbered one cannot be exported.
        names = {
            v.key: generate.key_of(f"offbin_variable_{stable_tag(scope, number)}")
            for number, v in enumerate(sorted(shared, key=attrgetter("order")))
            if v.is_local or v.name.isdigit()
        }
        keys = [variable.key for variable in shared]
        definitions = {v.key: v.with_linkage("") if v.is_discardable else v for v in shared}
        entities = self._cutter.main(entries, {**main.instead, **definitions}, keys)
        for key in self._holders(entities):
            if key not in main.instead and key not in main.entries:
                raise UnsupportedError(
                    f"{short_name(entities[key].name)} has a conditional call, and its address is "
                    "in a variable that actions share"
                )
        yield Part(entries, _renamed(entities, names), main.add_ons, None, frozenset(main.declared))

        declarations = {variable.key: variable.declaration() for variable in shared}
        for roots, pair in zip(exported, pairs, strict=True):
            entities = self._cutter.reach(roots, {**pair.instead, **declarations})
            _refuse_aliases(entities, declarations)
            private = {key: e if key in roots else _private(e) for key, e in entities.items()}
            outside = frozenset([*pair.declared, *(names.get(key, key) for key in keys)])
            defined = [entity for key in roots if isinstance(entity := entities[key], Function)]
            role = AddOnRole(pair.id, True)
            yield Part(defined, _renamed(private, names), pair.add_ons, role, outside)
            stubs = [
                forwarder(self._module, *named, empty=True) for named in pair.forwarders.values()
            ]
            yield Part(stubs, {stub.key: stub for stub in stubs}, role=AddOnRole(pair.id, False))

    def _shared_variables(self, contents: list[dict[str, Global]]) -> list[Variable]:
        """Return the variables that must exist only once, which the main image then defines.

        `contents` has the entities of the main image, then those of each real add-on.
        """
        users = Counter(key for entities in contents for key in entities)
        in_add_ons = {key: entity for entities in contents[1:] for key, entity in entities.items()}
        return [
            entity
            for key, entity in in_add_ons.items()
            if isinstance(entity, Variable)
            and entity.is_definition
            and (
                not entity.is_discardable
                or self._cutter.graph.is_device_global(entity)
                or (users[key] > 1 and not entity.is_constant)
            )
        ]


def _refuse_aliases(entities: Mapping[str, Global], shared: Mapping[str, Variable]) -> None:
    """Raise if an add-on has an alias of a shared variable, as an alias needs a definition."""
    for entity in entities.values():
        if isinstance(entity, Alias) and not entity.references.isdisjoint(shared):
            raise UnsupportedError(
                f"an action uses the alias {short_name(entity.name)} of a variable that the main "
                "image defines; use the variable's own name"
            )


def _private(entity: Global) -> Global:
    copied = entity.is_definition and not entity.is_local
    return entity.with_linkage("internal") if copied else entity


def _renamed(entities: dict[str, Global], names: Mapping[str, str]) -> dict[str, Global]:
    return {names.get(key, key): entity.renamed(names) for key, entity in entities.items()}
