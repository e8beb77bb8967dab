import pytest
from elftools.elf.elffile import ELFFile

import offbin
from support import FIXTURES
from support.command import refusal

SOURCES = {"hip": "llvm/hip22.o", "cuda": "cuda/axpy.o", "openmp": "llvm/omp22_x86.elf"}


def content(path):
    return [(i.kind, i.target, i.payload.read()) for i in offbin.open(path).images]


@pytest.mark.parametrize("host", ["x86_64", "aarch64"])
@pytest.mark.parametrize("kind", SOURCES)
def test_object_is_read_back_and_defines_no_global(tmp_path, kind, host):
    offbin.wrap(FIXTURES / SOURCES[kind], tmp_path / "w.o", format=kind, host=host)
    assert content(tmp_path / "w.o") == content(FIXTURES / SOURCES[kind])
    with open(tmp_path / "w.o", "rb") as file:
        for symbol in ELFFile(file).get_section_by_name(".symtab").iter_symbols():
            assert symbol["st_info"]["bind"] == "STB_LOCAL" or symbol["st_shndx"] == "SHN_UNDEF"


@pytest.mark.parametrize("kind", ["hip", "cuda"])
def test_compressed_object_is_read_back(tmp_path, kind):
    offbin.wrap(FIXTURES / SOURCES[kind], tmp_path / "w.o", format=kind, compress=True)
    assert content(tmp_path / "w.o") == content(FIXTURES / SOURCES[kind])


@pytest.mark.parametrize(
    ("kind", "source", "cause"),
    [
        ("hip", "llvm/hip22_rdc.o", "before the device link"),
        ("cuda", "cuda/rdc.o", "before the device link"),
        ("cuda", "cuda/lto.o", "before the device link"),
        ("openmp", "llvm/omp22_x86.o", "before the device link"),
        ("hip", "llvm/hip22_three_tus.so", "loads one image for gfx"),
        ("cuda", "cuda/two_tus.so", "lacks the kernel"),
        ("hip", "cuda/axpy.o", "cannot hold a cuda image"),
        ("hip", "cuda/axpy_sm80.cubin", "cannot load code for machine 190"),
        ("cuda", "sycl/postlink/f_0.spv", "loads elf or ptx code"),
    ],
)
def test_what_no_runtime_can_load_is_refused(tmp_path, kind, source, cause):
    assert cause in refusal("wrap", FIXTURES / source, "--format", kind, "-o", tmp_path / "w.o")
    assert not (tmp_path / "w.o").exists()


@pytest.mark.parametrize(
    ("kind", "host", "cause"),
    [
        ("cuda", "cuda/axpy.o", "registers device code of its own"),
        ("cuda", "cuda/rdc.o", "registers device code of its own"),
        ("hip", "llvm/hip22.o", "registers device code of its own"),
        ("hip", "llvm/hip19_newdriver_rdc.o", "as clang 19 and older do"),
        ("hip", "sycl/vadd.o", "has no hip host code"),
        ("hip", "llvm/hip22_three_tus.so", "is no relocatable ELF object"),
        ("cuda", "llvm/hip22_newdriver_rdc.o", "does not list its kernels for cuda"),
    ],
)
def test_host_object_that_cannot_be_served_is_refused(tmp_path, kind, host, cause):
    options = ["--format", kind, "--host-object", FIXTURES / host, "-o", tmp_path / "w.o"]
    assert cause in refusal("wrap", FIXTURES / SOURCES[kind], *options)
    assert not (tmp_path / "w.o").exists()
