"""Each built-in, as icpx compiled it, against a reference. test_backends.py runs it elsewhere."""

import itertools
import re

import numpy as np
import pytest

from support import references
from support.loading import EMITS, LOAD, images, load, output

SOURCE = (LOAD / "builtins.cpp").read_text()
KERNELS = re.findall(r"^KERNEL\((\w+),", SOURCE, re.MULTILINE)
# The last place may be off by this many units: OpenCL's widest limit, that of pow and erf.
ULPS = 16
EXACT = """
    ceil floor trunc rint nearbyint round fabs copysign fmax fmin max min maxmag minmag nextafter
    logb ilogb ldexp scalbn frexp modf fmod remainder remquo sign step clamp select
"""
# These subtract nearly equal numbers, so their error goes by the size of the operands.
CANCELLING = ("mad", "mix", "smoothstep", "lgamma", "lgamma_r", "dot", "cross")
ORDINARY = [0.3, 0.75, -0.6, 1.7, -2.5, 2.5, 3, -4, 7.3, -5.2, 1, 0.011]
SPECIAL = [0.0, -0.0, -1, 0.5, np.inf, -np.inf, np.nan, 1000.5, 60000, 3e-7]


def rows_of(template):
    body = re.search(rf"void {template}\(.*?\n}}", SOURCE, re.DOTALL)[0]
    return re.findall(r"ROW\((.*)\);", body)


def operands(template, kind, model):
    """Every pair of some values as a and b, with a small c. The fast model has no infinities."""
    if kind.kind == "f":
        values = ORDINARY + SPECIAL * (model == "precise" and template.endswith(("maths", "cmath")))
        thirds = [2.5, 0.25, -3, 1, 5, -2, 0.5]
    else:
        top = 2**23 - 1 if template == "integers24" else np.iinfo(kind).max
        values = [0, 1, 2, 7, 100, top // 3, top - 1, top]
        values += [~value for value in values] * (kind.kind == "i")
        thirds = [*values, 5]
    triples = zip(itertools.product(values, values), itertools.cycle(thirds), strict=False)
    return np.array([(a, b, c) for (a, b), c in triples], kind).T


def run(name, model, rows):
    """Return the operands and the results, each by row, work-item and element."""
    template, code, width = re.fullmatch(r"(\w+)_([fiu]\d)(?:x(\d+))?", name).groups()
    kind, width = np.dtype(code), int(width or 1)
    values = operands(template, kind, model)
    items, padded = values.shape[1] // width, width + (width == 3)
    given = np.zeros((3, items, padded), kind)
    given[..., :width] = values[:, : items * width].reshape(3, items, width)
    results = np.zeros((rows, items, padded), kind)
    program = load(images(f"load/builtins.{model}.bc", emit=EMITS[-1]), name)
    program.launch(items, results, given)
    return given[..., :width], results[..., :width]


def expectations(rows, given):
    """Yield each row's function and its expected results, with None where it is undefined."""
    kind, second = given.dtype.type, None
    is_float = given.dtype.kind == "f"
    table = references.floats(kind) if is_float else references.integers(kind)
    a, b, c = given.astype(float if is_float else object)
    named = {"a": a, "b": b, "c": c, "k": c.astype(int) if is_float else c}
    for row in rows:
        if second:
            yield second
            second = None
            continue
        spelled, arguments = re.search(r"((?:sycl|std)::[\w:]+|__builtin_\w+)\((.*)", row).groups()
        name = spelled.rpartition(":")[2]
        arguments = arguments.replace("int(c)", "k")
        taken = [named[letter] for letter in dict.fromkeys(re.findall(r"\b[abck]\b", arguments))]
        if name in references.WHOLE_VECTORS:
            yield name, np.broadcast_to(references.WHOLE_VECTORS[name](*taken), a.shape)
            continue
        found = table.get(spelled, table[name])
        first, *rest = (
            (name, np.frompyfunc(reference, len(taken), 1)(*taken))
            for reference in (found if isinstance(found, tuple) else [found])
        )
        second = rest and rest[0]
        yield first


def agree(name, found, expected, ulps):
    defined = np.not_equal(expected, None)
    expected = np.where(defined, expected, 0)
    if found.dtype.kind != "f":
        return ~defined | ((expected - found.astype(object)) % (1 << found.itemsize * 8) == 0)
    limits = np.finfo(found.dtype)
    relative = 0 if name in EXACT.split() else ulps * float(limits.eps)
    absolute = relative * (8 if name in CANCELLING or ulps > ULPS else float(limits.tiny))
    rounded = expected.astype(float).astype(found.dtype).astype(float)
    return ~defined | np.isclose(found.astype(float), rounded, relative, absolute, equal_nan=True)


@pytest.mark.parametrize("model", ["fast", "precise"])
@pytest.mark.parametrize(
    "name", [name for name in KERNELS if not name.startswith(("conversions", "atomics"))]
)
def test_function_agrees_with_its_reference(name, model):
    rows = rows_of(name.rpartition("_")[0])
    given, results = run(name, model, len(rows))
    ulps = 8192 if name.startswith(("approximate", "fast")) else ULPS
    wrong = []
    with np.errstate(all="ignore"):
        for row, found, (function, expected) in zip(
            rows, results, expectations(rows, given), strict=True
        ):
            for place in map(tuple, np.argwhere(~agree(function, found, expected, ulps))[:2]):
                inputs = [each[place].item() for each in given]
                wrong.append(
                    f"{function}, {row} of {inputs}: {found[place]}, not {expected[place]}"
                )
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("model", ["fast", "precise"])
def test_conversions_of_vectors(model):
    (a, b, _), results = run("conversions_f4x4", model, len(rows_of("conversions")))
    rounded = [np.rint(a), np.trunc(a), np.ceil(a), np.floor(a), np.trunc(a * a)]
    others = [a.astype(np.float16), a * np.nan, np.copysign(a, b)]
    np.testing.assert_array_equal(results, rounded + others)


@pytest.mark.parametrize("name", [name for name in KERNELS if name.startswith("atomics")])
def test_atomic_operations(name):
    (a, b, c), results = run(name, "precise", len(rows_of("atomics")))
    expected = [a + b, a - b, np.minimum(a, b), np.maximum(a, b), b, b, a, np.where(a == b, c, a)]
    expected += [] if a.dtype.kind == "f" else [a & b, a | b, a ^ b]
    np.testing.assert_array_equal(results[: len(expected)], expected)


def test_remainder_of_a_large_quotient():
    fat = images("""
        define spir_kernel void @k(ptr addrspace(1) %out, float %x) {
          %r = frem reassoc nsz arcp contract afn float %x, 7.0
          store float %r, ptr addrspace(1) %out
          ret void
        }""")
    assert output(load(fat), 1, 2.0**40, kind=np.float32) == [2**40 % 7]


def test_users_function_may_have_a_name_of_the_maths_library():
    fat = images("""
        declare spir_func float @_Z15__spirv_ocl_expf(float)
        define internal spir_func float @expf(float %x) {
          %y = fadd float %x, 5.0
          ret float %y
        }
        define spir_kernel void @k(ptr addrspace(1) %out, float %x) {
          %one = call spir_func float @_Z15__spirv_ocl_expf(float %x)
          %six = call spir_func float @expf(float %one)
          store float %six, ptr addrspace(1) %out
          ret void
        }""")
    assert output(load(fat), 1, 0.0, kind=np.float32) == [6]
