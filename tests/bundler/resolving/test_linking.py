"""Add-on pairs and imported symbols."""

from pathlib import Path

import pytest

import offbin
from offbin import Device
from support.samples import (
    ADD_ON_IMAGE,
    ADD_ON_IMAGES,
    EXPORTS,
    IMPORTS,
    REQUIREMENTS,
    SYCL,
    archive,
    image,
    main_image,
    pair,
    words,
    wrapped,
)

CPU = Device("cpu", "x86_64", frozenset({"cpu", "fp64", "atomic64"}))


@pytest.fixture
def resolve(tmp_path):
    return lambda images, device=CPU: offbin.resolve(wrapped(tmp_path, images), device, "k")


def taken(answer):
    return [one.index for one in answer.images]


def calls(pair_id, condition):
    return {ADD_ON_IMAGES: {pair_id: condition}}


def needs(aspects):
    return {REQUIREMENTS: {"aspects": aspects}}


def exporter(symbol, sets=None, **fields):
    return image(symbol, sets={EXPORTS: {symbol: 1}, **(sets or {})}, **fields)


@pytest.mark.parametrize(
    ("condition", "real"),
    [("fp64", True), ("fp16", False), ("x86_64 and not gpu", True), ("intel_gpu_tgllp", False)],
)
def test_condition_chooses_the_half(resolve, condition, real):
    answer = resolve([main_image({"1": condition}), *pair("1")])
    (add_on,), (refused,) = answer.add_ons, answer.rejected
    assert (answer.ok, add_on.id, str(add_on.condition), add_on.real) == (
        True,
        "1",
        condition,
        real,
    )
    assert (add_on.image.index, refused.image.index) == ((1, 2) if real else (2, 1))
    assert condition in refused.reason


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [("cpu", "fp64", [0, 1, 3]), ("cpu", "fp16", [0, 1, 4]), ("gpu", "fp64", [0, 2])],
)
def test_nested_pair_is_reached_through_the_real_half(resolve, outer, inner, expected):
    answer = resolve([main_image({"1": outer}), *pair("1", calls("2", inner)), *pair("2")])
    assert taken(answer) == expected


def test_cycle_takes_each_pair_once(resolve):
    pairs = [*pair("1", calls("2", "fp64")), *pair("2", calls("1", "cpu"))]
    answer = resolve([main_image({"1": "cpu"}), *pairs])
    assert (answer.ok, taken(answer), len(answer.add_ons)) == (True, [0, 1, 3], 2)


def test_long_chain_of_nested_pairs(resolve):
    chain = [one for n in range(1100) for one in pair(f"{n}", calls(f"{n + 1}", words(-1, 1)))]
    assert len(resolve([main_image({"0": "cpu"}), *chain, *pair("1100")]).add_ons) == 1101


def test_requirements_unite_the_taken_images_only(resolve):
    main = image("k", sets={ADD_ON_IMAGES: {"1": "cpu", "2": "gpu"}, **needs("fp64")})
    answer = resolve([main, *pair("1", needs("atomic64, fp64")), *pair("2", needs("fp16"))])
    assert (answer.ok, sorted(answer.requirements.aspects)) == (True, ["atomic64", "fp64"])


def test_true_condition_with_an_unmet_requirement_fails_and_takes_no_stub(resolve):
    answer = resolve([main_image({"1": "cpu"}), *pair("1", needs("fp16"))])
    assert (answer.ok, answer.add_ons[0].real, taken(answer)) == (False, True, [0, 1])
    assert "fp16" in answer.problems[0]


def test_undecided_condition_takes_neither_half(resolve):
    vague = Device("vague", "x86_64", frozenset({"cpu"}), lacks=frozenset())
    answer = resolve([main_image({"1": "fp64"}), *pair("1")], vague)
    assert (answer.ok, answer.add_ons[0].real, taken(answer)) == (None, None, [0])


def test_colliding_architecture_word_is_warned_of(resolve):
    (warning,) = resolve([main_image({"1": words(-2, 0)}), *pair("1")]).warnings
    assert "intel_gpu_tgllp" in warning


def test_stock_runtime_is_said_to_ignore_add_ons(resolve):
    stock = resolve([main_image({"1": "cpu"}), *pair("1")]).stock_runtime
    assert (stock.ok, "add-on" in stock.note) == (False, True)


