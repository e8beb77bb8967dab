"""Help, exit status and error lines."""

import os
import re
import subprocess
import sys

import pytest

from offbin.cli.commands import COMMANDS
from support.command import refusal, run
from support.samples import (
    POSTLINK,
    SYCL,
)

READERS = [
    ["ls"],
    ["ls", "--json"],
    ["kernels"],
    ["show"],
    ["props"],
    ["extract", "-o", "out"],
    ["wrap", "--sycl-abi", "8", "-o", "out"],
    ["resolve", "--device", "x86_64"],
]
BAD_FILES = {
    "empty": b"",
    "text": b"hello\n",
    "truncated": (SYCL / "vadd.exe").read_bytes()[:9000],
    "bad.table": b"[Code]\ngone.spv\n",
}
VADD = SYCL / "vadd.exe"


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_help_lists_each_command_once_under_its_use():
    status, out, _ = run("--help")
    assert status == 0
    listed = re.findall(r"^  ([a-z]+)  ", out, re.MULTILINE)
    assert sorted(listed) == sorted(COMMANDS)
    assert re.search(r"^Shrink and edit:\n  prune ", out, re.MULTILINE)


@pytest.mark.parametrize("command", COMMANDS)
def test_command_help_has_an_example(command):
    status, out, _ = run(command, "--help")
    assert status == 0
    assert re.search(rf"Example: .*offbin {command}", out)


@pytest.mark.parametrize("command", COMMANDS)
def test_narrow_help_keeps_the_example_whole_and_names_no_python_type(monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "60")
    out = run(command, "--help").out
    assert re.search(r"^  Example: .*\n\n", out, re.MULTILINE)
    assert not re.search(r" <(str|int|list)\b", out)


def test_version():
    assert run("--version").out.startswith("offbin 0.")


@pytest.mark.parametrize("command", READERS, ids=" ".join)
@pytest.mark.parametrize("name", [*BAD_FILES, "missing"])
def test_bad_file_gets_one_line_that_names_it_and_no_output(tmp_path, command, name):
    if name in BAD_FILES:
        (tmp_path / name).write_bytes(BAD_FILES[name])
    assert f" {name}: " in refusal(*command, name)
    assert set(os.listdir()) <= {name}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["frobnicate"], "frobnicate"),
        (["ls"], "offbin ls --help"),
        (["ls", VADD, "--frobnicate"], "--frobnicate"),
        (["ls", VADD, "--image", "first"], "--image"),
        (["show", VADD, "--image", "5"], "no image 5"),
        (["show", POSTLINK / "host.o"], "no images"),
        (["props", SYCL / "features.zstd", "--raw"], "--image"),
        (["extract", VADD], "--output"),
        (["extract", VADD, "-o", "out", "--target", "amdgcn"], "filters"),
        (["wrap", VADD, "-o", "gone/out.o"], "gone/out.o: "),
        (["wrap", VADD, "-o", "out.o", "--sycl-abi", "7"], "--sycl-abi 9"),
        (["resolve", VADD], "--device"),
        (["resolve", VADD, "--device", "toaster"], "toaster"),
        (["resolve", VADD, "--device", "gone.toml"], "gone.toml"),
        (["resolve", VADD, "--device", "x86_64", "--kernel", "Thrice"], "Thrice"),
        (["devices", "toaster*"], "toaster"),
    ],
)
def test_bad_request_gets_one_line(arguments, message):
    assert message in refusal(*arguments)
    assert os.listdir() == []


def test_process_ends_with_the_commands_status_and_whole_output():
    arguments = ["resolve", str(VADD), "--device", "sm_90"]
    done = subprocess.run(
        [sys.executable, "-m", "offbin", *arguments], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (1, run(*arguments).out, "")


def test_closed_pipe_ends_quietly_as_sigpipe_would():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        command = [sys.executable, "-m", "offbin", "ls", VADD]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


def test_deeply_nested_device_file_gets_one_line(tmp_path):
    (tmp_path / "d.toml").write_text("a = " + "[" * 5000)
    assert "d.toml" in refusal("devices", tmp_path / "d.toml")
