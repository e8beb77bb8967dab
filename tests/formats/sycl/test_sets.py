"""Known property sets, decoded and given readably. The values follow from fixtures/sycl/src."""

import struct

import pytest

import offbin
from offbin import ArchIs, ByteArray, Has, PropertySets
from support.samples import (
    ADD_ON_IMAGE,
    ADD_ON_IMAGES,
    POSTLINK,
    REQUIREMENTS,
    SPECIAL_CONSTANTS,
    SYCL,
    words,
    wrapped,
)

FEATURES = ["features.2025_1.exe", "features.zstd", "features.aotcpu", "libfeatures.v3.so"]


def sets_of(name, kernel):
    (image,) = offbin.select(offbin.open(SYCL / name).images, kernel=kernel)
    return image.properties


def by_source_name(values):
    return {offbin.demangle(name): value for name, value in values.items()}


@pytest.mark.parametrize("name", FEATURES)
@pytest.mark.parametrize(
    ("kernel", "aspects", "sub_group", "work_group"),
    [
        ("Fp64", ("fp64",), None, ()),
        ("Fp16", ("fp16",), None, ()),
        ("Atomic64", ("atomic64",), None, ()),
        ("SubGroup16", (), 16, ()),
        ("WorkGroup", (), None, (2, 4)),
    ],
)
def test_requirements(name, kernel, aspects, sub_group, work_group):
    needs = sets_of(name, kernel).requirements
    assert needs.aspects == aspects
    assert (needs.sub_group_size, needs.work_group_size) == (sub_group, work_group)


@pytest.mark.parametrize(
    ("name", "kernel", "expected"),
    [
        ("vadd.exe", "AddOne", None),
        ("vadd.aotgpu", "AddOne", "intel_gpu_tgllp"),
        ("features.aotcpu", "Fp64", "spir64_x86_64"),
        ("libshift.aotgpu2.so", "Shift", None),
    ],
)
def test_compile_target(name, kernel, expected):
    assert sets_of(name, kernel).requirements.compile_target == expected


@pytest.mark.parametrize("name", FEATURES)
def test_specialization_constant_defaults(name):
    constants = by_source_name(sets_of(name, "Spec").spec_constants)
    assert constants["gain"].default == struct.pack("<i", 7)
    assert struct.unpack(
        "<ciff", constants["shape"].default[:1] + constants["shape"].default[4:]
    ) == (b"x", 3, 1.5, 2.5)


def test_specialization_constant_ids_and_offsets():
    shape, gain = sets_of("features.zstd", "Spec").spec_constants.values()
    assert (shape.offset, shape.size, gain.offset, gain.size) == (0, 16, 16, 4)
    assert shape.leaves == ((0, 0, 1), (1, 4, 4), (2, 8, 4), (3, 12, 4))
    assert gain.leaves == ((4, 0, 4),)


def test_tail_padding_takes_room_among_the_defaults_but_is_no_leaf():
    padded, after = PropertySets(
        {
            "SYCL/specialization constants": {
                "padded": words(0, 0, 1, 0xFFFFFFFF, 1, 2),
                "after": words(1, 0, 2),
            },
            "SYCL/specialization constants default values": {"all": b"a..bc"},
        }
    ).spec_constants.values()
    assert padded.leaves == ((0, 0, 1),)
    assert (after.offset, after.default) == (3, b"bc")


@pytest.mark.parametrize(
    ("kernel", "count", "removed"), [("DeadArg", 3, (0,)), ("Spec", 2, (1,)), ("Fp64", 1, ())]
)
def test_removed_arguments(kernel, count, removed):
    arguments = by_source_name(sets_of("features.zstd", kernel).removed_arguments)
    assert arguments[kernel] == (count, removed)


def test_removed_arguments_past_the_first_byte():
    sets = PropertySets({"SYCL/kernel param opt": {"k": ByteArray(b"\x80\x02", 11)}})
    assert sets.removed_arguments["k"] == (11, (7, 9))


def test_device_globals():
    found = by_source_name(sets_of("features.zstd", "Globals").device_globals)
    assert found == {"table": (16, False), "counter": (8, True)}


def test_imports_and_exports():
    assert sets_of("importer.exe", "Importer").imports == ("_Z6triplei",)
    assert sets_of("libscale.so", "Scale").exports == ("_Z6triplei",)


def test_registered_kernels():
    sets = PropertySets({"SYCL/registered kernels": {"fill<int>": b"_Z4fillIiEvv"}})
    assert sets.registered_kernels == {"fill<int>": "_Z4fillIiEvv"}


