"""The data of the page, and the file that holds it."""

import base64
import json
import re
import zlib

import pytest

import offbin
from offbin.bundler.reports.report import report
from support import FIXTURES
from support.command import refusal, run
from support.reports import folder, salvaged, sources
from support.samples import SYCL, image, main_image, pair, words, wrapped

FEATURES = SYCL / "features.perkernel"


def verdicts(data, position=0):
    device = data["devices"][position]
    return {
        kernel["name"]: device["verdicts"][verdict]
        for kernel, verdict in zip(data["kernels"], device["kernels"], strict=True)
    }


def test_the_page_holds_what_json_prints(tmp_path):
    page = tmp_path / "report.html"
    printed = run("report", FEATURES, "-o", page, "--for", "x86_64", "--json").json
    packed = re.search(r'<script id="data"[^>]*>([^<]*)</script>', page.read_text("utf-8"))[1]
    assert printed == {"schema": 1, **json.loads(zlib.decompress(base64.b64decode(packed)))}


def test_sizes_add_up_in_each_view():
    data = report(offbin.open(FEATURES), None)
    total = sum(target["stored"] for target in data["targets"])
    assert total == sum(one["stored"] for one in data["images"]) == data["files"][0]["device"]
    assert total == sum(one["stored"] for one in [*data["kernels"], data["shared"]])


def test_verdicts_are_those_of_resolve():
    fat = offbin.open(FEATURES)
    found = verdicts(report(fat, None, ["intel_gpu_tgllp"]))
    assert {name: (one["ok"], one["main"]) for name, one in found.items()} == {
        answer.kernel: (answer.ok, answer.main and answer.main.index)
        for answer in offbin.resolve_all(fat, "intel_gpu_tgllp")
    }
    assert {one["ok"] for one in found.values()} >= {True, False}


def test_each_device_has_its_own_half_of_an_add_on():
    fat = offbin.FatBinary.of([main_image({"a": words(-1, 1)}), *pair("a")])
    data = report(fat, None, ["x86_64", "intel_gpu_pvc"])
    assert [verdicts(data, device)["k"]["add_ons"] for device in (0, 1)] == [
        [{"id": "a", "condition": "cpu", "real": real, "image": half, "caller": 0}]
        for real, half in ((True, 1), (False, 2))
    ]


def test_a_library_supplies_imports():
    arguments = ("report", SYCL / "importer.exe", "--for", "x86_64", "--json")
    alone = verdicts(run(*arguments).json).values()
    together = verdicts(run(*arguments, "--library", SYCL / "libscale.so").json).values()
    assert not all(one["ok"] for one in alone)
    assert all(one["ok"] for one in together)
    assert any("libscale.so" in str(one.get("imports")) for one in together)


def test_equal_property_sets_are_stored_once(tmp_path):
    fat = wrapped(tmp_path, [image(name, sets={"mine": {"key": 7}}) for name in "ab"])
    data = report(fat, None)
    assert data["property_sets"].count({"name": "mine", "values": {"key": 7}}) == 1
    assert data["images"][0]["sets"] == data["images"][1]["sets"]


def test_no_name_reaches_the_markup(tmp_path):
    report(offbin.FatBinary.of([image("</script><b>kernel")], "<b>file"), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("</script") == 2
    assert not re.search("<b>|innerHTML|insertAdjacentHTML|https?:", page)


def test_the_input_is_not_replaced(tmp_path):
    path = wrapped(tmp_path, [image("k")]).name
    assert "would replace an input" in refusal("report", path, "-o", path)


def test_some_output_must_be_asked_for():
    assert "-o FILE" in refusal("report", FEATURES)


def test_one_file_of_a_folder_keeps_its_host_code(tmp_path):
    for name in ("a.o", "b.o"):
        (tmp_path / name).write_bytes((FIXTURES / "cuda/axpy.o").read_bytes())
    first, second = (offbin.report(part, None)["files"] for part in offbin.open(tmp_path).parts())
    assert second == [first[0] | {"file": str(tmp_path / "b.o")}]
    assert second[0]["total"] == (tmp_path / "b.o").stat().st_size


def rows(data, position):
    """Return each kernel's library, name and verdict."""
    device = data["devices"][position]
    return [
        (data["libraries"][kernel["library"]]["name"], kernel["name"], device["verdicts"][verdict])
        for kernel, verdict in zip(data["kernels"], device["kernels"], strict=True)
    ]


@pytest.mark.parametrize("options", [{}, {"strict": True, "native_code": True, "allow": "fill*"}])
@pytest.mark.parametrize("name", ["cuda", "llvm"])
def test_verdicts_on_a_folder_are_those_of_check(name, options):
    fat, devices = offbin.open(FIXTURES / name), ["sm_75", "sm_90+PTX", "gfx906", "x86_64"]
    data, result = report(fat, None, devices, **options), offbin.check(fat, devices, **options)
    assert (data["check"]["ok"], data["check"]["notes"]) == (False, list(result.notes))
    assert [one["cause"] for one in data["check"]["findings"]] == [f.cause for f in result.findings]
    for position, device in enumerate(data["devices"]):
        findings = [one for one in result.findings if one.device == device["name"]]
        failing = {row[:2] for row in rows(data, position) if row[2]["ok"] is False}
        assert failing == {(one.file, kernel) for one in findings for kernel in one.kernels}


def test_equal_names_of_two_libraries_keep_their_own_bytes(tmp_path):
    path = folder(tmp_path)
    data = report(offbin.open(path), None)
    for position, library in enumerate(data["libraries"]):
        alone = report(offbin.open(library["name"]), None)
        own = {k["name"]: k["stored"] for k in data["kernels"] if k["library"] == position}
        assert own == {kernel["name"]: kernel["stored"] for kernel in alone["kernels"]}
        assert library["shared"]["stored"] == alone["shared"]["stored"]
    assert [kernel["name"] for kernel in data["kernels"]].count("axpy") >= 2


@pytest.mark.parametrize(
    ("options", "status", "ok"),
    [
        ({}, "specialized", None),
        ({"strict": True}, "fails", False),
        ({"strict": True, "allow": "wg*"}, "allowed", None),
    ],
)
def test_a_kernel_for_other_gpus(options, status, ok):
    data = report(sources(("80 90", "plain"), ("90a", "wgmma")), None, "sm_80", **options)
    found = verdicts(data)["wgmma"]
    assert (found["status"], found["ok"], data["check"]["ok"]) == (status, ok, ok is None)


def test_hip_kernels_are_not_judged_on_nvidia_devices():
    data = report(offbin.open(FIXTURES / "llvm/hip22_three_tus.so"), None, "sm_80")
    assert {one["status"] for one in verdicts(data).values()} == {"unjudged"}
    assert [one["kind"] for one in data["check"]["findings"]] == ["device"]


def test_images_after_a_damaged_member_have_the_numbers_of_ls(tmp_path):
    path = salvaged(tmp_path).name
    listed = [one for one in offbin.open(path).images if one.origin.file.endswith("b.fatbin")]
    data = run("report", path, "--json").json
    assert [one["index"] for one in data["images"]] == [one.index for one in listed]
    assert listed[0].index > 0
    assert "a.fatbin" in data["unopened"][0]


def test_resources_that_cannot_be_read_change_no_verdict():
    data = report(sources(("80", "k")), None, "sm_80")  # its code is no ELF file
    assert data["check"]["ok"]
    assert data["resources"] == [{}]
    assert data["unread_resources"][0].startswith("the resources of image 0: ")
