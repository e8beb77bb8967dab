"""Edits for late binding, and the types that binding must know."""

import re
from collections.abc import Mapping, Sequence

from ....formats.base.errors import UnsupportedError
from ....formats.code.scalars import BUFFER, FLOAT, INTEGER, LOCAL, STRUCT, Slot
from . import tokens
from .calls import Call, Operand
from .entities import Function, Variable
from .generate import CONSTANT_TYPES, NEW, function, literal
from .index import Module
from .tokens import NAME, STRING
from .types import Shape, Types

_LOCAL = re.compile(rf"%{NAME}|{STRING}")
_BARRIERS_TO_INLINING = re.compile(rf" (?:noinline|optnone|optsize|minsize)(?= )|({STRING})")
_INFERRED = re.compile(
    r" (?:readnone|readonly|writeonly|returned|nosync|nofree|willreturn|noreturn|speculatable"
    r"|(?:memory|captures|range)\([^()]*\)|initializes\(\(.*?\)\))"
    rf"(?=[ ,)])|({STRING})"
)
_COPIED = ("byval(", "sret(")
_PASSED_ON = (*_COPIED, "signext", "zeroext")
_VENDOR_NAMES = "sycl.specialization-constants"
_VENDOR_DEFAULTS = "sycl.specialization-constants-default-values"


def scalar_slot(shape: Shape) -> Slot:
    """Return the kind and size of a value of this shape. A pointer counts as an integer."""
    if shape.members is not None:
        return Slot(STRUCT, shape.size)
    return Slot(INTEGER if shape.type.startswith(("i", "ptr")) else FLOAT, shape.size)


def parameter_slots(kernel: Function, types: Types) -> list[Slot]:
    """Return the kind and size of each parameter. A pointer's size is its stated alignment."""
    slots = []
    for parameter in map(Operand.parse, kernel.parameters):
        if copied := by_value_type(parameter):
            slots.append(Slot(STRUCT, types.shape(copied).size))
        elif parameter.type.startswith("ptr"):
            words = parameter.attributes
            element = int(words[words.index("align") + 1]) if "align" in words else None
            slots.append(Slot(LOCAL if parameter.type == "ptr addrspace(3)" else BUFFER, element))
        else:
            slots.append(scalar_slot(types.shape(parameter.type)))
    return slots


def by_value_type(parameter: Operand) -> str | None:
    """Return the type that a `byval` pointer copies, or None for any other parameter."""
    return next((word[6:-1] for word in parameter.attributes if word.startswith("byval(")), None)


def constant_getter(name: str, old: Function, values: Mapping[int, bytes]) -> Function:
    """Return a function to replace `__spirv_SpecConstant(id, default)`.

    It returns the value with that id, or else the default.
    """
    kind, body, result = old.return_type, [], "%p1"
    for spec_id, data in values.items():
        body += [
            f"%is{spec_id} = icmp eq i32 %p0, {spec_id}",
            f"%v{spec_id} = select i1 %is{spec_id}, {kind} {literal(kind, data)}, {kind} {result}",
        ]
        result = f"%v{spec_id}"
    head = f"internal {old.convention} {kind}"
    return function(name, head, old.parameter_types, [*body, f"ret {kind} {result}"])


def composite_builder(name: str, old: Function) -> Function:
    """Return a function to replace `__spirv_SpecConstantComposite(members...)`."""
    kind, body, result = old.return_type, [], "poison"
    vector = kind.startswith("<") and not kind.startswith("<{")
    for index, member in enumerate(old.parameter_types):
        operation, place = ("insertelement", f"i32 {index}") if vector else ("insertvalue", index)
        body.append(f"%v{index} = {operation} {kind} {result}, {member} %p{index}, {place}")
        result = f"%v{index}"
    head = f"internal {old.convention} {kind}"
    return function(name, head, old.parameter_types, [*body, f"ret {kind} {result}"])


