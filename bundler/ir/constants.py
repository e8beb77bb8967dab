"""Specialization constants: ids, defaults, and the code that reads them.

Native: each scalar is a SPIR-V specialization constant. Emulated: the kernel is passed a buffer.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from ...formats.base.errors import UnsupportedError, UsageError, within
from ...formats.base.region import decode_name
from ...formats.sycl import set_names
from ...formats.sycl.known import PADDING_ID
from ...formats.sycl.properties import ByteArray, RawSets
from ...formats.sycl.values import SPEC_CONSTANT_LEAF
from ..model.names import short_name
from .graph import Graph
from .module import generate
from .module.calls import Call, Operand, calls_to, global_behind
from .module.entities import Function, Global, Variable
from .module.pieces import Piece, pieces
from .module.types import Shape, Types
from .parts import Part

_GETTERS = (
    "@_Z37__sycl_getScalar2020SpecConstantValue",
    "@_Z40__sycl_getComposite2020SpecConstantValue",
)


class _Use(NamedTuple):
    """One call that reads a specialization constant."""

    part: Part
    function: Function
    call: Call
    name: str
    shape: Shape
    default: Variable


@dataclass
class _Constant:
    """A specialization constant, with its place in one image."""

    offset: int  # where its value starts in the block of all defaults
    shape: Shape
    default: bytes
    pieces: list[Piece]
    ids: int = 0  # how many it takes
    descriptors: list[tuple[int, int, int]] = field(default_factory=list)  # id, offset, size
    leaves: list[tuple[int, int, Shape, Function]] = field(default_factory=list)

    @property
    def padding(self) -> list[int]:
        """The offsets of the members that are padding."""
        return [piece.offset for piece in self.pieces if piece.shape and piece.is_padding]


class Lowering:
    """The pass that gives specialization constants their ids, and rewrites the reads of them."""

    def __init__(self, graph: Graph, emulate: bool) -> None:
        self._graph, self._module, self._emulate = graph, graph.module, emulate
        self._getters = {
            f.key: f.order for f in self._module.functions() if f.key.startswith(_GETTERS)
        }
        self._types = Types(self._module)
        self._bytes = cache(self._initial_bytes)  # many calls and parts read the same constant

    def lower(self, family: Sequence[Part]) -> list[RawSets]:
        """Rewrite a main part and its add-ons, and return the property sets of each."""
        if not self._getters:
            return [{} for _ in family]
        if self._emulate:  # the kernel's one buffer serves its add-ons too
            sets = self._lower(family)
            return [{} if part.role and not part.role.real else sets for part in family]
        return [self._lower([part]) for part in family]

    def _lower(self, parts: Sequence[Part]) -> RawSets:
        # sycl-post-link deals ids by getter, and from the last call to the first.
        uses = [use for part in parts for use in reversed(list(self._uses(part)))]
        uses.sort(key=lambda use: self._getters[use.call.callee])
        constants: dict[str, _Constant] = {}
        defaults = bytearray()
        lines: dict[tuple[int, str], dict[int, list[str]]] = {}
        for use in uses:
            with within(short_name(use.name)):
                if use.name not in constants:
                    self._add(constants, defaults, use)
                edits = lines.setdefault((id(use.part), use.function.key), {})
                edits[use.call.line] = self._read(use, constants[use.name])
        for part in parts:
            edited = {
                key: entity.with_body_lines(lines[id(part), key])
                for key, entity in part.entities.items()
                if isinstance(entity, Function) and (id(part), key) in lines
            }
            getters = {getter.key: getter for c in constants.values() for *_, getter in c.leaves}
            part.entities = self._without_leftovers(part, {**getters, **part.entities, **edited})
            if self._emulate and constants:
                layouts = {name: (c.shape, c.padding) for name, c in constants.items()}
                part.lists = generate.constant_types(layouts)
        return _sets(constants, bytes(defaults)) if constants else {}

    def _uses(self, part: Part) -> Iterator[_Use]:
        for function in sorted(part.entities.values(), key=lambda entity: entity.order):
            if isinstance(function, Function) and not function.references.isdisjoint(self._getters):
                with within(short_name(function.name)):
                    yield from [
                        self._use(part, function, c) for c in calls_to(function, self._getters)
                    ]

    def _use(self, part: Part, function: Function, call: Call) -> _Use:
        if len(call.arguments) != (4 if call.return_type == "void" else 3):  # `sret` adds one
            raise UnsupportedError("a specialization constant is read in an unknown way")
        name, default = (self._variable(function, operand) for operand in call.arguments[-3:-1])
        shape = self._types.shape(call.arguments[0].returned_type or call.return_type)
        text = decode_name(self._bytes(name).rstrip(b"\0"))
        return _Use(part, function, call, text, shape, default)

    def _variable(self, function: Function, pointer: Operand) -> Variable:
        variable = self._module.globals.get(global_behind(function, pointer) or "")
        if not (isinstance(variable, Variable) and variable.is_definition):
            raise UnsupportedError("a specialization constant's name or default is no constant")
        return variable

    def _initial_bytes(self, variable: Variable, blank: bytes = b"\0") -> bytes:
        shape = self._types.shape(variable.type)
        return self._types.constant_bytes(shape, variable.initializer, blank)

    def _laid_out(self, use: _Use, offset: int) -> _Constant:
        """Return the constant that a call reads, as yet without ids."""
        size = use.shape.size
        default = self._bytes(use.default)[:size].ljust(size, b"\0")
        marked = self._bytes(use.default, b"\xff")[:size].ljust(size, b"\xff")

        def is_undefined(start: int, end: int) -> bool:
            return all(default[at] != marked[at] for at in range(start, end))

        return _Constant(offset, use.shape, default, list(pieces(use.shape, is_undefined)))

    def _add(self, constants: dict[str, _Constant], defaults: bytearray, use: _Use) -> None:
        if self._emulate and (gap := -len(defaults) % use.shape.alignment):
            previous = next(reversed(constants.values()))
            previous.descriptors.append((PADDING_ID, len(defaults) - previous.offset, gap))
            defaults += bytes(gap)
        next_id = sum(constant.ids for constant in constants.values())
        constant = constants[use.name] = self._laid_out(use, len(defaults))
        defaults += constant.default
        if self._emulate:
            constant.ids = 1
            constant.descriptors.append((next_id, 0, use.shape.size))
            return
        for offset, size, scalar, is_padding, _ in constant.pieces:
            if scalar is None:
                constant.descriptors.append((PADDING_ID, offset, size))
                continue
            spec_id = next_id + constant.ids
            constant.ids += 1
            if is_padding:  # its number is skipped, so that the others are sycl-post-link's
                continue
            getter = generate.spec_constant_declaration(scalar)
            if getter is None:
                raise UnsupportedError(
                    f"SPIR-V has no specialization constant of type {scalar.type}"
                )
            constant.descriptors.append((spec_id, offset, scalar.size))
            constant.leaves.append((spec_id, offset, scalar, getter))

    def _read(self, use: _Use, constant: _Constant) -> list[str]:
        call, buffer = use.call, use.call.arguments[-1]
        if call.result is None and call.return_type != "void":
            return []
        if self._emulate:
            if buffer.is_null:
                raise UsageError(
                    "cannot be emulated: the IR is for a JIT target, and has no buffer"
                )
            shape = use.shape
            if not call.result and any(piece.is_untyped for piece in constant.pieces):
                shape = shape._replace(type=f"[{shape.size} x i8]")  # a load skips the gaps
            return generate.emulated_constant(call, shape, buffer, constant.offset)
        return generate.native_constant(call, use.shape, constant.leaves, constant.default)

    def _without_leftovers(self, part: Part, entities: dict[str, Global]) -> dict[str, Global]:
        """Return the entities without the old getters, names and defaults that nothing uses."""
        droppable = (
            key
            for key, entity in entities.items()
            if entity.is_discardable or not entity.is_definition
        )
        roots = [*(entities.keys() - droppable), *(entry.key for entry in part.entries)]
        return self._graph.reach(roots, entities)


def _sets(constants: dict[str, _Constant], defaults: bytes) -> RawSets:
    return {
        set_names.SPEC_CONSTANTS: {
            name: ByteArray.of(b"".join(SPEC_CONSTANT_LEAF.pack(*d) for d in constant.descriptors))
            for name, constant in constants.items()
        },
        set_names.SPEC_DEFAULTS: {"all": ByteArray.of(defaults)},
    }
