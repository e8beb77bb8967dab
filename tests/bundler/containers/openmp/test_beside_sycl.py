"""Intel's wrapper lists OpenMP's container in the index that it keeps of SYCL's images."""

import offbin
from support import FIXTURES

MIXED = FIXTURES / "openmp/intel_mixed.so"


def test_both_kinds_are_read():
    fat = offbin.open(MIXED)
    assert [image.kind for image in fat.images] == ["sycl"] * 6 + ["openmp"]
    assert (fat.images[6].kernels, fat.images[6].compile_options) == (("_ZTS4Fp64",), "-g")
    assert not fat.unopened


def test_a_container_of_an_unknown_version_hides_no_sycl_image():
    fat = offbin.open(MIXED.read_bytes().replace(b"OFFLOAD\0\x001.0", b"OFFLOAD\0\x009.0"))
    assert len(fat.images) == 6
    assert "unknown version '9.0'" in fat.unopened[0].unopened
