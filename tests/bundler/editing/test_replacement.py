"""New code must offer what the host code relies on."""

import pytest

import offbin
from offbin.formats.code import interface
from support import FIXTURES
from support.samples import SYCL

APP = SYCL / "features.perkernel"
MASKS = "SYCL/kernel param opt"


def ptx(parameters=".param .u64 p, .param .u32 n", variable="bias"):
    return (
        f".version 8.0\n.target sm_90\n.visible .global .align 4 .u32 {variable} = 1;\n"
        f".visible .entry k({parameters})\n{{\nret;\n}}\n"
    ).encode()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (ptx(".param .u32 n, .param .u64 p"), "its k takes other arguments"),
        (ptx(".param .u64 p, .param .align 4 .b8 n[12]"), "its k takes other arguments"),
        (ptx(variable="other"), "it lacks the variable bias"),
    ],
)
def test_ptx_with_another_interface_is_refused(tmp_path, code, message):
    offbin.wrap(offbin.open(ptx()).images, path := tmp_path / "k.fatbin", format="fatbin")
    with pytest.raises(offbin.UsageError, match=message):
        offbin.edit(path, replace=code, dry_run=True)
    renamed = ptx(".param .u64 .ptr .align 1 out, .param .s32 count")
    assert offbin.edit(path, replace=renamed, dry_run=True).files[0].changed


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("cuda/axpy_sm80.cubin", "axpy"),
        ("cuda/axpy_sm100.cubin", "axpy"),
        ("cuda/axpy_sm80.ptx", "axpy"),
        ("llvm/hip22.o", "saxpy"),
    ],
)
def test_the_sizes_of_the_arguments_are_those_of_the_source(name, kernel):
    image = offbin.open(FIXTURES / name).images[0]
    assert interface.of_code(image.code_type, image.payload.region()).arguments[kernel] == [4, 8, 8]


@pytest.fixture
def dead_argument(tmp_path):
    """The extracted code of a kernel from which the compiler removed an argument."""
    offbin.extract(offbin.select(offbin.open(APP).images, kernel="DeadArg"), tmp_path / "x")
    (code,) = (tmp_path / "x").glob("*.spv")
    return code


def test_code_that_may_leave_out_other_arguments_needs_its_properties(dead_argument):
    options = {"kernel": "DeadArg", "dry_run": True}
    assert offbin.edit(APP, replace=dead_argument, **options).files[0].kept == 8
    with pytest.raises(offbin.UsageError, match=r"put the \.prop file of its build beside it"):
        offbin.edit(APP, replace=dead_argument.read_bytes(), **options)


def test_the_properties_beside_the_code_go_with_it(dead_argument, tmp_path):
    prop = dead_argument.with_suffix(".prop")
    prop.write_text(prop.read_text().replace("optLevel=1|2", "optLevel=1|0"))
    offbin.edit(APP, tmp_path / "out", kernel="DeadArg", replace=dead_argument)
    (image,) = offbin.select(offbin.open(tmp_path / "out").images, kernel="DeadArg")
    assert image.properties["SYCL/misc properties"]["optLevel"] == 0


def test_a_cubin_is_padded_as_its_fatbin_needs(tmp_path):
    fatbin = FIXTURES / "cuda/plain.fatbin"
    cubin = offbin.open(fatbin).images[0].payload.read()
    offbin.edit(fatbin, tmp_path / "out", target="sm_75", replace=cubin + b"abc")
    assert offbin.open(tmp_path / "out").images[0].payload.read() == cubin + b"abc" + bytes(5)
