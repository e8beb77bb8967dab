import shutil
import struct
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offbin import FormatError
from offbin.formats.code.scalars import BUFFER, FLOAT, INTEGER, LOCAL, STRUCT, Slot
from offbin.formats.code.spirv_module import SpirvModule
from support import FIXTURES

SCALARS = (FIXTURES / "ir/specconst/native_0.spv").read_bytes()
COMPOSITES = (FIXTURES / "ir/specconst/native_2.spv").read_bytes()
NAME = int.from_bytes(b"k", "little")


def assembled(*instructions):
    """Each is an opcode and its operands."""
    words = [0x07230203, 0x10000, 0, 100, 0]
    for opcode, *operands in instructions:
        words += [(len(operands) + 1) << 16 | opcode, *operands]
    return struct.pack(f"<{len(words)}I", *words)


def test_constant_types():
    assert SpirvModule(SCALARS).constant_types() == {
        0: Slot(INTEGER, 4),
        1: Slot(INTEGER, 1),
        2: Slot(FLOAT, 8),
        3: Slot(INTEGER, 8),
    }


def test_nothing_set_changes_nothing():
    assert SpirvModule(COMPOSITES).with_constants({}) == COMPOSITES


def test_setting_changes_only_the_value():
    value = struct.pack("<d", 0.1)
    changed = SpirvModule(SCALARS).with_constants({2: value})
    assert changed == SCALARS.replace(struct.pack("<d", 2.5), value)


def test_value_of_another_size_is_refused():
    with pytest.raises(FormatError, match="is not 2 bytes"):
        SpirvModule(SCALARS).with_constants({0: b"12"})


@pytest.mark.parametrize("freeze", [False, True])
def test_result_is_valid(freeze):
    code = SpirvModule(COMPOSITES).with_constants({1: b"\xfe", 4: b"\xfd\xff"}, freeze)
    assert bool(SpirvModule(code).constant_types()) != freeze
    if shutil.which("spirv-val"):
        subprocess.run(["spirv-val", "-"], input=code, check=True)


def test_booleans_and_computed_constants():
    spec_id, boolean, computed = (71, 2, 1, 7), (20, 1), [(52, 1, 3, 168, 2), (51, 9, 4, 2, 3)]
    module = SpirvModule(assembled(spec_id, boolean, (48, 1, 2), *computed, (51, 9, 5, 2, 2)))
    frozen = assembled(boolean, (42, 1, 2), *computed, (44, 9, 5, 2, 2))
    assert module.with_constants({7: b"\0"}, freeze=True) == frozen


def test_parameters():
    types = [(21, 1, 8, 0), (22, 2, 32), (23, 3, 2, 3), (43, 1, 4, 3), (28, 5, 1, 4), (30, 6, 5, 3)]
    pointers = [(32, 7, 7, 6), (32, 8, 5, 2), (32, 9, 4, 1)]
    parameters = [(55, kind, 20 + kind) for kind in (1, 3, 7, 8, 9)]
    head = [(15, 6, 10, NAME), (71, 27, 38, 2)]
    module = SpirvModule(assembled(*head, *types, *pointers, (54, 0, 10, 0, 0), *parameters, (56,)))
    assert module.parameters("k") == [
        Slot(INTEGER, 1),
        Slot(STRUCT, 16),
        Slot(STRUCT, 32),
        Slot(BUFFER, 4),
        Slot(LOCAL, 1),
    ]
    with pytest.raises(FormatError, match="no entry point other"):
        module.parameters("other")


def test_only_used_imports_count():
    linkage = [(71, 1, 41, ord("a"), 1), (71, 2, 41, ord("b"), 1), (71, 3, 41, ord("c"), 0)]
    module = SpirvModule(assembled(*linkage, (54, 0, 3, 0, 0), (57, 0, 4, 2), (56,)))
    assert (module.imports(), module.exports()) == (["b"], ["c"])


def test_only_writable_global_variables_are_state():
    assert SpirvModule(assembled((59, 1, 2, 5))).has_variables()
    assert not SpirvModule(assembled((71, 2, 22), (59, 1, 2, 5), (59, 1, 3, 4))).has_variables()


_OPCODES = st.sampled_from([15, 20, 21, 22, 23, 28, 30, 32, 43, *range(48, 63), 67, 71, 124])
_INSTRUCTIONS = st.builds(
    lambda op, rest: (op, *rest), _OPCODES, st.lists(st.integers(0, 3), max_size=4)
)


@given(st.lists(_INSTRUCTIONS, max_size=6))
def test_malformed_module_gives_only_format_errors(instructions):
    code = assembled((15, 6, 1, NAME), (71, 2, 1, 0), (54, 0, 1), (55, 2, 3), *instructions)
    try:
        module = SpirvModule(code)
        module.imports(), module.has_variables(), module.device_globals_used("k")
        module.with_constants({0: b"\1"}, freeze=True)
        module.parameters("k"), module.contents("k"), module.constant_types()
    except FormatError:
        pass
