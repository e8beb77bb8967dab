"""`resolve` and the profile `x86_64` against what the stock runtime does on its CPU device."""

import dataclasses
import re

import pytest

import offbin
from offbin.formats.sycl import architectures, aspects
from support import FIXTURES

POSTLINK = FIXTURES / "sycl/postlink"
REQUIREMENTS, IMPORTS = "SYCL/device requirements", "SYCL/imported symbols"
REFUSED = "Required aspect|not supported|must be less than|exceeds"


def with_sets(image, sets):
    return dataclasses.replace(
        image, properties=offbin.PropertySets({**image.properties, **sets}, 8)
    )


def needs(**values):
    return {REQUIREMENTS: values}


@pytest.mark.parametrize(
    ("variants", "ok", "predicted", "seen"),
    [
        ([needs(aspects="fp64, atomic64")], True, None, None),
        ([needs(aspects="gpu")], False, "kernel_not_supported", REFUSED),
        ([needs(aspects="gpu"), {}], True, "kernel_not_supported", REFUSED),
        ([{}, needs(aspects="gpu")], True, None, None),
        ([needs(reqd_sub_group_size=7)], False, "kernel_not_supported", REFUSED),
        (
            [needs(reqd_work_group_size_uint64_t="16384 1 1", work_group_num_dim=1)],
            False,
            "not_supported",
            REFUSED,
        ),
        ([needs(compile_target="intel_gpu_pvc")], False, "No kernel named", "No kernel named"),
        ([needs(compile_target="intel_gpu_pvc"), {}], True, None, None),
        ([needs(fixed_target="gpu")], True, None, None),
        ([{IMPORTS: {"absent": 1}}], False, "No device image found", "No device image found"),
    ],
)
def test_prediction_is_what_the_runtime_does(dpcpp, tmp_path, variants, ok, predicted, seen):
    fp64, *others = offbin.open(POSTLINK / "wrapper.o").images
    offbin.wrap([*(with_sets(fp64, sets) for sets in variants), *others], tmp_path / "w.o")
    app = dpcpp.link(tmp_path / "app", POSTLINK / "host.o", tmp_path / "w.o")
    answer, result = offbin.resolve(offbin.open(app), "x86_64", "Fp64"), dpcpp.run(app, check=False)
    assert answer.ok is ok
    if predicted:
        assert predicted in answer.stock_runtime.note
        assert re.search(seen, result.stderr), result.stderr
    else:
        assert (answer.stock_runtime, result.returncode) == (None, 0)


def test_profile_agrees_with_the_cpu_device(dpcpp):
    report = dpcpp.run("sycl-ls", "--verbose").stdout
    reported = set(re.search(r"Aspects\s*: (.*)", report)[1].split())
    profile = offbin.Device.named(re.search(r"Architecture: (\w+)", report)[1])
    assert not profile.lacks & reported
    assert {"cpu", "fp16", "fp64", "atomic64"} <= profile.aspects & reported
    sizes = re.search(r"sub_group_sizes: (.*)", report)[1].split()
    assert profile.sub_group_sizes == tuple(map(int, sizes))


@pytest.mark.parametrize(("fixture", "abi"), [("dpcpp", 8), ("runtime_2026", 9)])
def test_enumerations_are_those_of_the_shipped_headers(request, fixture, abi):
    include = request.getfixturevalue(fixture).prefix / "include/sycl"
    shipped = re.findall(
        r"__SYCL_ASPECT\((\w+),\s*(\d+)\)", (include / "info/aspects.def").read_text()
    )
    assert len(shipped) > 70
    assert [(aspects.name_of(int(number), abi), number) for _, number in shipped] == shipped

    text = (include / "ext/oneapi/experimental/device_architecture.def").read_text()
    values = dict(re.findall(r"__SYCL_ARCHITECTURE(?:_ALIAS)?\((\w+),\s*(\w+)\)", text))
    del values["unknown"]
    assert len(values) > 100
    for name, value in values.items():
        while not value.startswith("0x"):
            value = values[value]
        assert architectures.VALUES[architectures.canonical(name)] == int(value, 16), name
