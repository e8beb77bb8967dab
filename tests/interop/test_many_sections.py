"""Objects with more sections than a 16-bit number holds, as `ld -r` makes them."""

import subprocess

import pytest

import offbin
from support import FIXTURES
from support.command import run
from support.samples import digests
from support.toolchains import find


@pytest.fixture(scope="module")
def filler(tmp_path_factory):
    path = tmp_path_factory.mktemp("filler") / "filler.o"
    source = "".join(f'.section .text.f{n},"ax"\nf{n}: ret\n' for n in range(66000))
    source += '.section .note.GNU-stack,""\n'
    subprocess.run([find("as"), "-o", path], input=source, text=True, check=True)
    return path


@pytest.mark.parametrize(
    ("name", "device"),
    [("sycl/vadd.wrapper.o", "x86_64"), ("cuda/axpy.o", "sm_75"), ("llvm/hip22.o", "gfx906")],
)
def test_read_and_prune(filler, tmp_path, name, device):
    joined, source = tmp_path / "joined.o", offbin.open(FIXTURES / name)
    subprocess.run([find("ld.lld-22"), "-r", filler, FIXTURES / name, "-o", joined], check=True)
    assert digests(offbin.open(joined).images) == digests(source.images)
    assert run("prune", joined, "--for", device, "-o", tmp_path / "pruned.o").status == 0
    kept = {answer.main for answer in offbin.resolve_all(source, device)}
    assert sorted(digests(offbin.open(tmp_path / "pruned.o").images)) == sorted(digests(kept))
    subprocess.run([find("ld.lld-22"), "-r", "pruned.o", "-o", "again.o"], cwd=tmp_path, check=True)
