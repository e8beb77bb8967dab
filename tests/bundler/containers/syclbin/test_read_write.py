"""SYCLBIN files: the compiler's, version 2 as its design describes it, and ours."""

import struct

import pytest

import offbin
from support.offload import counts_after_damage, rewritten, version_2, written
from support.samples import EXPECTED, POSTLINK, SYCL, digests, image

NAMES = [name for name in EXPECTED if name.endswith(".syclbin")]
SPIRV = (POSTLINK / "f_0.spv").read_bytes()
PADDING = slice(0x64, 0x68)  # which the compiler leaves uninitialised


def entry(role, data, **strings):
    return 6, 8, 0, {"role": role, **strings}, data


def with_metadata(text, code):
    return struct.pack("<Q", len(text)) + text + code


ENTRIES = [
    entry("global_metadata", b"[SYCLBIN/global metadata]\nstate=1|2\nlater=1|7\n"),
    entry("native", with_metadata(b"", b"gpu"), am_index="0", arch="pvc", triple="spir64_gen-a-b"),
    entry("am_metadata", b"[SYCL/kernel names]\nk=1|1\n", am_index="0"),
    entry(
        "ir",
        with_metadata(b"[later]\nkey=1|3\n", SPIRV),
        am_index="0",
        ir_type="0",
        triple="spir64-a-b",
    ),
]


def described(images):
    return sorted((i.target, i.payload.read(), i.kernels, i.fields["syclbin"]) for i in images)


def test_images_have_their_modules_property_sets():
    halve, set_five = offbin.open(SYCL / "freefn.input.syclbin").images
    assert halve.kernels == ("__sycl_kernel_halve",)
    assert "fp64" in halve.properties.requirements.aspects
    assert not set_five.properties.requirements.aspects


@pytest.mark.parametrize("name", NAMES)
def test_extract_then_wrap_gives_the_compilers_bytes(tmp_path, name):
    original = bytearray((SYCL / name).read_bytes())
    original[PADDING] = bytes(4)
    assert rewritten(tmp_path, SYCL / name, "syclbin") == original


def test_version_2_is_read_and_loses_nothing_as_version_1(tmp_path):
    (container,) = offbin.open(version_2(*ENTRIES)).containers
    assert container.version == 2
    assert [(i.target, i.payload.read(), i.kernels) for i in container.images] == [
        ("spir64_gen-a-b", b"gpu", ("k",)),
        ("spir64-a-b", SPIRV, ("k",)),
    ]
    again = offbin.open(rewritten(tmp_path, version_2(*ENTRIES), "syclbin"))
    assert described(again.images) == described(container.images)


@pytest.mark.parametrize(
    "entries", [ENTRIES[1:], ENTRIES[:2], [*ENTRIES, ENTRIES[2]], [*ENTRIES, entry("new", b"")]]
)
def test_version_2_with_a_wrong_set_of_entries_is_refused(entries):
    with pytest.raises(offbin.OffbinError, match="SYCLBIN"):
        offbin.open(version_2(*entries))


def test_program_converts_with_its_kernels(tmp_path):
    program = offbin.open(SYCL / "features.zstd")
    images = offbin.open(written(tmp_path, program, "syclbin", compile_options="")).images
    assert digests(images) == digests(program.images)
    assert [i.kernels for i in images] == [i.kernels for i in program.images]


def test_same_kernels_for_two_targets_share_an_executable_module(tmp_path):
    given = [image("k", code=SPIRV), image("k", target="spir64_gen")]
    fields = [i.fields["syclbin"] for i in offbin.open(written(tmp_path, given, "syclbin")).images]
    assert [(own["module"], own["state"]) for own in fields] == [(0, "executable")] * 2


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (image(kind="hip"), "hip image"),
        (image(compile_options="-g"), "compile options"),
        (POSTLINK / "f_0.bc", "LLVM IR"),
        ([SYCL / name for name in NAMES[:2]], "one state"),
    ],
)
def test_what_it_cannot_hold_is_refused(tmp_path, given, message):
    with pytest.raises(offbin.UsageError, match=message):
        written(tmp_path, given, "syclbin")


def test_damage_gives_an_error_or_all_images():
    data = (SYCL / "freefn.input.syclbin").read_bytes()
    assert counts_after_damage(data, range(0x54, 0x400)) <= {2}
    assert counts_after_damage(version_2(*ENTRIES), range(0x28, 0x200)) <= {2, 3, 4}
