"""`ar` archives."""

import pytest

import offbin
from support.samples import EXPECTED, SYCL, archive, digests

SHIFT = (SYCL / "shift.o").read_bytes()
LONG = "a_name_of_more_than_sixteen_characters.o"


@pytest.mark.parametrize(
    "members",
    [
        pytest.param({"//": f"{LONG}/\n".encode(), "/0": SHIFT}, id="GNU"),
        pytest.param({f"#1/{len(LONG)}": LONG.encode() + SHIFT}, id="BSD"),
    ],
)
def test_long_member_name(members):
    (image,) = offbin.open(archive(members)).images
    assert image.origin.members == (LONG,)
    assert digests([image]) == EXPECTED["shift.o"]["images"]


def test_member_of_odd_size_that_is_no_object_is_passed_over():
    fat = offbin.open(archive({"notes.txt/": b"odd", "shift.o/": SHIFT}))
    assert digests(fat.images) == EXPECTED["shift.o"]["images"]


def test_cut_between_two_members_is_noticed():
    data = (SYCL / "libscale.a").read_bytes()
    with pytest.raises(offbin.FormatError, match="truncated"):
        offbin.open(data[: data.index(b"shift.o/ ")])


def test_damaged_member_is_named():
    fat = offbin.open(archive({"cut.o/": SHIFT[:1000], "text.o/": b"text", "shift.o/": SHIFT}))
    assert [mark.origin.members for mark in fat.unopened] == [("cut.o",), ("text.o",)]
    assert digests(fat.images) == EXPECTED["shift.o"]["images"]


def test_members_before_a_cut_are_read():
    fat = offbin.open(archive({"shift.o/": SHIFT, "cut.o/": SHIFT})[:-100])
    assert digests(fat.images) == EXPECTED["shift.o"]["images"]
    assert "truncated" in fat.unopened[0].unopened


def test_endless_nesting_is_refused():
    data = SHIFT
    for _ in range(50):
        data = archive({"inner.a/": data})
    (mark,) = offbin.open(data).unopened
    assert "nested more than 8 deep" in mark.unopened
