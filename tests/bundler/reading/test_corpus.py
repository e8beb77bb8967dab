"""Every sample from nvcc and clang gives the images and kernels that their own tools find."""

import json

import pytest

import offbin
from support import FIXTURES
from support.samples import digests


def samples(folder):
    expected = json.loads((FIXTURES / folder / "expected.json").read_text())
    return [pytest.param(FIXTURES / folder / name, one, id=name) for name, one in expected.items()]


def found(path):
    fat = offbin.open(path)
    assert not fat.unopened
    return {
        # cuobjdump cannot extract LTO entries.
        "images": sorted(digests(image for image in fat.images if image.code != "lto")),
        "kernels": sorted({name for image in fat.images for name in image.kernels}),
    }


@pytest.mark.parametrize(("path", "expected"), samples("cuda"))
def test_cuda_sample(path, expected):
    assert found(path) == expected


@pytest.mark.parametrize(("path", "expected"), samples("llvm"))
def test_llvm_sample(path, expected):
    assert found(path) == expected