def test_stock_runtime_is_said_to_link_the_last_exporter_whatever_the_condition(resolve):
    main = image("k", sets={**calls("1", "cpu"), IMPORTS: {"action": 1}})
    halves = [exporter("action", {ADD_ON_IMAGE: {"1": real}}) for real in (1, 0)]
    answer = resolve([main, *halves])
    assert (answer.ok, taken(answer)) == (True, [0, 1])
    assert "image 2" in answer.stock_runtime.note


def test_id_is_looked_up_in_the_callers_descriptor_first(resolve):
    own = [main_image({"1": "cpu"}, group="own"), *pair("1", group="own")]
    assert taken(resolve([*pair("1", group="before"), *own, *pair("1", group="after")])) == [2, 3]


def test_id_is_then_looked_up_in_the_same_file(resolve):
    assert taken(resolve([main_image({"1": "cpu"}), *pair("1", group="other")])) == [0, 1]


def test_id_does_not_reach_another_archive_member(tmp_path):
    members = {"main.o/": [main_image({"1": "cpu"})], "pair.o/": pair("1")}
    data = archive({n: Path(wrapped(tmp_path, i).name).read_bytes() for n, i in members.items()})
    with pytest.raises(offbin.OffbinError, match="no real image"):
        offbin.resolve(offbin.open(data), CPU, "k")


def test_id_does_not_reach_a_library(tmp_path):
    fat, library = wrapped(tmp_path, [main_image({"1": "cpu"})]), wrapped(tmp_path, pair("1"))
    with pytest.raises(offbin.OffbinError, match="no real image"):
        offbin.resolve(fat, CPU, "k", libraries=[library])


def test_program_and_library_may_use_one_id(tmp_path):
    main = image("k", sets={**calls("1", "cpu"), IMPORTS: {"f": 1}})
    fat = wrapped(tmp_path, [main, *pair("1")])
    library = wrapped(tmp_path, [exporter("f", calls("1", "gpu")), *pair("1")])
    answer = offbin.resolve(fat, CPU, "k", libraries=[library])
    assert answer.ok
    assert [add_on.image for add_on in answer.add_ons] == [fat.images[1], library.images[2]]


@pytest.mark.parametrize("condition", ["cpu", "gpu"])
@pytest.mark.parametrize(
    ("halves", "message"),
    [
        pytest.param(pair("1")[:1], "no stub image", id="no stub"),
        pytest.param(pair("1")[1:], "no real image", id="no real"),
        pytest.param(pair("1") + pair("1")[:1], "ambiguous", id="twice in the descriptor"),
        pytest.param(pair("1", group=1) + pair("1", group=2), "ambiguous", id="twice in the file"),
    ],
)
def test_missing_half_or_ambiguous_id_is_an_error(resolve, condition, halves, message):
    with pytest.raises(offbin.OffbinError, match=message):
        resolve([main_image({"1": condition}), *halves])


def test_import_comes_from_a_library():
    fat, library = offbin.open(SYCL / "importer.exe"), offbin.open(SYCL / "libscale.so")
    answer = offbin.resolve(fat, "x86_64", libraries=[library])
    (found,) = answer.imports
    assert (answer.ok, found.symbol) == (True, "_Z6triplei")
    assert found.image in library.images
    assert "_Z6triplei" in found.image.entries


def test_import_that_nothing_exports_fails():
    answer = offbin.resolve(offbin.open(SYCL / "importer.exe"), "x86_64")
    assert answer.ok is False
    assert "triple(int)" in answer.problems[0]
    assert "No device image found for external symbol" in answer.stock_runtime.note


def test_imports_are_followed_transitively_and_through_cycles(resolve):
    first, second = (
        exporter("f", {IMPORTS: {"g": 1}}),
        exporter("g", {IMPORTS: {"f": 1}, **needs("fp64")}),
    )
    answer = resolve([image("k", sets={IMPORTS: {"f": 1}}), first, second, exporter("unused")])
    assert (answer.ok, taken(answer), answer.requirements.aspects) == (True, [0, 1, 2], ("fp64",))


def test_last_exporter_that_the_device_can_use_wins(resolve):
    unfit = [exporter("f", needs("gpu")), exporter("f", target="spir64_gen")]
    answer = resolve([image("k", sets={IMPORTS: {"f": 1}}), exporter("f"), exporter("f"), *unfit])
    assert taken(answer) == [0, 2]
    assert sorted(one.image.index for one in answer.rejected) == [1, 3, 4]
