import struct

import pytest

import offbin
from offbin.formats.code.spirv_module import SpirvModule
from support import FIXTURES
from support.command import refusal, run
from support.samples import (
    EXPORTS,
    IMPORTS,
    POSTLINK,
    REQUIREMENTS,
    SYCL,
    digests,
    image,
    main_image,
    pair,
    wrapped,
)

APP = SYCL / "features.perkernel"
CUDA = FIXTURES / "cuda"
HIP = FIXTURES / "llvm" / "hip22_three_tus.so"


@pytest.fixture
def edited(tmp_path):
    def edit(path, *arguments):
        output = tmp_path / f"out{len(list(tmp_path.iterdir()))}"
        status, _, err = run("edit", path, "-o", output, *arguments)
        assert (status, err) == (0, "")
        return offbin.open(output)

    return edit


def refused(path, *arguments):
    return refusal("edit", path, "--dry-run", *arguments)


def holder(fat, kernel):
    (one,) = offbin.select(fat.images, kernel=kernel)
    return one


def saved(folder, one):
    (path := folder / f"code{one.index}").write_bytes(one.payload.read())
    return path


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name an edit"),
        (["--remove", "--unset", "a/b"], "no other edit"),
        (["--remove"], "would lose all its device code"),
        (["--remove", "--kernel", "None"], "passes the filters"),
        (["--remove", "--image", 99], "has no image 99"),
        (["--replace", POSTLINK / "f_0.spv"], "choose one with --image"),
        (["--replace", POSTLINK / "f_0.bc", "--image", 0], "it is bitcode, not spirv"),
        (["--replace", POSTLINK / "f_0.spv", "--kernel", "Spec"], "lacks the kernel Spec"),
        (["--replace", POSTLINK / "f_0.sym", "--image", 0], "no known device code"),
        (["--set", "aspects"], "expected SET/NAME=VALUE"),
        (["--set", "device requirement/aspects=gpu"], "did you mean device requirements?"),
        (["--set", "device requirements=gpu"], "is a set"),
        (["--set", "device requirements/aspects=fp46"], "fp46"),
        (["--set", "device requirements/aspects=1|3"], "a byte array was expected"),
        (["--set", "misc properties/optLevel=4294967296"], "no unsigned 32-bit number"),
        (["--set", "misc properties/own=text"], "give a number, hex:BYTES"),
        (["--set", "specialization constants default values/all=hex:00"], "with --constant"),
        (["--unset", "misc properties/optLevl"], "did you mean optLevel?"),
        (["--constant", "gian=1"], "no specialization constant gian"),
        (["--constant", "gain=0.5"], "cannot hold 0.5"),
        (["--constant", "shape=1,2"], "has 4 scalars"),
    ],
)
def test_a_doubtful_request_is_refused(arguments, message):
    assert message in refused(APP, *arguments)


def test_a_kernel_does_not_take_its_neighbours_with_it(edited):
    path = SYCL / "features.zstd"
    assert "also holds" in refused(path, "--kernel", "Spec", "--remove")
    assert len(edited(path, "--kernel", "Fp64", "--remove").images) == 5


def test_values_are_given_as_props_prints_them(edited):
    fat = edited(
        APP,
        *("--kernel", "WorkGroup"),
        *("--set", "SYCL/device requirements/aspects = fp64, atomic64"),
        *("--set", "device requirements/reqd_work_group_size_uint64_t=8, 2, 1"),
        *("--set", "device globals/table=hex:20000000 00000000"),
        *("--set", "ACME/notes/build=12"),
        *("--unset", "misc properties"),
    )
    sets = holder(fat, "WorkGroup").properties
    assert sets.requirements[:3] == (("fp64", "atomic64"), None, (2, 8))
    assert sorted(variable.size for variable in sets.device_globals.values()) == [8, 32]
    assert sets["ACME/notes"] == {"build": 12}
    assert "SYCL/misc properties" not in sets
    again = edited(fat.name, "--set", f"{REQUIREMENTS}/aspects=none")
    assert not any(one.properties.requirements.aspects for one in again.images)


def test_aspects_take_the_numbers_of_the_files_runtime(edited):
    fat = edited(SYCL / "libfeatures.v3.so", "--set", f"{REQUIREMENTS}/aspects=atomic64")
    assert fat.images[0].properties[REQUIREMENTS]["aspects"].data == struct.pack("<I", 27)


