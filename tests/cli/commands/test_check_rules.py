"""`check` with a baseline, exclusions, budgets, a project's settings, and other formats."""

import shutil
import zipfile
from xml.etree import ElementTree

import pytest

import offbin
from support import FIXTURES
from support.command import refusal, run

# On sm_75 one kernel of the first fails, and all of the last.
SHORT, WHOLE, LATE = (
    FIXTURES / "cuda" / n for n in ("two_tus.so", "plain.fatbin", "rdc_linked.so")
)
HIP = FIXTURES / "llvm/hip22_three_tus.so"


@pytest.fixture(autouse=True)
def _in_empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").write_text("")


def wheel(name, members):
    with zipfile.ZipFile(name, "w") as file:
        for member, path in members.items():
            file.write(path, member)
    return name


def settings(text, name="pyproject.toml"):
    with open(name, "w") as file:
        file.write(f"[tool.offbin]\n{text}\n")


def failing(*arguments):
    found = run("check", *arguments, "--json").json["findings"]
    return [(one["file"].rstrip(")").rpartition("/")[2], one["kind"]) for one in found]


def test_the_last_line_counts_what_fails():
    out = run("check", SHORT, "--for", "7.5;9.0").out
    assert out.splitlines()[-1] == "failed: 1 kernel for 7.5"


def test_many_findings_fit_a_screen_unless_all_are_asked_for():
    path = wheel("a.whl", {f"pkg/lib{n}.so": LATE for n in range(100)})
    brief, full = (run("check", path, "--for", "sm_75", *more).out for more in ([], ["-v"]))
    assert len(brief.splitlines()) <= 40
    assert "and 84 more findings" in brief
    assert all(f"lib{n}.so" in full for n in range(100))


@pytest.mark.parametrize("saved", [False, True])
def test_a_baseline_passes_what_is_known_and_fails_what_is_new(tmp_path, saved):
    old = wheel("a-1.whl", {"pkg/liba-0123abcd.so.1.0": SHORT, "pkg/libb.so": WHOLE})
    if saved:
        (old := tmp_path / "old.json").write_text(
            run("check", "a-1.whl", "--for", "7.5", "--json").out
        )
    same = wheel("a-2.whl", {"pkg/liba-89abcdef.so.1.1": SHORT, "pkg/libb.so": WHOLE})
    status, out, _ = run("check", same, "--for", "sm_75", "--baseline", old)
    assert (status, "known from the baseline: 1 kernel for sm_75" in out) == (0, True)
    worse = wheel("a-3.whl", {"pkg/liba.so": SHORT, "pkg/libb.so": SHORT})
    assert failing(worse, "--for", "sm_75", "--baseline", old) == [("libb.so", "kernel")]


def test_a_baseline_does_not_cover_another_device(tmp_path):
    (tmp_path / "old.json").write_text(run("check", SHORT, "--for", "sm_75", "--json").out)
    assert run("check", SHORT, "--for", "sm_70", "--baseline", "old.json").status == 1


def test_a_renamed_library_keeps_its_baseline_and_so_does_a_saved_run(tmp_path):
    shutil.copy(SHORT, "new.so")
    result = run("check", "new.so", "--for", "sm_75", "--baseline", SHORT, "--json")
    assert (result.status, len(result.json["known"])) == (0, 1)
    (tmp_path / "next.json").write_text("\ufeff" + result.out.replace("\n", "\r\n"))
    assert run("check", "new.so", "--for", "sm_75", "--baseline", "next.json").status == 0


@pytest.mark.parametrize("text", ['{"schema": 1, "images": []}', '{"findings": [1]}', "{", ""])
def test_a_baseline_that_is_no_saved_check(tmp_path, text):
    (tmp_path / "old.json").write_text(text)
    assert "old.json: is no" in refusal("check", SHORT, "--for", "sm_75", "--baseline", "old.json")


@pytest.mark.parametrize("glob", ["liba.so", "*/liba*", "test", "pkg/test/", "pkg/*/liba.so"])
def test_exclude(glob):
    path = wheel("a.whl", {"pkg/test/liba.so": SHORT, "pkg/libb.so": WHOLE})
    status, out, _ = run("check", path, "--for", "sm_75", "--exclude", glob)
    assert (status, "note" in out) == (0, False)


def test_excluding_everything_is_no_pass():
    assert "every file is excluded" in refusal("check", SHORT, "--for", "sm_75", "--exclude", "*")


def test_the_folders_above_the_input_exclude_nothing():
    assert run("check", SHORT, WHOLE, "--for", "sm_75", "--exclude", "cuda").status == 1


def test_an_exemption_that_matches_nothing_is_reported():
    out = run(
        "check", WHOLE, "--for", "sm_75", "--exclude", "x*", "--allow", "y*", "--allow", "axpy"
    )
    notes = [line for line in out.out.splitlines() if line.startswith("note")]
    assert [note.split()[1:3] for note in notes] == [["exclude", "x*"], ["allow", "y*"]]


def test_size_budget():
    size = SHORT.stat().st_size
    assert failing(SHORT, "--for", "sm_90", "--max-size", size) == []
    assert failing(SHORT, "--for", "sm_90", "--max-size", "30 kB") == [("two_tus.so", "size")]
    assert "is no size" in refusal("check", SHORT, "--for", "sm_90", "--max-size", "big")


