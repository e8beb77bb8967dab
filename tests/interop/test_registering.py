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
    lines = run(link(tmp_path / "app", "bfd", tmp_path / "w.o", library)).splitlines()
    assert [line for line in lines if line.startswith(("kernel", "variable"))] == [
        line for line in expected.splitlines() if line.startswith(("kernel", "variable"))
    ]
    assert lines.count("unregister") == 2


@pytest.mark.parametrize("api", [*INPUTS, "openmp"])
def test_aarch64_object_links(tmp_path, api):
    source = INPUTS.get(api, FIXTURES / "llvm/omp22_x86.elf")
    offbin.wrap(source, tmp_path / "w.o", format=api, host="aarch64")
    flags = ["-shared", "--fatal-warnings", "-z", "force-bti", "-z", "text"]
    run(find_linker("lld"), *flags, tmp_path / "w.o", "-o", tmp_path / "w.so")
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
    offbin.wrap(source, tmp_path / "w.o", format="openmp")
    lib = Path(clang).resolve().parents[1] / "lib"
    libraries = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-lomptarget", "-lomp"]
    for linker in ("bfd", "lld"):
        app = link(tmp_path / "app", linker, *objects, tmp_path / "w.o", *libraries)
        assert run(app, env={"OMP_TARGET_OFFLOAD": "mandatory"}) == "42 45\n"
        assert content(app) == content(tmp_path / "w.o") == expected
