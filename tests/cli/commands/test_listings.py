"""`ls`, `kernels`, `show`, `props` and `devices`."""

from pathlib import Path

import pytest
import zstandard

import offbin
from support.command import run
from support.samples import EXPECTED, POSTLINK, REQUIREMENTS, SYCL, image, main_image, pair, wrapped

FEATURES = SYCL / "features.zstd"
SIZES = [(POSTLINK / f"f_{number}.spv").stat().st_size for number in range(6)]


@pytest.mark.parametrize("command", ["ls", "kernels", "show", "props"])
def test_json_states_its_schema(command):
    status, _, err = result = run(command, FEATURES, "--json")
    assert (status, err, result.json["schema"]) == (0, "", 1)


def test_ls_json():
    images = run("ls", FEATURES, "--json").json["images"]
    assert [(one["index"], one["size"]) for one in images] == list(enumerate(SIZES))
    for one in images:
        assert (one["file"], one["kind"], one["target"]) == (str(FEATURES), "sycl", "spir64")
        assert one["origin"].startswith(f"{FEATURES}:__CLANG_OFFLOAD_BUNDLE__sycl-spir64+0x")
        assert 0 < one["stored_size"] < one["size"]


def test_ls_in_a_pipe_is_one_row_of_tabs_an_image():
    expected = [[str(index), "sycl", "spir64", str(size)] for index, size in enumerate(SIZES)]
    assert [row[:4] for row in run("ls", FEATURES).rows] == expected


def test_ls_does_not_unpack(tmp_path):
    frame = zstandard.compress(bytes(range(256)))
    fat = wrapped(tmp_path, [offbin.Image(offbin.Payload(frame, "zstd"), "spir64", [])], sycl_abi=8)
    damaged = Path(fat.name).read_bytes().replace(frame, frame[:7].ljust(len(frame), b"\xff"))
    (tmp_path / "damaged.o").write_bytes(damaged)
    assert run("ls", tmp_path / "damaged.o", "--json").json["images"][0]["size"] == 256


def test_ls_goes_on_after_a_bad_file(tmp_path):
    result = run("ls", tmp_path / "gone", FEATURES)
    assert (result.status, len(result.rows), result.err.count("\n")) == (2, 6, 1)


def test_file_without_images_is_no_error():
    assert run("ls", POSTLINK / "host.o") == (0, "", "offbin: no images\n")


@pytest.mark.parametrize("command", ["ls", "show", "props"])
@pytest.mark.parametrize(
    ("name", "filters", "expected"),
    [
        ("features.zstd", ["--image", "0", "--image", "3"], [0, 3]),
        ("features.zstd", ["--kernel", "Fp*"], [0, 1]),
        ("vadd.aotcpu", ["--target", "*x86_64"], [0]),
    ],
)
def test_filters_are_the_same_everywhere(command, name, filters, expected):
    images = run(command, SYCL / name, *filters, "--json").json["images"]
    assert [one["index"] for one in images] == expected


def test_kernels_json():
    kernels = run("kernels", SYCL / "vadd.aotcpu", "--json").json["kernels"]
    assert [(one["name"], one["demangled"], one["images"]) for one in kernels] == [
        ("_ZTS5Twice", "Twice", [0, 1]),
        ("_ZTS6AddOne", "AddOne", [0, 1]),
    ]


def test_kernels_are_listed_with_their_requirements():
    needs = {row[-1]: row[-2] for row in run("kernels", FEATURES).rows}
    assert needs == {
        "Atomic64": "atomic64",
        "Fp16": "fp16",
        "Fp64": "fp64",
        "SubGroup16": "sub-group 16",
        "WorkGroup": "work-group 2x4",
        **dict.fromkeys(["DeadArg", "Globals", "Spec"], "-"),
    }


def test_kernels_mangled():
    names = [row[-1] for row in run("kernels", FEATURES, "--mangled").rows]
    assert names == EXPECTED["features.zstd"]["kernels"]


