"""New functions, instructions and metadata."""

from collections.abc import Mapping, Sequence

from . import tokens
from .calls import Call, Operand
from .entities import Function
from .types import Shape

CONSTANT_TYPES = "offbin.constant_types"
NEW = 1 << 60  # the order of new entities, which come last
_SPEC_CONSTANT_LETTERS = {
    "i8": "a",
    "i16": "s",
    "i32": "i",
    "i64": "x",
    "half": "Dh",
    "float": "f",
    "double": "d",
}


def key_of(name: str) -> str:
    """Return a symbol's name as IR writes it, for passes, which may not import `tokens`."""
    return tokens.key_of(name)


def literal(kind: str, data: bytes) -> str:
    """Return the IR constant of the scalar type `kind` that has these bytes."""
    bits = int.from_bytes(data, "little", signed=True)
    if kind == "i1":
        return "true" if bits else "false"
    return str(bits) if kind[0] == "i" else f"bitcast (i{len(data) * 8} {bits} to {kind})"


def function(name: str, head: str, parameters: Sequence[str], body: Sequence[str]) -> Function:
    """Return a new definition, whose parameters have these types and are named %p0, %p1, ...

    `head` is all that stands between `define` and the name.
    """
    listed = ", ".join(f"{kind} %p{index}" for index, kind in enumerate(parameters))
    lines = "".join(f"{line}\n" if line.endswith(":") else f"  {line}\n" for line in body)
    return Function.parse(f"define {head} {tokens.key_of(name)}({listed}) {{\n{lines}}}", NEW)


def _attributes(attributes: Mapping[str, str]) -> str:
    return " ".join(
        f"{tokens.quote(name)}={tokens.quote(value)}" for name, value in attributes.items()
    )


def forwarder(
    name: str,
    closure_type: str,
    action: Function,
    attributes: Mapping[str, str],
    empty: bool = False,
) -> Function:
    """Return `void name(closure)`, which calls `action`, or does nothing if `empty`."""
    body = []
    if not empty:
        argument = ""
        for wanted in action.parameter_types:
            if wanted != closure_type:
                body.append(f"%cast = addrspacecast {closure_type} %closure to {wanted}")
            argument = f"{wanted} {'%cast' if body else '%closure'}"
        result = "" if action.return_type == "void" else "%ignored = "
        body.append(
            f"{result}call {action.convention} {action.return_type} {action.key}({argument})"
        )
    lines = "".join(f"  {line}\n" for line in [*body, "ret void"])
    # An action may hold a barrier, so no optimizer may move or copy the call.
    head = f"{_convention(action)} void {key_of(name)}({closure_type} %closure) convergent nounwind"
    return Function.parse(f"define {head} {_attributes(attributes)} {{\n{lines}}}", NEW)


def _convention(action: Function) -> str:
    return "spir_func" if action.convention == "spir_func" else ""


def forwarder_declaration(name: str, closure_type: str, action: Function) -> Function:
    """Return the declaration of the function that `forwarder` defines."""
    text = f"declare {_convention(action)} void {key_of(name)}({closure_type}) convergent nounwind"
    return Function.parse(text, NEW)


def call_instead(old: Call, callee: Function, argument: Operand) -> list[str]:
    """Return the lines that replace the call `old` by a call of `callee` with one argument."""
    return [f"call {callee.convention} void {callee.key}({argument}){old.debug}"]


def spec_constant_declaration(scalar: Shape) -> Function | None:
    """Return the declaration of `__spirv_SpecConstant` for a type, or None if SPIR-V has none."""
    kind = _stored_type(scalar)
    letter = _SPEC_CONSTANT_LETTERS.get(kind)
    text = f"declare spir_func {kind} @_Z20__spirv_SpecConstanti{letter}(i32, {kind})"
    return Function.parse(text, NEW) if letter else None


def _stored_type(scalar: Shape) -> str:
    return "i8" if scalar.type == "i1" else scalar.type


