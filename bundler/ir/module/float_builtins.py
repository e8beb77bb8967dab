"""The floating-point built-ins, for one element, as OpenCL's extended instruction set defines them.

A formula takes the operands, and returns the result. One whose function also stores a value
through a pointer returns a pair. The geometric ones take and return lists of elements.
"""

from collections.abc import Callable
from functools import partial, reduce
from math import inf, nan, pi
from operator import add, and_, mul, sub, truediv

from .expressions import Value, choose, intrinsic, library

Formula = Callable[..., Value | tuple[Value, Value]]

# The functions that come from a maths library, under C's names.
_UNARY = """
    exp exp2 exp10 expm1 log log2 log10 log1p logb ilogb sin cos tan asin acos atan sinh cosh tanh
    asinh acosh atanh cbrt erf erfc tgamma lgamma
"""
_BINARY = "atan2 pow hypot fmod remainder fdim"
LIBRARY = frozenset([*_UNARY.split(), *_BINARY.split(), "ldexp"])
# The functions that every processor has, as LLVM intrinsics of the same name.
SAME_NAME = ("sqrt", "fabs", "floor", "ceil", "trunc", "round", "rint")
_COMPARISONS = {
    "FOrdEqual": "oeq",
    "FOrdNotEqual": "one",
    "LessOrGreater": "one",
    "FUnordNotEqual": "une",
    "FOrdLessThan": "olt",
    "FOrdLessThanEqual": "ole",
    "FOrdGreaterThan": "ogt",
    "FOrdGreaterThanEqual": "oge",
    "Ordered": "ord",
    "Unordered": "uno",
}
_SMALLEST_NORMAL = {16: 2.0**-14, 32: 2.0**-126, 64: 2.0**-1022}
_JUST_BELOW_ONE = {16: 1 - 2.0**-11, 32: 1 - 2.0**-24, 64: 1 - 2.0**-53}
_QUOTIENTS = 128  # remquo gives seven bits of the quotient, where C's may give three

_copysign = partial(intrinsic, "copysign")
_fmin = partial(intrinsic, "minnum")
_fmax = partial(intrinsic, "maxnum")


def _is_nan(x: Value) -> Value:
    return x.apply("fcmp uno", x)


def _is_inf(x: Value) -> Value:
    return abs(x).equals(inf)


def _is_finite_and_not_zero(x: Value) -> Value:
    return (abs(x) > 0) & (abs(x) < inf)


def _compare(predicate: str, x: Value, y: Value) -> Value:
    return x.apply(f"fcmp {predicate}", y)


def _in_double(formula: Callable[..., Value]) -> Formula:
    """Compute in double precision, so that the formula's own roundings do not add up."""
    return lambda *operands: formula(*(x.to("double") for x in operands)).to(operands[0].type)


def _half_turns(x: Value) -> Value:
    """Reduce an angle, in multiples of pi, exactly to [-1, 1]."""
    return x - intrinsic("rint", x * 0.5) * 2


def _sinpi(x: Value) -> Value:
    angle = _half_turns(x)
    angle = choose(abs(angle) > 0.5, _copysign(x.like(1), angle) - angle, angle)
    return choose(angle.equals(0), _copysign(x.like(0), x), library("sin", angle * pi))


def _cospi(x: Value) -> Value:
    return library("sin", (0.5 - abs(_half_turns(x))) * pi)


def _powr(x: Value, y: Value) -> Value:
    """Return pow(x, y), or NaN wherever exp(y * log(x)) is undefined."""
    return choose(_is_nan(y * library("log", x)), nan, library("pow", abs(x), y))


def _rootn(x: Value, n: Value) -> Value:
    exponent = 1 / n
    root = library("pow", abs(x), exponent)
    # The rounding of 1 / n is magnified by log(x), so it is taken out again.
    error = intrinsic("fma", exponent, 0 - n, 1) * exponent * library("log", abs(x))
    root = choose(_is_finite_and_not_zero(root), intrinsic("fma", root, error, root), root)
    is_even = _half_turns(n).equals(0)
    undefined = n.equals(0) | (is_even & (x < 0))
    return choose(undefined, nan, choose(is_even, root, _copysign(root, x)))


def _nextafter(x: Value, y: Value) -> Value:
    bits = x.as_integer()
    moved = choose((x < y) ^ (x < 0), bits + 1, bits - 1).cast("bitcast", x.type)
    smallest = _copysign(bits.like(1).cast("bitcast", x.type), y)
    result = choose(x.equals(y), y, choose(x.equals(0), smallest, moved))
    return choose(_compare("uno", x, y), nan, result)


def _sign(x: Value) -> Value:
    return choose(_is_nan(x), 0, choose(x.equals(0), x, _copysign(x.like(1), x)))


def _smoothstep(low: Value, high: Value, x: Value) -> Value:
    t = _fmin(_fmax((x - low) / (high - low), 0), 1)
    return t * t * (3 - t * 2)


def _fract(x: Value) -> tuple[Value, Value]:
    whole = intrinsic("floor", x)
    part = choose(_is_nan(x), x, _fmin(x - whole, _JUST_BELOW_ONE[x.bits]))
    return choose(_is_inf(x) | x.equals(0), _copysign(x.like(0), x), part), whole


def _modf(x: Value) -> tuple[Value, Value]:
    whole = intrinsic("trunc", x)
    return _copysign(choose(_is_inf(x), 0, x - whole), x), whole


def _frexp(x: Value) -> tuple[Value, Value]:
    exponent = choose(_is_finite_and_not_zero(x) ^ 1, 0, library("ilogb", x) + 1)
    return library("ldexp", x, 0 - exponent), exponent


