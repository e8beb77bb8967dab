"""Reasoning about conditions, against truth tables."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offbin import And, ArchIs, Has, Not, Or, parse_condition
from offbin.formats.sycl.logic import assume, evaluate, implies, meaning

ASPECTS = ["fp16", "fp64", "gpu"]
DEVICES = list(
    product(
        [
            {a for a, has in zip(ASPECTS, bits, strict=True) if has}
            for bits in product((0, 1), repeat=3)
        ],
        ["x86_64", "intel_gpu_bdw", "intel_gpu_pvc", "unknown"],
    )
)
LEAVES = [*map(Has, ASPECTS), *map(ArchIs, ["x86_64", "x86_64/intel_gpu_bdw", "intel_gpu_pvc"])]
conditions = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        inner.map(Not) | st.tuples(inner, inner).map(And) | st.tuples(inner, inner, inner).map(Or)
    ),
    max_leaves=6,
)


def holds(condition, device):
    match condition:
        case bool():
            return condition
        case Has(aspect):
            return aspect in device[0]
        case ArchIs(name):
            return device[1] in name.split("/")
        case Not(term):
            return not holds(term, device)
    return (all if isinstance(condition, And) else any)(holds(t, device) for t in condition.terms)


def table(condition):
    return tuple(holds(condition, device) for device in DEVICES)


@given(st.lists(conditions, min_size=8, max_size=8))
def test_meanings_are_equal_where_truth_tables_are(some):
    for first, second in product(some, some):
        assert (meaning(first) == meaning(second)) is (table(first) == table(second))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("fp16 and fp64", "fp64 and fp16"),
        ("not (fp16 or gpu)", "not gpu and not fp16"),
        ("gpu and (fp16 or fp64)", "(fp64 and gpu) or (gpu and fp16)"),
        ("gpu or (gpu and fp16)", "not not gpu"),
        ("pvc and not sm_90", "pvc"),
        ("(pvc and gpu) or (not pvc and gpu)", "gpu"),
        ("pvc and sm_90", "gpu and not gpu"),
    ],
)
def test_equivalent_conditions_have_one_meaning(first, second):
    assert meaning(parse_condition(first)) == meaning(parse_condition(second))


@given(conditions, st.sampled_from(ASPECTS))
def test_condition_implies_what_all_its_devices_have(condition, aspect):
    expected = all(aspect in device[0] for device in DEVICES if holds(condition, device))
    assert implies(condition, aspect) is expected


@given(conditions, st.sampled_from(DEVICES), st.sets(st.sampled_from(LEAVES)))
def test_assuming_what_is_true_changes_no_result(condition, device, known):
    left = assume(condition, lambda leaf: holds(leaf, device) if leaf in known else None)
    assert holds(left, device) is holds(condition, device)


@given(conditions, st.sampled_from(DEVICES), st.sets(st.sampled_from(ASPECTS)))
def test_result_is_unknown_only_if_an_unknown_aspect_decides(condition, device, unknown):
    alike = [d for d in DEVICES if d[1] == device[1] and d[0] - unknown == device[0] - unknown]
    results = {holds(condition, other) for other in alike}
    hidden = set(map(Has, unknown))
    result = evaluate(condition, lambda leaf: None if leaf in hidden else holds(leaf, device))
    assert result is (results.pop() if len(results) == 1 else None)


def test_condition_on_very_many_aspects_is_not_confused_with_another():
    many = tuple(Has(f"aspect_{number}") for number in range(1000, 1100))
    assert meaning(And(many)) != meaning(Or(many))
    assert implies(And(many), "aspect_1050")
    assert not implies(Or(many), "aspect_1050")
