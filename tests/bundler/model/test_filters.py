"""Choosing images, and the names that people choose them by."""

import pytest

import offbin
from support.samples import SYCL, image


@pytest.mark.parametrize(
    ("name", "filters", "expected"),
    [
        ("features.zstd", {"index": 0}, [0]),
        ("features.zstd", {"index": [5, 1]}, [1, 5]),
        ("features.zstd", {"kernel": "_ZTS4Fp16"}, [1]),
        ("features.zstd", {"kernel": "Fp*"}, [0, 1]),
        ("features.zstd", {"kernel": ["Fp64", "DeadArg"]}, [0, 4]),
        ("features.zstd", {"kernel": "Fp*", "index": [1, 2]}, [1]),
        ("features.zstd", {"kernel": "Fp"}, []),
        ("vadd.aotcpu", {"target": "spir64"}, [1]),
        ("vadd.aotcpu", {"target": "spir64*"}, [0, 1]),
        ("shift.o", {"target": "spir64"}, [0]),
    ],
)
def test_select(name, filters, expected):
    chosen = offbin.select(offbin.open(SYCL / name).images, **filters)
    assert [one.index for one in chosen] == expected


def test_name_that_looks_like_a_glob_selects_itself():
    images = [image("at[0]")]
    assert offbin.select(images, kernel="at[0]") == images


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("_ZTS6AddOne", "AddOne"),
        ("_Z6triplei", "triple(int)"),
        ("uid12d45cda264e5bc2____ZL4gain", "gain"),
        ("saxpy", "saxpy"),
        ("_Z999broken", "_Z999broken"),
    ],
)
def test_demangle(name, expected):
    assert offbin.demangle(name) == expected
