"""Conditional calls settled for one device."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import offbin
from support.conditional import (
    AND,
    ASPECTS,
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
    packed,
    program,
    reached,
    split,
    when,
)
from support.ir import CONDITIONAL, defined, parse

pytestmark = pytest.mark.filterwarnings("ignore:.*collide")

VAGUE = offbin.Device("vague", "x86_64", frozenset({"cpu"}), lacks=frozenset({"gpu"}))
EITHER = program(
    kernel("k", when(CPU, "on_cpu"), when(GPU, "on_gpu")),
    action("on_cpu", call("helper")),
    action("helper", uses=["fp64"]),
    action("on_gpu", uses=["fp16"], linkage=""),
)
OUTCOMES = [("cpu", {"on_cpu", "helper"}), ("h100", {"on_gpu"}), ("fpga_emu", set())]


@pytest.mark.parametrize(("device", "expected"), OUTCOMES)
def test_true_condition_becomes_a_call(device, expected):
    assert reached(split(EITHER, device=DEVICES[device]), "k") == expected


@pytest.mark.parametrize("by", ["kernel", "source", "none"])
@pytest.mark.parametrize(("device", "expected"), OUTCOMES)
def test_false_condition_takes_its_code_away(device, expected, by):
    (image,) = split(EITHER, by, device=DEVICES[device])
    assert {f.name for f in parse(image).functions} & {"on_cpu", "helper", "on_gpu"} == expected


@pytest.mark.parametrize(
    ("device", "aspects"), [("cpu", ("fp64",)), ("h100", ("fp16",)), ("fpga_emu", ())]
)
def test_surviving_aspects_are_required(device, aspects):
    (image,) = split(EITHER, device=DEVICES[device])
    assert image.properties.requirements.aspects == aspects


def test_surviving_aspect_stops_only_its_own_kernel():
    device = DEVICES["fpga_emu"]
    with pytest.warns(offbin.OffbinWarning, match="left out main::Unguarded: it needs aspect fp16"):
        fat = packed(split(CONDITIONAL / "needs_fp16.O2.bc", device=device))
    assert offbin.resolve(fat, device, "Guarded").ok
    assert not any("Unguarded" in name for image in fat.images for name in image.symbols)


@pytest.mark.parametrize("name", ["chain.O0.bc", "chain.O2.bc"])
@pytest.mark.parametrize(("device", "clause"), [("h100", "0"), ("cpu", "1"), ("fpga_emu", "2")])
def test_one_clause_of_a_chain_survives(name, device, clause):
    (image,) = split(CONDITIONAL / name, device=DEVICES[device])
    clauses = [f for f in defined(parse(image).functions) if f.startswith("_ZZZ4main")]
    assert clauses == [f"_ZZZ4mainENKUlvE_clEvENKUlvE{clause}_clEv"]


@pytest.mark.parametrize(
    ("words", "settled_for", "loaded_on", "runs"),
    [
        (PVC, "pvc", "pvc", True),
        (PVC, "pvc", "x86_64", False),
        (GPU, "pvc", "x86_64", False),
        (CPU, "x86_64", "pvc", False),
        (CPU, "x86_64", "intel_cpu_spr", True),
        ((-2, 0x800), "x86_64", "intel_cpu_spr", False),
    ],
)
def test_settled_image_is_kept_from_other_devices(words, settled_for, loaded_on, runs):
    images = split(program(kernel("k", when(words, "a")), action("a")), device=settled_for)
    assert offbin.resolve(packed(images), loaded_on).ok is runs


def test_kernel_without_conditions_stays_portable():
    ir = program(kernel("k", when(GPU, "a")), kernel("plain"), action("a"))
    assert offbin.resolve(packed(split(ir, device="pvc")), "x86_64", "plain").ok


@pytest.mark.parametrize(
    "user",
    [kernel("k", call("f")), "@table = addrspace(1) global ptr @f\n" + kernel("k")],
    ids=["call", "variable"],
)
def test_condition_that_the_profile_cannot_decide_is_refused(user):
    with pytest.raises(offbin.UsageError, match="f: whether fp16 holds is not known for vague"):
        split(program(user, action("f", when(FP16, "a")), action("a")), device=VAGUE)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (when(GPU, "outer"), set()),
        (when((AND, *GPU, *FP16), "a"), set()),
        (when((OR, *FP16, *CPU), "a"), {"a"}),
        (when((OR, *FP16, NOT, *FP16), "a"), {"a"}),
    ],
    ids=["in dead code", "and", "or", "always"],
)
def test_unknown_aspect_that_changes_nothing_is_harmless(line, expected):
    ir = program(kernel("k", line), action("outer", when(FP16, "a")), action("a"))
    assert reached(split(ir, device=VAGUE), "k") == expected


ARCHITECTURES = {PVC: "intel_gpu_pvc", SM_90: "nvidia_gpu_sm_90"}
ACTIONS, KERNELS = [f"a{n}" for n in range(4)], ["k0", "k1"]
conditions = st.recursive(
    st.sampled_from([FP16, FP64, GPU, PVC, SM_90]),
    lambda inner: (
        inner.map(lambda words: (NOT, *words))
        | st.builds(lambda op, a, b: (op, *a, *b), st.sampled_from([AND, OR]), inner, inner)
    ),
    max_leaves=3,
)
# A call without a condition is a direct one.
calls = st.lists(
    st.tuples(conditions | st.none(), st.sampled_from(ACTIONS)), min_size=1, max_size=2
)
optional_types = st.sampled_from([(), (), ("fp16",), ("fp64",)])
devices = st.builds(
    offbin.Device,
    st.just("device"),
    st.sampled_from(["intel_gpu_pvc", "intel_gpu_dg1"]),
    st.frozensets(st.sampled_from(["fp16", "fp64", "gpu"])),
)


def holds(words, device):
    """`words` is an iterator."""
    operator = next(words)
    if operator == NOT:
        return not holds(words, device)
    if operator in (AND, OR):
        return (all if operator == AND else any)([holds(words, device), holds(words, device)])
    if operator == -1:
        return next(words) in map(ASPECTS.get, device.aspects)
    return ARCHITECTURES[operator, next(words)] == device.architecture


def live_actions(bodies, name, device):
    live = [name]
    for caller in live:
        for words, callee in bodies[caller]:
            if callee not in live and (words is None or holds(iter(words), device)):
                live.append(callee)
    return set(live[1:])


@pytest.mark.filterwarnings("ignore:.*left out")
@settings(max_examples=40)
@given(
    st.fixed_dictionaries(dict.fromkeys(KERNELS + ACTIONS, calls)),
    st.fixed_dictionaries(dict.fromkeys(ACTIONS, optional_types)),
    devices,
    st.sampled_from(["source", "kernel"]),
)
def test_ahead_of_time_and_load_time_agree(bodies, uses, device, by):
    def needs(names):
        return {aspect for name in names for aspect in uses[name]}

    def function(name):
        lines = [when(words, callee) if words else call(callee) for words, callee in bodies[name]]
        # The compiler gives a kernel the aspects of all that it calls directly.
        direct = {key: [c for c in body if c[0] is None] for key, body in bodies.items()}
        if name in KERNELS:
            return kernel(name, *lines, uses=sorted(needs(live_actions(direct, name, device))))
        return action(name, *lines, uses=uses[name])

    ir = program(*map(function, bodies))
    late, ahead = split(ir, by), split(ir, by, device=device)
    for name in KERNELS:
        expected = live_actions(bodies, name, device)
        runs = needs(expected) <= device.aspects
        assert offbin.resolve(packed(late), device, name).ok is runs
        assert any(name in image.symbols for image in ahead) is runs
        for images in (late, ahead) if runs else ():
            chosen = offbin.resolve(packed(images), device, name)
            assert chosen.ok
            assert reached(chosen.images, name) == expected
