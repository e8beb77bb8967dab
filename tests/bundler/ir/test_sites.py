"""The conditional calls that can be read, and those that are refused."""

import pytest

import offbin
from support.add_ons import called
from support.conditional import (
    AND,
    CPU,
    action,
    kernel,
    program,
    split,
    when,
)
from support.ir import CONDITIONAL

pytestmark = [
    pytest.mark.filterwarnings("error::offbin.OffbinWarning"),
    pytest.mark.filterwarnings("ignore:.*collide"),
]


@pytest.mark.parametrize(
    "definition",
    [
        "define internal spir_func void @a() {\nret void\n}",
        "define internal spir_func void @a(ptr %this) {\nret void\n}",
        "define internal spir_func noundef i32 @a(ptr addrspace(4) %this) {\nret i32 1\n}",
        "define internal fastcc void @a(ptr addrspace(4) %this) {\nret void\n}",
    ],
    ids=["no closure", "private closure", "scalar result", "fastcc"],
)
def test_usable_signature_is_called(definition):
    assert called(split(program(kernel("k", when(CPU, "a")), definition))) == {"a"}


@pytest.mark.parametrize("cause", ["ReturnsStruct returns a struct", "DefaultArgument takes an"])
def test_unusable_signature_is_refused_with_its_kernel(cause):
    with pytest.raises(offbin.UnsupportedError, match=cause):
        split(CONDITIONAL / "hazards.O2.bc")


def test_colliding_architectures_are_warned_of():
    with (
        pytest.warns(offbin.OffbinWarning, match="Collision .*x86_64.*intel_gpu_tgllp"),
        pytest.raises(offbin.UnsupportedError),
    ):
        split(CONDITIONAL / "hazards.O2.bc")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (when((AND, *CPU), "a"), "ends early"),
        (when((*CPU, *CPU), "a"), "left over"),
        (when((7, 7), "a"), "no operator"),
        ("%n = load i32, ptr %closure\n" + when((-1, "%n"), "a"), "no constant"),
        (when(CPU, "a").replace("@a", "null"), "no known function"),
    ],
    ids=["short", "long", "operator", "variable", "null"],
)
def test_malformed_call_is_refused_with_its_function(line, cause):
    with pytest.raises(offbin.OffbinError, match=f"k: .*{cause}"):
        split(program(kernel("k", line), action("a")))