def test_a_default_changes_in_the_property_and_in_the_spirv(edited):
    old = holder(offbin.open(APP), "Spec")
    new = holder(edited(APP, "--constant", "gain=99", "--constant", "shape=1,2,0.5,4"), "Spec")
    defaults = {offbin.demangle(n): c.default for n, c in new.properties.spec_constants.items()}
    assert defaults == {
        "gain": struct.pack("<i", 99),
        "shape": struct.pack("<b3xiff", 1, 2, 0.5, 4),
    }
    values = {
        leaf.id: constant.default[leaf.offset :][: leaf.size]
        for constant in new.properties.spec_constants.values()
        for leaf in constant.leaves
    }
    assert new.payload.read() == SpirvModule(old.payload.read()).with_constants(values)
    assert new.payload.read() != old.payload.read()


def test_native_code_needs_the_type_of_a_constant(edited):
    path = SYCL / "features.aotcpu"
    assert "f32:2" in refused(path, "--constant", "gain=99")
    constants = holder(edited(path, "--constant", "gain=i32:99"), "Spec").properties.spec_constants
    assert struct.pack("<i", 99) in [constant.default for constant in constants.values()]


def test_an_image_with_the_old_defaults_compiled_in_blocks_a_new_one(tmp_path):
    one = holder(offbin.open(APP), "Spec")
    frozen = image(
        *one.kernels, sets={"SYCL/misc properties": {"specConstsReplacedWithDefault": 1}}
    )
    assert "compiled in" in refused(wrapped(tmp_path, [one, frozen]).name, "--constant", "gain=1")


def test_code_for_another_target_is_refused(tmp_path):
    native, portable = offbin.open(SYCL / "vadd.aotcpu").images
    message = refused(
        SYCL / "vadd.aotcpu", "--image", portable.index, "--replace", saved(tmp_path, native)
    )
    assert "spir64_x86_64" in message


def test_code_with_other_arguments_is_refused(tmp_path):
    fat = offbin.open(SYCL / "features.perkernel")
    one, other = holder(fat, "Globals"), holder(fat, "DeadArg")
    code = other.payload.read().replace(other.kernels[0].encode(), one.kernels[0].encode())
    (tmp_path / "code").write_bytes(code)
    assert "other arguments" in refused(
        fat.name, "--kernel", "Globals", "--replace", tmp_path / "code"
    )


def test_an_add_on_goes_whole_and_with_its_caller(tmp_path, edited):
    path = wrapped(tmp_path, [main_image({"a": "fp16"}), *pair("a"), image("other")]).name
    assert "image 0 calls it" in refused(path, "--image", 1, "--image", 2, "--remove")
    assert "the other half" in refused(path, "--image", 0, "--image", 1, "--remove")
    assert len(edited(path, "--image", 0, "--image", 1, "--image", 2, "--remove").images) == 1


def test_the_last_exporter_of_an_imported_function_stays(tmp_path, edited):
    exporters = [image("f", sets={EXPORTS: {"f": 1}}) for _ in range(2)]
    path = wrapped(tmp_path, [image("k", sets={IMPORTS: {"f": 1}}), *exporters, image("j")]).name
    path = edited(path, "--image", 1, "--remove").name
    assert "which image 0 imports" in refused(path, "--image", 1, "--remove")
    assert "which image 0 imports" in refused(path, "--image", 1, "--unset", EXPORTS)
    out = run("edit", path, "--dry-run", "--image", 0, "--image", 1, "--remove").out
    assert "other files can no longer import f" in out


@pytest.mark.parametrize("path", [CUDA / "two_tus.so", CUDA / "plain.fatbin", HIP])
def test_cuda_and_hip_images_are_removed_and_replaced(path, edited, tmp_path):
    images = offbin.open(path).images
    assert digests(edited(path, "--image", 0, "--remove").images) == digests(images[1:])
    first = next(one for one in images if one.code == "elf")
    (tmp_path / "code").write_bytes(code := first.payload.read() + bytes(8192))
    fat = edited(path, "--image", first.index, "--replace", tmp_path / "code")
    assert fat.images[first.index].payload.read().startswith(code.rstrip(b"\0"))
    assert "has no properties" in refused(path, "--set", "misc properties/optLevel=1")


def test_a_cubin_for_another_processor_is_refused():
    message = refused(CUDA / "plain.fatbin", "--image", 0, "--replace", CUDA / "axpy_sm100.cubin")
    assert "it is for sm_100, not sm_75" in message