def test_the_projects_settings_hold_in_its_subfolders(tmp_path, monkeypatch):
    shutil.copy(SHORT, "old.so")
    settings('for = "7.5"\nbaseline = "old.so"')
    (tmp_path / "dist").mkdir()
    monkeypatch.chdir("dist")
    assert run("check", SHORT).status == 0
    assert run("check", SHORT, "--baseline", "").status == 1
    assert "for sm_90" in run("check", SHORT, "--for", "sm_90").out


def test_rules_for_some_files():
    path = wheel("a.whl", {"liba.so": SHORT, "libb.so": SHORT, "libc.so": LATE, "libh.so": HIP})
    settings(
        'for = ["sm_75"]\n'
        '[[tool.offbin.files]]\nmatch = "liba.so"\nallow = ["scale"]\nmax-size = "1kB"\n'
        '[[tool.offbin.files]]\nmatch = "libc.so"\nfor = ["sm_80"]\n'
        '[[tool.offbin.files]]\nmatch = "libh.so"\nfor = ["gfx90a"]\n'
        '[[tool.offbin.files]]\nmatch = "libz.so"\n'
    )
    found = {(file.rpartition("(")[2], kind) for file, kind in failing(path)}
    assert found == {("libb.so", "kernel"), ("libh.so", "kernel"), ("liba.so", "size")}
    assert "the rule for libz.so matches no file" in run("check", path).out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("exclud = []", "unknown key 'exclud'; did you mean exclude?"),
        ("for = [9.0]", "for: must be text in quotes, not 9.0"),
        ('native = "yes"', "native: must be true or false"),
        ('format = "html"', "there is no format html"),
        ("[[tool.offbin.files]]\nallow = []", "needs the key match"),
        ("for = [", "pyproject.toml: "),
        ("", "name the devices with --for"),
    ],
)
def test_bad_settings(text, message):
    settings(text)
    assert message in refusal("check", SHORT)


def test_the_library_call():
    settings('for = "sm_75"\nallow = "scale"', "gate.toml")
    assert offbin.gate(offbin.open(SHORT), offbin.Rules.from_file("gate.toml")).ok
    assert not offbin.gate(offbin.open(SHORT), offbin.Rules(devices=("sm_75",))).ok


def test_markdown_keeps_names_as_text():
    shutil.copy(SHORT, "a|<b>[x](y).so")
    status, out, _ = run("check", "a|<b>[x](y).so", "--for", "sm_75", "--format", "markdown")
    (row,) = [line for line in out.splitlines() if ".so" in line]
    assert (status, out.splitlines()[0]) == (1, "### offbin check: failed")
    assert row.startswith(r"| a\|\<b\>\[x\](y).so | sm_75 |")
    assert r"scale(float\*)" in row


def test_junit():
    shutil.copy(SHORT, "a<\x1b>é.so")
    status, out, _ = run("check", "a<\x1b>é.so", "--for", "sm_75,sm_90", "--format", "junit")
    (suite,) = ElementTree.fromstring(out)
    assert (status, suite.get("tests"), suite.get("failures")) == (1, "2", "1")
    failed, passed = suite.findall("testcase")
    assert failed.get("classname") == r"a<\x1b>é.so"
    assert "scale(float*)" in failed.find("failure").text
    assert (passed.get("name"), len(passed)) == ("sm_90: 4 kernels", 0)


def test_the_page_follows_the_projects_settings():
    settings('for = "sm_75"')
    assert run("report", SHORT, "--json").json["check"]["ok"] is False
    settings('for = "sm_75"\nallow = "scale"')
    assert run("report", SHORT, "--json").json["check"]["ok"] is True


@pytest.mark.parametrize("saved", [False, True])
def test_a_library_that_is_gone_excuses_none_that_passed(tmp_path, saved):
    old = wheel("a-1.whl", {"liba.so": SHORT, "libb.so": WHOLE})
    if saved:
        (tmp_path / "old.json").write_text(run("check", old, "--for", "sm_75", "--json").out)
        old = "old.json"
    new = wheel("a-2.whl", {"libb.so": SHORT})
    assert run("check", new, "--for", "sm_75", "--baseline", old).status == 1


def test_an_empty_wheel_excuses_only_its_own_successor(tmp_path):
    meta, later, gpu = (
        wheel(f"{name}-py3-none-any.whl", {"a.txt": "pyproject.toml"})
        for name in ("meta-1.0", "meta-2.0", "gpu-2.0")
    )
    (tmp_path / "old.json").write_text(run("check", meta, WHOLE, "--for", "9.0", "--json").out)
    assert failing(later, gpu, WHOLE, "--for", "9.0", "--baseline", "old.json") == [(gpu, "empty")]


def test_the_oldest_of_two_runtimes_counts():
    runtimes = ["--runtime", "cuda=11.0", "--runtime", "cuda=13.0"]
    assert run("check", WHOLE, "--for", "sm_90", *runtimes).status == 1


def test_devices_that_every_rule_replaces_are_reported():
    settings('[[tool.offbin.files]]\nmatch = "*"\nfor = "sm_90"')
    assert "nothing is judged for sm_75" in run("check", SHORT, "--for", "sm_75").out