@pytest.mark.parametrize(("name", "abi"), [("features.zstd", 8), ("libfeatures.v3.so", 9)])
def test_show_json(name, abi):
    (one,) = run("show", SYCL / name, "--image", 2, "--json").json["images"]
    assert (one["code"], one["sycl_abi"]) == ("spirv", abi)
    assert one["kernels"] == [{"name": "_ZTS8Atomic64", "demangled": "Atomic64"}]
    assert one["properties"][REQUIREMENTS] == {"aspects": ["atomic64"]}


@pytest.mark.parametrize("text", ["6 images", "libsycl.so.8", "spirv, 1256 bytes", "zstd", "Fp64"])
def test_show_says(text):
    assert text in run("show", FEATURES, "--image", 0).out


@pytest.mark.parametrize(
    "text",
    [
        "aspects = atomic64",
        "reqd_sub_group_size = 16",
        "2x4",
        "gain: 4 bytes at offset 16",
        "id 4: 4 bytes at +0, default 7",
        "DeadArg = 3 arguments, #0 removed",
        "counter = 8 bytes, device_image_scope",
    ],
)
def test_props_says(text):
    assert text in run("props", FEATURES).out


def test_props_shows_add_ons_in_words(tmp_path):
    fat = wrapped(tmp_path, [main_image({"7": "fp64 and not intel_gpu_pvc"}), *pair("7")])
    lines = [line.strip() for line in run("props", fat.name).out.splitlines() if "=" in line]
    assert lines == ["7 = fp64 and not intel_gpu_pvc", "7 = real", "7 = stub"]


def test_props_keeps_an_unknown_set_raw(tmp_path):
    fat = wrapped(tmp_path, [image(sets={"new": {"n": 5, "b": offbin.ByteArray(b"\x05", 3)}})])
    (one,) = run("props", fat.name, "--json").json["images"]
    assert one["properties"] == {"new": {"n": 5, "b": {"bits": 3, "hex": "05"}}}


@pytest.mark.parametrize(("abi", "name"), [(8, "atomic64"), (9, "ext_intel_device_info_uuid")])
def test_props_of_a_bare_file_names_aspects_by_the_given_abi(abi, name):
    assert f"aspects = {name}\n" in run("props", POSTLINK / "f_2.prop", "--sycl-abi", abi).out


def test_props_of_a_bare_file_gives_both_meanings_without_an_abi():
    out = run("props", POSTLINK / "f_2.prop").out
    assert "atomic64 in ABI 8, ext_intel_device_info_uuid in ABI 9" in out


def test_props_raw_is_the_compilers_file():
    assert run("props", FEATURES, "--image", 4, "--raw").out == (POSTLINK / "f_4.prop").read_text()


def test_devices_lists_every_vendor():
    names = {row[0] for row in run("devices").rows}
    assert {"x86_64", "intel_gpu_pvc", "nvidia_gpu_sm_90", "amd_gpu_gfx90a"} <= names


def test_devices_glob():
    devices = run("devices", "intel_cpu_*", "--json").json["devices"]
    assert {one["name"] for one in devices} == {"intel_cpu_spr", "intel_cpu_gnr", "intel_cpu_dmr"}


def test_one_device_is_shown_with_its_source():
    assert offbin.Device.named("sm_90").source in run("devices", "sm_90").out


def test_bare_lto_ir_in_a_folder_is_listed_with_its_processor(tmp_path):
    (tmp_path / "scale.ltoir").write_bytes((SYCL.parent / "cuda/scale_sm90a.ltoir").read_bytes())
    (found,) = offbin.open(tmp_path).images
    assert (found.kind, found.target, found.code) == ("cuda", "sm_90a", "lto")
    assert run("kernels", tmp_path) == (0, "", "offbin: the kernels of 1 image cannot be read\n")
