"""Resources, parameters and source lines, judged by what the compilers and their tools report."""

import re
import subprocess

import pytest

import offbin
from offbin.bundler.reports.resources import kernel_details, resources
from support import FIXTURES
from support import resource_judges as judges
from support.toolchains import Toolchain, find

SOURCE = FIXTURES / "resources/usage.cu"
HIP = [
    "-x",
    "hip",
    "-nogpulib",
    "-nogpuinc",
    "--cuda-device-only",
    "--no-gpu-bundle-output",
    "-O2",
    "-g",
]
INDEXING = [("data", "float*", 8, 0), ("at", "int", 4, 8), ("pair", "Pair", 16, 16)]
CALLS = """
__device__ __noinline__ int deep(int at) { volatile int table[20]; return table[at] = table[1]; }
__global__ void direct(int *data) { data[0] = deep(data[1]); }
__global__ void indirect(int *data, int (*call)(int)) { data[0] = call(data[1]); }
"""


def build(compiler, *arguments):
    command = [find(compiler), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=120).stderr


def details(path, kernel):
    (image,) = offbin.open(path).images
    (found,) = kernel_details(image, kernel)
    return found


@pytest.mark.parametrize("gpu", ["sm_80", "sm_90", "sm_100"])
def test_cubins_spill_where_ptxas_says_so(tmp_path, gpu):
    cubin = tmp_path / "usage.cubin"
    log = build("nvcc", "-cubin", f"-arch={gpu}", "-Xptxas=-v", SOURCE, "-o", cubin)
    said = re.findall(r"for (\w+)\n\s+(\d+) bytes stack frame, (\d+) bytes spill stores", log)
    images = offbin.open(cubin).images
    ours = {one.kernel: one.resources for one in resources(images)}
    assert {name: (one.stack_bytes, one.spills) for name, one in ours.items()} == {
        name: (int(frame), int(stores) > 0) for name, frame, stores in said
    }
    assert ours["_Z8spillingPfi"].spills
    assert ours["_Z8indexingPfi4Pair"].stack_bytes >= 400  # a frame, and yet no spill
    cuobjdump = next(Toolchain("cuobjdump").prefix.glob("**/bin/cuobjdump"))
    assert judges.ours(images, judges.CUDA_FIELDS) == judges.by_cuobjdump(cuobjdump, cubin)


@pytest.mark.parametrize(("inlining", "spills"), [("noinline", None), ("always_inline", True)])
def test_an_amd_kernel_whose_callee_spills_is_not_said_to_have_none(tmp_path, inlining, spills):
    (tmp_path / "k.hip").write_text(f"""
    static __attribute__((device, {inlining})) void work(float *p) {{
      float v[80];
      p += __builtin_amdgcn_workitem_id_x();
      _Pragma("unroll") for (int i = 0; i < 80; i++) v[i] = p[99 * i];
      for (int n = 0; n < p[0]; n++)
        _Pragma("unroll") for (int i = 0; i < 80; i++) v[i] = v[i] * v[(i + 7) % 80] + n;
      _Pragma("unroll") for (int i = 0; i < 80; i++) p[99 * i] = v[i];
    }}
    __attribute__((global)) void heavy(float *p) {{ work(p); }}
    __attribute__((global)) void clean(float *p) {{ *p = 1; }}
    """)
    build("clang-22", *HIP, "--offload-arch=gfx906", tmp_path / "k.hip", "-o", tmp_path / "k.o")
    found = [details(tmp_path / "k.o", name).build.resources for name in ("heavy", "clean")]
    assert [one.spills for one in found] == [spills, False]


def test_the_spills_of_a_called_function_count_after_the_device_link(tmp_path):
    (tmp_path / "k.cu").write_text("""
    __device__ __noinline__ void work(float *p) {
      float v[48];
      for (int i = 0; i < 48; i++) v[i] = p[1024 * i];
      for (int n = 0; n < p[0]; n++)
        for (int i = 0; i < 48; i++) v[i] = v[i] * v[(i + 7) % 48] + n;
      for (int i = 0; i < 48; i++) p[1024 * i] = v[i];
    }
    __device__ __noinline__ void light(float *p) { *p = 1; }
    __device__ void (*pointer)(float *) = work;
    __global__ void direct(float *p) { work(p); }
    __global__ void indirect(float *p) { pointer(p); }
    __global__ void clean(float *p) { light(p); }
    """)
    unlinked, linked = tmp_path / "unlinked.cubin", tmp_path / "linked.cubin"
    options = ["-cubin", "-arch=sm_80"]
    build("nvcc", *options, "-rdc=true", "-maxrregcount=32", tmp_path / "k.cu", "-o", unlinked)
    build("nvcc", *options, "-dlink", unlinked, "-o", linked)
    for path in (unlinked, linked):
        found = [details(path, name).build.resources for name in ("direct", "indirect", "clean")]
        assert [one.spills for one in found] == [True, True, False]


