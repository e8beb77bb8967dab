"""No split loses what a kernel requires, or makes an empty image in silence."""

import pytest

import offbin
from offbin.bundler.ir import sizes
from support.ir import module_text
from support.samples import with_fields

pytestmark = pytest.mark.filterwarnings("error::offbin.OffbinWarning")
SCOPED = """
    @knob = addrspace(1) global i32 0 #0
    attributes #0 = { "sycl-device-global-size"="4" "sycl-device-image-scope"="true" }
"""
USE = "store i32 1, ptr addrspace(1) @knob"


def sub_group(size):
    return f"!intel_reqd_sub_group_size !{{i32 {size}}}"


def work_group(size):
    return f"!reqd_work_group_size !{{i32 {size}, i32 1, i32 1}} !work_group_num_dim !{{i32 1}}"


def kernels(*marks, body="", rest="", triple="spir64-unknown-unknown", convention="spir_kernel"):
    definitions = (
        f"define {convention} void @k{n}() {mark} {{\n{body}\nret void\n}}\n"
        for n, mark in enumerate(marks)
    )
    return module_text("".join(definitions) + rest, triple)


def required(ir):
    """Each kernel's sub-group and work-group size, as its image states them, and the images."""
    images = offbin.split(ir, "none", libraries=[])
    needs = {name: one.properties.requirements for one in images for name in one.kernels}
    stated = [(needs[k].sub_group_size, needs[k].work_group_size) for k in sorted(needs)]
    return stated, len(images)


def test_one_sub_group_size_holds_for_the_whole_image():
    assert required(kernels("", sub_group(16))) == ([(16, ()), (16, ())], 1)


def test_different_sub_group_sizes_get_separate_images():
    with pytest.warns(offbin.OffbinWarning, match="k0 and k1 require different sub-group sizes"):
        assert required(kernels(sub_group(8), sub_group(32), "")) == (
            [(8, ()), (32, ()), (None, ())],
            3,
        )


def test_common_work_group_size_is_recorded():
    assert required(kernels(work_group(2048), work_group(2048))) == ([(None, (2048,))] * 2, 1)


def test_large_work_group_gets_an_image_that_records_it():
    with pytest.warns(offbin.OffbinWarning, match="k1 requires a work-group size"):
        assert required(kernels("", work_group(2048))) == ([(None, ()), (None, (2048,))], 2)


@pytest.mark.parametrize(
    "ir", [kernels("", work_group(64)), kernels("", work_group(2048), body=USE, rest=SCOPED)]
)
def test_work_group_size_is_not_forced_on_other_kernels(ir):
    with pytest.warns(offbin.OffbinWarning, match="only the device's driver will check it"):
        assert required(ir) == ([(None, ())] * 2, 1)


def test_every_profile_takes_a_small_work_group():
    for device in offbin.Device.profiles():
        limit, each = device.max_work_group_size, device.max_work_item_sizes
        assert limit is None or sizes._is_large((limit + 1, 1, 1))
        assert each is None or sizes._is_large((1, 1, each[2] + 1))


def test_sub_group_sizes_that_cannot_part_are_refused():
    with pytest.raises(offbin.UsageError, match=r"different sub-group sizes.* variable knob"):
        required(kernels(sub_group(8), sub_group(32), body=USE, rest=SCOPED))


@pytest.mark.parametrize(
    ("triple", "convention"),
    [("amdgcn-amd-amdhsa", "amdgpu_kernel"), ("nvptx64-nvidia-cuda", "ptx_kernel")],
)
def test_program_metadata_has_every_size(triple, convention):
    marks = f"{sub_group(32)} {work_group(4)} !max_work_group_size !{{i32 8, i32 2}}"
    marks += " !max_linear_work_group_size !{i64 128}"
    (image,) = offbin.split(kernels(marks, triple=triple, convention=convention))
    assert image.properties.decoded("SYCL/program metadata") == {
        "k0@reqd_work_group_size": (4, 1, 1),
        "k0@reqd_sub_group_size": 32,
        "k0@work_group_num_dim": 1,
        "k0@max_work_group_size": (8, 2),
        "k0@max_linear_work_group_size": 128,
    }


def for_gpu(suffix="", **fields):
    triple = "spir64_gen-unknown-unknown"
    return offbin.Image(offbin.Payload(kernels("", triple=triple)), triple + suffix, **fields)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (for_gpu("-acm_g10"), "intel_gpu_acm_g10"),
        (with_fields(for_gpu(), {"offload_binary": {"strings": {"arch": "pvc"}}}), "intel_gpu_pvc"),
        (for_gpu(), None),
    ],
)
def test_gpu_of_a_fat_object_is_recorded(source, expected):
    (image,) = offbin.split(source, libraries=[])
    assert image.properties.requirements.compile_target == expected


def test_ir_for_two_gpus_is_not_linked():
    with pytest.raises(offbin.UsageError, match="intel_gpu_acm_g10 and intel_gpu_pvc"):
        offbin.split([for_gpu("-pvc"), for_gpu("-acm_g10")], libraries=[])


def test_host_ir_without_entry_points_is_refused():
    with pytest.raises(offbin.UsageError, match="no entry point, so k0 and all"):
        offbin.split(kernels("", triple="x86_64-pc-linux-gnu", convention=""))


def test_device_ir_without_entry_points_is_reported():
    with pytest.warns(offbin.OffbinWarning, match="holds no kernel; --exports keeps"):
        offbin.split(kernels('"sycl-module-id"="a.cpp"', convention="spir_func"), libraries=[])
