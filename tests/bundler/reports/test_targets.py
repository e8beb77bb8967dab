import shutil
from dataclasses import replace

import pytest

import offbin
from offbin.bundler.targets.releases import cuda_of_ptx
from support import FIXTURES
from support.command import run, run_on_terminal


def cells(*names):
    """The command's cell and needs by library and target."""
    result = run("targets", *(FIXTURES / name for name in names))
    assert result.status == 0
    return {
        (file.rpartition("/")[2], target): (cell, needs)
        for file, target, cell, needs in result.rows
    }


def row(name, *others):
    file = name.rpartition("/")[2]
    return {key[1]: cell for key, (cell, _) in cells(name, *others).items() if key[0] == file}


def test_native_ir_and_partial_coverage():
    expected = {"sm_75": "75%", "sm_80": "25%", "sm_90": "mixed", "newer": "IR"}
    assert row("cuda/two_tus.so") == expected


def test_a_library_is_judged_for_the_targets_of_the_others():
    assert row("cuda/axpy_sm80.cubin", "cuda/plain.fatbin") == {
        "sm_75": "-",
        "sm_80": "native",
        "sm_90": "-",
        "newer": "-",
    }
    assert row("cuda/axpy_sm80.ptx", "cuda/plain.fatbin")["sm_90"] == "IR"


def test_suffixes_are_no_columns_and_serve_no_newer_gpu():
    assert row("cuda/suffixes.fatbin") == {
        "sm_90": "native",
        "sm_100": "native",
        "sm_120": "native",
        "newer": "-",
    }


def test_amd_features_and_generic_code():
    others = "llvm/hip22_targetids.hipfb"
    assert row(others, "llvm/hip22.o")["gfx1100"] == "native"
    assert row(others, "llvm/hip22.o")["gfx906"] == "-"
    assert row("llvm/hip22.o", others)["gfx90a:xnack+"] == "-"


def test_intel_members_and_spirv():
    assert row("sycl/libshift.aotgpu2.so", "sycl/vadd.aotcpu") == {
        "tgllp": "native",
        "dg1": "native",
        "spir64": "-",
        "spir64_gen": "IR",
        "spir64_x86_64": "-",
    }
    assert row("sycl/vadd.aotcpu", "sycl/vadd.aotgpu") == {
        "tgllp": "IR",
        "spir64": "IR",
        "spir64_x86_64": "native",
    }


def test_only_the_vendors_of_a_library_are_its_columns():
    assert row("llvm/hip22.o", "cuda/plain.fatbin") == {"gfx906": "native", "gfx1100": "native"}


@pytest.mark.parametrize(
    ("name", "needs"),
    [
        ("cuda/plain.fatbin", "CUDA 13.0"),
        ("cuda/abi7_sm70.cubin", "CUDA 12.0"),
        ("llvm/hip22.o", "ROCm 6.3"),
        ("llvm/hip22_ccob3.hipfb", "ROCm 7.0"),
        ("llvm/hip19_ccob2.o", "ROCm 6.2"),
        ("llvm/hip14.o", "ROCm 4.1"),
        ("sycl/vadd.exe", "DPC++ 2025.0"),
        ("sycl/features.zstd", "DPC++ 2025.1"),
        ("llvm/omp22_x86.elf", "-"),
    ],
)
def test_oldest_runtime(name, needs):
    assert {found for cell, found in cells(name).values() if cell != "-"} == {needs}


def test_ptx_counts_only_where_it_is_loaded(tmp_path):
    ptx = (FIXTURES / "cuda/axpy_sm80.ptx").read_text().replace(".version 9.0", ".version 9.2")
    (tmp_path / "k.ptx").write_text(ptx)
    offbin.wrap(
        [FIXTURES / "cuda/axpy_sm80.cubin", tmp_path / "k.ptx"], tmp_path / "f", format="fatbin"
    )
    (library,) = offbin.targets(offbin.open(tmp_path / "f"))
    assert library.built_for == ("sm_80", "sm_80 ptx")
    assert {one.target: one.needs[0][1:] for one in library.targets} == {
        "sm_80": ((13, 0), "a cubin from CUDA 13.0"),
        "newer": ((13, 2), "PTX ISA 9.2"),
    }
    assert "CUDA 13.0; 13.2 for newer" in run_on_terminal("targets", tmp_path / "f")


@pytest.mark.parametrize(
    ("isa", "cuda"),
    [((6, 3), (10, 0)), ((7, 8), (11, 8)), ((8, 5), (12, 5)), ((8, 7), (12, 8)), ((9, 1), (13, 1))],
)
def test_release_of_ptx(isa, cuda):
    assert cuda_of_ptx(isa) == cuda


def test_images_that_are_files_of_one_folder_make_one_row(tmp_path):
    for name in ("axpy_sm80.cubin", "axpy_sm100.cubin", "two_tus.so"):
        shutil.copy(FIXTURES / "cuda" / name, tmp_path)
    found = run("targets", tmp_path, "--json").json["libraries"]
    assert [(one["file"], one["files"]) for one in found] == [
        (f"{tmp_path}/*", 2),
        (f"{tmp_path}/two_tus.so", 1),
    ]
    assert "* (2 files)" in run_on_terminal("targets", tmp_path)


def test_a_table_that_is_too_wide_becomes_lines(monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    assert "  native  gfx906 gfx1100\n" in run_on_terminal("targets", FIXTURES / "llvm/hip22.o")


def test_host_code_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("nothing")
    assert run("targets", tmp_path) == (0, "", "offbin: no device code\n")


def test_ir_for_any_gpu_shows_under_those_that_are_named():
    library = "bitcode/library38.bc"
    assert row(library) == {"nvptx64": "IR"}
    assert row(library, "cuda/axpy_sm80.cubin") == {"sm_80": "IR", "newer": "IR"}
    assert row("cuda/axpy_sm80.cubin", library) == {"sm_80": "native", "newer": "-"}


def test_the_device_libraries_of_a_folder_are_alternatives(tmp_path):
    for number in (70, 80):
        text = f".version 7.0\n.target sm_{number}\n.visible .func f() {{ ret; }}\n"
        (tmp_path / f"{number}.ptx").write_text(text)
    assert [one[1:3] for one in map(tuple, run("targets", tmp_path).rows)] == [
        ("sm_70", "IR"),
        ("sm_80", "IR"),
        ("newer", "IR"),
    ]


def test_lto_code_stands_for_the_kernels_of_its_container(tmp_path):
    cubin = offbin.open(FIXTURES / "cuda/axpy_sm80.cubin").images[0]
    lto = next(i for i in offbin.open(FIXTURES / "cuda/lto.o").images if i.code == "lto")
    both = [replace(image, target="sm_80", group=1) for image in (cubin, lto)]
    offbin.wrap(both, tmp_path / "both.fatbin", format="fatbin")
    assert row(str(tmp_path / "both.fatbin")) == {"sm_80": "native", "newer": "IR"}
