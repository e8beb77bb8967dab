"""Constants with padding, or returned by value, are set by their data members alone."""

import struct

import numpy as np
import pytest

import offbin
from support.loading import load
from support.post_link_inputs import CONSTANTS, module, reading

UNION = "%union.U = type { i16, [2 x i8] }"
# The input, its layout for `struct`, its default, and another value.
SAMPLES = {
    "tail": (CONSTANTS["tail padding"], "i1020x", [11], [5]),
    "gaps": (
        CONSTANTS["padding that the default omits"],
        "fb3xib",
        [0.5, 97, 42, 8],
        [2.5, 1, 2, 3],
    ),
    "nested": (CONSTANTS["nested"], "b3xb3xib3xb", [1, 2, 3, 4, 5], [9, 8, 7, 6, 5]),
    "elements": (CONSTANTS["padded elements"], "b7xh6xh", [1, 2, 3], [4, 5, 6]),
    "vector": (CONSTANTS["vector of three"], "3h", [1, 2, 3], [4, 5, 6]),
    "union": (
        ("%union.U", "%union.U { i16 1, [2 x i8] undef }", UNION),
        "h2b",
        [1, 0, 0],
        [2, 3, 4],
    ),
}


@pytest.mark.parametrize("by_value", [False, True])
@pytest.mark.parametrize("mode", ["native", "emulation"])
@pytest.mark.parametrize("name", SAMPLES)
def test_kernel_reads_the_default_or_the_value(name, mode, by_value):
    (kind, default, types), layout, initial, other = SAMPLES[name]
    text = module(reading(kind, default, by_value, types, mode == "emulation"))
    fat = offbin.FatBinary.of(offbin.split(text.encode(), spec_constants=mode, jobs=1))
    for constants, expected in ({}, initial), ({"value": other}, other):
        out = np.zeros(1, "V1024")
        load(fat, constants=constants).launch(1, out)
        assert list(struct.unpack_from(f"<{layout}", out)) == expected
