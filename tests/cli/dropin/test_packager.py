"""What the packager does beyond LLVM 22's. tests/interop compares the rest with it."""

import shutil
from pathlib import Path

import pytest

import offbin
from offbin.cli.dropin import options, packager
from support.offload import LLVM


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    for name in ("omp22_x86.a", "packaged22.bin"):
        shutil.copy(LLVM / name, tmp_path)
    (tmp_path / "a.o").write_text("content")
    monkeypatch.chdir(tmp_path)


def run(line):
    words = line.split()
    return options.run(packager.tool, packager.USAGE, packager.WITH_VALUE, packager.FLAGS, words)


@pytest.mark.parametrize("member", ["omp22_x86.o", "t_sum.o"])
def test_member_chooses_its_image(member):
    assert run(f"omp22_x86.a --image=file=one.o,member={member}") == 0
    (image,) = (i for i in offbin.open("omp22_x86.a").images if i.origin.members == (member,))
    assert Path("one.o").read_bytes() == image.payload.read()


def test_absent_member_is_an_error(capsys):
    assert run("omp22_x86.a --image=file=one.o,member=other.o") == 1
    assert "no image matches member=other.o" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "remark"),
    [
        ("packaged22.bin --image=file=x,arc=sm_80", "no image matches arc=sm_80, so x is not"),
        ("a.o --image=kind=hip", "holds no offload binary"),
        ("packaged22.bin", "nothing is extracted"),
        ("packaged22.bin --image=arch=sm_80,file=x --image=arch=sm_80,file=x", "written 2 times"),
        ("-o out", "out is empty"),
        ("-o out --archive --image=file=a.o", "--archive has no effect"),
        ("-o out --image=file=a.o,kind=HIP", "kind=HIP is taken as none"),
        ("-o out --image=file=a.o,feature=+a,-b", "'-b' has no value"),
    ],
)
def test_what_has_no_effect_is_reported(line, remark, capsys):
    assert run(line) == 0
    assert remark in capsys.readouterr().err
