"""`split`."""

import os
import signal
from pathlib import Path

import pytest

import offbin
from offbin.bundler.ir.emit import Emitter
from support.command import refusal, run
from support.conditional import action, call, kernel, program
from support.ir import CONDITIONAL, defined, parse

NEEDS_FP16 = CONDITIONAL / "needs_fp16.O2.bc"


@pytest.fixture(autouse=True)
def _no_compiler(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    Path("two.ll").write_bytes(program(kernel("a"), kernel("b")))


def written():
    return offbin.open("out/images.table").images


def test_summary_names_the_table():
    status, out, err = run("split", "two.ll", "--by", "kernel", "-o", "out")
    assert (status, err) == (0, "")
    assert out.startswith("out/images.table: 2 images")


def test_json_lists_the_images():
    result = run("split", "two.ll", "--by", "kernel", "-o", "out", "--json")
    assert result.json == {
        "schema": 1,
        "table": "out/images.table",
        "images": [0, 1],
        "left_out": {},
    }


@pytest.mark.parametrize(
    ("emit", "start"),
    [("bitcode", b"BC\xc0\xde"), ("text", b"source_filename"), ("spirv", b"\x03\x02\x23\x07")],
)
def test_emit_chooses_the_form(emit, start):
    assert run("split", "two.ll", "--emit", emit, "-o", "out").status == 0
    (image,) = written()
    assert image.payload.read().startswith(start)


@pytest.mark.parametrize("more", [["f.ll"], ["--library", "f.ll"]])
def test_function_may_come_from_another_file(more):
    declaration = "declare spir_func void @f(ptr addrspace(4))"
    Path("k.ll").write_bytes(program(kernel("k", call("f")), declaration))
    Path("f.ll").write_bytes(program(action("f", linkage="")))
    assert run("split", "k.ll", *more, "-o", "out").err == ""
    assert [defined(parse(image).functions) for image in written()] == [["f", "k"]]


@pytest.mark.parametrize(
    ("settle", "name", "status"),
    [([], "Guarded", 0), ([], "Unguarded", 1), (["--for", "emulator.toml"], "Guarded", 0)],
)
def test_table_wraps_and_resolves_with_no_other_flag(settle, name, status):
    Path("emulator.toml").write_text('architecture = "unknown"\naspects = ["fp64"]')
    assert run("split", NEEDS_FP16, *settle, "-o", "out").status == 0
    assert run("wrap", "out/images.table", "-o", "out.o").status == 0
    assert run("resolve", "out.o", "--device", "emulator.toml", "--kernel", name).status == status


def test_for_says_what_it_leaves_out():
    Path("emulator.toml").write_text('architecture = "unknown"\naspects = ["fp64"]')
    result = run("split", NEEDS_FP16, "--for", "emulator.toml", "-o", "out", "--json")
    ((name, reason),) = result.json["left_out"].items()
    assert offbin.demangle(name) == "main::Unguarded"
    assert reason == "needs aspect fp16, which emulator.toml lacks"
    assert f"left out main::Unguarded: it {reason}" in result.err
    assert not any(name in image.symbols for image in written())


def test_for_leaves_no_add_ons():
    assert run("split", NEEDS_FP16, "--for", "x86_64", "-o", "out").status == 0
    assert not any(image.properties.add_on or image.properties.add_ons for image in written())


def test_hazards_get_three_diagnostics():
    status, out, err = run("split", CONDITIONAL / "hazards.O2.bc", "-o", "out")
    assert (status, out) == (2, "")
    assert all(name in err for name in ("ReturnsStruct", "DefaultArgument", "Collision"))


@pytest.mark.parametrize(
    "data",
    [b"", b"int main() {}", b"\x1b[2J\n", NEEDS_FP16.read_bytes()[:2000]],
    ids=["empty", "source", "control codes", "truncated"],
)
def test_bad_input_gets_one_line_and_no_output(data):
    Path("bad.bc").write_bytes(data)
    assert "bad.bc" in refusal("split", "two.ll", "bad.bc", "-o", "out")
    assert sorted(os.listdir()) == ["bad.bc", "two.ll"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.bc"], "absent.bc"),
        (["--by", "file"], "choose kernel"),
        (["--emit", "ptx"], "choose bitcode"),
        (["--for", "sm_9"], "no device profile"),
        (["--library", "absent.bc"], "absent.bc"),
    ],
)
def test_impossible_request_gets_one_line(arguments, cause):
    assert cause in refusal("split", NEEDS_FP16, *arguments, "-o", "out")


@pytest.mark.parametrize("victim", ["@a", "@b"])
def test_crash_of_a_worker_leaves_no_output(victim, monkeypatch):
    text = Emitter.text

    def text_or_crash(self, entities, *others):
        if victim in entities:
            os.kill(os.getpid(), signal.SIGKILL)
        return text(self, entities, *others)

    monkeypatch.setattr(Emitter, "text", text_or_crash)
    assert "crashed" in refusal("split", "two.ll", "--by", "kernel", "-j", 2, "-o", "out")
    assert os.listdir() == ["two.ll"]
