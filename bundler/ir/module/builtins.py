"""Definitions of the built-in functions that a SPIR device provides: maths and atomics.

This module finds a function's formula by its name, and applies it to each element of the operands.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial

from . import float_builtins, integer_builtins, tokens
from .entities import Function
from .expressions import FLOAT_BITS, Body, Value, intrinsic
from .float_builtins import LIBRARY, Formula
from .generate import function

_NAME = re.compile(r"_Z(\d+)(.*)|llvm\.(?:fpbuiltin\.)?(\w+)\.")
_NUMBERS = re.compile(r"(?:<(\d+) x )?(i\d+|half|float|double)>?")
_RESERVED = re.compile(r"_Z\d+__spirv_|llvm\.fpbuiltin\.")
# Integers and floats convert to floats only by rounding to nearest, which LLVM does.
_CONVERSION = re.compile(
    r"[SU]Convert_R[a-z]+\d*"
    r"|(?:FConvert|Convert[SU]ToF)_R[a-z]+\d*(?:_rte)?"
    r"|ConvertFTo[SU]_R[a-z]+\d*(?:_sat)?(?P<rounding>_rt[eznp])?"
)
_ROUNDINGS = {"_rte": "rint", "_rtn": "floor", "_rtp": "ceil"}
_TO_LONG = {"lrint": "rint", "llrint": "rint", "lround": "round", "llround": "round"}
# LLVM makes these intrinsics into calls of C's library, which a GPU lacks.
_LIBRARY_INTRINSICS = LIBRARY | {"frexp", "modf", "sincos", "powi", *_TO_LONG}
# OpenCL C's names have no prefix. Only C's own are taken: `step` or `mix` may be the user's.
_C_NAMES = LIBRARY | {*float_builtins.SAME_NAME, "fma", "copysign", "fmin", "fmax"}
_ATOMICS = (
    {"IAdd": "add", "ISub": "sub", "And": "and", "Or": "or", "Xor": "xor", "Exchange": "xchg"}
    | {"SMin": "min", "SMax": "max", "UMin": "umin", "UMax": "umax"}
    | {"FAddEXT": "fadd", "FMinEXT": "fmin", "FMaxEXT": "fmax"}
)


def base_name(symbol: str) -> str:
    """Return a built-in's plain name: `exp` for `_Z15__spirv_ocl_expf` or `llvm.exp.f32`."""
    match = _NAME.match(symbol)
    name = symbol if not match else match[3] or match[2][: int(match[1])]
    name = name.removeprefix("__spirv_").removeprefix("ocl_")
    return name.removeprefix("native_").removeprefix("half_")


def define(declared: Function, name: str, library: Callable[[str], str]) -> list[Function]:
    """Return a definition called `name`, then the declarations that it needs.

    The list is empty if `declared` is no known built-in. `library` gives the device's symbol for
    a function of C's maths library.
    """
    base, symbol = base_name(declared.name), declared.name
    allowed = _LIBRARY_INTRINSICS if symbol.startswith("llvm.") else _C_NAMES
    if not (_RESERVED.match(symbol) or (_NAME.match(symbol) and base in allowed)):
        return []
    body = Body(library)
    if base.startswith("Atomic"):
        lines = _atomic(base.removeprefix("Atomic"), declared)
    else:
        lines = _computation(base, declared, body)
    head = f"internal {declared.return_type}"
    made = function(name, head, declared.parameter_types, lines)
    return [made, *body.declarations] if lines else []


def _atomic(operation: str, declared: Function) -> list[str]:
    """Return the body of an atomic built-in, or nothing if it is not known.

    The operands are the pointer, a scope and one or two orders, then the values.
    """
    types, kind = declared.parameter_types, declared.return_type
    place = f"{types[0]} %p0"
    value_type = types[-1] if kind == "void" else kind
    order = f"seq_cst, align {8 if value_type in ('i64', 'double') else 4}"
    if value_type not in ("i32", "i64", "float", "double"):
        return []
    if operation == "Store":
        return [f"store atomic {value_type} %p3, {place} {order}", "ret void"]
    if operation == "Load":
        body = [f"%r = load atomic {kind}, {place} {order}"]
    elif operation == "CompareExchange":
        exchange = f"%x = cmpxchg {place}, {kind} %p5, {kind} %p4 seq_cst {order}"
        body = [exchange, f"%r = extractvalue {{ {kind}, i1 }} %x, 0"]
    elif operation in _ATOMICS:
        body = [f"%r = atomicrmw {_ATOMICS[operation]} {place}, {kind} %p3 {order}"]
    else:
        return []
    return [*body, f"ret {kind} %r"]


