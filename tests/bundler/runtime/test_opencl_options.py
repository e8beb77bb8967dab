"""The options and libraries for devices that the interoperability tests do not have."""

from dataclasses import replace

import pytest

import offbin
from offbin.bundler.runtime.opencl_options import libraries, options
from offbin.formats.sycl.set_names import DEVICELIB_MASK, MISC
from offbin.formats.sycl.sets import PropertySets
from support.loading import LOAD

STORED = "-g -ftarget-register-alloc-mode=pvc:-ze-opt-large-register-file -ftarget-compile-fast"
FAST = "-igc_opts 'PartitionUnit=1,SubroutineThreshold=50000'"


def image(sets, text=""):
    (plain,) = offbin.open(LOAD / "elements.O2.spv").images
    return replace(plain, properties=PropertySets(sets), compile_options=text)


@pytest.mark.parametrize(
    ("gpu", "expected"),
    [
        ("", "-g"),
        ("intel_gpu_dg1", f"-g {FAST}"),
        ("intel_gpu_pvc", f"-g -ze-opt-large-register-file {FAST}"),
    ],
)
def test_target_options_reach_only_their_devices(gpu, expected):
    assert options(image({}, STORED), gpu, {}).compile.split() == expected.split()


@pytest.mark.parametrize(
    ("misc", "expected"),
    [
        ({"sycl-grf-size": 128, "optLevel": 2}, ""),
        ({"sycl-grf-size": 0}, "-ze-intel-enable-auto-large-GRF-mode"),
        ({"sycl-register-alloc-mode": 2}, "-ze-opt-large-register-file"),
        (
            {"sycl-grf-size": 256, "isEsimdImage": 1, "optLevel": 0},
            "-vc-codegen -disable-finalizer-msg -doubleGRF",
        ),
    ],
)
def test_properties_become_options(misc, expected):
    assert options(image({MISC: misc}), "intel_gpu_pvc", {}, lenient=True).compile == expected


@pytest.mark.parametrize(
    ("mask", "extensions", "variables", "files", "built_in"),
    [
        (0b110, [], {}, ["fallback-cmath"], False),
        (0b110, ["cl_khr_fp64", "cl_intel_devicelib_math"], {}, ["fallback-cmath-fp64"], True),
        (0b010, [], {"SYCL_DEVICELIB_NO_FALLBACK": "1"}, [], True),
        (1 << 9, ["cl_intel_bfloat16_conversions"], {}, ["native-bfloat16"], False),
    ],
)
def test_libraries_suit_the_device(
    tmp_path, monkeypatch, mask, extensions, variables, files, built_in
):
    paths = [tmp_path / f"libsycl-{name}.spv" for name in files]
    for path in paths:
        path.touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    asking = image({DEVICELIB_MASK: {"DeviceLibReqMask": mask}})
    assert libraries([asking], extensions, variables) == (list(map(str, paths)), built_in)


def test_a_missing_library_is_named(monkeypatch):
    for name in ("LD_LIBRARY_PATH", "PATH"):
        monkeypatch.setenv(name, "")
    with pytest.raises(offbin.UnsupportedError, match=r"runtime's libsycl-fallback-cmath\.spv"):
        libraries([image({DEVICELIB_MASK: {"DeviceLibReqMask": 2}})], [], {})