def test_add_on_sets():
    sets = PropertySets({ADD_ON_IMAGE: {"7": 0}, ADD_ON_IMAGES: {"8": words(-1, 6)}})
    assert (sets.add_on.id, sets.add_on.real) == ("7", False)
    assert sets.add_ons == {"8": Has("fp64")}


def test_special_constants():
    values = {"aspects": words(10, 6), "architectures": words(11, 0xC0000000)}
    constants = PropertySets({SPECIAL_CONSTANTS: values}).special_constants
    assert constants == {10: Has("fp64"), 11: ArchIs("intel_gpu_icllp")}


@pytest.mark.parametrize(
    ("view", "sets"),
    [
        ("requirements", {REQUIREMENTS: {"aspects": 6}}),
        ("requirements", {REQUIREMENTS: {"aspects": b"\6\0\0"}}),
        ("requirements", {REQUIREMENTS: {"condition-0": words(-1, 6)}}),
        ("requirements", {REQUIREMENTS: {"conditional-aspects-0": words(6)}}),
        ("add_on", {ADD_ON_IMAGE: {"1": 2}}),
        ("add_on", {ADD_ON_IMAGE: {"1": 1, "2": 1}}),
        ("add_ons", {ADD_ON_IMAGES: {"1": words(-4, -1, 6)}}),
        ("device_globals", {"SYCL/device globals": {"g": words(4)}}),
        (
            "spec_constants",
            {
                "SYCL/specialization constants": {"c": words(0, 0, 4)},
                "SYCL/specialization constants default values": {"all": b"\0"},
            },
        ),
    ],
)
def test_malformed_value_is_refused_with_its_set(view, sets):
    with pytest.raises(offbin.FormatError, match=next(iter(sets))):
        getattr(PropertySets(sets, 8), view)


def wrap_with_line(folder, name, line):
    (folder / "k.prop").write_text(f"[{name}]\n{line}\n")
    return wrapped(folder, [POSTLINK / "f_0.spv", folder / "k.prop"], sycl_abi=8)


@pytest.mark.parametrize(
    ("name", "line", "stored"),
    [
        (REQUIREMENTS, "aspects=fp64, atomic64", words(6, 28)),
        (REQUIREMENTS, "aspects = fp16 gpu", words(5, 2)),
        (REQUIREMENTS, "aspects=", b""),
        (REQUIREMENTS, "reqd_sub_group_size=16", 16),
        (REQUIREMENTS, "reqd_work_group_size_uint64_t=4, 2, 1", struct.pack("<3Q", 4, 2, 1)),
        (REQUIREMENTS, "compile_target=intel_gpu_pvc", b"intel_gpu_pvc"),
        (ADD_ON_IMAGES, "1=fp64 and not intel_gpu_pvc", words(-4, -1, 6, -3, -2, 0x0F000700)),
        (ADD_ON_IMAGE, "1=real", 1),
        (ADD_ON_IMAGE, "1=stub", 0),
    ],
)
def test_readable_value_is_stored_as_the_compiler_stores_it(tmp_path, name, line, stored):
    (value,) = wrap_with_line(tmp_path, name, line).images[0].properties[name].values()
    assert value == (stored if isinstance(stored, int) else ByteArray(stored, len(stored) * 8))


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        (REQUIREMENTS, "aspects=fp46", "unknown aspect 'fp46'"),
        (REQUIREMENTS, "reqd_sub_group_size=wide", "wide"),
        (ADD_ON_IMAGES, "1=fp64 and", "malformed condition"),
        (ADD_ON_IMAGES, "1=2|gAAAAAAAAAgBAAAA", "malformed condition"),
        (ADD_ON_IMAGE, "1=maybe", "real or stub"),
        ("vendor/unknown", "key=words", "no readable form"),
    ],
)
def test_bad_value_is_not_wrapped(tmp_path, name, line, message):
    with pytest.raises(offbin.FormatError, match=rf"k\.prop.*{message}"):
        wrap_with_line(tmp_path, name, line)


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        (REQUIREMENTS, "aspects=1|6"),
        (REQUIREMENTS, "condition-0=fp64"),
        (ADD_ON_IMAGE, "1=1|2"),
        (ADD_ON_IMAGE, "1=real\n2=stub"),
    ],
)
def test_set_that_could_not_be_read_back_is_not_wrapped(tmp_path, name, lines):
    (tmp_path / "k.prop").write_text(f"[{name}]\n{lines}\n")
    with pytest.raises(offbin.FormatError, match=name):
        wrapped(tmp_path, [POSTLINK / "f_0.spv", tmp_path / "k.prop"], sycl_abi=8)
