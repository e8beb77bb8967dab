import shutil

import pytest

import offbin
from offbin.formats.code.spirv_module import SpirvModule
from support.command import refusal, run
from support.loading import NEGATE, SPECCONST, dynamic, images


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for suffix in (".bc", ".spv", ".prop", ".sym"):
        shutil.copy(SPECCONST / f"native_0{suffix}", f"in{suffix}")


@pytest.mark.parametrize(("name", "code"), [("k.bc", "bitcode"), ("k.ll", "ir"), ("k", "bitcode")])
def test_add_ons_are_bound_for_good(name, code):
    offbin.wrap(images("conditional/chain.O2.bc").images, "device.o", sycl_abi=8)
    assert run("link", "device.o", "-d", "pvc", "-o", name).out.startswith(f"{name}: {code}, ")
    assert not offbin.open(name).images[0].properties.add_ons
    assert run("run", name, "--arg", "i32[1]").out == "1\n"


def test_requirements_of_add_ons_are_recorded():
    offbin.wrap(images("conditional/nested.O2.bc").images, "device.o", sycl_abi=8)
    run("link", "device.o", "--kernel", "Nested", "-o", "k.bc")
    assert "fp64" in offbin.read_properties("k.prop", 8).requirements.aspects


def test_ir_into_spirv():
    assert run("link", "in.bc", "--constant", "sc_int=7", "-o", "k.spv").status == 0
    assert offbin.open("k.spv").images[0].kernels == ("_ZTS7Scalars",)


def test_spirv_gets_new_defaults():
    run("link", "in.spv", "-d", "pvc", "--constant", "sc_int=7", "-o", "k.spv")
    (image,) = offbin.open("k.spv").images
    assert next(iter(image.properties.spec_constants.values())).default == b"\7\0\0\0"
    assert len(SpirvModule(image.payload.read()).constant_types()) == 4


def test_frozen_spirv_has_no_constants():
    run("link", "in.spv", "-d", "pvc", "--freeze", "-o", "k.spv")
    (image,) = offbin.open("k.spv").images
    assert not image.properties.spec_constants
    assert not SpirvModule(image.payload.read()).constant_types()


def test_other_files_in_the_folder_stay_and_the_output_is_replaced(tmp_path):
    (tmp_path / "out").mkdir()
    for name in ("k.bc", "other"):
        (tmp_path / "out" / name).write_text("old")
    assert run("link", "in.bc", "-o", "out/k.bc").status == 0
    files = {path.name: path.read_bytes() == b"old" for path in (tmp_path / "out").iterdir()}
    assert files == {"k.bc": False, "k.prop": False, "k.sym": False, "other": True}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "in.bc"], "would replace an input"),
        (["-o", "in.ll"], "the output would replace an input"),
        (["-o", "."], "is a folder"),
        (["-o", "new/"], "is a folder"),
        (["-o", "k.prop"], "another suffix"),
        (["-o", "k", "--emit", "ptx"], "cannot link into ptx"),
        (["-o", "k", "--constant", "sc_int=0.5"], "cannot hold 0.5"),
    ],
)
def test_refusals_write_nothing(options, message, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in refusal("link", "in.bc", *options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_plug_in_is_an_input_too(tmp_path):
    offbin.wrap(dynamic().images, "device.o", sycl_abi=8)
    (tmp_path / "f.ll").write_bytes(NEGATE)
    options = ["--kernel", "__sycl_kernel_paint", "--function", "shade=f.ll", "-o", "f.ll"]
    assert "would replace an input" in refusal("link", "device.o", *options)
