import dataclasses
import struct

import numpy as np
import pytest

import offbin
from support.conditional import packed
from support.loading import (
    COMPOSITES,
    COMPOSITES_DEFAULT,
    COMPOSITES_SET,
    SPECCONST,
    choose,
    doubles,
    images,
    load,
    output,
)

SAMPLES = {
    "native": lambda: images("ir/specconst/jit.bc"),
    "emulated": lambda: images("ir/specconst/aot.bc"),
    "emulated by sycl-post-link": lambda: offbin.open(SPECCONST / "emulation.table"),
}


@pytest.fixture(params=SAMPLES)
def fat(request):
    return SAMPLES[request.param]()


def test_defaults_and_values(fat):
    assert doubles(load(fat, "Composites"), 10) == COMPOSITES_DEFAULT
    assert doubles(load(fat, "Composites", constants=COMPOSITES), 10) == COMPOSITES_SET
    values = {"sc_bool": False, "sc_double": 3, "_ZN2ns7sc_zeroE": np.int64(-1)}
    assert doubles(load(fat, "Scalars", constants=values), 4) == [42, 0, 3, -1]


def test_composite_as_bytes(fat):
    values = {"sc_padded": struct.pack("bifhdb7x", -2, 2, 0.25, -3, 1e10, 6)}
    values["sc_arr"] = np.array([7, 80, 9], np.int32)
    assert doubles(load(fat, "Composites", constants=values), 10)[:9] == COMPOSITES_SET[:9]


def test_linked_image_keeps_the_values(fat):
    image = offbin.link(choose(fat, "Composites"), constants=COMPOSITES)
    assert doubles(load(packed([image])), 10) == COMPOSITES_SET


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"sc_bool": 1}, "there is no specialization constant sc_bool; .*sc_int"),
        ({"sc_int": 0.5}, "the constant sc_int: is i32, which cannot hold 0.5"),
        ({"sc_int": np.int64(1)}, "is i32, but i64 was given"),
        ({"sc_arr": [1, 2]}, "has 3 scalars, but 2 were given"),
        ({"sc_arr": [1, 2, 0.5]}, "scalar 2: is i32"),
        ({"sc_arr": bytes(8)}, "is 12 bytes, but 8 bytes were given"),
        ({"sc_arr": 1}, "is a structure of 12 bytes"),
    ],
)
def test_wrong_values(fat, values, message):
    with pytest.raises(offbin.UsageError, match=message):
        load(fat, "Composites", constants=values)


def test_constant_of_an_add_on_that_is_not_taken():
    choice = choose(images("conditional/state.O2.bc", "source"), "State", "pvc")
    assert output(offbin.load(choice, constants={"A": 11, "B": 22}), 3, items=1) == [11, 0, 0]


def test_emulated_constants_take_no_argument():
    with pytest.raises(offbin.UsageError, match="takes 1 arguments, but 2"):
        load(SAMPLES["emulated"](), "Scalars").launch(1, np.zeros(4), None)


def test_unknown_types_are_never_guessed():
    main = choose(images("ir/specconst/aot.bc", emit="text"), "Composites").main
    code = main.payload.read().replace(b"!offbin.constant_types", b"!other")
    fat = offbin.FatBinary.of([dataclasses.replace(main, payload=offbin.Payload(code))])
    with pytest.raises(offbin.UsageError, match="4 bytes of a type that the image does not record"):
        load(fat, constants={"sc_int": 3})
    with pytest.raises(offbin.UsageError, match="does not record its layout; give its 12 bytes"):
        load(fat, constants={"sc_arr": [1, 2, 3]})
    values = {"sc_int": np.int32(3), "sc_arr": struct.pack("3i", 0, 1, 2)}
    assert doubles(load(fat, constants=values), 10)[6:] == [0, 1, 2, 3]