def _computation(base: str, declared: Function, body: Body) -> list[str]:
    """Return the body of a maths built-in, or nothing if it has no formula.

    A second result is stored through the last parameter; an intrinsic returns it with the first.
    """
    kind = declared.return_type
    parameters = [Value(body, t, f"%p{i}") for i, t in enumerate(declared.parameter_types)]
    pointer = parameters.pop() if parameters and parameters[-1].type.startswith("ptr") else None
    returned = tokens.items(kind[1:-1]) if kind.startswith("{") else [kind]
    if not parameters or not all(map(_NUMBERS.fullmatch, returned + [p.type for p in parameters])):
        return []
    columns = _results(base, list(map(_elements, parameters)), _element_type(returned[0]))
    results = list(map(_joined, columns))
    if pointer is not None:
        if len(results) != 2:
            return []
        body.lines.append(f"store {results.pop()}, {pointer}")
    if [result.type for result in results] != returned:
        return []
    whole = results[0]
    if kind.startswith("{"):
        whole = Value(body, kind, "poison")
        for index, result in enumerate(results):
            whole = body.add(kind, f"insertvalue {whole}, {result}, {index}")
    return [*body.lines, f"ret {whole}"]


def _results(base: str, operands: list[list[Value]], wanted: str) -> list[Sequence[Value]]:
    """Return the elements of each result, or nothing if there is no formula."""
    first, width = operands[0][0], max(map(len, operands))
    # A scalar among vectors stands for each of their elements.
    operands = [elements * width if len(elements) == 1 else elements for elements in operands]
    if first.is_float and (geometric := float_builtins.GEOMETRY.get((base, len(operands)))):
        return [geometric(*operands)]
    formula = _formula(base, len(operands), first.is_float, wanted)
    if formula is None:
        return []
    rows = []
    for elements in zip(*operands, strict=True):
        result = formula(*elements)
        if isinstance(result, Value) and result.type == "i1":
            result = result.to(wanted, signed=width > 1)  # a vector's truth has all bits set
        rows.append(result if isinstance(result, tuple) else (result,))
    return list(zip(*rows, strict=True))


def _formula(base: str, count: int, on_floats: bool, wanted: str) -> Formula | None:
    if count == 1 and (conversion := _CONVERSION.fullmatch(base)):
        signed = "U" not in base.partition("_")[0]
        return partial(_convert, _ROUNDINGS.get(conversion["rounding"]), wanted, signed)
    if count == 1 and on_floats and base in _TO_LONG:
        return partial(_convert, _TO_LONG[base], wanted, True)
    if (base, count) == ("bitselect", 3):
        return integer_builtins.bitselect
    if (base, count) == ("nan", 1) and wanted in FLOAT_BITS:
        return lambda code: code.to(wanted).like(float("nan"))
    formulas = float_builtins.FORMULAS if on_floats else integer_builtins.FORMULAS
    return formulas.get((base, count))


def _convert(rounding: str | None, kind: str, signed: bool, x: Value) -> Value:
    return (intrinsic(rounding, x) if rounding else x).to(kind, signed)


def _element_type(kind: str) -> str:
    return kind.rpartition(" ")[2].removesuffix(">")


def _elements(whole: Value) -> list[Value]:
    if not whole.type.startswith("<"):
        return [whole]
    kind, count = _element_type(whole.type), int(whole.type[1:].partition(" ")[0])
    return [whole.body.add(kind, f"extractelement {whole}, i32 {index}") for index in range(count)]


def _joined(elements: Sequence[Value]) -> Value:
    first = elements[0]
    if len(elements) == 1:
        return first
    whole = Value(first.body, f"<{len(elements)} x {first.type}>", "poison")
    for index, element in enumerate(elements):
        whole = first.body.add(whole.type, f"insertelement {whole}, {element}, i32 {index}")
    return whole
