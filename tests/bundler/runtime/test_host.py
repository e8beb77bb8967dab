import numpy as np
import pytest

import offbin
from offbin.bundler.runtime import backends
from offbin.bundler.targets.device import BACKENDS
from support import FIXTURES
from support.conditional import DEVICES
from support.loading import SPECCONST, choose, images, load, output


@pytest.mark.parametrize(("device", "expected"), [("pvc", 1), (DEVICES["h100"], 2), ("dg1", 4)])
def test_choice_for_a_profile_runs_here(device, expected):
    program = offbin.load(choose(images("conditional/chain.O2.bc"), device=device))
    assert (program.device.name, output(program, 1)) == ("host", [expected])


def test_undecided_condition_is_refused():
    unsure = offbin.Device("unsure", "x86_64", lacks=frozenset())
    with pytest.raises(offbin.UsageError, match=r"does not run on unsure: .* not known"):
        offbin.load(choose(images("conditional/nested.O2.bc"), "Nested", unsure))


def test_barrier_is_refused_by_name():
    with pytest.raises(offbin.UnsupportedError, match="Reverse: uses __spirv_ControlBarrier"):
        load(images("load/kernels.O2.bc"), "Reverse")


@pytest.mark.parametrize(
    "name", ["llvm.nvvm.read.ptx.sreg.tid.x", "_Z20__spirv_GroupIAddiii", "getpid", "rand"]
)
def test_unknown_function_is_refused_by_name(name):
    fat = images(f"""
        declare i32 @{name}()
        define spir_kernel void @k(ptr addrspace(1) %out) {{
          %v = call i32 @{name}()
          store i32 %v, ptr addrspace(1) %out
          ret void
        }}""")
    with pytest.raises(offbin.UnsupportedError) as error:
        load(fat)
    assert f"uses {offbin.demangle(name)}, which" in str(error.value)


def test_spirv_needs_its_translator(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(offbin.UsageError, match="is spirv"):
        offbin.load(choose(offbin.open(SPECCONST / "native_0.spv"), device="pvc"))


def test_ir_from_before_the_device_link_is_refused():
    with pytest.raises(offbin.UsageError, match="split it first"):
        offbin.load(offbin.resolve_all(offbin.open(FIXTURES / "sycl/vadd.o"), "host")[0])


@pytest.mark.parametrize("level", ["O0", "O2"])
def test_printf(level, capfd):
    load(images(f"load/kernels.{level}.bc"), "prints").launch(2, 7)
    assert capfd.readouterr().out == "7 is the number\n" * 2


def test_buffer_that_is_less_aligned_than_its_elements():
    fat = images("""
        define spir_kernel void @k(ptr addrspace(1) align 32 %p) {
          %v = load <8 x i32>, ptr addrspace(1) %p, align 32
          %w = add <8 x i32> %v, splat (i32 1)
          store <8 x i32> %w, ptr addrspace(1) %p, align 32
          ret void
        }""")
    data = np.zeros(9, np.int32)
    for part in (data[:8], data[1:]):
        load(fat).launch(1, part)
    assert data.tolist() == [1, *[2] * 7, 1]


def test_opencl_c_built_ins_and_half():
    fat = images("""
        declare spir_func i64 @_Z13get_global_idj(i32)
        declare spir_func half @_Z4exp2Dh(half)
        define spir_kernel void @k(ptr addrspace(1) %out) {
          %i = call spir_func i64 @_Z13get_global_idj(i32 0)
          %x = uitofp i64 %i to half
          %y = call spir_func half @_Z4exp2Dh(half %x)
          %p = getelementptr half, ptr addrspace(1) %out, i64 %i
          store half %y, ptr addrspace(1) %p
          ret void
        }""")
    assert output(load(fat), 4, kind=np.float16) == [1, 2, 4, 8]


def test_each_name_of_a_live_device_has_a_back_end():
    assert tuple(backends._BACKENDS) == BACKENDS


def test_missing_device_and_missing_package(monkeypatch):
    with pytest.raises(offbin.UsageError, match="there is no device host:1; host has host"):
        offbin.Device.named("host:1")

    def missing():
        raise ModuleNotFoundError(name="pyopencl")

    for name in BACKENDS:
        monkeypatch.setitem(backends._BACKENDS, name, missing)
    with pytest.raises(offbin.UnsupportedError, match=r"cannot import pyopencl.*\[opencl\]"):
        offbin.Device.named("opencl:0")
    assert offbin.live_devices() == []


@pytest.mark.parametrize(
    ("kind", "name", "parameter"),
    [
        ("float", "_Z4signf", "float"),  # the user's own
        ("float", "_Z15__spirv_ocl_expi", "i32"),
        ("float", "_Z30__spirv_ConvertSToF_Rfloat_rtzi", "i32"),
        ("i8", "_Z26__spirv_SConvert_Rchar_sati", "i32"),
        ("ptr", "_Z42__spirv_GenericCastToPtrExplicit_ToPrivatePvi", "ptr addrspace(4)"),
    ],
)
def test_function_that_only_resembles_a_provided_one_is_refused(kind, name, parameter):
    fat = images(f"""
        declare {kind} @{name}({parameter})
        define spir_kernel void @k(ptr addrspace(1) %out) {{
          %x = load {parameter}, ptr addrspace(1) %out
          %y = call {kind} @{name}({parameter} %x)
          store {kind} %y, ptr addrspace(1) %out
          ret void
        }}""")
    with pytest.raises(offbin.UnsupportedError, match="host does not provide"):
        load(fat)
