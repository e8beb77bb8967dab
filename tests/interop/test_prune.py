"""Pruned archives, objects, wheels and OpenMP programs, judged by the tools that use them."""

import dataclasses
import shutil
import subprocess
import sys
import zipfile
from base64 import urlsafe_b64encode
from hashlib import sha256
from pathlib import Path

import pytest

import offbin
from offbin.bundler.editing.apply import apply
from offbin.bundler.model.changes import Changes
from support import FIXTURES
from support.toolchains import find, find_linker

LIBRARY = FIXTURES / "cuda/two_tus.so"
OPENMP = ["-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu", "-nogpulib", "-fPIC"]
OPENMP_SOURCES = [FIXTURES / "llvm/src/omp_main.c", FIXTURES / "llvm/src/omp_sum.c"]
MANDATORY = {"OMP_TARGET_OFFLOAD": "mandatory"}


def run(*command, **options):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=120, **options
    )
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


@pytest.mark.parametrize(
    ("tool", "env"), [("ar", None), ("llvm-ar-22", None), ("llvm-ar-22", {"SYM64_THRESHOLD": "1"})]
)
def test_the_symbol_index_is_what_ar_would_write(tool, env, tmp_path):
    run(find("ar"), "x", FIXTURES / "cuda/two_tus.a", cwd=tmp_path)
    (tmp_path / "odd.txt").write_text("odd")
    (tmp_path / "axpy.o").rename(tmp_path / "a_member_with_a_long_name.o")
    names = ["a_member_with_a_long_name.o", "odd.txt", "t_scale.o"]
    run(find(tool), "rcsD", "in.a", *names, cwd=tmp_path, env=env)
    offbin.prune(tmp_path / "in.a", "sm_90", tmp_path / "out.a")
    run(find(tool), "x", "out.a", cwd=tmp_path)
    run(find(tool), "rcsD", "again.a", *names, cwd=tmp_path, env=env)
    assert (tmp_path / "out.a").read_bytes() == (tmp_path / "again.a").read_bytes()
    assert (tmp_path / "out.a").stat().st_size < (tmp_path / "in.a").stat().st_size


def test_a_bsd_archive_is_refused(tmp_path):
    run(find("llvm-ar-22"), "--format=bsd", "rcs", tmp_path / "in.a", FIXTURES / "cuda/axpy.o")
    with pytest.raises(offbin.UnsupportedError, match="BSD archives"):
        offbin.prune(tmp_path / "in.a", "sm_90", dry_run=True)


def test_pip_installs_a_pruned_wheel(tmp_path):
    wheel, info = tmp_path / "p-1-py3-none-any.whl", "p-1.dist-info"
    members = {
        "p/lib.so": LIBRARY.read_bytes(),
        f"{info}/METADATA": b"Metadata-Version: 2.1\nName: p\nVersion: 1\n",
        f"{info}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }

    def row(name, data):
        digest = urlsafe_b64encode(sha256(data).digest()).decode().rstrip("=")
        return f"{name},sha256={digest},{len(data)}"

    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in members.items():
            file.writestr(name, data)
        rows = [*map(row, members, members.values()), f"{info}/RECORD,,"]
        file.writestr(f"{info}/RECORD", "\n".join(rows))
    offbin.prune(wheel, "sm_90", in_place=True)
    offbin.prune(LIBRARY, "sm_90", tmp_path / "alone.so")
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target", site, wheel)
    installed = (site / "p/lib.so").read_bytes()
    assert installed == (tmp_path / "alone.so").read_bytes()
    assert row("p/lib.so", installed) in (site / info / "RECORD").read_text()


def test_clang_links_the_device_code_of_a_pruned_object(tmp_path):
    offbin.prune(FIXTURES / "llvm/hip22_rdc.o", "gfx906", tmp_path / "k.o")
    listed = run(find("clang-offload-bundler-22"), "--list", "--type=o", f"--input={tmp_path}/k.o")
    assert sorted(line.split("-")[0] for line in listed.split()) == ["hip", "host"]
    flags = ["--hip-link", "-fgpu-rdc", "--no-offload-new-driver", "--offload-arch=gfx906"]
    flags += ["-nogpulib", "-no-hip-rt", "-r"]
    run(find("clang++-22"), *flags, "k.o", "-o", "linked.o", cwd=tmp_path)
    (linked,) = (i for i in offbin.open(tmp_path / "linked.o").images if i.code == "elf")
    assert set(linked.kernels) == set(offbin.open(tmp_path / "k.o").images[0].kernels)


@pytest.fixture(scope="module")
def openmp(tmp_path_factory):
    return tmp_path_factory.mktemp("openmp")


def openmp_program(folder):
    """With the objects that it was linked from."""
    objects = [folder / "omp_main.o", folder / "omp_sum.o"]
    if not (folder / "app").exists():
        run(find("clang-22"), *OPENMP, "-c", *OPENMP_SOURCES, cwd=folder)
        lib = Path(find("clang-22")).resolve().parents[1] / "lib"
        run(find("clang-22"), *OPENMP, *objects, f"-Wl,-rpath,{lib}", "-o", folder / "app")
    return folder / "app", objects


@pytest.mark.parametrize("pin", [False, True])
@pytest.mark.parametrize(("linker", "flag"), [("bfd", "-no-pie"), ("lld", "-pie")])
def test_a_pruned_openmp_program_runs(openmp, tmp_path, linker, flag, pin):
    app, objects = openmp_program(openmp)
    (own,) = offbin.open(app).images
    gpu = dataclasses.replace(own, target="gfx90a", triple="amdgcn-amd-amdhsa")
    images = [gpu, own]
    offbin.wrap(images, tmp_path / "w.o", format="openmp")
    lib = Path(find("clang-22")).resolve().parents[1] / "lib"
    flags = [f"--ld-path={find_linker(linker)}", flag, f"-L{lib}", f"-Wl,-rpath,{lib}"]
    both = tmp_path / "both"
    run(find("clang-22"), *flags, *objects, tmp_path / "w.o", "-lomptarget", "-lomp", "-o", both)
    assert offbin.prune(both, "x86_64", in_place=True, pin=pin).files[0].removed == 1
    assert run(both, env=MANDATORY) == "42 45\n"


def test_an_openmp_program_runs_with_a_larger_image_and_with_none(openmp, tmp_path):
    app = shutil.copy(openmp_program(openmp)[0], tmp_path)

    def grow(fat):
        payload = offbin.Payload(fat.images[0].payload.read() + bytes(50_000))
        return Changes({0: dataclasses.replace(fat.images[0], payload=payload)})

    apply(app, grow, in_place=True)
    assert run(app, env=MANDATORY) == "42 45\n"
    offbin.prune(app, "sm_90", in_place=True, allow_empty=True)
    assert run(app, env={}) == "42 45\n"  # on the host


def test_a_sycl_program_with_text_relocations_is_pruned(dpcpp, tmp_path):
    app, targets = tmp_path / "app", "-fsycl-targets=spir64_x86_64,spir64"
    flags = ["-fsycl", targets, "-O1", "-fPIE", "-c", "-o", tmp_path / "vadd.o"]
    dpcpp.run("icpx", *flags, FIXTURES / "sycl/src/vadd.cpp")
    dpcpp.run("icpx", "-fsycl", targets, "-pie", tmp_path / "vadd.o", "-o", app)
    assert "TEXTREL" in run(find("readelf"), "-d", app)
    assert offbin.prune(app, "x86_64", in_place=True, drop_ir=True).files[0].removed
    assert dpcpp.run(app).stdout == "vadd 42 84\n"