def emulated_constant_types(module: Module) -> dict[str, tuple[str, frozenset[int]]]:
    """Return each emulated constant's type, and the offsets of its members that are padding.

    They are as `split` or sycl-post-link noted them, by the constant's name.
    """

    def type_in(operand: str) -> str:
        return tokens.leading_type(tokens.words(operand))[0]

    own = module.lists.get(CONSTANT_TYPES, ())
    found = {}
    for node in own:
        name, _, *padding = module.value(node)
        found[name] = type_in(module.operands(node)[1]), frozenset(padding)
    defaults = iter(module.lists.get(_VENDOR_DEFAULTS, ()))
    for name, *numbers in map(module.value, module.lists.get(_VENDOR_NAMES, ())):
        # Each descriptor, padding too, has a default of its own.
        for index in range(len(numbers) // 3):
            if (default := next(defaults, None)) and not index:
                found[name] = type_in(module.operands(default)[0]), frozenset()
    return found


def signature(of: Function) -> str:
    """Return a function's type as text, for messages."""
    return f"{of.return_type} ({', '.join(_passed(of))})"


def _passed(of: Function) -> list[str]:
    """Return the parameter types, with the attributes that are part of the calling convention."""
    kept = []
    for parameter in of.parameters:
        kind, words = tokens.leading_type(tokens.words(parameter))
        kept.append(" ".join([kind, *(word for word in words if word.startswith(_PASSED_ON))]))
    return kept


def same_signature(a: Function, b: Function, types: Types) -> bool:
    """Return whether one function can be called in place of the other.

    The linker may name one structure differently in two modules, so structures count by size.
    """

    def form(of: Function) -> list[object]:
        words = (word for parameter in _passed(of) for word in tokens.words(parameter))
        copied = (word[:-1].partition("(") for word in words if word.startswith(_COPIED))
        sizes = [(how, types.shape(kind).size) for how, _, kind in copied]
        places = [of.parameter_with(how) for how in ("byval", "sret")]
        return [of.return_type, of.parameter_types, sizes, places]

    return form(a) == form(b)


def call_sequence(name: str, like: Function, callees: Sequence[Function]) -> Function:
    """Return a function of `like`'s type that passes its arguments to each callee in turn."""
    kind, body = like.return_type, []
    for callee in callees:
        arguments = ", ".join(f"{p} %p{index}" for index, p in enumerate(_passed(callee)))
        result = "" if kind == "void" else "%result = "
        body.append(f"{result}call {callee.convention} {kind} {callee.key}({arguments})")
    body.append("ret void" if kind == "void" else f"ret {kind} %result")
    return function(name, f"internal {like.convention} {kind}", _passed(like), body)


def redirected(call: Call, callee: Function) -> list[str]:
    """Return the lines that make a call go to `callee`, less what was inferred from the old one."""
    arguments = ", ".join(
        f"{p} {a.value}" for p, a in zip(_passed(callee), call.arguments, strict=True)
    )
    result = f"{call.result} = " if call.result else ""
    target = f"{callee.convention} {callee.return_type} {callee.key}"
    return [f"{result}call {target}({arguments}){call.debug}"]


def with_constant_parameter(module: Module, kernel: Function, index: int, data: bytes) -> Function:
    """Return the kernel with a constant for each use of one parameter. The parameter stays."""
    parameter = Operand.parse(kernel.parameters[index])
    if parameter.value in module.types:
        raise UnsupportedError(f"{parameter.value} names both an argument and a type")
    value = literal(parameter.type, data)
    body = _LOCAL.sub(
        lambda m: value if m[0] == parameter.value else m[0], kernel.text[len(kernel.head) :]
    )
    return Function(kernel.key, kernel.head + body, kernel.order)


def with_storage(variable: Variable, size: int, types: Types) -> list[Variable]:
    """Return a new variable of `size` bytes, and the device_global changed to point at it.

    A device_global starts with a pointer, which the SYCL runtime would set to new memory.
    """
    backing = tokens.key_of(f"{variable.name}_storage")
    shape = types.shape(variable.type)
    data = types.constant_bytes(shape, variable.initializer)
    start = max(shape.alignment, 8)  # the initial value follows the pointer, where there is one
    initial = data[start : start + size].ljust(size, b"\0")
    escaped = "".join(f"\\{byte:02X}" for byte in initial)
    content = f'c"{escaped}"' if any(initial) else "zeroinitializer"
    prefix, rest = "internal addrspace(1) global", f"[{shape.size - 8} x i8]"
    pointer = (
        f"{{ ptr addrspace(1), {rest} }} {{ ptr addrspace(1) {backing}, {rest} zeroinitializer }}"
    )
    return [
        Variable(backing, f"{backing} = {prefix} [{size} x i8] {content}, align 64", NEW),
        Variable(
            variable.key,
            f"{variable.key} = {prefix} {pointer}, align {shape.alignment}",
            variable.order,
        ),
    ]


def without_decorations(variable: Variable) -> Variable:
    """Return the variable without its SPIR-V decorations, which may give it another name."""
    text = re.sub(r", !spirv\.Decorations !\d+", "", variable.text)
    return Variable(variable.key, text, variable.order)


def _drop_from_groups(module: Module, attributes: re.Pattern[str]) -> None:
    for key, text in module.groups.items():
        kept = attributes.sub(r"\1", text)
        module.groups[key] = kept.replace("= { }", "= { nounwind }")  # a group may not be empty


def allow_inlining(module: Module) -> None:
    """Remove the attributes, such as `noinline` and `optnone`, that hold the optimizer back."""
    _drop_from_groups(module, _BARRIERS_TO_INLINING)


def forget_inferences(module: Module) -> None:
    """Remove the attributes that the compiler inferred from the bodies of functions.

    Once a default body is replaced, they may be wrong for it and for all its callers.
    """
    _drop_from_groups(module, _INFERRED)
    for old in list(module.functions()):
        if old.is_definition:
            module.put(Function(old.key, _INFERRED.sub(r"\1", old.text), old.order))


def adopt_target(module: Module, model: Module) -> None:
    """Give a plug-in the triple and data layout of `model`, as it is often written for none."""
    module.header = [line for line in model.header if line.startswith("target ")]
