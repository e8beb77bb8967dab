"""What each built-in must give, in Python's numbers. Intel's OpenCL CPU runtime is held to it too.

A reference takes the operands of one element. Its key is the function's name. A tuple of references
is for a function with a second result, which `builtins.cpp` writes in the next row.
"""

import math
import operator
from decimal import Decimal
from fractions import Fraction
from math import copysign, inf, isfinite, isnan, nan, pi

import numpy as np


def _total(function, at_pole=lambda x: inf):
    """Python raises where C gives a NaN or an infinity."""

    def call(*operands):
        try:
            return function(*operands)
        except OverflowError:
            return inf
        except ValueError:
            return at_pole(*operands)

    return call


def _sinpi(x):
    if not isfinite(x):
        return nan
    nearest = round(Fraction(x))
    return (-1) ** (nearest % 2) * math.sin(pi * float(Fraction(x) - nearest))


def _cospi(x):
    return _sinpi(Fraction(x) + Fraction(1, 2)) if isfinite(x) else nan


def _tanpi(x):
    return np.divide(_sinpi(x), _cospi(x) + 0.0)


def _rootn(x, n):
    if n == 0 or isnan(x) or (x < 0 and n % 2 == 0):
        return nan
    if x == 0 or not isfinite(x):
        root = np.power(abs(x), 1 / n)
    else:
        root = float(Decimal(abs(x)) ** (1 / Decimal(n)))
    return copysign(root, x) if n % 2 else root


def _power(x, y):
    """numpy takes a square root for 0.5, which is not what C says for negative infinity."""
    return inf if (x, y) == (-inf, 0.5) else np.power(x, y)


def _powr(x, y):
    undefined = x < 0 or isnan(x) or isnan(y) or (y == 0 and x in (0, inf))
    return nan if undefined or (x == 1 and not isfinite(y)) else np.power(abs(x), y)


def _quotient(modulus):
    def low_bits(x, y):
        if not (isfinite(x) and isfinite(y) and y):
            return None
        return copysign(abs(round(Fraction(x) / Fraction(y))) % modulus, x / y)

    return low_bits


def _exponent(x):
    return math.frexp(x)[1] - 1 if isfinite(x) and x else None


def _gamma_sign(x):
    if not isfinite(x) or (x <= 0 and x == int(x)):
        return None
    return 1 if x > 0 else copysign(1, _sinpi(x))


def _fma(x, y, z):
    if not all(map(isfinite, (x, y, z))):
        return x * y + z
    return float(Fraction(x) * Fraction(y) + Fraction(z))


def _smoothstep(low, high, x):
    t = min(max((x - low) / (high - low), 0), 1)
    return t * t * (3 - 2 * t)


def _if_finite(reference, only=lambda *operands: True):
    """Elsewhere the result is undefined, which None stands for."""
    return lambda *x: reference(*x) if all(map(isfinite, x)) and only(*x) else None


