"""Self-registering objects, judged by real host objects, linkers and LLVM's own wrapper."""

import subprocess
from functools import cache
from pathlib import Path

import pytest

import offbin
from support import FIXTURES
from support.toolchains import find, find_linker

SOURCES = FIXTURES / "registering"
INPUTS = {"hip": FIXTURES / "llvm/hip22_targetids.hipfb", "cuda": FIXTURES / "cuda/plain.fatbin"}
HOST_ONLY = ["--cuda-host-only", "--offload-new-driver", "-fgpu-rdc", "-nogpuinc", "-nogpulib"]
HOST_ONLY += ["-fPIC", "-Xclang", "-target-sdk-version=12.0"]
BTI = "-mbranch-protection=standard"
LINKERS = ["bfd", "gold", "lld", "mold"]


def run(*command, **options):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=120, **options
    )
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


def link(output, linker, *inputs):
    flags = [f"--ld-path={find_linker(linker)}", "-Wl,--fatal-warnings"]
    run(find("clang-22"), *flags, *inputs, "-o", output)
    return output


def no_entries(folder, *flags):
    """An object with an empty list of entries, with which a registering object can be linked."""
    source = r"""asm(".section llvm_offload_entries, \"aw\"");"""
    run(find("clang-22"), *flags, "-x", "c", "-c", "-", "-o", folder / "none.o", input=source)
    return folder / "none.o"


def content(path):
    return [(i.kind, i.target, i.payload.read()) for i in offbin.open(path).images]


@pytest.fixture(scope="module", params=INPUTS)
def program(request, tmp_path_factory):
    """The format, the host's objects, and what the program prints with LLVM's wrapper."""
    api, folder = request.param, tmp_path_factory.mktemp(request.param)

    def build():
        clang, objects = find("clang-22"), [folder / "program.o", folder / "runtime.o"]
        run(clang, "-x", api, *HOST_ONLY, "-c", SOURCES / "program.cu", cwd=folder)
        run(clang, f"-DAPI={api}", "-fPIC", "-c", SOURCES / "runtime.c", cwd=folder)
        flags = [f"--kind={api}", "--triple=x86_64-unknown-linux-gnu", "-o", folder / "llvm.bc"]
        run(find("llvm-offload-wrapper-22"), INPUTS[api], *flags)
        run(clang, "-fPIC", "-c", "llvm.bc", cwd=folder)
        return api, objects, run(link(folder / "llvm", "bfd", *objects, folder / "llvm.o"))

    return cache(build)  # inside a test, where a missing tool is a skip


@pytest.mark.parametrize(
    ("linker", "flags"),
    [
        ("bfd", ["-Wl,--gc-sections", "-s"]),
        ("bfd", ["-no-pie"]),
        ("gold", []),
        ("lld", []),
        ("mold", []),
    ],
)
def test_same_registration_as_llvms_wrapper(program, tmp_path, linker, flags):
    api, objects, expected = program()
    offbin.wrap(INPUTS[api], tmp_path / "w.o", format=api)
    app = link(tmp_path / "app", linker, *objects, tmp_path / "w.o", *flags)
    assert "kernel _Z4fillIiEvPT_S0_ " in expected
    assert "variable table table 0 32 1 0" in expected
    assert run(app) == expected
    assert content(app) == content(tmp_path / "w.o") == content(INPUTS[api])


def test_shared_library_registers_its_own_entries(program, tmp_path):
    api, objects, expected = program()
    offbin.wrap(INPUTS[api], tmp_path / "w.o", format=api)
    library = link(tmp_path / "lib.so", "bfd", "-shared", *objects, tmp_path / "w.o")
    app = link(tmp_path / "app", "bfd", tmp_path / "w.o", no_entries(tmp_path), library)
    lines = run(app).splitlines()
    assert [line for line in lines if line.startswith(("kernel", "variable"))] == [
        line for line in expected.splitlines() if line.startswith(("kernel", "variable"))
    ]
    assert lines.count("unregister") == 2


@pytest.mark.parametrize("api", [*INPUTS, "openmp"])
def test_aarch64_object_links(tmp_path, api):
    source = INPUTS.get(api, FIXTURES / "llvm/omp22_x86.elf")
    offbin.wrap(source, tmp_path / "w.o", format=api, host="aarch64")
    objects = [tmp_path / "w.o", no_entries(tmp_path, "--target=aarch64-linux-gnu", BTI)]
    flags = ["-shared", "--fatal-warnings", "-z", "force-bti", "-z", "text"]
    run(find_linker("lld"), *flags, *objects, "-o", tmp_path / "w.so")
    assert content(tmp_path / "w.so") == content(source)
    listing = run(find("llvm-objdump-22"), "-d", "-j", ".text", tmp_path / "w.so")
    for function in listing.split("_reg>:\n")[1:] + listing.split("_unreg>:\n")[1:]:
        assert function.split()[2] in ("bti", "paciasp")


