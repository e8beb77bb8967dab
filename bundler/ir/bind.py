"""Late binding on IR: specialization constants, dynamic functions and kernel arguments."""

from collections.abc import Iterable, Mapping, Sequence

from ...formats.base.errors import UsageError, suggestion
from ...formats.code.scalars import Slot
from ...formats.code.undefined import bare_name
from ..model.names import answers_to, demangle
from .graph import Graph
from .module import llvm, rewrite
from .module.calls import calls_to
from .module.entities import Function, Global, Variable
from .module.generate import key_of
from .module.index import Module
from .module.part import Printer
from .module.pieces import pieces
from .module.types import Types

_SCALAR, _COMPOSITE = "__spirv_SpecConstant", "__spirv_SpecConstantComposite"


def read(sources: Sequence[tuple[str, bytes]]) -> Module:
    """Verify and link modules, given by name and content. Call this in a worker: it runs LLVM."""
    readers = [llvm.Source(name, bytes(data).__bytes__) for name, data in sources]
    llvm.verify(readers)
    return Module(llvm.link(readers, (), bool, spir_only=False).text)


def printed(module: Module, roots: Iterable[str] | None = None) -> str:
    """Return the text of the module, or of only what the roots need."""
    entities = module.globals if roots is None else Graph(module).reach(roots)
    return Printer(module).text(entities)


def joined(modules: Sequence[tuple[str, Module]]) -> Module:
    """Link the modules of several images. If more than one defines an entity, the first counts."""
    _share_device_globals([module for _, module in modules])
    defined: set[str] = set()
    for _, module in modules:
        for entity in [*module.functions(), *module.variables()]:
            if entity.is_definition and not entity.linkage:
                if entity.key in defined:
                    module.put(entity.with_linkage("weak"))
                defined.add(entity.key)
    return read([(name, printed(module).encode()) for name, module in modules])


def _share_device_globals(modules: Sequence[Module]) -> None:
    """Make visible each static device_global that several modules copy, so that it stays one."""
    copies: dict[tuple[str, str], list[tuple[Module, Variable]]] = {}
    for module in modules:
        for variable in module.variables():
            if variable.is_local and (unique := module.attributes(variable).get("sycl-unique-id")):
                copies.setdefault((variable.key, unique), []).append((module, variable))
    for (key, unique), found in copies.items():
        if found[1:]:
            is_ambiguous = _is_ambiguous(key, unique, modules)
            for module, variable in found:
                module.put(variable.with_linkage(""))
                if is_ambiguous:
                    module.rename({key: key_of(unique)})


def _is_ambiguous(key: str, unique: str, modules: Sequence[Module]) -> bool:
    """Return whether a module has another entity under the key of this device_global."""
    return any(
        module.attributes(module.globals[key]).get("sycl-unique-id") != unique
        for module in modules
        if key in module.globals
    )


def _getters(module: Module) -> list[Function]:
    declared = (function for function in module.functions() if not function.is_definition)
    return [function for function in declared if bare_name(function.name).startswith(_SCALAR)]


def _is_composite(getter: Function) -> bool:
    return bare_name(getter.name).startswith(_COMPOSITE)


def _ids(module: Module, getter: Function) -> set[int]:
    users = (function for function in module.functions() if getter.key in function.references)
    ids = {call.arguments[0].integer for user in users for call in calls_to(user, [getter.key])}
    return {spec_id for spec_id in ids if spec_id is not None}


def native_constant_types(module: Module) -> dict[int, Slot]:
    """Return the type of each native specialization constant that the module reads, by its id."""
    types = Types(module)
    return {
        spec_id: rewrite.scalar_slot(types.shape(getter.return_type))
        for getter in _getters(module)
        if not _is_composite(getter)
        for spec_id in _ids(module, getter)
    }


def emulated_constant_types(module: Module) -> dict[str, list[tuple[int, Slot]]]:
    """Return the offset and type of each scalar of each emulated constant, by its name."""
    types = Types(module)

    def scalars(kind: str, padding: frozenset[int]) -> list[tuple[int, Slot]]:
        found = pieces(types.shape(kind), lambda start, _: start in padding)
        return [
            (p.offset, rewrite.scalar_slot(p.shape)) for p in found if p.shape and not p.is_padding
        ]

    noted = rewrite.emulated_constant_types(module)
    return {name: scalars(kind, padding) for name, (kind, padding) in noted.items()}


def freeze_constants(module: Module, values: Mapping[int, bytes]) -> None:
    """Make each native constant its value in `values`, by id, or else its default.

    Ids count within one image, so this must come before images are linked.
    """
    made: dict[str, Function] = {}
    for getter in _getters(module):
        name = f"offbin.constant.{len(made)}"
        if _is_composite(getter):
            made[getter.key] = rewrite.composite_builder(name, getter)
        else:
            own = {i: values[i] for i in sorted(_ids(module, getter)) if i in values}
            made[getter.key] = rewrite.constant_getter(name, getter, own)
        del module.globals[getter.key]
    module.rename({key: function.key for key, function in made.items()})
    for function in made.values():
        module.put(function)