def _deliver(old: Call, value: str, kind: str, offset: int, alignment: int) -> list[str]:
    """Return the lines that compute `value` and hand it over as the old call did.

    `value` is an instruction without its `%result =`. It becomes the call's result, or is stored
    at `offset` in the structure that the call filled.
    """
    temporary = f"%spec.{old.line}.{offset}"
    if old.result and old.return_type != "i1":
        return [f"{old.result} = {value}"]
    if old.result:
        return [f"{temporary} = {value}", f"{old.result} = icmp ne i8 {temporary}, 0"]
    slot = old.arguments[0]
    return [
        f"{temporary} = {value}",
        f"{temporary}.slot = getelementptr inbounds i8, {slot}, i64 {offset}",
        f"store {kind} {temporary}, {slot.type} {temporary}.slot, align {alignment}",
    ]


def native_constant(
    old: Call, whole: Shape, leaves: Sequence[tuple[int, int, Shape, Function]], default: bytes
) -> list[str]:
    """Return the lines that replace the call `old` by reads of SPIR-V's own constants.

    `leaves` has each scalar's id, offset, shape and getter.
    """
    reads = {}
    for spec_id, offset, scalar, getter in leaves:
        kind = _stored_type(scalar)
        value = literal(kind, default[offset : offset + scalar.size])
        read = f"call spir_func {kind} {getter.key}(i32 {spec_id}, {kind} {value}){old.debug}"
        reads[offset] = kind, read
    lines: list[str] = []
    if old.result and whole.members is not None:
        _assemble(whole, 0, reads, f"%spec.{old.line}", lines)
        # The last instruction completes the value. A structure without scalars needs a stand-in.
        empty = f"extractvalue {{ {whole.type} }} zeroinitializer, 0"
        last = lines.pop().partition(" = ")[2] if lines else empty
        return [*lines, f"{old.result} = {last}"]
    for offset, (kind, read) in reads.items():
        alignment = min(whole.alignment, offset & -offset or whole.alignment)
        lines += _deliver(old, read, kind, offset, alignment)
    return lines


def _assemble(
    shape: Shape, base: int, reads: Mapping[int, tuple[str, str]], prefix: str, lines: list[str]
) -> str:
    """Add the lines that build a value from the reads of its scalars, and return it as an operand.

    `reads` has each scalar's type and instruction, by its offset. Padding has none, and is zero.
    """

    def emit(kind: str, instruction: str) -> str:
        name = f"{prefix}.{len(lines)}"
        lines.append(f"{name} = {instruction}")
        return f"{kind} {name}"

    value = f"{shape.type} zeroinitializer"
    if shape.members is None and base in reads:
        value = emit(*reads[base])
        return emit("i1", f"icmp ne {value}, 0") if shape.type == "i1" else value
    is_vector = shape.type[0] == "<" and not shape.is_struct
    for index, (offset, member) in enumerate(shape.members or ()):
        item = _assemble(member, base + offset, reads, prefix, lines)
        if is_vector:
            value = emit(shape.type, f"insertelement {value}, {item}, i32 {index}")
        elif not item.endswith(" zeroinitializer"):
            value = emit(shape.type, f"insertvalue {value}, {item}, {index}")
    return value


def emulated_constant(old: Call, whole: Shape, buffer: Operand, offset: int) -> list[str]:
    """Return the lines that replace the call `old` by a load from the buffer of constants."""
    place, kind = f"%spec.{old.line}.at", _stored_type(whole)
    load = f"load {kind}, {buffer.type} {place}, align {whole.alignment}{old.debug}"
    return [
        f"{place} = getelementptr inbounds i8, {buffer}, i64 {offset}",
        *_deliver(old, load, kind, 0, whole.alignment),
    ]


def constant_types(constants: Mapping[str, tuple[Shape, Sequence[int]]]) -> dict[str, list[str]]:
    """Return named metadata with what the descriptors of emulated constants lack.

    That is each one's type, and the offsets of its members that are padding.
    """
    nodes = [
        f"!{tokens.quote(name)}, {shape.type} poison{''.join(f', i32 {at}' for at in padding)}"
        for name, (shape, padding) in constants.items()
    ]
    return {CONSTANT_TYPES: nodes}
