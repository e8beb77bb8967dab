"""Choosing the main image, and what the stock runtime does instead."""

import struct
import sys

import pytest

import offbin
from offbin import Device
from support.samples import (
    ADD_ON_IMAGES,
    EXPECTED,
    REQUIREMENTS,
    SPECIAL_CONSTANTS,
    SYCL,
    image,
    pair,
    words,
    wrapped,
)

CPU = Device("cpu", "x86_64", frozenset({"cpu", "fp64"}), None, (8, 16), 64, (64, 8, 4))
VAGUE = Device("vague", "x86_64", frozenset({"cpu"}), lacks=frozenset({"gpu"}))


def kernel(target="spir64", **needs):
    return image("k", target=target, sets={REQUIREMENTS: needs})


def work_group(*size):
    stored = struct.pack("<3Q", *(*size[::-1], 1, 1)[:3])
    return {"reqd_work_group_size_uint64_t": stored, "work_group_num_dim": len(size)}


@pytest.fixture
def resolve(tmp_path):
    return lambda images, device=CPU: offbin.resolve(wrapped(tmp_path, images), device, "k")


@pytest.mark.parametrize(
    ("images", "main"),
    [
        pytest.param([kernel(), kernel()], 0, id="first of equals"),
        pytest.param([kernel(), kernel("spir64_x86_64")], 1, id="native last"),
        pytest.param([kernel("spir64_x86_64"), kernel()], 0, id="native first"),
        pytest.param([kernel("spir64_gen"), kernel()], 1, id="other target"),
        pytest.param([kernel(compile_target=b"intel_gpu_pvc"), kernel()], 1, id="compile_target"),
    ],
)
def test_main_image_is_the_stock_runtimes(resolve, images, main):
    answer = resolve(images)
    assert (answer.ok, answer.main.index, answer.stock_runtime) == (True, main, None)
    assert [(one.image.index, bool(one.reason)) for one in answer.rejected] == [(1 - main, True)]


@pytest.mark.parametrize("target", ["spir64", "spir64_x86_64"])
def test_fallback_is_chosen_but_the_stock_runtime_is_said_to_throw(resolve, target):
    answer = resolve([kernel(target, aspects=words(2)), kernel()])
    assert (answer.ok, answer.main.index) == (True, 1)
    assert "aspect gpu" in answer.rejected[0].reason
    assert (answer.stock_runtime.ok, answer.stock_runtime.image.index) == (False, 0)
    assert "errc::kernel_not_supported" in answer.stock_runtime.note


@pytest.mark.parametrize(
    ("only", "reason"),
    [(kernel("spir64_gen"), "spir64_gen"), (kernel(compile_target=b"intel_gpu_pvc"), "pvc")],
)
def test_no_image_for_the_device(resolve, only, reason):
    answer = resolve([only])
    assert (answer.ok, answer.main) == (False, None)
    assert reason in answer.rejected[0].reason
    assert "No kernel named" in answer.stock_runtime.note


@pytest.mark.parametrize(
    ("needs", "reason"),
    [
        ({"aspects": words(6, 5)}, "fp16"),
        ({"aspects": words(999)}, "999"),
        ({"reqd_sub_group_size": 32}, "sub-group size 32"),
        (work_group(2, 64), "work-group size 2x64"),
        (work_group(16, 2), "work-group size 16x2"),
        (work_group(8, 1, 1), "work-group size 8x1x1"),
    ],
)
def test_unmet_requirement_is_the_reason(resolve, needs, reason):
    answer = resolve([kernel(**needs)])
    assert (answer.ok, answer.main) == (False, None)
    assert reason in answer.rejected[0].reason
    assert "errc::kernel_not_supported" in answer.stock_runtime.note


@pytest.mark.parametrize(
    "needs",
    [
        {"aspects": words(1, 6)},
        {"reqd_sub_group_size": 16},
        {"fixed_target": words(2)},
        work_group(64),
        work_group(2, 16),
        work_group(4, 8, 2),
    ],
)
def test_met_or_ignored_requirement(resolve, needs):
    assert resolve([kernel(**needs)]).ok is True


def test_esimd_image_has_no_sub_group_check(resolve):
    sets = {REQUIREMENTS: {"reqd_sub_group_size": 1}, "SYCL/misc properties": {"isEsimdImage": 1}}
    assert resolve([image("k", sets=sets)]).ok is True


@pytest.mark.parametrize(
    "needs", [{"aspects": words(6)}, {"reqd_sub_group_size": 16}, work_group(4)]
)
def test_requirement_that_the_profile_cannot_judge_is_unknown(resolve, needs):
    answer = resolve([kernel(**needs)], VAGUE)
    assert (answer.ok, answer.main.index, len(answer.unknowns)) == (None, 0, 1)


