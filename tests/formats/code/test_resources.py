"""The cases that today's compilers do not give: older and newer metadata, and damage."""

import pytest

import offbin
from offbin.bundler.model.signatures import parameter_types
from offbin.formats.base import yaml_text
from offbin.formats.base.region import Region
from offbin.formats.code import amdgpu_metadata, cubin_info, ptx_kernels, ze_info
from offbin.formats.elf import notes
from offbin.formats.elf.file import SectionTable
from support import FIXTURES

CUDA_13, CUDA_12_5 = b"\x04\x37\x04\0\x82\0\0\0", b"\x04\x37\x04\0\x7d\0\0\0"


def fixture(suffix):
    return (FIXTURES / f"resources/usage.{suffix}").read_bytes()


def with_section(data, name, content):
    old = SectionTable(Region(data)).named(name)
    assert len(content) <= old.size
    return Region(data[: old.start] + content.ljust(old.size, b"\0") + data[old.start + old.size :])


def test_a_frame_from_a_compiler_that_marks_no_spills_leaves_them_unknown():
    found = cubin_info.resources(Region(fixture("cubin").replace(CUDA_13, CUDA_12_5)))
    assert found["_Z8indexingPfi4Pair"].spills is None
    assert found["_Z7sharingPf"].spills is False


def test_registers_come_from_the_section_header_where_no_attribute_has_them():
    sound = (FIXTURES / "cuda/axpy_sm80.cubin").read_bytes()
    older = sound.replace(b"\x04\x2f\x08\0", b"\x04\x7f\x08\0")
    assert older != sound
    found = cubin_info.resources(Region(older))
    assert found == cubin_info.resources(Region(sound))
    assert all(one.registers for one in found.values())


def test_an_attribute_past_its_section_names_the_kernel():
    damaged = fixture("cubin").replace(CUDA_13, b"\x04\x37\xff\xff\x82\0\0\0")
    with pytest.raises(offbin.FormatError, match=r"^_Z\w+: an attribute is cut short"):
        cubin_info.resources(Region(damaged))


@pytest.mark.parametrize(("stated", "spilled"), [(", spill_size: 192", 192), ("", 0)])
def test_newer_zebins_state_spills_apart(stated, spilled):
    text = f"""version: '1.53'
kernels:
  - name: k
    execution_env: {{grf_count: 256, simd_size: 16, private_size: 64{stated}}}
    per_thread_memory_buffers: [{{type: scratch, usage: single_space, size: 1024}}]
"""
    found = ze_info.resources(with_section(fixture("zebin"), ".ze_info", text.encode()))["k"]
    assert (found.registers, found.spill_bytes, found.stack_bytes) == (256, spilled, 64 + spilled)


def test_amd_version_2_has_yaml():
    text = b"""Kernels:
  - Name: k
    Args: [{Name: n, Size: 4, ValueKind: ByValue}, {Size: 8, ValueKind: HiddenNone}]
    CodeProps: {NumVGPRs: 7, NumSpilledSGPRs: 2, GroupSegmentFixedSize: 64}
"""
    code = with_section(fixture("hsaco"), ".note", notes.build(b"AMD", 10, text))
    found = amdgpu_metadata.resources(code)["k"]
    assert (found.registers, found.shared_bytes, found.spill_count) == (7, 64, 2)
    assert amdgpu_metadata.parameters(code) == {"k": [("n", None, 4, None)]}


def test_ptx_counts_the_shared_variables_that_a_kernel_names():
    text = b""".version 8.0
.shared .align 8 .b8 common[100];
.extern .shared .align 4 .b8 dynamic[];
.entry uses() .reqntid 32, 4 {
  .shared .align 16 .f32 own[2][4];
  ld.shared.f32 %f1, [common];
}
.entry plain() {
}
.entry calls() {
  call.uni helper, ();
}
"""
    found = ptx_kernels.resources(Region(text))
    assert [one.shared_bytes for one in found.values()] == [112 + 32, 0, None]
    assert (found["uses"].required_threads, found["uses"].max_threads) == ((32, 4, 1), 128)


@pytest.mark.parametrize(
    "text", [b"[" * 100_000, b"a: &x 1\nb: *x", b"{[1]: 2}", b"a: 'b", b"\xff"]
)
def test_odd_yaml_is_refused(text):
    with pytest.raises(offbin.OffbinError, match="its YAML"):
        yaml_text.parse(text)


@pytest.mark.parametrize(
    ("symbol", "types"),
    [
        ("_Z1kv", []),
        ("_Z1kI1AIifEEvT_PFviiE", ["A<int, float>", "void (*)(int, int)"]),
        ("_ZN12_GLOBAL__N_11kENS_1BEi", ["(anonymous namespace)::B", "int"]),
        ("_ZTSZ4mainEUlvE_", None),
        ("plain", None),
    ],
)
def test_a_mangled_name_gives_the_types(symbol, types):
    assert parameter_types(symbol) == types
