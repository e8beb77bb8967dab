"""The calls that LLVM's code generator adds for the host, on this processor and on the oldest."""

import math
import platform
import subprocess
import sys

import numpy as np
import pytest

import offbin
from offbin.bundler.ir.module import machine
from support.ir import module_text
from support.loading import choose, images

HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16)


@pytest.fixture(params=["this", "oldest"], autouse=True)
def _processor(request, monkeypatch):
    """The first x86-64 has no instruction for `half`, for rounding or for `fma`."""
    if request.param == "oldest":
        name = "x86-64" if platform.machine() == "x86_64" else "generic"
        oldest = (machine.host_processor()[0], name, "")
        monkeypatch.setattr(machine, "host_processor", lambda: oldest)


def mapping(source, result, *lines):
    """A kernel that sets each element of its first buffer to the %y of the second's %x."""
    body = "\n".join(lines)
    return f"""
    declare spir_func i64 @_Z13get_global_idj(i32)
    define spir_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {{
      %i = call spir_func i64 @_Z13get_global_idj(i32 0)
      %from = getelementptr {source}, ptr addrspace(1) %in, i64 %i
      %x = load {source}, ptr addrspace(1) %from
      {body}
      %to = getelementptr {result}, ptr addrspace(1) %out, i64 %i
      store {result} %y, ptr addrspace(1) %to
      ret void
    }}""".replace("\n    ", "\n")


def mapped(values, kind, *kernel):
    out = np.zeros(len(values), kind)
    program = offbin.load(choose(images(mapping(*kernel)), device="host"))
    program.launch(len(values), out.view(f"V{out.itemsize}"), values)
    return out


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all()


def around_ties(ladder, kind):
    """The rising numbers, the ties between them, and the nearest to each tie, with both signs."""
    ties = ((ladder[:-1] + ladder[1:]) / 2).astype(kind)
    near = [np.nextafter(ties, kind(end)) for end in (0, np.inf)]
    values = np.concatenate([ladder[:-1].astype(kind), near[0], ties, near[1]])
    return np.concatenate([values, -values])


@pytest.mark.parametrize(("name", "kind"), [("float", np.float32), ("double", np.float64)])
class TestConversions:
    def test_from_every_half(self, name, kind):
        found = mapped(HALVES, kind, "half", name, f"%y = fpext half %x to {name}")
        with np.errstate(invalid="ignore"):
            assert_same(found, HALVES.astype(kind))

    def test_to_half(self, name, kind):
        values = around_ties(np.append(HALVES[:0x7C00].astype(float), 65536), kind)
        values = np.append(values, np.array([np.nan, np.inf, -np.inf, 1e30, 1e-30], kind))
        found = mapped(values, np.float16, name, "half", f"%y = fptrunc {name} %x to half")
        with np.errstate(over="ignore"):
            assert_same(found, values.astype(np.float16))

    def test_to_bfloat(self, name, kind):
        bits = np.arange(0x80, 0x7F80, dtype=np.uint32)  # Intel's instruction flushes the rest
        values = around_ties(np.append((bits << 16).view(np.float32).astype(float), 2.0**128), kind)
        expected = np.concatenate([bits, bits, bits + (bits & 1), bits + 1])
        found = mapped(values, np.uint16, name, "bfloat", f"%y = fptrunc {name} %x to bfloat")
        np.testing.assert_array_equal(found, np.concatenate([expected, expected | 0x8000]))


def calling(name, *more):
    return [f"%y = call double @llvm.{name}({', '.join(['double %x', *more])})"]


WHOLE = "%n = fptosi double %x to i32"
OPERATIONS = {
    "powi": ([WHOLE, *calling("powi.f64.i32", "i32 %n")], lambda x: x ** int(x)),
    "ldexp": ([WHOLE, *calling("ldexp.f64.i32", "i32 %n")], lambda x: x * 2 ** int(x)),
    "frem": (["%y = frem double %x, 1.25"], lambda x: math.fmod(x, 1.25)),
    "fma": (calling("fma.f64", "double %x", "double %x"), lambda x: x * x + x),
    "floor": (calling("floor.f64"), math.floor),
    "roundeven": (calling("roundeven.f64"), round),
    "exp10": (calling("exp10.f64"), lambda x: 10**x),
    "i128": (
        [
            *("%big = fmul double %x, 1.0e30", "%n = fptosi double %big to i128"),
            *("%d = fptosi double %x to i128", "%q = sdiv i128 %n, %d"),
            "%y = sitofp i128 %q to double",
        ],
        lambda x: x * 1e30 / int(x),
    ),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operations_that_become_calls(name):
    lines, reference = OPERATIONS[name]
    values = [3.5, -2.5, 1.75]
    found = mapped(np.array(values), float, "double", "double", *lines)
    assert found.tolist() == pytest.approx(list(map(reference, values)), rel=1e-14)


def test_a_call_that_nothing_provides_is_an_error():
    atomic = "%y = load atomic i256, ptr addrspace(1) %in seq_cst, align 32"
    with pytest.raises(offbin.UnsupportedError, match="calls __atomic_load, which host does not"):
        offbin.load(choose(images(mapping("i256", "i256", atomic)), device="host"))


def test_a_process_that_has_loaded_nothing_else(tmp_path):
    text = module_text(mapping("double", "double", *OPERATIONS["powi"][0]))
    (path := tmp_path / "k.ll").write_bytes(text)
    command = [sys.executable, "-m", "offbin", "run", path, "--arg=f64[1]", "--arg=f64[]=3.5"]
    assert subprocess.check_output(command, text=True).split() == ["42.875", "3.5"]