@pytest.mark.parametrize(
    ("name", "device", "ok", "main"),
    [
        ("vadd.aotcpu", "x86_64", True, 0),
        ("vadd.aotcpu", "intel_cpu_spr", True, 0),
        ("vadd.aotcpu", "intel_gpu_pvc", True, 1),
        ("vadd.aotcpu", "sm_90", False, None),
        ("vadd.aotgpu", "intel_gpu_tgllp", True, 0),
        ("vadd.aotgpu", "intel_gpu_pvc", False, None),
        ("vadd.o", "x86_64", None, 0),
    ],
)
def test_compiler_output(name, device, ok, main):
    answer = offbin.resolve(offbin.open(SYCL / name), device, "AddOne")
    assert (answer.ok, answer.main and answer.main.index) == (ok, main)


@pytest.mark.parametrize("name", ["features.perkernel", "features.aotcpu", "libfeatures.v3.so"])
def test_every_kernel_that_ran_on_the_cpu_resolves_there(name):
    answers = offbin.resolve_all(offbin.open(SYCL / name), "x86_64")
    assert [answer.kernel for answer in answers if answer.ok] == EXPECTED[name]["kernels"]


@pytest.mark.parametrize(
    ("condition", "ok", "aspects"),
    [(words(-1, 1), False, ()), (words(-1, 2), True, ("fp64",))],
    ids=["holds", "does not hold"],
)
def test_conditional_aspects_count_when_their_condition_holds(resolve, condition, ok, aspects):
    needs = {
        "condition-0": words(-1, 6),
        "conditional-aspects-0": words(6),
        "condition-1": condition,
        "conditional-aspects-1": words(5),
    }
    answer = resolve([kernel(**needs)])
    assert (answer.ok, answer.requirements.aspects) == (ok, aspects)


def test_conditional_aspects_under_an_undecided_condition_are_unknown(resolve):
    needs = {"condition-0": words(-1, 5), "conditional-aspects-0": words(2)}
    assert resolve([kernel(**needs)], VAGUE).ok is None


def test_special_constants_are_set_from_the_device(resolve):
    values = {"aspects": words(10, 6, 11, 5), "architectures": words(12, 0x0F000700, 13, 0x9000)}
    device = Device("pvc", "intel_gpu_pvc", frozenset({"gpu", "fp64"}))
    answer = resolve([image("k", sets={SPECIAL_CONSTANTS: values})], device)
    assert answer.constants == {answer.main: {10: True, 11: False, 12: True, 13: False}}
    assert "constants" in answer.stock_runtime.note


@pytest.mark.parametrize("name", ["_ZTS5Shift", "Shift", None])
def test_kernel_is_found_by_either_name_or_as_the_only_one(name):
    fat = offbin.open(SYCL / "libshift.relr.so")
    assert offbin.resolve(fat, "x86_64", name).kernel == "_ZTS5Shift"


@pytest.mark.parametrize(
    ("name", "message"),
    [(None, "2 kernels"), ("Scal", "did you mean Scale"), ("_Z6triplei", "no kernel")],
)
def test_unclear_kernel_is_refused(name, message):
    with pytest.raises(offbin.UsageError, match=message):
        offbin.resolve(offbin.open(SYCL / "libscale.so"), "x86_64", name)


def steps(function):
    """The number of lines and calls that Python runs for `function`."""
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(earlier)
    return count


@pytest.mark.parametrize("name", ["_ZTS1K", "K"])
def test_work_after_the_first_call_does_not_grow_with_the_file(tmp_path, name):
    def work(size):
        others = [one for n in range(size // 3) for one in (image(f"k{n}"), *pair(f"p{n}"))]
        main = image("_ZTS1K", sets={ADD_ON_IMAGES: {"1": "fp64"}})
        fat = wrapped(tmp_path, [*others, main, *pair("1")])
        assert offbin.resolve(fat, CPU, name).ok
        return steps(lambda: offbin.resolve(fat, CPU, name))

    assert work(50) == work(2000)


def test_stock_runtime_is_said_to_ignore_conditional_aspects(tmp_path):
    sets = {REQUIREMENTS: {"condition-0": "fp64", "conditional-aspects-0": "gpu"}}
    answer = offbin.resolve(wrapped(tmp_path, [image("k", sets=sets)]), "x86_64")
    assert (answer.ok, answer.stock_runtime.ok) == (False, True)


@pytest.mark.parametrize(
    ("target", "device", "winner"),
    [("spir64", "x86_64", 0), ("spir64_x86_64", "x86_64", 2), ("nvptx64", "sm_90", 2)],
)
def test_the_winner_among_equal_images_is_the_runtimes(target, device, winner):
    images = [image("k", target=target) for _ in range(3)]
    assert offbin.resolve(offbin.FatBinary.of(images), device).main is images[winner]


def test_a_problem_has_a_cause_that_code_can_test():
    answer = offbin.resolve(offbin.open(SYCL / "importer.exe"), "pvc")
    (problem,) = answer.causes
    assert (problem.cause, problem.subject) == ("missing-import", "_Z6triplei")
    assert problem.image is answer.main
    assert answer.problems == (
        "image 0 imports triple(int), which no image for this device exports",
    )
