"""Several inputs at once, `-o DIR` and `--each`."""

import shutil

import pytest

import offbin
from support import FIXTURES
from support.command import refusal, run
from support.releases import release

LIBRARY, FATBIN = FIXTURES / "cuda/two_tus.so", FIXTURES / "cuda/plain.fatbin"
HIP = FIXTURES / "llvm/hip22_three_tus.so"
PRUNE = ("prune", "--for", "sm_90")


def contents(folder):
    return {str(path): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_result_is_that_of_a_run_of_its_own(tmp_path):
    document = run(*PRUNE, LIBRARY, FATBIN, "-o", tmp_path / "new/out", "--json").json
    for path, outcome in zip([LIBRARY, FATBIN], document["outcomes"], strict=True):
        assert outcome["output"] == str(result := tmp_path / "new/out" / path.name)
        offbin.prune(path, "sm_90", tmp_path / "alone")
        assert result.read_bytes() == (tmp_path / "alone").read_bytes()


@pytest.mark.parametrize("folder", ["", "/new/"])
def test_one_input_goes_into_a_folder_and_keeps_its_json(folder, tmp_path):
    document = run(*PRUNE, LIBRARY, "-o", f"{tmp_path}{folder}", "--json").json
    (result,) = tmp_path.rglob("two_tus.so")
    assert (document["schema"], document["output"]) == (1, str(result))


def test_a_wheel_without_code_is_copied_along(tmp_path):
    pure = release(tmp_path, "pure", "1", {"a.py": b""})
    assert "holds no device code" in run(*PRUNE, LIBRARY, pure, "-o", tmp_path / "out").out
    assert (tmp_path / "out" / pure.name).read_bytes() == pure.read_bytes()
    assert "holds no images" in refusal(*PRUNE, pure, "-o", f"{tmp_path}/none/")
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize("each", [[], ["--each"]])
def test_a_failure_leaves_the_earlier_outputs_whole(each, tmp_path):
    run("prune", LIBRARY, "--for", "sm_90,sm_80", "-o", tmp_path, *each)
    before = contents(tmp_path)
    assert HIP.name in refusal(*PRUNE, LIBRARY, HIP, "-o", tmp_path, *each)
    assert contents(tmp_path) == before != {}


@pytest.mark.parametrize("each", [[], ["--each"]])
def test_clashes_are_refused(each, tmp_path):
    (tmp_path / "in").mkdir()
    copy, out = shutil.copy(LIBRARY, tmp_path / "in"), tmp_path / "out"
    before = contents(tmp_path)
    for paths, output, cause in [
        ([LIBRARY, copy], out, "would be written for both"),
        ([copy, copy], out, "name it once"),
        ([copy, tmp_path / "in"], out, "which is an input too"),
        ([FATBIN, tmp_path / "in"], tmp_path / "in/out", "would lie in an input"),
        ([FATBIN, LIBRARY], copy, "is no folder"),
        ([FATBIN, tmp_path / "missing"], out, "missing"),
    ]:
        assert cause in refusal(*PRUNE, *paths, "-o", output, *each)
    assert "replace an input" in refusal(*PRUNE, FATBIN, copy, "-o", tmp_path / "in")
    assert "--in-place" in refusal(*PRUNE, FATBIN, copy, "-o", out, "--in-place", *each)
    assert contents(tmp_path) == before
    assert not out.exists()


def test_in_place_a_failure_names_what_was_replaced(tmp_path):
    first, second = shutil.copy(LIBRARY, tmp_path), shutil.copy(HIP, tmp_path)
    assert f"already replaced: {first}" in refusal(*PRUNE, first, second, "--in-place")
    assert (tmp_path / HIP.name).read_bytes() == HIP.read_bytes()


def test_a_dry_run_names_each_wheel_and_makes_no_folder(tmp_path):
    wheel = release(tmp_path, "p", "1", {"lib.so": LIBRARY.read_bytes()})
    out = run(
        "prune", wheel, "--for", "sm_80,H100", "--each", "-o", tmp_path / "o", "--dry-run"
    ).out
    assert "p-1+sm80-py3-none-any.whl: " in out
    assert "p-1+sm90-py3-none-any.whl: " in out
    assert run(*PRUNE, wheel, LIBRARY, "-o", tmp_path / "o", "--dry-run").status == 0
    assert list(tmp_path.iterdir()) == [wheel]


def test_compress_and_decompress_take_several_inputs(tmp_path):
    names = [shutil.copy(HIP, tmp_path / name).name for name in ("a.so", "b.so")]
    given = [tmp_path / name for name in names]
    assert run("compress", *given, "--runtime", "rocm=6.4", "-o", tmp_path / "z").status == 0
    packed = [tmp_path / "z" / name for name in names]
    assert run("decompress", *packed, "-o", tmp_path / "plain").status == 0
    for name in names:
        assert any(one.payload.compression for one in offbin.open(tmp_path / "z" / name).images)
        plain = offbin.open(tmp_path / "plain" / name).images
        assert not any(one.payload.compression for one in plain)


def test_json_names_each_variant():
    document = run("prune", LIBRARY, "--for", "sm_80,H100", "--each", "--dry-run", "--json").json
    assert [one["name"] for one in document["outcomes"]] == ["sm80/two_tus.so", "sm90/two_tus.so"]
