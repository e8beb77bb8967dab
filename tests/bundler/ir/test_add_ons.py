"""Which conditional calls share a pair of add-on images, and which actions then run."""

import pytest

import offbin
from support.add_ons import called, load
from support.conditional import (
    AND,
    CPU,
    DEVICES,
    FP16,
    FP64,
    GPU,
    NOT,
    OR,
    PVC,
    SM_90,
    action,
    call,
    kernel,
    mains,
    program,
    reached,
    reals,
    split,
    when,
)
from support.ir import defined, parse

pytestmark = [
    pytest.mark.filterwarnings("error::offbin.OffbinWarning"),
    pytest.mark.filterwarnings("ignore:.*collide"),
]

EXPORTED = '"sycl-module-id"="a.cpp"'


@pytest.mark.parametrize(
    ("second", "shared"),
    [
        (when(CPU, "half_too"), True),
        (when((NOT, NOT, *CPU), "half_too"), True),
        (when(GPU, "half_too"), False),
        (when(CPU, "plain"), False),
        (when(CPU, "nesting"), False),
    ],
    ids=["same", "equivalent", "other condition", "other aspects", "nested"],
)
def test_kernels_share_an_image_if_their_conditional_aspects_agree(second, shared):
    ir = program(
        kernel("k", when(CPU, "half")),
        kernel("other", second),
        action("half", uses=["fp16"]),
        action("half_too", uses=["fp16"]),
        action("plain"),
        action("nesting", when(GPU, "half")),
    )
    assert len(mains(split(ir))) == (1 if shared else 2)


def test_aspect_that_its_condition_implies_keeps_no_kernel_apart():
    ir = program(kernel("k", when(FP16, "a")), kernel("other"), action("a", uses=["fp16"]))
    assert [list(main.symbols) for main in mains(split(ir))] == [["k", "other"]]


@pytest.mark.parametrize(
    ("first", "second", "pairs"),
    [
        ((AND, *CPU, *FP16), (AND, *FP16, *CPU), 1),
        ((NOT, OR, *CPU, *GPU), (AND, NOT, *CPU, NOT, *GPU), 1),
        ((AND, NOT, *PVC, *SM_90), SM_90, 1),
        ((AND, *CPU, *FP16), (OR, *CPU, *FP16), 2),
        (CPU, (NOT, *CPU), 2),
    ],
)
def test_only_equivalent_conditions_share_a_pair(first, second, pairs):
    ir = program(kernel("k", when(first, "a"), when(second, "b")), action("a"), action("b"))
    assert len(reals(split(ir))) == pairs


def test_actions_with_different_aspects_share_no_pair():
    ir = program(
        kernel("k", when(CPU, "a"), when(CPU, "b")), action("a", uses=["fp64"]), action("b")
    )
    needs = [real.properties.requirements.aspects for real in reals(split(ir))]
    assert sorted(needs) == [(), ("fp64",)]


@pytest.mark.parametrize("linkage", ["internal", "linkonce_odr", ""])
@pytest.mark.parametrize(("device", "taken"), [("cpu", 2), ("h100", 1), ("fpga_emu", 0)])
def test_action_under_several_conditions_runs_for_each_that_holds(linkage, device, taken):
    ir = program(kernel("k", when(CPU, "a"), when(FP16, "a")), action("a", linkage=linkage))
    chosen = load(split(ir), device).images
    assert sum("a" in defined(parse(image).functions) for image in chosen) == taken
    assert reached(chosen, "k") == ({"a"} if taken else set())


@pytest.mark.parametrize("device", ["cpu", "h100"])
def test_action_that_is_also_called_directly_always_runs(device):
    ir = program(kernel("k", when(CPU, "a"), call("a")), action("a", linkage=""))
    assert called(split(ir), device) == {"a"}


@pytest.mark.parametrize(
    ("device", "expected"),
    [("cpu", {"helper", "outer", "inner"}), ("h100", {"helper"}), ("fpga_emu", {"helper"})],
)
def test_nested_action_needs_every_condition_around_it(device, expected):
    ir = program(
        kernel("k", call("helper")),
        action("helper", when(CPU, "outer")),
        action("outer", when(FP16, "inner"), when(GPU, "never")),
        action("inner"),
        action("never"),
    )
    assert called(split(ir), device) == expected


@pytest.mark.parametrize(
    ("in_a", "in_b", "expected"),
    [
        (when(CPU, "a"), "", {"a"}),
        (when(FP16, "a"), "", {"a"}),
        (when(FP16, "b"), when(CPU, "a"), {"a", "b"}),
        (when(GPU, "b"), when(CPU, "a"), {"a"}),
        (call("b"), when(FP64, "a"), {"a", "b"}),
    ],
    ids=["itself", "other condition", "mutual", "broken by a stub", "through a call"],
)
def test_recursion_through_a_condition_links(in_a, in_b, expected):
    ir = program(kernel("k", when(CPU, "a")), action("a", in_a), action("b", in_b))
    assert called(split(ir)) == expected


def test_endless_nesting_is_refused():
    chain = [action(f"a{n}", when(CPU, f"a{n + 1}")) for n in range(250)]
    with pytest.raises(offbin.UnsupportedError, match="nested more than"):
        split(program(kernel("k", when(CPU, "a0")), *chain, action("a250")))


def test_function_with_its_address_taken_may_be_on_both_sides():
    ir = program(
        kernel("k", call("f"), when(CPU, "a")),
        action("a", call("f")),
        action("f", linkage="", attributes='"referenced-indirectly"'),
    )
    assert called(split(ir)) == {"a", "f"}


def test_imported_function_brings_its_own_add_ons():
    ir = program(
        kernel("k", call("f")),
        action("f", when(CPU, "a"), linkage="", attributes=EXPORTED),
        action("a"),
    )
    images = split(ir, "kernel", imports=True)
    assert len(reals(images)) == 1
    assert called(images) == {"a", "f"}


def test_virtual_function_with_a_conditional_call_is_not_discardable():
    virtual = '"indirectly-callable"="set"'
    ir = program(
        action("f", when(CPU, "a"), linkage="linkonce_odr", attributes=virtual), action("a")
    )
    (main,) = mains(split(ir))
    assert parse(main).get_function("f").linkage.name == "external"


@pytest.mark.parametrize("device", DEVICES)
def test_pairs_of_two_splits_stay_apart_in_one_object(device):
    first = split(program(kernel("k", when(CPU, "a")), action("a")))
    second = split(program(kernel("other", when(GPU, "b")), action("b")))
    assert called(first + second, device) == ({"a"} if device == "cpu" else set())
    assert called(first + second, device, "other") == ({"b"} if device == "h100" else set())
