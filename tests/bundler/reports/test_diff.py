import pytest

import offbin
from support import FIXTURES
from support.command import refusal, run
from support.samples import REQUIREMENTS, image, main_image, pair, wheel


def diff(old, new):
    return offbin.diff(offbin.FatBinary.of(old), offbin.FatBinary.of(new))


def test_order_and_compression_are_no_change():
    images = offbin.open(FIXTURES / "sycl/features.perkernel").images
    assert diff(images, images[::-1]).same
    assert run("diff", FIXTURES / "cuda/plain.fatbin", FIXTURES / "cuda/lz4.fatbin").status == 0


def test_added_removed_and_changed():
    result = diff([image("a"), image("b", code=b"1")], [image("b", code=b"22"), image("c")])
    assert (result.added, result.removed) == (["c"], ["a"])
    assert [change[1:] for change in result.changed["b"]] == [("code", 1, 2)]


def test_property_change_is_decoded():
    old, new = ([image("k", sets={REQUIREMENTS: {"aspects": name}})] for name in ("fp16", "fp64"))
    ((_, what, before, after),) = diff(old, new).changed["k"]
    assert (what, before, after) == (f"[{REQUIREMENTS}] aspects", ["fp16"], ["fp64"])


def test_add_ons_go_by_condition_and_not_by_id():
    def program(pair_id, condition):
        return [main_image({pair_id: condition}), *pair(pair_id)]

    assert diff(program("1", "fp16"), program("7", "fp16")).same
    assert [c.what for c in diff(program("1", "fp16"), program("1", "fp64")).changed["k"]] == [
        "add-ons"
    ]


def test_lost_target():
    result = run("diff", FIXTURES / "cuda/plain.fatbin", FIXTURES / "cuda/named.fatbin")
    assert result.status == 1
    assert "cuda sm_75 elf: removed" in result.out


def test_what_cannot_be_opened_is_not_called_the_same():
    path = FIXTURES / "sycl/postlink/wrapper.bc"
    result = run("diff", path, path, "--json")
    assert (result.status, result.json["same"]) == (1, False)
    assert result.json["not_compared"]


def test_libraries_that_swap_their_code_differ(tmp_path):
    one, other = ((FIXTURES / name).read_bytes() for name in ("cuda/axpy.o", "llvm/hip22.o"))
    old = offbin.open(wheel(tmp_path / "old.whl", {"a.so": one, "b.so": other}))
    swapped = offbin.open(wheel(tmp_path / "swapped.whl", {"a.so": other, "b.so": one}))
    renamed = offbin.open(wheel(tmp_path / "renamed.whl", {"a.so": one, "b-2.so": other}))
    assert not offbin.diff(old, swapped).same
    assert offbin.diff(old, renamed).same


@pytest.mark.parametrize("option", ["--kernel", "--target"])
def test_filter_that_matches_nothing_is_not_the_same(option):
    paths = FIXTURES / "cuda/plain.fatbin", FIXTURES / "cuda/named.fatbin"
    assert "passes the filters" in refusal("diff", *paths, option, "typo")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("_ZN31_GLOBAL__N__c1a55ad4_4_a_cu_tab1kEv", "_ZN31_GLOBAL__N__4731287a_4_a_cu_tab1kEv"),
        ("__omp_offloading_fe00_240429_f_l2", "__omp_offloading_803_1c_f_l2"),
    ],
)
def test_marks_of_the_build_are_no_change(old, new):
    before = [image(old, code=old.encode())]
    assert diff(before, [image(new, code=new.encode())]).same
    assert diff(before, [image(new, code=new.encode() + b"!")]).changed
