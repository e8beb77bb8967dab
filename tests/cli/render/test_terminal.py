"""A terminal against a pipe, and names that a terminal would obey."""

import json

import pytest

from support.command import refusal, run, run_on_terminal
from support.samples import SYCL, image, wrapped

VADD = SYCL / "vadd.aotcpu"
COMMANDS = [["ls"], ["kernels"], ["show"], ["props"], ["resolve", "--device", "x86_64"]]
HOSTILE = "a\x1b[2J\x07\x9b\u202eb"


@pytest.fixture(autouse=True)
def _colour(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.fixture
def hostile(tmp_path):
    sets = {HOSTILE: {HOSTILE: 1}}
    one = image(HOSTILE, target=HOSTILE, sets=sets, compile_options=HOSTILE)
    return wrapped(tmp_path, [one]).name


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_only_a_terminal_gets_styles(command):
    assert "\x1b[" in run_on_terminal(*command, VADD)
    assert "\x1b" not in run(*command, VADD).out


def test_terminal_gets_aligned_columns_under_titles(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    title, *rows = run_on_terminal("ls", VADD).splitlines()
    assert title.split()[:3] == ["IMAGE", "KIND", "TARGET"]
    assert [row.index(str(VADD)) for row in rows] == [title.index("ORIGIN")] * 2


def test_json_is_the_same_on_a_terminal():
    assert json.loads(run_on_terminal("ls", VADD, "--json")) == run("ls", VADD, "--json").json


@pytest.mark.parametrize("command", [*COMMANDS, ["props", "--raw"]], ids=" ".join)
def test_control_characters_do_not_reach_the_terminal(monkeypatch, hostile, command):
    monkeypatch.setenv("NO_COLOR", "1")
    out = run_on_terminal(*command, hostile)
    assert r"a\x1b[2J" in out
    assert out.replace("\n", "").isprintable()


def test_json_keeps_names_exactly(hostile):
    assert run("kernels", hostile, "--json").json["kernels"][0]["name"] == HOSTILE


@pytest.mark.parametrize("name", ["a\tb", "a\nb", "a\udcffb"], ids=["tab", "newline", "not UTF-8"])
def test_name_stays_one_cell_in_a_pipe(tmp_path, name):
    plain, odd = run("kernels", wrapped(tmp_path, [image("A", name)]).name).rows
    assert len(odd) == len(plain)


def test_error_about_a_name_with_a_line_break_is_one_line(tmp_path):
    assert r"a\nb" in refusal("ls", tmp_path / "a\nb")