def _remquo(x: Value, y: Value) -> tuple[Value, Value]:
    rest, divisor = library("fmod", abs(x), abs(y) * _QUOTIENTS), abs(y)
    nearest = intrinsic("rint", rest / divisor - library("remainder", rest, divisor) / divisor)
    quotient = nearest.to("i32") & (_QUOTIENTS - 1)
    return library("remainder", x, y), choose((x < 0) ^ (y < 0), 0 - quotient, quotient)


def _lgamma_r(x: Value) -> tuple[Value, Value]:
    """Return lgamma(x) and the sign of gamma(x), which flips at each pole and is 0 there."""
    is_pole = (x <= 0) & intrinsic("floor", x).equals(x)
    sign = choose(is_pole, 0, choose((x < 0) & (_half_turns(x) < 0), -1, x.like(1)))
    return library("lgamma", x), sign.to("i32")


# By name and number of operands.
FORMULAS: dict[tuple[str, int], Formula] = {
    **{(name, 1): partial(library, name) for name in _UNARY.split()},
    **{(name, 2): partial(library, name) for name in _BINARY.split()},
    **{(name, 1): partial(intrinsic, name) for name in SAME_NAME},
    **{(name, 2): partial(_compare, predicate) for name, predicate in _COMPARISONS.items()},
    **{(name, 2): _fmin for name in ("fmin", "fmin_common")},
    **{(name, 2): _fmax for name in ("fmax", "fmax_common")},
    **{(name, 2): truediv for name in ("divide", "fdiv")},
    **{(name, 2): _in_double(partial(library, "pow")) for name in ("pown", "powi")},
    ("copysign", 2): _copysign,
    ("ldexp", 2): lambda x, n: library("ldexp", x, n.to("i32")),
    ("frem", 2): partial(library, "fmod"),
    ("fma", 3): partial(intrinsic, "fma"),
    ("mad", 3): partial(intrinsic, "fmuladd"),
    ("recip", 1): lambda x: 1 / x,
    ("rsqrt", 1): lambda x: 1 / intrinsic("sqrt", x),
    ("sinpi", 1): _in_double(_sinpi),
    ("cospi", 1): _in_double(_cospi),
    ("tanpi", 1): _in_double(lambda x: _sinpi(x) / _cospi(x)),
    ("asinpi", 1): _in_double(lambda x: library("asin", x) / pi),
    ("acospi", 1): _in_double(lambda x: library("acos", x) / pi),
    ("atanpi", 1): _in_double(lambda x: library("atan", x) / pi),
    ("atan2pi", 2): _in_double(lambda y, x: library("atan2", y, x) / pi),
    ("powr", 2): _powr,
    ("rootn", 2): _in_double(_rootn),
    ("nextafter", 2): _nextafter,
    ("maxmag", 2): lambda x, y: choose(abs(x) > abs(y), x, choose(abs(y) > abs(x), y, _fmax(x, y))),
    ("minmag", 2): lambda x, y: choose(abs(x) < abs(y), x, choose(abs(y) < abs(x), y, _fmin(x, y))),
    ("fract", 1): _fract,
    ("modf", 1): _modf,
    ("frexp", 1): _frexp,
    ("remquo", 2): _remquo,
    ("lgamma_r", 1): _lgamma_r,
    ("sincos", 1): lambda x: (library("sin", x), library("cos", x)),
    ("fclamp", 3): lambda x, low, high: _fmin(_fmax(x, low), high),
    ("degrees", 1): lambda x: x * (180 / pi),
    ("radians", 1): lambda x: x * (pi / 180),
    ("mix", 3): lambda x, y, t: intrinsic("fmuladd", y - x, t, x),
    ("sign", 1): _sign,
    ("step", 2): lambda edge, x: choose(x < edge, 0, x.like(1)),
    ("smoothstep", 3): _smoothstep,
    ("IsNan", 1): _is_nan,
    ("IsInf", 1): _is_inf,
    ("IsFinite", 1): lambda x: abs(x) < inf,
    ("IsNormal", 1): lambda x: (abs(x) >= _SMALLEST_NORMAL[x.bits]) & (abs(x) < inf),
    ("SignBitSet", 1): lambda x: x.as_integer() < 0,
}


def _dot(p: list[Value], q: list[Value]) -> list[Value]:
    return [reduce(add, map(mul, p, q))]


def _length(p: list[Value]) -> list[Value]:
    """Return a vector's length by `hypot`, as the sum of the squares could overflow."""
    return [reduce(partial(library, "hypot"), map(abs, p))]


def _distance(p: list[Value], q: list[Value]) -> list[Value]:
    return _length(list(map(sub, p, q)))


def _normalize(p: list[Value]) -> list[Value]:
    largest = reduce(_fmax, map(abs, p))
    scaled = [choose(_is_inf(x), _copysign(x.like(1), x), x / largest) for x in p]
    length = intrinsic("sqrt", *_dot(scaled, scaled))
    is_zero = reduce(and_, (x.equals(0) for x in p))
    return [choose(is_zero, x, y / length) for x, y in zip(p, scaled, strict=True)]


def _cross(p: list[Value], q: list[Value]) -> list[Value]:
    product = [p[i] * q[j] - p[j] * q[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return product + [x.like(0) for x in p[3:]]


GEOMETRY: dict[tuple[str, int], Callable[..., list[Value]]] = {
    ("Dot", 2): _dot,
    ("cross", 2): _cross,
    **{(name, 1): _length for name in ("length", "fast_length")},
    **{(name, 2): _distance for name in ("distance", "fast_distance")},
    **{(name, 1): _normalize for name in ("normalize", "fast_normalize")},
}
