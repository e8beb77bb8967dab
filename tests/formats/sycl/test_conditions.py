"""Conditions as words and as text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import offbin
from offbin import And, ArchIs, Has, Not, Or, parse_condition
from offbin.formats.sycl.conditions import MAX_DEPTH, MAX_WORDS, from_words, to_words

PVC = 0x0F000700
VECTORS = [
    ("fp64", [-1, 6]),
    ("intel_gpu_pvc", [-2, PVC]),
    ("nvidia_gpu_sm_90", [-2, 0x9000]),
    ("not gpu", [-3, -1, 2]),
    ("fp16 and fp64 and atomic64", [-4, -1, 5, -4, -1, 6, -1, 28]),
    ("cpu or gpu or accelerator", [-5, -1, 1, -5, -1, 2, -1, 3]),
    ("fp64 and not intel_gpu_pvc", [-4, -1, 6, -3, -2, PVC]),
    ("not (cpu or fp16)", [-3, -5, -1, 1, -1, 5]),
    ("(cpu or gpu) and fp64", [-4, -5, -1, 1, -1, 2, -1, 6]),
    # The five architectures whose words are negative.
    ("intel_gpu_icllp", [-2, 0xC0000000 - 2**32]),
    ("intel_gpu_ehl", [-2, 0xC0800000 - 2**32]),
    ("intel_gpu_ptl_h", [-2, 0x80000400 - 2**32]),
    ("intel_gpu_ptl_u", [-2, 0x80400100 - 2**32]),
    ("intel_gpu_wcl or fp64", [-5, -2, 0x80C00000 - 2**32, -1, 6]),
]
COLLISIONS = {
    0: {"x86_64", "intel_gpu_bdw", "intel_gpu_tgllp"},
    0x800000: {"intel_gpu_adl_s", "intel_gpu_bmg_g31"},
}

texts = st.recursive(
    st.sampled_from(["cpu", "fp64", "atomic64", "x86_64", "intel_gpu_pvc", "intel_gpu_wcl"]),
    lambda inner: (
        inner.map("not {}".format)
        | inner.map("({})".format)
        | st.builds("{} {} {}".format, inner, st.sampled_from(["and", "or"]), inner)
    ),
    max_leaves=8,
)


@pytest.mark.parametrize(("text", "words"), VECTORS)
def test_text_becomes_words(text, words):
    assert to_words(parse_condition(text), 8) == words


@pytest.mark.parametrize(("text", "words"), VECTORS)
def test_words_become_text(text, words):
    assert str(from_words(words, 8)) == text


def test_not_binds_before_and_which_binds_before_or():
    expected = Or((Has("cpu"), And((Not(Has("fp16")), ArchIs("intel_gpu_pvc")))))
    assert parse_condition("cpu or not fp16 and pvc") == expected


@settings(max_examples=50, deadline=None)
@given(texts, st.sampled_from([8, 9]))
def test_words_and_text_round_trip(text, abi):
    condition = parse_condition(text)
    assert from_words(to_words(condition, abi), abi) == condition
    assert parse_condition(str(condition)) == condition


@settings(max_examples=50, deadline=None)
@given(texts)
def test_evaluation_agrees_with_python(text):
    device = offbin.Device("d", "x86_64", frozenset({"cpu", "atomic64"}))
    true = dict.fromkeys(["cpu", "atomic64", "x86_64"], True)
    false = dict.fromkeys(["fp64", "intel_gpu_pvc", "intel_gpu_wcl"], False)
    assert device.satisfies(parse_condition(text)) is eval(text, true | false)


@pytest.mark.parametrize("words", [[-2, -1], [-4, -2, -4, -1, 999], [-2, 0], [-2, 0x800000]])
def test_unknown_and_shared_operands_survive_text(words):
    assert to_words(parse_condition(str(from_words(words, 8))), 8) == words


@pytest.mark.parametrize("word", COLLISIONS)
def test_colliding_word_matches_every_architecture_that_shares_it(word):
    condition = from_words([-2, word], 8)
    devices = [*offbin.Device.profiles(), offbin.Device("unknown")]
    assert {device.name for device in devices if device.satisfies(condition)} == COLLISIONS[word]


@pytest.mark.parametrize("name", sorted(set().union(*COLLISIONS.values())))
def test_colliding_name_written_by_offbin_matches_itself_alone(name):
    condition = from_words(to_words(parse_condition(name), 8), 8)
    assert [d.name for d in offbin.Device.profiles() if d.satisfies(condition)] == [name]


@pytest.mark.parametrize(
    "words", [[], [-1], [-2], [-3], [-4, -1, 6], [-5, -1, 6, -1], [6], [-9, 6], [-1, 6, -1, 5]]
)
def test_malformed_words_are_refused(words):
    with pytest.raises(offbin.FormatError, match="malformed condition"):
        from_words(words, 8)


@pytest.mark.parametrize(
    "text", ["", "not", "fp64 and", "or fp64", "fp64 gpu", "(fp64", "fp64)", "()", "cpu && gpu"]
)
def test_malformed_text_is_refused(text):
    with pytest.raises(offbin.FormatError, match="malformed condition"):
        parse_condition(text)


def test_misspelt_name_gets_a_suggestion():
    with pytest.raises(offbin.FormatError, match="did you mean atomic64"):
        parse_condition("atomic46")


def test_long_flat_chain_is_not_deep():
    condition = from_words([-5, -1, 1] * 1100 + [-1, 6], 8)
    assert str(condition) == "cpu or " * 1100 + "fp64"


def test_nesting_up_to_the_limit_is_read():
    condition = parse_condition("not " * MAX_DEPTH + "fp64")
    assert from_words([-3] * MAX_DEPTH + [-1, 6], 8) == condition


@pytest.mark.parametrize(
    "words",
    [[-3] * (MAX_DEPTH + 1) + [-1, 6], [-3] * 5000 + [-1, 6], [-5, -1, 1] * MAX_WORDS + [-1, 6]],
    ids=["deep", "very deep", "long"],
)
def test_words_past_a_limit_are_refused(words):
    with pytest.raises(offbin.UnsupportedError):
        from_words(words, 8)


@pytest.mark.parametrize(
    "text",
    ["not " * (MAX_DEPTH + 1) + "cpu", "(" * 2000 + "cpu" + ")" * 2000, "cpu or " * MAX_WORDS],
    ids=["deep", "very deep", "long"],
)
def test_text_past_a_limit_is_refused(text):
    with pytest.raises(offbin.UnsupportedError):
        parse_condition(text)
