"""The integer built-ins, for one element. Most have a signed `s_` and an unsigned `u_` form."""

from collections.abc import Callable
from functools import partial

from .expressions import Value, choose, intrinsic

Formula = Callable[..., Value]


def _count_zeros(name: str, x: Value) -> Value:
    return intrinsic(name, x, Value(x.body, "i1", "false"))  # so that it is defined for 0 too


def bitselect(x: Value, y: Value, mask: Value) -> Value:
    """Return the bits of `y` where the mask's are set, and else those of `x`, for floats too."""
    first, second = x.as_integer(), y.as_integer()
    return (first ^ ((first ^ second) & mask.as_integer())).cast("bitcast", x.type)


def _with_sign(sign: str) -> dict[tuple[str, int], Formula]:
    """Return the formulas of the signed (`s`) or the unsigned (`u`) forms."""
    least, most = partial(intrinsic, f"{sign}min"), partial(intrinsic, f"{sign}max")

    def wide(x: Value) -> Value:
        """Extend to twice the bits, which hold any product plus a third operand."""
        return x.to(f"i{x.bits * 2}", signed=sign == "s")

    def mul_hi(x: Value, y: Value) -> Value:
        return (wide(x) * wide(y) >> x.bits).to(x.type)

    def mad_sat(x: Value, y: Value, z: Value) -> Value:
        low = -(1 << x.bits - 1) if sign == "s" else 0
        return least(most(wide(x) * wide(y) + wide(z), low), low + (1 << x.bits) - 1).to(x.type)

    formulas: dict[tuple[str, int], Formula] = {
        ("abs", 1): lambda x: choose(x < 0, 0 - x, x) if sign == "s" else x,
        ("abs_diff", 2): lambda x, y: most(x, y) - least(x, y),
        ("add_sat", 2): partial(intrinsic, f"{sign}add.sat"),
        ("sub_sat", 2): partial(intrinsic, f"{sign}sub.sat"),
        ("hadd", 2): lambda x, y: (wide(x) + wide(y) >> 1).to(x.type),
        ("rhadd", 2): lambda x, y: (wide(x) + wide(y) + 1 >> 1).to(x.type),
        ("min", 2): least,
        ("max", 2): most,
        ("clamp", 3): lambda x, low, high: least(most(x, low), high),
        ("mul_hi", 2): mul_hi,
        ("mad_hi", 3): lambda x, y, z: mul_hi(x, y) + z,
        ("mad_sat", 3): mad_sat,
        ("mul24", 2): lambda x, y: x * y,
        ("mad24", 3): lambda x, y, z: x * y + z,
        ("upsample", 2): lambda high, low: wide(high) << low.bits | low.to(wide(low).type, False),
    }
    return {(f"{sign}_{name}", count): formula for (name, count), formula in formulas.items()}


# By name and number of operands.
FORMULAS: dict[tuple[str, int], Formula] = {
    **_with_sign("s"),
    **_with_sign("u"),
    ("clz", 1): partial(_count_zeros, "ctlz"),
    ("ctz", 1): partial(_count_zeros, "cttz"),
    ("popcount", 1): partial(intrinsic, "ctpop"),
    ("rotate", 2): lambda x, count: intrinsic("fshl", x, x, count),
}
