"""One unreadable member never stops a run, and no device code is never a yes."""

import shutil

import pytest

import offbin
from support import FIXTURES
from support.command import run

GOOD = FIXTURES / "cuda/two_tus.so"


def damaged_on_opening():
    return (FIXTURES / "cuda/plain.fatbin").read_bytes()[:200]


def damaged_inside():
    """Its tables are sound, so the damage shows only when its first image is unpacked."""
    data = bytearray((FIXTURES / "cuda/zstd.fatbin").read_bytes())
    stored = offbin.open(bytes(data)).images[0].payload.stored
    data[stored.start + 20 : stored.start + 200] = bytes(180)
    return bytes(data)


@pytest.fixture(params=[damaged_on_opening, damaged_inside])
def folder(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "site").mkdir()
    (folder / "bad.fatbin").write_bytes(request.param())
    shutil.copy(GOOD, folder / "good.so")
    return folder


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        ("kernels", "scale(float*)"),
        ("show", "scale(float*)"),
        ("size", "good.so"),
        ("targets", "good.so\tsm_80"),
        ("resolve -d sm_90", "scale(float*): runs on sm_90"),
        ("extract -o out", "5 images"),
        ("report --json", "scale(float*)"),
    ],
)
def test_the_rest_is_answered_and_the_member_is_named(folder, command, answer):
    name, *options = command.split()
    status, out, err = run(name, folder, *options)
    assert (status, answer in out) == (2, True)
    assert err.startswith(f"offbin: error: {folder}/bad.fatbin")
    assert err.count("\n") == 1


def test_several_paths_in_one_table(folder):
    status, out, err = run("targets", folder / "bad.fatbin", GOOD)
    assert (status, "two_tus.so\tsm_80" in out, err.count("bad.fatbin:")) == (2, True, 1)


def test_check_judges_the_neighbours(folder):
    result = offbin.check(offbin.open(folder), "sm_75")
    found = [(one.kind, one.file.rpartition("/")[2]) for one in result.findings]
    assert found == [("unreadable", "bad.fatbin"), ("kernel", "good.so")]


def test_verify_finds_the_faults_of_the_neighbours(folder):
    shutil.copy(FIXTURES / "sycl/importer.exe", folder)
    library = offbin.open(FIXTURES / "sycl/vadd.exe")
    faults = offbin.verify(offbin.open(folder), libraries=[library]).faults
    assert [fault.kind for fault in faults] == ["structure", "imports"]


def test_verify_goes_on_after_a_file_that_it_cannot_open(tmp_path):
    status, out, err = run("verify", tmp_path / "missing", GOOD)
    assert (status, "5 images, sound" in out, "missing" in err) == (2, True, True)


def test_diff_compares_the_rest_and_calls_no_kernel_removed(folder, tmp_path):
    (old := tmp_path / "old").mkdir()
    shutil.copy(FIXTURES / "cuda/suffixes.fatbin", old / "bad.fatbin")
    shutil.copy(GOOD, old / "good.so")
    result = offbin.diff(offbin.open(old), offbin.open(folder))
    assert (result.added, result.removed, result.changed, result.same) == ([], [], {}, False)
    assert "bad.fatbin" in result.not_compared[0]


def test_no_device_code_is_neither_sound_nor_the_same(tmp_path):
    (tmp_path / "notes.txt").write_text("nothing")
    assert run("verify", tmp_path) == (1, f"{tmp_path}: has no device code to verify\n", "")
    status, out, _ = run("diff", tmp_path, tmp_path)
    assert (status, "no device code to compare" in out) == (1, True)


def test_prune_does_the_rest_and_says_so_by_its_status(tmp_path):
    (tmp_path / "bad.fatbin").write_bytes(damaged_on_opening())
    shutil.copy(GOOD, tmp_path / "good.so")
    status, out, err = run("prune", tmp_path, "--for", "sm_90", "--in-place")
    assert (status, "kept 2 of 5" in out, "bad.fatbin: left as it is" in err) == (2, True, True)


def test_a_link_to_a_folder_outside_is_read_once_and_never_edited(tmp_path):
    (store := tmp_path / "store").mkdir()
    (site := tmp_path / "site").mkdir()
    shutil.copy(GOOD, store / "a.so")
    shutil.copy(GOOD, site / "own.so")
    for name, target in {"lib": store, "lib64": store, "up": tmp_path, "self": site}.items():
        (site / name).symlink_to(target)
    (store / "loop").symlink_to(store)
    found = [str(leaf.origin) for leaf in offbin.open(site).root.leaves()]
    assert found == [f"{site}/own.so", f"{site}/lib/a.so"]
    assert "leads out of the folder" in run("prune", site, "--for", "sm_90", "--in-place").out
    assert (store / "a.so").read_bytes() == GOOD.read_bytes()