def test_the_device_link_settles_the_stack_and_keeps_the_marks_of_spills(tmp_path):
    part, linked = tmp_path / "part.cubin", tmp_path / "linked.cubin"
    (source := tmp_path / "calls.cu").write_text(f'#include "{SOURCE}"\n{CALLS}')
    build("nvcc", "-cubin", "-rdc=true", "-arch=sm_90", source, "-o", part)
    build("nvcc", "-dlink", "-cubin", "-arch=sm_90", part, "-o", linked)
    before, after = (details(path, "spilling").build.resources for path in (part, linked))
    assert after.stack_bytes == before.stack_bytes > 0
    assert details(part, "direct").build.resources.stack_bytes is None
    assert details(part, "indirect").build.resources.stack_bytes is None
    assert details(linked, "direct").build.resources.stack_bytes >= 80
    assert after.spill_instructions == before.spill_instructions > 0


def test_nvcc_debug_information_names_the_parameters(tmp_path):
    build("nvcc", "-cubin", "-G", "-arch=sm_80", SOURCE, "-o", tmp_path / "usage.cubin")
    found = details(tmp_path / "usage.cubin", "indexing")
    assert (found.parameters, found.location) == (INDEXING, (str(SOURCE), 25))


def test_ptx_states_bounds_shared_memory_and_lines(tmp_path):
    build("nvcc", "-ptx", "-lineinfo", "-arch=sm_90", SOURCE, "-o", ptx := tmp_path / "usage.ptx")
    bounded = details(ptx, "spilling")
    assert bounded.location == (str(SOURCE), 13)
    stated = bounded.build.resources
    assert (stated.max_threads, stated.min_blocks, stated.spills) == (1024, 2, None)
    assert details(ptx, "sharing").build.resources.shared_bytes == 1024


@pytest.mark.parametrize("options", [["gfx906"], ["gfx1100", "-gdwarf-4"], ["gfx942", "-c"]])
def test_amd_code_objects_agree_with_readelf(tmp_path, options):
    code = tmp_path / "usage.hsaco"
    build("clang-22", *HIP, f"--offload-arch={options[0]}", *options[1:], SOURCE, "-o", code)
    ours = judges.ours(offbin.open(code).images, judges.AMD_FIELDS)
    assert len(ours) == 3
    assert ours == judges.by_readelf(find("llvm-readelf-22"), [code])
    found = details(code, "indexing")
    assert found.parameters == INDEXING
    assert found.location.file.endswith("usage.cu")  # before DWARF 5, the path may be relative
    assert 25 <= found.location.line <= 27


def test_amd_bitcode_states_bounds_shared_memory_and_names(tmp_path):
    code = tmp_path / "usage.bc"
    build("clang-22", *HIP, "--offload-arch=gfx906", "-c", "-emit-llvm", SOURCE, "-o", code)
    stated = details(code, "sharing").build.resources
    assert (stated.shared_bytes, stated.max_threads, stated.registers) == (1024, 1024, None)
    found = details(code, "indexing")
    assert [one[:3] for one in found.parameters] == [one[:3] for one in INDEXING]
    assert found.location == (str(SOURCE), 25)


@pytest.mark.parametrize("form", ["spirv", "llvmir"])
def test_sycl_ir_states_sizes_local_memory_and_names(dpcpp, tmp_path, form):
    source, code = FIXTURES / "resources/usage.cpp", tmp_path / "usage"
    options = ["-fsycl", "-g", "-O2", "-fsycl-device-only", f"-fsycl-device-obj={form}"]
    dpcpp.run("icpx", *options, source, "-o", code)
    found = details(code, "Sharing")
    stated = found.build.resources
    assert (stated.required_threads, stated.sub_group_size) == ((64, 1, 1), 16)
    assert stated.shared_bytes == 1024
    assert [(one.name, one.size) for one in found.parameters] == [("_arg_data", 8), ("_arg_at", 4)]
    assert found.location.file.endswith("usage.cpp")
    assert 4 <= found.location.line <= 12
