"""Whether a placeholder's default body can be replaced, after the compiler has seen it.

An optimizer copies a body into its callers, or changes them to suit what the body does. That leaves
no trace: a store that the body would overwrite is simply gone. So a body is replaced only if it was
hidden from the optimizer, or if its replacement has every property that callers may rely on.
"""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from copy import copy as shallow_copy
from typing import NamedTuple

from ...formats.base.errors import UsageError
from ..model.image import Image
from ..model.names import answers_to
from . import bind
from .graph import Graph
from .module import llvm, machine, promises, rewrite
from .module.calls import calls_to
from .module.entities import Function
from .module.index import Module

_PROBE = "offbin.probe"
_INLINED = "the compiler may have inlined its default body"
_REMEDY = "remove the default body, or build with `offbin compile` or -O0"
_IR_REMEDY = "make it __attribute__((weak)) and split with --exports, or use `offbin compile`"


class History(NamedTuple):
    """What the images say of how their code was compiled."""

    opaque: Container[str]  # the functions that `compile` hid from the optimizer
    is_spirv: bool  # SPIR-V has lost what the optimizer noted
    at_level_zero: bool  # whether the kernel was built with -O0
    file_images: Collection[Image]  # all of the file's, which may hold other kernels


def replace(
    module: Module, kernel: str, definitions: Mapping[str, Sequence[str]], history: History
) -> list[str]:
    """Send all uses of each placeholder to its definitions, and return those that are not used.

    Raises:
        UsageError: the kernel may behave as if a default body were still there.
    """
    entry = bind.kernel_of(module, kernel)
    found = {name: bind.functions_called(module, name) for name in definitions}
    if not found:
        return []
    original, graph = _copy(module), Graph(module)
    used = set(graph.reach([entry.key]))
    for one in (one for sequence in definitions.values() for one in sequence):
        used.update(graph.reach(f.key for f in bind.functions_called(module, one)))
    remedy = _REMEDY if history.is_spirv else _IR_REMEDY
    for name in bind.define_functions(module, definitions):
        # Another kernel's placeholder is harmless. Any other name may be that of an inlined body.
        if _is_optimized([entry], history) and not _is_declared(name, history.file_images):
            raise UsageError(
                f"has no function {name}; if it had a default body, the compiler has inlined it. "
                f"A placeholder must be SYCL_EXTERNAL; also {remedy}"
            )
    bodies = {f.key for copies in found.values() for f in copies if f.is_definition}
    for name, copies in found.items():
        if doubt := _doubt(original, entry, copies, definitions[name], bodies, history):
            raise UsageError(f"{name} cannot be replaced, because {doubt}; {remedy}")
    return [name for name, copies in found.items() if used.isdisjoint(f.key for f in copies)]


def _is_declared(name: str, images: Iterable[Image]) -> bool:
    """Return whether some image calls a function of this name that has no body."""
    return any(answers_to(symbol, name) for image in images for symbol in image.payload.undefined())


def _copy(module: Module) -> Module:
    copy = shallow_copy(module)
    copy.globals, copy.groups = dict(module.globals), dict(module.groups)
    return copy


def _is_optimized(functions: Iterable[Function], history: History) -> bool:
    if history.is_spirv:
        return not history.at_level_zero
    return any(map(promises.is_optimized, functions))


def _doubt(
    module: Module,
    kernel: Function,
    copies: Sequence[Function],
    sequence: Sequence[str],
    replaced: set[str],
    history: History,
) -> str | None:
    """Return why the callers may depend on the default body, or None if they cannot."""
    bodies = [copy for copy in copies if copy.is_definition]
    if not bodies:
        return None
    body, keys = bodies[0], {copy.key for copy in copies}
    flags = promises.flags(module, body)
    if "alwaysinline" in flags:  # this overrides `weak`
        return _INLINED
    if any(f.linkage == "weak" or f.name in history.opaque for f in bodies):
        return None
    users = [f for f in module.functions() if f.is_definition and keys & f.references]
    # The body's source may have had another level than the kernel's. -O0 gives `optnone`.
    optimized = _is_optimized([kernel, body, *users], history)
    optimized |= history.is_spirv and "optnone" not in flags
    if optimized and "noinline" not in flags:
        return _INLINED
    if not optimized or any(f.linkage in ("linkonce_odr", "weak_odr") for f in bodies):
        return None
    relied = _relied_on(module, body, users, sequence, replaced, history)
    return relied and f"the compiler saw that its default body {relied}, and may rely on that"


def _relied_on(
    module: Module,
    body: Function,
    users: Sequence[Function],
    sequence: Sequence[str],
    replaced: set[str],
    history: History,
) -> str | None:
    """Return what is true of the default body, and may not be of its replacement."""
    keys = [copy.key for copy in bind.functions_called(module, body.name)] + [body.key]
    for call in (call for user in users for call in calls_to(user, keys)):
        for index, argument in enumerate(call.arguments):
            if argument.value in ("poison", "undef"):
                return f"ignores argument {index}"
    inferred = _inferred(module, body, [body])
    if promises.returns_constant(inferred[1]):
        return "returns a constant"
    graph = Graph(module)
    callees = [
        next(f for f in bind.functions_called(module, n) if f.is_definition) for n in sequence
    ]
    called = graph.reach(key for f in callees for key in graph.needs(f) if key != f.key)
    if not replaced.isdisjoint(called):
        return "has effects that a definition which calls a placeholder may not have"
    if history.is_spirv:
        # What the compiler knew of a built-in function is lost, so ours may be the weaker guess.
        reached = graph.reach([body.key]).values()
        if any(isinstance(f, Function) and not f.is_definition for f in reached):
            return "has effects that SPIR-V does not record"
    old = inferred if history.is_spirv else (module, body)
    return promises.broken(old, _inferred(module, body, callees))


def _inferred(
    module: Module, like: Function, callees: Sequence[Function]
) -> tuple[Module, Function]:
    """Return a function that calls the callees in turn, with all that LLVM can infer of it."""
    copy = _copy(module)
    copy.put(rewrite.call_sequence(_PROBE, like, callees).with_linkage(""))
    rewrite.allow_inlining(copy)
    source = llvm.Source("the default body", bind.printed(copy, [f"@{_PROBE}"]).encode)
    compiler = machine.Compiler(source, _PROBE, machine.host_processor())
    compiler.optimize()
    result = Module(compiler.text())
    return result, bind.kernel_of(result, _PROBE)
