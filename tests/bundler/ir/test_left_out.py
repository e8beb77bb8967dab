"""What `split` leaves out: kernels that the device cannot run, and exports that none imports."""

import warnings

import pytest

import offbin
from support import post_link_inputs as ir
from support.ir import defined, parse
from support.post_link_inputs import FP64, A, B, function, kernel

pytestmark = pytest.mark.filterwarnings("error::offbin.OffbinWarning")


def split(*entities, **options):
    return offbin.split(ir.module(*entities).encode(), sycl_abi=8, jobs=1, **options)


def symbols(images):
    return sorted(name for image in images for name in image.symbols)


@pytest.mark.parametrize("by", ["source", "kernel", "none"])
def test_each_kernel_that_is_left_out_is_named(by):
    doubles = [kernel(f"double{n}", A, "f") for n in range(7)]
    others = [kernel("wide", ir.sub_group(64)), kernel("big", ir.work_group(4096)), kernel("plain")]
    with warnings.catch_warnings(record=True, action="always") as caught:
        images = split(*doubles, *others, function("f", FP64), by=by, device="intel_gpu_tgllp")
    assert symbols(images) == ["plain"]
    assert images[0].properties.requirements.aspects == ()
    first, second, third = (str(warning.message) for warning in caught)
    assert f"left out {', '.join(f'double{n}' for n in range(7))}: each needs aspect fp64" in first
    assert "left out wide" in second
    assert "sub-group size 64" in second
    assert "left out big" in third
    assert "work-group size 4096" in third


def test_nothing_may_be_left():
    with pytest.warns(offbin.OffbinWarning, match="left out k") as caught:
        (image,) = split(kernel("k", FP64), device="intel_gpu_tgllp")
    assert len(caught) == 1
    assert not image.symbols


def test_kernel_stays_if_the_profile_does_not_know():
    vague = offbin.Device("vague", "x86_64", frozenset({"cpu"}), lacks=frozenset({"gpu"}))
    assert symbols(split(kernel("k", f"{FP64} {ir.sub_group(64)}"), device=vague)) == ["k"]


def test_virtual_function_costs_no_kernel_its_place():
    table = "@table = linkonce_odr addrspace(1) constant [1 x ptr] [ptr @f]"
    virtual = function("f", f'"indirectly-callable"="set" {FP64}')
    images = split(table, virtual, kernel("k", A, ir.touch("table")), device="intel_gpu_tgllp")
    assert symbols(images) == ["f", "k"]


@pytest.mark.parametrize(("name", "linkage"), [("inline", "linkonce_odr"), ("__reserved", "")])
def test_export_that_none_can_import_is_copied(name, linkage):
    export = function(name, B, head=f"{linkage} spir_func")
    (image,) = split(kernel("k", A, name), export, imports=True)
    assert defined(parse(image).functions) == [name, "k"]
    assert "SYCL/imported symbols" not in image.properties


def test_library_function_is_reported_and_not_imported():
    with pytest.warns(offbin.OffbinWarning, match="nothing defines __imf_absent"):
        (image,) = split(kernel("k", A, "__imf_absent"), ir.declared("__imf_absent"), imports=True)
    assert "SYCL/imported symbols" not in image.properties


def test_virtual_function_holds_one_of_another_set_that_it_calls_by_name():
    base = function("base", '"indirectly-callable"="one"')
    derived = function("derived", '"indirectly-callable"="two"', "base")
    (image,) = (image for image in split(base, derived) if "derived" in image.symbols)
    assert defined(parse(image).functions) == ["base", "derived"]
    assert image.properties["SYCL/virtual functions"]["virtual-functions-set"].data == b"two"