def floats(kind):
    """The references for elements of a numpy floating-point type."""
    same_name = """
        cbrt ceil cos cosh exp exp2 expm1 fabs floor log log2 log10 log1p rint sin sinh sqrt tan
        tanh trunc degrees radians copysign fmax fmin fmod hypot isfinite isinf isnan signbit divide
    """
    below_one = 1 - float(np.finfo(kind).epsneg)
    remainder = _total(math.remainder, lambda x, y: nan)
    gamma = _total(math.gamma, lambda x: nan if x else copysign(inf, x))
    return {
        **{name: getattr(np, name) for name in same_name.split()},
        **{
            f"a{name}": getattr(np, f"arc{name}")
            for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")
        },
        **dict.fromkeys(["pow", "pown", "__builtin_powi"], _power),
        **dict.fromkeys(["ldexp", "scalbn"], np.ldexp),
        "acospi": lambda x: np.arccos(x) / pi,
        "asinpi": lambda x: np.arcsin(x) / pi,
        "atanpi": lambda x: np.arctan(x) / pi,
        "atan2pi": lambda y, x: np.arctan2(y, x) / pi,
        "sinpi": _sinpi,
        "cospi": _cospi,
        "tanpi": _tanpi,
        "erf": math.erf,
        "erfc": math.erfc,
        "exp10": lambda x: np.power(10.0, x),
        "lgamma": _total(math.lgamma),
        "tgamma": lambda x: None if isfinite(x) and abs(x) > 170 else gamma(x),
        "logb": lambda x: _exponent(x) if isfinite(x) and x else np.log(abs(x)),
        "ilogb": _exponent,
        "nearbyint": np.rint,
        "round": lambda x: (
            copysign(int(abs(Fraction(x)) + Fraction(1, 2)), x) if isfinite(x) else x
        ),
        "rsqrt": lambda x: 1 / np.sqrt(x),
        "recip": np.reciprocal,
        "sign": lambda x: 0 if isnan(x) else np.sign(x),
        "fdim": lambda x, y: 0 if x <= y else x - y,
        "maxmag": lambda x, y: x if abs(x) > abs(y) else y if abs(y) > abs(x) else np.fmax(x, y),
        "minmag": lambda x, y: x if abs(x) < abs(y) else y if abs(y) < abs(x) else np.fmin(x, y),
        "nextafter": lambda x, y: np.nextafter(kind(x), kind(y)),
        "powr": _powr,
        "rootn": _rootn,
        "remainder": remainder,
        "max": _if_finite(max),
        "min": _if_finite(min),
        "step": _if_finite(lambda edge, x: 0 if x < edge else 1),
        "fma": _fma,
        "mad": _if_finite(_fma),
        "mix": _if_finite(lambda x, y, t: x + (y - x) * t, lambda x, y, t: 0 <= t <= 1 and x < 10),
        "clamp": _if_finite(lambda x, low, high: min(max(x, low), high), lambda x, a, b: a <= b),
        "smoothstep": _if_finite(_smoothstep, lambda low, high, x: low < high),
        "fract": (lambda x: np.minimum(x % 1, below_one) if abs(x) != inf else 0, np.floor),
        "modf": (lambda x: math.modf(x)[0], np.trunc),
        "sincos": (np.sin, np.cos),
        "frexp": (lambda x: math.frexp(x)[0], _if_finite(lambda x: math.frexp(x)[1])),
        "lgamma_r": (_total(math.lgamma), _gamma_sign),
        "remquo": (remainder, _quotient(128)),
        "std::remquo": (remainder, _quotient(8)),
        "isnormal": lambda x: isfinite(x) and abs(x) >= np.finfo(kind).tiny,
        "isequal": operator.eq,
        "isnotequal": operator.ne,
        "isgreater": operator.gt,
        "isgreaterequal": operator.ge,
        "isless": operator.lt,
        "islessequal": operator.le,
        "islessgreater": lambda x, y: x < y or x > y,
        "isordered": lambda x, y: not (isnan(x) or isnan(y)),
        "isunordered": lambda x, y: isnan(x) or isnan(y),
        "select": lambda x, y, z: y if x < z else x,
    }


def integers(kind):
    """The references for elements of a numpy integer type. The caller wraps their results."""
    limits = np.iinfo(kind)
    bits = limits.bits

    def saturated(value):
        return min(max(value, limits.min), limits.max)

    def digits(x):
        return f"{x % (1 << bits):0{bits}b}"

    return {
        "abs": lambda x: abs(x) if abs(x) <= limits.max else None,
        "abs_diff": lambda x, y: abs(x - y) if abs(x - y) <= limits.max else None,
        "clz": lambda x: bits - len(digits(x).lstrip("0")),
        "ctz": lambda x: bits - len(digits(x).rstrip("0")),
        "popcount": lambda x: digits(x).count("1"),
        "add_sat": lambda x, y: saturated(x + y),
        "sub_sat": lambda x, y: saturated(x - y),
        "hadd": lambda x, y: (x + y) // 2,
        "rhadd": lambda x, y: (x + y + 1) // 2,
        "max": max,
        "min": min,
        "mul_hi": lambda x, y: x * y >> bits,
        "rotate": lambda x, n: int(digits(x)[n % bits :] + digits(x)[: n % bits], 2),
        "clamp": lambda x, low, high: min(max(x, low), high) if low <= high else None,
        "mad_hi": lambda x, y, z: (x * y >> bits) + z,
        "mad_sat": lambda x, y, z: saturated(x * y + z),
        "bitselect": lambda x, y, mask: x & ~mask | y & mask,
        "mul24": operator.mul,
        "mad24": lambda x, y, z: x * y + z,
        "upsample": lambda high, low: high << 16 | low & 0xFFFF,
        "select": lambda x, y, z: y if z < 0 else x,
    }


def _length(vectors):
    return np.linalg.norm(vectors, axis=-1, keepdims=True)


def _cross(a, b):
    return np.pad(np.cross(a[:, :3], b[:, :3]), [(0, 0), (0, a.shape[1] - 3)])


# These take arrays with a row for each work-item's vector.
WHOLE_VECTORS = {
    "dot": lambda a, b: (a * b).sum(axis=-1, keepdims=True),
    "cross": _cross,
    **dict.fromkeys(["length", "fast_length"], _length),
    **dict.fromkeys(["distance", "fast_distance"], lambda a, b: _length(a - b)),
    **dict.fromkeys(["normalize", "fast_normalize"], lambda a: a / _length(a)),
    "any": lambda a: (a < 0).any(axis=-1, keepdims=True),
    "all": lambda a: (a < 0).all(axis=-1, keepdims=True),
}
