"""Definitions of the built-in functions that a SPIR device provides: maths and atomics."""

import re
from collections.abc import Callable

from .entities import Function
from .generate import NEW, function

_NAME = re.compile(r"_Z(\d+)(.*)|llvm\.(?:fpbuiltin\.)?(\w+)\.")
_VECTOR = re.compile(r"<(\d+) x (\w+)>")
_FLOATS = {"half": "f16", "float": "f32", "double": "f64"}

# Every processor has these, as LLVM intrinsics.
_SAME_NAME = "sqrt fabs floor ceil trunc round rint fma copysign"
_INTRINSICS = (
    {name: name for name in _SAME_NAME.split()}
    | {"mad": "fmuladd", "fmin": "minnum", "fmax": "maxnum", "popcount": "ctpop"}
    | {"fmin_common": "minnum", "fmax_common": "maxnum"}
    | {"s_min": "smin", "s_max": "smax", "s_add_sat": "sadd.sat", "s_sub_sat": "ssub.sat"}
    | {"u_min": "umin", "u_max": "umax", "u_add_sat": "uadd.sat", "u_sub_sat": "usub.sat"}
)
_WITH_FLAG = {"s_abs": "abs", "clz": "ctlz", "ctz": "cttz"}
# These come from a maths library, under C's names.
_C_NAMES = """
    exp exp2 exp10 expm1 log log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh
    asinh acosh atanh pow cbrt hypot erf erfc tgamma lgamma fmod remainder fdim ldexp
"""
LIBRARY = frozenset(_C_NAMES.split())
# Each has one scalar type T, the arguments a, b and c, and the result %r.
_FORMULAS = {
    "rsqrt": ["%s = call T @llvm.sqrt.M(T a)", "%r = fdiv T 1.0, %s"],
    "recip": ["%r = fdiv T 1.0, a"],
    "divide": ["%r = fdiv T a, b"],
    "fdiv": ["%r = fdiv T a, b"],
    "mix": ["%d = fsub T b, a", "%r = call T @llvm.fmuladd.M(T %d, T c, T a)"],
    "u_abs": ["%r = add T a, 0"],
    "IsNan": ["%r = fcmp uno T a, a"],
    "IsInf": ["%r = call i1 @llvm.is.fpclass.M(T a, i32 516)"],
    "IsFinite": ["%r = call i1 @llvm.is.fpclass.M(T a, i32 504)"],
    **{
        name: [f"%l = call T @llvm.{high}.M(T a, T b)", f"%r = call T @llvm.{low}.M(T %l, T c)"]
        for name, low, high in (
            ("fclamp", "minnum", "maxnum"),
            ("s_clamp", "smin", "smax"),
            ("u_clamp", "umin", "umax"),
        )
    },
}
_ATOMICS = (
    {"IAdd": "add", "ISub": "sub", "And": "and", "Or": "or", "Xor": "xor", "Exchange": "xchg"}
    | {"SMin": "min", "SMax": "max", "UMin": "umin", "UMax": "umax"}
    | {"FAddEXT": "fadd", "FMinEXT": "fmin", "FMaxEXT": "fmax"}
)


def base_name(symbol: str) -> str:
    """`exp` for `_Z15__spirv_ocl_expf`, `_Z3expf` and `llvm.exp.f32`."""
    match = _NAME.match(symbol)
    name = symbol if not match else match[3] or match[2][: int(match[1])]
    name = name.removeprefix("__spirv_").removeprefix("ocl_")
    name = name.removeprefix("native_").removeprefix("half_")
    return "pow" if name == "powr" else name


def define(declared: Function, name: str, library: Callable[[str], str]) -> list[Function]:
    """A definition called `name`, then the declarations that it needs; none if it is not known."""
    base, symbol = base_name(declared.name), declared.name
    plain_intrinsic = symbol.startswith("llvm.") and not symbol.startswith("llvm.fpbuiltin.")
    if not symbol.startswith(("_Z", "llvm.")) or (plain_intrinsic and base not in LIBRARY):
        return []
    needed: list[Function] = []
    if base.startswith("Atomic"):
        body = _atomic(base.removeprefix("Atomic"), declared)
    else:
        body = _elementwise(base, declared, library, needed)
    head = f"internal {declared.return_type}"
    return [function(name, head, declared.parameter_types, body), *needed] if body else []


def _atomic(operation: str, declared: Function) -> list[str]:
    """The operands are the pointer, a scope and one or two orders, then the values."""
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


def _elementwise(
    base: str, declared: Function, library: Callable[[str], str], needed: list[Function]
) -> list[str]:
    kind, types = declared.return_type, declared.parameter_types
    if not types or any(
        not re.fullmatch(r"(<\d+ x )?(i\d+|half|float|double)>?", t) for t in types
    ):
        return []
    vector = _VECTOR.fullmatch(kind)
    if not vector:
        operands = [(t, f"%p{i}") for i, t in enumerate(types)]
        lines = _scalar(base, kind, operands, "", library, needed)
        return lines and [*lines, f"ret {kind} %r"]
    body, result = [], "poison"
    for lane in range(int(vector[1])):
        operands = []
        for index, whole in enumerate(types):
            element = _VECTOR.fullmatch(whole)
            operands.append((element[2], f"%p{index}.{lane}") if element else (whole, f"%p{index}"))
            if element:
                body.append(f"%p{index}.{lane} = extractelement {whole} %p{index}, i32 {lane}")
        if not (lines := _scalar(base, vector[2], operands, f".{lane}", library, needed)):
            return []
        body += [
            *lines,
            f"%v{lane} = insertelement {kind} {result}, {vector[2]} %r.{lane}, i32 {lane}",
        ]
        result = f"%v{lane}"
    return [*body, f"ret {kind} {result}"]


def _scalar(
    base: str,
    kind: str,
    operands: list[tuple[str, str]],
    lane: str,
    library: Callable[[str], str],
    needed: list[Function],
) -> list[str]:
    """Instructions that leave the result in `%r<lane>`."""
    own = operands[0][0]
    mangled, arguments = _FLOATS.get(own, own), ", ".join(map(" ".join, operands))
    if base in _INTRINSICS or base in _WITH_FLAG:
        intrinsic = _INTRINSICS.get(base) or _WITH_FLAG[base]
        flag = ", i1 false" * (base in _WITH_FLAG)
        return [f"%r{lane} = call {kind} @llvm.{intrinsic}.{mangled}({arguments}{flag})"]
    if base in _FORMULAS and kind == ("i1" if base.startswith("Is") else own):
        words = {"T": own, "M": mangled, **dict(zip("abc", (v for _, v in operands), strict=False))}
        pattern = re.compile(r"%\w+|\b[TMabc]\b")
        return [
            pattern.sub(lambda m: words.get(m[0], m[0] + lane), line) for line in _FORMULAS[base]
        ]
    if base not in LIBRARY or kind not in _FLOATS:
        return []
    wide, lines = "double" if kind == "double" else "float", []
    for index, (given, value) in enumerate(operands):
        if given == "half":
            lines.append(f"%w{index}{lane} = fpext half {value} to float")
            operands[index] = ("float", f"%w{index}{lane}")
    callee = f"{wide} @{library(base + 'f' * (wide == 'float'))}"
    needed.append(Function.parse(f"declare {callee}({', '.join(t for t, _ in operands)})", NEW))
    call = f"call {callee}({', '.join(map(' '.join, operands))}) nounwind willreturn memory(none)"
    if kind == wide:
        return [f"%r{lane} = {call}"]
    return [*lines, f"%f{lane} = {call}", f"%r{lane} = fptrunc float %f{lane} to half"]