@pytest.mark.parametrize("extracted", [False, True])
def test_openmp_program_runs(tmp_path, extracted):
    clang = find("clang-22")
    flags = ["-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu", "-nogpulib", "-fPIC"]
    sources = [FIXTURES / "llvm/src/omp_main.c", FIXTURES / "llvm/src/omp_sum.c"]
    run(clang, *flags, "-c", *sources, cwd=tmp_path)
    objects = [tmp_path / "omp_main.o", tmp_path / "omp_sum.o"]
    # A kernel's name holds its source file's inode, so the device code is linked afresh.
    run(clang, *flags, *objects, "-o", source := tmp_path / "llvm")
    expected = content(source)
    if extracted:
        offbin.extract(offbin.open(source).images, source := tmp_path / "images")
    offbin.wrap(source, tmp_path / "w.o", format="openmp", host_objects=objects * extracted)
    lib = Path(clang).resolve().parents[1] / "lib"
    libraries = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-lomptarget", "-lomp"]
    for linker in ("bfd", "lld"):
        app = link(tmp_path / "app", linker, *objects, tmp_path / "w.o", *libraries)
        assert run(app, env={"OMP_TARGET_OFFLOAD": "mandatory"}) == "42 45\n"
        assert content(app) == content(tmp_path / "w.o") == expected


HIP = ["-x", "hip", "-nogpuinc", "-nogpulib", "-fPIC", "--offload-arch=gfx942", "-O1"]
CUDA_HOST = ["-x", "cuda", "-w", "--cuda-host-only", "-nogpuinc", "-nogpulib", "-fPIC"]
CUDA_HOST += ["-Xclang", "-target-sdk-version=12.0"]


def compiled(output, *flags, source="names.cu"):
    run(find("clang-22"), *flags, SOURCES / source, "-o", output)
    return output


def code_object(folder, *flags):
    ir = compiled(folder / "d.ll", *HIP, *flags, "--cuda-device-only", "-S", "-emit-llvm")
    target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nogpulib"]
    run(find("clang-22"), *target, ir, "-o", folder / "d.co")
    return folder / "d.co"


@pytest.mark.parametrize(
    "flags",
    ["", "-fuse-cuid=none", "-fgpu-rdc -cuid=a", "--offload-new-driver -fgpu-rdc -cuid=a"],
)
def test_each_kind_of_hip_host_gets_its_kernels_registered(tmp_path, flags):
    host = compiled(tmp_path / "h.o", *HIP, *flags.split(), "--cuda-host-only", "-c")
    runtime = compiled(tmp_path / "r.o", "-DAPI=hip", "-fPIC", "-c", source="runtime.c")
    code = code_object(tmp_path, *flags.split())
    offbin.wrap(code, tmp_path / "w.o", format="hip", host_objects=[host, runtime])
    (image,) = offbin.open(code).images
    for linker in LINKERS:
        app = link(tmp_path / "app", linker, host, runtime, tmp_path / "w.o", "-Wl,--gc-sections")
        first, *lines = run(app).splitlines()
        assert first == "container 48495046 1 5f5f434c 1"
        registered = [line.split()[1] for line in lines if line.startswith("kernel")]
        assert sorted(registered) == sorted(image.kernels)
    library = link(tmp_path / "lib.so", "bfd", "-shared", host, runtime, tmp_path / "w.o")
    assert "__hip_fatbin" not in run(find("llvm-nm-22"), "-D", library)
    assert content(library) == content(tmp_path / "w.o") == content(code)


@pytest.mark.parametrize("linker", LINKERS)
def test_link_fails_where_nothing_lists_the_kernels(tmp_path, linker):
    host = compiled(tmp_path / "h.o", *HIP, "--cuda-host-only", "-c")
    offbin.wrap(INPUTS["hip"], tmp_path / "w.o", format="hip")
    with pytest.raises(AssertionError, match="else_give_wrap_the_host_objects"):
        link(tmp_path / "lib.so", linker, "-shared", host, tmp_path / "w.o")


def test_static_kernel_of_another_compile_is_refused(tmp_path):
    host = compiled(tmp_path / "h.o", *HIP, "-fgpu-rdc", "-cuid=a", "--cuda-host-only", "-c")
    code = code_object(tmp_path, "-fgpu-rdc", "-cuid=b")
    with pytest.raises(offbin.UsageError, match="no image holds it under its name"):
        offbin.wrap(code, tmp_path / "w.o", format="hip", host_objects=host)


def test_cuda_host_that_lists_no_kernels_is_refused(tmp_path):
    host = compiled(tmp_path / "h.o", *CUDA_HOST, "-c", source="program.cu")
    with pytest.raises(offbin.UsageError, match="does not list its kernels for cuda"):
        offbin.wrap(INPUTS["cuda"], tmp_path / "w.o", format="cuda", host_objects=host)


def test_host_of_clang_14_gets_its_kernel_registered(tmp_path):
    host, source = FIXTURES / "llvm/hip14_rdc.o", tmp_path / "scale.hip"
    source.write_text("__attribute__((global)) void scale(float *p) { *p *= 2; }")
    flags = [*HIP, "--cuda-device-only", "--no-gpu-bundle-output", "-c"]
    code = compiled(tmp_path / "d.co", *flags, source=source)
    offbin.wrap(code, tmp_path / "w.o", format="hip", host_objects=host)
    (main := tmp_path / "main.c").write_text("int main(void) {}")
    inputs = ["-no-pie", "-DAPI=hip", main, SOURCES / "runtime.c", host, tmp_path / "w.o"]
    assert "kernel _Z5scalePf _Z5scalePf -1 1\n" in run(link(tmp_path / "app", "bfd", *inputs))
