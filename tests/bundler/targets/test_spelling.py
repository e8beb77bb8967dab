import pytest

import offbin
from offbin import Device
from offbin.bundler.targets.spelling import PRODUCTS


@pytest.mark.parametrize(
    ("typed", "processor"),
    [
        *((name, "sm_90") for name in ("SM_90", "sm90", "9.0", "90", "compute_90", "90-real")),
        *((name, "sm_90") for name in ("H100", "h100", "NVIDIA H100 80GB HBM3", "9.0+PTX")),
        ("12.0", "sm_120"),
        ("10.0f", "sm_100"),
        ("GeForce RTX 4070 Ti", "sm_89"),
        ("A100-SXM4-40GB", "sm_80"),
        ("GFX90A", "gfx90a"),
        ("MI300X", "gfx942"),
        ("amdgcn-amd-amdhsa--gfx90a:xnack+", "gfx90a"),
        ("PVC", "intel_gpu_pvc"),
        ("dg2", "intel_gpu_acm_g10"),
        ("12.0.0", "intel_gpu_tgllp"),
        ("20.1", "intel_gpu_bmg_g21"),
    ],
)
def test_names_as_people_type_them(typed, processor):
    assert (Device.named(typed).processor, Device.named(typed).name) == (processor, typed)


def test_every_product_is_a_device():
    assert all(Device.named(name).vendor for name in PRODUCTS)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("8.0;8.6+PTX", ["8.0", "8.6+PTX"]),
        ("8.0 9.0", ["8.0", "9.0"]),
        ("sm_90,", ["sm_90"]),
        ("gfx90a; gfx942:xnack+", ["gfx90a", "gfx942:xnack+"]),
        ("RTX 4090, H100 A100", ["RTX 4090", "H100", "A100"]),
    ],
)
def test_lists(text, names):
    assert [device.name for device in Device.each(text)] == names


def test_a_path_may_hold_a_space(tmp_path):
    (path := tmp_path / "my gpu.toml").write_text('architecture = "sm_90"')
    assert [one.processor for one in Device.each(f"{path},sm_80")] == ["sm_90", "sm_80"]


def test_only_the_suffix_asks_for_ptx():
    assert [device.wants_ptx for device in Device.each("8.0;9.0+PTX")] == [False, True]


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("MI300", "did you mean MI300[AX]"),
        ("sm_900", "did you mean sm_90"),
        ("gxf90a", "did you mean gfx90a"),
        ("gfx1030:xnack+", "gfx1030 has no feature 'xnack\\+'"),
        ("gfx90a:xnack+:xnack-", "twice"),
        ("gfx90a+PTX", "only NVIDIA"),
    ],
)
def test_near_misses(typed, message):
    with pytest.raises(offbin.UsageError, match=message):
        Device.named(typed)
