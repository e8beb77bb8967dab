"""Damaged IR gives an error of one line, whatever LLVM makes of it."""

import random

import pytest

import offbin
from support.conditional import kernel, program, split
from support.ir import CONDITIONAL, IR, parse

pytestmark = pytest.mark.filterwarnings("ignore::offbin.OffbinWarning")

BITCODE = [CONDITIONAL / "state.O2.bc", CONDITIONAL / "nested.O2.bc", IR / "split/app_debug.bc"]
TEXT = [CONDITIONAL / "state.O2.ll", IR / "split/lexical.ll", IR / "split/features.ll"]
TRIES = 12
USE_BEFORE_DEFINITION = kernel("k", "%a = add i32 %b, 1", "%b = add i32 1, 1")
DEBUG_VERSION = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}'


def refusal(data):
    """None if the damage left sound IR."""
    try:
        images = split(data)
    except offbin.OffbinError as error:
        message = str(error)
    else:
        for image in images:
            parse(image)
        return None
    assert message.startswith("<bytes>: ")
    assert "\n" not in message
    return message


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "neither LLVM bitcode nor IR text"),
        (b" \n", "neither LLVM bitcode nor IR text"),
        (b"\x03\x02\x23\x07\0\0\1\0", "neither LLVM bitcode nor IR text"),
        (b"BC\xc0\xde", "damaged"),
        (b"\n\nint main() {}", "line 3"),
        (program(kernel("k", "call void @absent()")), "absent"),
        (program(USE_BEFORE_DEFINITION), "invalid IR"),
        (program(USE_BEFORE_DEFINITION, DEBUG_VERSION), "invalid IR"),
        (program(kernel("k", attributes='!sycl_used_aspects !{!"x"}')), "no list of numbers"),
        (program(kernel("k", attributes="!sycl_used_aspects !0"), "!0 = !{!0}"), "cyclic"),
        (program(kernel("k", attributes='"sycl-optlevel"="high"')), "not a number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_ir_is_refused_with_its_cause(data, cause):
    assert cause in refusal(data)


@pytest.mark.parametrize("path", BITCODE, ids=lambda path: path.name)
def test_truncated_bitcode_is_refused(path):
    data = path.read_bytes()
    for size in random.Random(1).sample(range(4, len(data) - 4, 2), TRIES):
        assert refusal(data[:size]), size


@pytest.mark.parametrize("path", TEXT, ids=lambda path: path.name)
def test_truncated_text_is_refused_or_still_sound(path):
    data = path.read_bytes()
    sizes = random.Random(2).sample(range(len(data)), TRIES)
    assert any([refusal(data[:size]) for size in sizes])  # noqa: C419 - every size is tried


@pytest.mark.parametrize("path", BITCODE + TEXT, ids=lambda path: path.name)
def test_changed_byte_is_refused_or_still_sound(path):
    data, chance = path.read_bytes(), random.Random(3)
    for _ in range(TRIES):
        changed = bytearray(data)
        changed[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        refusal(bytes(changed))


def test_damaged_input_among_several_is_named(tmp_path):
    (tmp_path / "bad.ll").write_text("define")
    with pytest.raises(offbin.FormatError, match=r"bad\.ll: line 1"):
        split([program(kernel("k")), tmp_path / "bad.ll"])