def _original_name(entity: Global) -> str:
    """Return the name without the number that the linker gives to copies, as in `name.1`."""
    stem, _, number = entity.name.rpartition(".")
    return stem if entity.is_local and stem and number.isdigit() else entity.name


def functions_called(module: Module, name: str) -> list[Function]:
    """Return the copies of the one function that has this mangled or source name."""
    exact = [function for function in module.functions() if _original_name(function) == name]
    found = exact or [f for f in module.functions() if answers_to(_original_name(f), name)]
    if len(names := sorted({_original_name(function) for function in found})) > 1:
        raise UsageError(f"{name} is ambiguous; choose one of {', '.join(map(demangle, names))}")
    return found


def as_plug_in(
    module: Module, wanted: str | None, placeholder: str, key: str, model: Module
) -> None:
    """Make a module ready to link into `model`, with one visible function, renamed to `key`.

    That is the function `wanted`; without one, the placeholder's namesake or the only visible one.
    """
    visible = [f for f in module.functions() if f.is_definition and not f.is_local]
    found = [f for f in functions_called(module, wanted or placeholder) if f.is_definition]
    found = found or ([] if wanted else visible)
    if len(found) != 1:
        names = [demangle(function.name) for function in visible]
        raise UsageError(
            f"does not define {wanted or placeholder}{suggestion(wanted or placeholder, names)}"
        )
    for entity in list(module.globals.values()):
        if entity.is_definition and entity.linkage != "appending":
            module.put(entity.with_linkage("" if entity is found[0] else "internal"))
    module.rename({found[0].key: key})
    rewrite.adopt_target(module, model)


def define_functions(module: Module, definitions: Mapping[str, Sequence[str]]) -> list[str]:
    """Send each placeholder's uses to its definitions, and return the placeholders not found.

    All are replaced at once, so a definition that is itself a placeholder keeps its own body.
    The calls of a placeholder with no definitions do nothing.
    """
    callees: dict[str, Function] = {}
    absent = []
    for number, (name, sequence) in enumerate(definitions.items()):
        placeholders = functions_called(module, name)
        if not placeholders:
            absent.append(name)
        else:
            chosen = [_definition(module, name, placeholders[0], one) for one in sequence]
            if len(chosen) != 1 and placeholders[0].return_type != "void":
                raise UsageError(f"{name} returns a value, so it cannot be a call sequence")
            made = rewrite.call_sequence(f"offbin.dynamic.{number}", placeholders[0], chosen)
            callees |= {placeholder.key: made for placeholder in placeholders}
    if any(module.globals[key].is_definition for key in callees):
        rewrite.forget_inferences(module)
    for user in list(module.globals.values()):
        if user.is_definition and not user.references.isdisjoint(callees):
            module.put(_redirected(user, callees))
    for made in callees.values():  # last, as these may call a default body on purpose
        module.put(made)
    return absent


def _redirected(user: Global, callees: Mapping[str, Function]) -> Global:
    """Return an entity with each call or address of a placeholder changed to its callee."""
    if isinstance(user, Function):
        calls = calls_to(user, callees)
        user = user.with_body_lines(
            {call.line: rewrite.redirected(call, callees[call.callee]) for call in calls}
        )
    return user.renamed({key: made.key for key, made in callees.items() if key != user.key})


def _definition(module: Module, name: str, placeholder: Function, wanted: str) -> Function:
    found = [function for function in functions_called(module, wanted) if function.is_definition]
    if not found:
        raise UsageError(
            f"{name} cannot be defined as {wanted}, which is not in the device code; "
            "make it SYCL_EXTERNAL and split with --exports"
        )
    if not rewrite.same_signature(placeholder, found[0], Types(module)):
        raise UsageError(
            f"{name} has the type {rewrite.signature(placeholder)}, but its definition has "
            f"{rewrite.signature(found[0])}"
        )
    return found[0]


def kernel_of(module: Module, name: str) -> Function:
    """Return the definition of the kernel with this mangled name, or raise a UsageError."""
    for function in module.functions():
        if function.name == name and function.is_definition:
            return function
    raise UsageError(f"the IR does not define the kernel {demangle(name)}")


def parameters(module: Module, kernel: str) -> list[Slot]:
    """Return the kind and size of each of the kernel's parameters."""
    return rewrite.parameter_slots(kernel_of(module, kernel), Types(module))


def specialize(module: Module, kernel: str, values: Mapping[int, bytes]) -> None:
    """Replace the uses of the kernel's parameters, given by position, with constants."""
    for index, data in values.items():
        module.put(rewrite.with_constant_parameter(module, kernel_of(module, kernel), index, data))


def has_state(module: Module, kernel: str) -> bool:
    """Return whether the kernel reaches a mutable variable, which outlives a launch."""
    reached = Graph(module).reach([kernel_of(module, kernel).key]).values()
    return any(isinstance(v, Variable) and v.is_definition and not v.is_constant for v in reached)
