"""The device libraries that the SYCL runtime must link, for what a part leaves undefined."""

from collections.abc import Iterable

from .module.entities import Function, Global

_PREFIX = "__devicelib_"
# The bits of `DeviceLibReqMask`. The bit after each of the last three is for its fp64 library.
_ASSERT, _STRING, _IMF_BF16, _MATH, _COMPLEX, _IMF = 0, 5, 8, 1, 3, 6
_COMPLEX_FUNCTIONS = """
    cimag creal carg cabs cproj cexp clog cpow cpolar csqrt csin ccos ctan casin cacos catan
    csinh ccosh ctanh casinh cacosh catanh clog10 cexp10 __muldc3 __divdc3
"""


def mask(entities: Iterable[Global]) -> int:
    """Return the `DeviceLibReqMask` of a part. It is 0 if the libraries were linked in."""
    found = 0
    for entity in entities:
        if entity.key.startswith(_PREFIX, 1) and isinstance(entity, Function):
            bit = None if entity.is_definition else _library(entity)
            found |= 0 if bit is None else 1 << bit
    return found


def _library(function: Function) -> int | None:
    """Return the bit of the library that has a function, or None if the runtime has no such."""
    name = function.name.removeprefix(_PREFIX)
    has_double = "double" in (function.return_type, *function.parameter_types)
    if name.startswith("Convert"):  # bfloat16, which comes as an image
        return None
    if name.startswith("assert_"):
        return _ASSERT
    if name.startswith("mem") or name in ("rand", "srand"):
        return _STRING
    if name.startswith("imf_"):
        if has_double:
            return _IMF + 1
        return _IMF_BF16 if "bf16" in name or "bfloat16" in name else _IMF
    of_complex = _COMPLEX_FUNCTIONS.split()
    if name in of_complex:
        return _COMPLEX + 1
    if name.removesuffix("f").replace("sc3", "dc3") in of_complex:
        return _COMPLEX
    return _MATH + has_double
