"""Images in Intel's container and in nested offload binaries, and SYCL after LLVM 22."""

import pytest

import offbin
from offbin.formats.offload import intel_openmp, offload_binary
from support import FIXTURES
from support.command import run
from support.samples import POSTLINK

SAMPLES = FIXTURES / "openmp"
WRAPPED = [SAMPLES / "omp22_spirv.so", SAMPLES / "omp23_spirv.so"]
FP64, FP16 = ((POSTLINK / f"f_{n}.spv").read_bytes() for n in (0, 1))
NOT_REBUILT = [path for path in WRAPPED if "omp22" not in path.name]


def container(*parts):
    return b"".join(intel_openmp.build([intel_openmp.Part(*part) for part in parts]))


def binary(image, **strings):
    strings = {"triple": "spirv64-intel", **strings}
    return b"".join(offload_binary.build([image], 0, 1, strings))


@pytest.mark.parametrize("path", WRAPPED)
def test_llvms_image_for_intel_gpus_is_the_spirv_inside(path):
    fat = offbin.open(path)
    (image,) = fat.images
    assert (image.kind, image.target, image.code) == ("openmp", "spirv64-intel", "spirv")
    assert [name.endswith("_k_l2") for name in image.kernels] == [True]
    assert offbin.check(fat, "pvc").judged == {"pvc": 1}
    assert offbin.check(fat, "pvc").ok


@pytest.mark.parametrize("outer", [bytes, binary])
def test_intels_container_gives_each_image_its_options(outer):
    data = outer(container((FP64, True, "-g", "-l", None), (FP16, True, "-O2", "", None)))
    images = offbin.open(data).images
    assert [(i.payload.read(), i.compile_options, i.link_options) for i in images] == [
        (FP64, "-g", "-l"),
        (FP16, "-O2", ""),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"spirv_1", b"spirv_7", "no note describes the section __openmp_offload_spirv_7"),
        (b"_spirv_1", b"_spirw_1", "has 1 images, but notes on 2"),
        (b"1.0\0", b"2.0\0", "unknown version '2.0'"),
        (b"0\x001\0-g", b"0\x001+-g", "has 3 fields"),
    ],
)
def test_a_damaged_container_is_refused(old, new, message):
    data = container((FP64, True, "-g", "", None), (FP16, True, "", "", None))
    with pytest.raises(offbin.OffbinError, match=message):
        offbin.open(data.replace(old, new, 1))


def test_the_inner_binary_states_the_options():
    (image,) = offbin.open(binary(binary(FP64, **{"compile-opts": "-g"}))).images
    assert (image.kernels, image.compile_options) == (("_ZTS4Fp64",), "-g")


def test_nesting_is_bounded():
    data = binary(binary(binary(binary(FP64))))
    assert len(offbin.open(data).images) == 1
    with pytest.raises(offbin.UnsupportedError, match="nested more than 4 deep"):
        offbin.open(binary(data))


@pytest.mark.parametrize("format", ["openmp", "offload-binary"])
def test_wrap_puts_llvms_container_back(format, tmp_path):
    (image,) = offbin.open(FIXTURES / "openmp/omp22_spirv.so").images
    offbin.wrap(offbin.extract([image], tmp_path / "images"), tmp_path / "out", format=format)
    (again,) = offbin.open(tmp_path / "out").images
    assert (again.payload.read(), again.triple) == (image.payload.read(), "spirv64-intel")
    assert again.fields["wrapping"] == "intel-openmp"
    assert b"\x03\x00\xcd\x00" in (tmp_path / "out").read_bytes()  # ET_DYN and EM_INTELGT


@pytest.mark.parametrize("path", NOT_REBUILT)
@pytest.mark.parametrize("format", ["openmp", "offload-binary"])
def test_wrap_refuses_to_lose_the_wrapping(path, format, tmp_path):
    table = offbin.extract(offbin.open(path).images, tmp_path / "images")
    for given in (path, table):
        with pytest.raises(offbin.UsageError, match="loads only as part of"):
            offbin.wrap(given, tmp_path / "out", format=format)


def test_edit_puts_llvms_container_back(tmp_path):
    old = FIXTURES / "openmp/omp22_spirv.so"
    (code := tmp_path / "new.spv").write_bytes(offbin.open(old).images[0].payload.read())
    assert run("edit", old, "--image", 0, "--replace", code, "-o", tmp_path / "out").status == 0
    assert offbin.open(tmp_path / "out").images[0].fields["wrapping"] == "intel-openmp"


@pytest.mark.parametrize("path", NOT_REBUILT)
def test_edit_refuses_to_lose_the_wrapping(path, tmp_path):
    (new := tmp_path / "new.spv").write_bytes(offbin.open(path).images[0].payload.read())
    result = run("edit", path, "--image", 0, "--replace", new, "-o", tmp_path / "out")
    assert "loads only as part of" in result.err


@pytest.mark.parametrize("inner", [binary(FP64), container((FP64, True, "", "", None))])
def test_a_wrapped_image_stays_or_goes_with_its_wrapping(inner, tmp_path):
    ptx = offbin.open(FIXTURES / "gcc/gcc15.so").images[0].payload.read()
    other = binary(ptx, triple="nvptx64-nvidia-cuda", arch="sm_80")
    (tmp_path / "in").write_bytes(other + binary(inner))
    (tmp_path / "same").write_bytes(binary(inner) + other)
    offbin.edit(tmp_path / "in", tmp_path / "out", index=0, remove=True)
    offbin.edit(tmp_path / "same", tmp_path / "rest", index=0, remove=True)
    assert (tmp_path / "out").read_bytes() == binary(inner)
    assert (tmp_path / "rest").read_bytes() == other


@pytest.mark.parametrize("section", [b".llvm.offloading\0", b".sycl_fatbin\0\0\0\0\0"])
def test_sycl_after_llvm_22_lists_its_kernels_in_a_table(section):
    data = (SAMPLES / "sycl23.so").read_bytes().replace(b".llvm.offloading\0", section)
    fat = offbin.open(data)
    (image,) = fat.images
    assert (image.kind, list(image.symbols)) == ("sycl", ["_ZTS4Fill", "_ZTS5Clear"])
    assert offbin.verify(fat).ok
    assert offbin.check(fat, "pvc").ok


def test_verify_compares_that_table_with_the_code():
    data = (SAMPLES / "sycl23.so").read_bytes().replace(b"_ZTS4Fill\0_Z", b"_ZTS4Fall\0_Z")
    assert "symbols" in {fault.kind for fault in offbin.verify(offbin.open(data)).faults}


def test_a_binary_whose_size_is_in_the_code_never_changes(tmp_path):
    path, output = SAMPLES / "sycl23.so", tmp_path / "out"
    outcome = offbin.prune(path, "sm_90", output, allow_empty=True)
    assert "code names it" in outcome.notes[0]
    assert output.read_bytes() == path.read_bytes()
