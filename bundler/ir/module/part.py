"""A selection of a module's functions and variables, printed with all that they refer to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse
from operator import attrgetter

from . import dialect, tokens
from .entities import Function, Global
from .index import Module

COMPILE_UNITS = "llvm.dbg.cu"
REGISTERED_KERNELS = "sycl_registered_kernels"
_ORDER = attrgetter("order")


class Printer:
    """The printer of one module's parts.

    It remembers what parts have in common, so that each costs only its own size.
    """

    def __init__(self, module: Module) -> None:
        self._module = module
        self._type_order = {key: order for order, key in enumerate(module.types)}
        self._numbered_types = {key for key in module.types if key[1].isdigit()}
        self._edges: dict[str, list[str]] = {}
        self._units = dict.fromkeys(module.lists.get(COMPILE_UNITS, ()))
        self._unit_closures: dict[str, dict[str, str]] = {}
        self._named_globals: set[str] = set()
        self._basic_types = dialect.basic_types(module.nodes) if self._units else set()
        self._unit_variables = {unit: self._take_variables(unit) for unit in self._units}
        # Nodes of named lists that are about one global go only where that global goes.
        self._lists: dict[str, list[str]] = {}
        self._listed_with: dict[str, list[tuple[str, str]]] = {}
        self._registered: dict[str, list[str]] = {}
        for name, nodes in module.lists.items():
            if name == REGISTERED_KERNELS:
                for pair in registered_kernels(module):
                    self._registered.setdefault(tokens.key_of(module.value(pair)[1]), []).append(
                        pair
                    )
            elif name != COMPILE_UNITS:
                self._index_list(name, nodes)
        self._common: dict[str, str] = {}
        self._extend(self._common, [node for nodes in self._lists.values() for node in nodes])

    def _index_list(self, name: str, nodes: list[str]) -> None:
        for node in dict.fromkeys(nodes):
            if named := tokens.globals_in(self._module.nodes.get(node, "")):
                self._listed_with.setdefault(named[0], []).append((name, node))
            else:
                self._lists.setdefault(name, []).append(node)

    def _take_variables(self, unit: str) -> tuple[str, frozenset[str]]:
        """Return a compile unit's line without its variables or its `)`, and those variables.

        Each part then lists only the variables that it has.
        """
        fields = self._fields(unit)
        listed = fields.pop("globals", None)
        if imports := fields.get("imports"):
            alive = filter(self._import_is_alive, self._module.operands(imports))
            fields["imports"] = f"!{{{', '.join(alive)}}}"
        line = f"{unit} = distinct !DICompileUnit({', '.join(map(': '.join, fields.items()))}"
        self._edges[unit] = self._named(line, unit)
        return line, frozenset(self._module.operands(listed) if listed else ())

    def _fields(self, node: str) -> dict[str, str]:
        items = tokens.items(self._module.nodes[node].partition("(")[2][:-1])
        return {name: value for name, _, value in (item.partition(": ") for item in items)}

    def _import_is_alive(self, node: str) -> bool:
        """Return whether to keep an imported entity in a compile unit.

        Imported functions, as from `using ::wcscat;`, have no code, and are most of a unit.
        """
        entity = self._module.nodes.get(self._fields(node).get("entity", ""), "")
        return not entity.partition(" = ")[2].startswith("!DISubprogram(")

    def _named(self, line: str, key: str) -> list[str]:
        """Return the nodes, types and globals that are named in the line that defines `key`."""
        named = tokens.entities_in(line, len(key))
        if "@" in line:
            self._named_globals.update(token for token in named if token[0] == "@")
        return named

    def _extend(self, reached: dict[str, str], roots: Iterable[str], unit: str = "") -> None:
        """Add the nodes and types reached, with their lines, and the globals that those name.

        Operands come before their users where they can: LLVM parses forward references slowly,
        and asserts on some.
        """
        nodes, types, edges = self._module.nodes, self._module.types, self._edges
        units = self._units
        started: set[str] = set()
        is_started = started.__contains__
        pending = list(roots)
        while pending:
            key = pending.pop()
            if key in reached:
                continue
            if key not in started:
                if key in units and not unit:
                    reached.update(self._unit_closure(key))
                    continue
                started.add(key)
                if (named := edges.get(key)) is None:
                    named = edges[key] = self._named(nodes.get(key) or types.get(key, ""), key)
                if not started.issuperset(named):
                    pending.append(key)
                    pending += filterfalse(is_started, named)
                    continue
            reached[key] = "" if key in units else nodes.get(key, "")

    def _unit_closure(self, unit: str) -> dict[str, str]:
        if unit not in self._unit_closures:
            self._extend(self._unit_closures.setdefault(unit, {}), [unit], unit)
        return self._unit_closures[unit]

    def text(
        self,
        entities: Mapping[str, Global],
        hide: str = "",
        more: Mapping[str, Sequence[str]] | None = None,
        nodes_first: bool = False,
    ) -> str:
        """Return the text of a module with these entities, and all that they refer to.

        With `hide`, intrinsics take that prefix; see `dialect`. `more` has new named metadata.
        With `nodes_first`, metadata comes before the code, an order that LLVM parses faster.
        """
        module = self._module
        ordered = sorted(entities.values(), key=_ORDER)
        used = set[str]().union(*[entity.references for entity in ordered])
        # `%0` is usually a local, so entities do not report it. A type too many does no harm.
        for entity in ordered if self._numbered_types else ():
            used |= self._numbered_types.intersection(tokens.numbered_in(entity.text))
        lists = {name: list(nodes) for name, nodes in self._lists.items()}
        roots = [key for key in used if key in module.nodes or key in module.types]
        registered: list[str] = []
        for entity in ordered:
            for name, node in self._listed_with.get(entity.key, ()):
                lists.setdefault(name, []).append(node)
                roots.append(node)
            registered += self._registered.get(entity.key, ())
        more = more or {}
        roots += [key for items in more.values() for item in items for key in self._named(item, "")]
        reached = dict(self._common)
        self._extend(reached, [*sorted(roots), *registered])
        extra = _NewNodes(len(module.nodes))
        lists |= {name: [extra.add([item]) for item in items] for name, items in more.items()}
        if registered:
            lists[REGISTERED_KERNELS] = [extra.add(registered)]
        if units := sorted(self._units.keys() & reached.keys()):
            lists[COMPILE_UNITS] = units
        node_lines: Iterable[str] = filter(None, reached.values())
        # A reference from metadata keeps nothing alive.
        if absent := dict.fromkeys(
            (self._named_globals & reached.keys()) - entities.keys(), "null"
        ):
            node_lines = (
                tokens.rename(line, absent) if "@" in line else line for line in node_lines
            )
        newer = [*sorted(self._basic_types & reached.keys()), *units]
        types = sorted(self._type_order.keys() & reached.keys(), key=self._type_order.__getitem__)
        code = [
            *[module.comdats[key] for key in sorted(module.comdats.keys() & used)],
            *[
                dialect.hide(entity.text, hide) if isinstance(entity, Function) else entity.text
                for entity in ordered
            ],
            *[module.groups[key] for key in sorted(module.groups.keys() & used)],
            *([dialect.list_newer_records(newer)] if hide and newer else []),
            *[f"!{name} = !{{{', '.join(listed)}}}" for name, listed in lists.items()],
        ]
        metadata = [*node_lines, *self._unit_lines(units, used, extra), *extra.lines]
        body = metadata + code if nodes_first else code + metadata
        return "\n".join([*module.header, *map(module.types.__getitem__, types), *body, ""])

    def _unit_lines(self, units: list[str], used: set[str], extra: "_NewNodes") -> Iterator[str]:
        for unit in units:
            line, variables = self._unit_variables[unit]
            alive = sorted(variables & used)
            yield f"{line}, globals: {extra.add(alive)})" if alive else f"{line})"


class _NewNodes:
    """The metadata nodes that one part adds, numbered after the module's own."""

    def __init__(self, first: int) -> None:
        self._first = first
        self.lines: list[str] = []

    def add(self, operands: list[str]) -> str:
        """Add a node with these operands, and return its key."""
        key = f"!{self._first + len(self.lines)}"
        self.lines.append(f"{key} = !{{{', '.join(operands)}}}")
        return key


def has_debug_information(module: Module) -> bool:
    """Return whether any of the module's sources was compiled with -g.

    Optimization remarks make a compile unit too, which is marked NoDebug.
    """
    units = module.lists.get(COMPILE_UNITS, ())
    return any("emissionKind: NoDebug" not in module.nodes[unit] for unit in units)


def registered_kernels(module: Module) -> list[str]:
    """Return the keys of the nodes that pair a registered name with a kernel's."""
    pairs = [
        pair for node in module.lists.get(REGISTERED_KERNELS, ()) for pair in module.operands(node)
    ]
    return [
        p for p in pairs if p in module.nodes and list(map(type, module.value(p))) == [str, str]
    ]
