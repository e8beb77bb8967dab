"""A replaced payload takes its own kind of code."""

from dataclasses import replace

import pytest

import offbin
from offbin.formats.offload import offload_binary
from support import FIXTURES
from support.samples import POSTLINK, image, wrapped

# The .sym file of the old code stays beside the new, and `wrap` says so.
pytestmark = pytest.mark.filterwarnings("ignore::offbin.OffbinWarning")

CUBIN = (FIXTURES / "cuda/axpy_sm80.cubin").read_bytes()
PTX = offbin.open(FIXTURES / "cuda/plain.fatbin").images[-1].payload.read()
SPIRV = (POSTLINK / "f_0.spv").read_bytes()
BITCODE = (FIXTURES / "ir/split/app.bc").read_bytes()


def written(folder, images, form):
    offbin.wrap(images, folder / "out", format=form)
    return offbin.open((folder / "out").read_bytes()).images[0]


def by_library(folder, old, code):
    return [replace(old, payload=offbin.Payload(code))]


def by_file(folder, old, code):
    table = offbin.extract([old], folder / "x")
    (path,) = (folder / "x").glob(f"*{old.code_type.suffix}")
    path.write_bytes(code)
    return table


@pytest.fixture(params=[by_library, by_file])
def swap(request, tmp_path):
    def swapped(old, code, form):
        return written(tmp_path, request.param(tmp_path, old, code), form)

    return swapped


def loose(code, target, **more):
    return [offbin.Image(offbin.Payload(code), target, **more)]


@pytest.mark.parametrize(("old", "new"), [(PTX, CUBIN), (CUBIN, PTX)], ids=["cubin", "ptx"])
def test_fatbin_entry(tmp_path, swap, old, new):
    fresh = written(tmp_path, loose(new, "sm_80", kind="cuda"), "fatbin")
    found = swap(written(tmp_path, loose(old, "sm_80", kind="cuda"), "fatbin"), new, "fatbin")
    assert (found.code, found.kernels, found.fields) == (fresh.code, fresh.kernels, fresh.fields)


def test_offload_binary(tmp_path, swap):
    old = written(tmp_path, loose(BITCODE, "sm_80", kind="cuda"), "offload-binary")
    found = swap(old, CUBIN, "offload-binary")
    assert found.fields["offload_binary"]["image_kind"] == offload_binary.IMG_CUBIN
    assert "before_link" not in found.fields


def test_syclbin(tmp_path, swap):
    old = written(tmp_path, loose(SPIRV, "spir64"), "syclbin")
    assert "ir_type" not in swap(old, CUBIN, "syclbin").fields["syclbin"]
    with pytest.raises(offbin.UsageError, match="LLVM IR"):
        swap(old, BITCODE, "syclbin")


def test_sycl_format(tmp_path, swap):
    (old,) = wrapped(tmp_path, [image("k", code=SPIRV, fields={"format": 2})]).images
    assert swap(old, SPIRV + bytes(4), "sycl").fields["format"] == 2
    assert not swap(old, BITCODE, "sycl").fields.get("format")


def test_sycl_format_through_edit(tmp_path):
    fat = wrapped(tmp_path, [image(fields={"format": 3})])
    offbin.edit(fat.name, tmp_path / "new.o", index=0, replace=SPIRV)
    assert not offbin.open(tmp_path / "new.o").images[0].fields.get("format")


def test_compressed_bundle(swap):
    old = offbin.open(FIXTURES / "llvm/hip22_ccob3.hipfb").images[0]
    assert (old.code, swap(old, BITCODE, "bundle").code) == ("elf", "bitcode")


def test_generic_hcf_takes_only_bitcode(tmp_path):
    tree = b"object-id=1\n{.images\n{.llvm-ir.global\nformat=llvm-ir\n{.__binary\nsize=4\nstart=0\n"
    tree += b"}.__binary\n}.llvm-ir.global\n}.images\n__acpp_hcf_binary_appendixBC\xc0\xde"
    (old,) = offbin.open(tree).images
    with pytest.raises(offbin.UsageError, match="holds bitcode, not spirv"):
        written(tmp_path, by_library(tmp_path, old, SPIRV), "hcf")


def test_moved_payload_keeps_its_kind():
    stated = offbin.Payload(b"opaque", stated_code="lto")
    assert replace(image(), payload=stated).code == "lto"


def test_verify_leaves_damage_visible():
    data = bytearray((FIXTURES / "cuda/zstd.fatbin").read_bytes())
    start = offbin.open(data).images[0].payload.stored.start
    data[start + 20 : start + 200] = bytes(180)
    fat = offbin.open(data)
    assert not offbin.verify(fat).ok
    with pytest.raises(offbin.FormatError, match="zstd"):
        _ = fat.images[0].kernels
