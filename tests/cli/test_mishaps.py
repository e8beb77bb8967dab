"""Whole processes under a full disk, signals, a second writer, and pipes."""

import os
import resource
import shutil
import signal
import subprocess
import sys

import pytest

import offbin
from support import FIXTURES
from support.samples import POSTLINK, SYCL, digests

OFFBIN = [sys.executable, "-m", "offbin"]
SOURCE, OTHER = SYCL / "features.perkernel", SYCL / "features.aotcpu"
# The program, stopped by a signal within its first write.
STOPPED = """
import os, signal, sys
from offbin.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
number, write = int(sys.argv.pop(1)), os.write
def write_then_stop(descriptor, data):
    write(descriptor, data[:10])
    os.kill(os.getpid(), number)
os.write = write_then_stop
main()
"""
JOBS = {
    "wrap": ["wrap", SOURCE],
    "extract": ["extract", SOURCE],
    "compress": ["compress", SYCL / "vadd.aotcpu", "--runtime", "dpcpp=2025.3"],
}


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture(params=JOBS)
def job(request, tmp_path):
    """Arguments that would replace an earlier output."""
    if request.param == "extract":
        offbin.extract(offbin.open(OTHER).images, tmp_path / "out")
    else:
        (tmp_path / "out").write_bytes(b"earlier")
    return [*JOBS[request.param], "-o", tmp_path / "out"]


def test_full_disk(job, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    before = snapshot(tmp_path)
    result = subprocess.run([*OFFBIN, *job], preexec_fn=limit, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr == f"offbin: error: {tmp_path}/out: File too large\n"
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_in_mid_write(job, tmp_path, number):
    before = snapshot(tmp_path)
    command = [sys.executable, "-c", STOPPED, str(int(number)), *job]
    result = subprocess.run(command, capture_output=True, text=True)
    after = snapshot(tmp_path)
    if number == signal.SIGKILL:
        after = {name: data for name, data in after.items() if ".offbin-" not in name}
    assert (result.returncode, result.stderr) == (-9 if number == signal.SIGKILL else 130, "")
    assert after == before


@pytest.mark.parametrize("command", ["wrap", "extract"])
def test_writers_at_once_leave_the_output_of_one(tmp_path, command):
    sources = [SOURCE, SYCL / "features.zstd", SYCL / "vadd.exe"] * 2
    writers = [subprocess.Popen([*OFFBIN, command, s, "-o", tmp_path / "out"]) for s in sources]
    assert [writer.wait() for writer in writers] == [0] * len(sources)
    result = offbin.open(tmp_path / "out" / ("images.table" if command == "extract" else ""))
    assert digests(result.images) in [digests(offbin.open(source).images) for source in sources]
    assert os.listdir(tmp_path) == ["out"]


@pytest.mark.parametrize(
    "arguments",
    [["ls"], ["kernels"], ["verify"], ["size"], ["check", "--for", "x86_64,sm_90"], ["show"]],
    ids=lambda arguments: arguments[0],
)
@pytest.mark.parametrize("path", [SOURCE, FIXTURES / "cuda/two_tus.so"], ids=["sycl", "cuda"])
def test_input_from_a_pipe(arguments, path):
    def output(name, **options):
        result = subprocess.run([*OFFBIN, *arguments, name], capture_output=True, **options)
        lines = result.stdout.replace(os.fsencode(name), b"FILE").splitlines()
        return result.returncode, result.stderr, lines

    assert output("/dev/stdin", input=path.read_bytes()) == output(path)


@pytest.mark.parametrize(
    "command",
    [
        [*OFFBIN, "ls", SOURCE],
        [
            sys.executable,
            "-c",
            "from offbin.cli.dropin.bundler import main; main()",
            "-list",
            "-type=bc",
            f"-input={FIXTURES}/llvm/hip22_bundle.bc",
        ],
    ],
    ids=["offbin", "drop-in"],
)
def test_listing_to_a_full_disk(command, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with open("/dev/full", "w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode > 0
    assert result.stderr.endswith("No space left on device\n")
    assert result.stderr.count("\n") == 1


def complete(line):
    words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    env = {**os.environ, **words, "_OFFBIN_COMPLETE": "complete_bash"}
    return subprocess.check_output(OFFBIN, env=env, text=True).split()


def test_completion():
    assert complete("offbin re") == ["resolve", "report"]
    assert complete("offbin wrap --sy") == ["--sycl-abi"]


def test_table_with_accents_in_an_ascii_locale(tmp_path):
    shutil.copy(POSTLINK / "f_0.spv", tmp_path / "é ü.spv")
    (tmp_path / "t.table").write_text("[Code]\né ü.spv\n", encoding="utf-8")
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for command in (["ls"], ["extract", "-o", "out"], ["wrap", "--sycl-abi=8", "-o", "out.o"]):
        subprocess.run([*OFFBIN, *command, "t.table"], cwd=tmp_path, env=env, check=True)
    assert offbin.open(tmp_path / "out.o").images[0].kernels == ("_ZTS4Fp64",)
