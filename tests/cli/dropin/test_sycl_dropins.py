"""What needs no native tool. tests/interop compares the drop-ins with Intel's."""

import random
import shutil
from pathlib import Path

import pytest

from offbin.cli.dropin import options, tform, wrapper
from support import FIXTURES

SYCL = ["-kind=sycl", "-target=spir64", "-sycl-abi=8"]


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(FIXTURES / "sycl/postlink", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def run(module, *words):
    return options.run(module.tool, module.USAGE, module.WITH_VALUE, module.FLAGS, words)


def test_tform_writes_to_standard_output(capsys):
    assert run(tform, "-extract=Code", "-drop_titles", "spv.table", "-o", "-") == 0
    assert capsys.readouterr().out.split() == [f"f_{n}.spv" for n in range(6)]


def test_tform_may_change_a_table_in_place():
    assert run(tform, "-replace=Code,Code", "f.table", "spv.txt", "-o", "f.table") == 0
    assert Path("f.table").read_text() == Path("spv.table").read_text()


def test_wrapper_reads_a_response_file():
    Path("args").write_text(" ".join([*SYCL, "'-compile-opts=-g -O2'", "f_0.spv"]))
    assert run(wrapper, "@args", "-o=a") == 0
    assert run(wrapper, *SYCL, "-compile-opts=-g -O2", "f_0.spv", "-o=b") == 0
    assert Path("a").read_bytes() == Path("b").read_bytes()


def test_names_stay_text_in_the_ir():
    name = 'a"\\22\n b'
    assert run(wrapper, *SYCL, f"-target={name}", f"-desc-name={name}", "f_0.spv", "-o=w") == 0
    assert name.encode() not in Path("w").read_bytes()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-kind=sycl", "f_0.spv", "-o=w"], "no SYCL compiler is on PATH"),
        ([*SYCL, "-sycl-abi=7", "f_0.spv", "-o=w"], "no SYCL ABI 7"),
        ([*SYCL, "-sycl-abi=9", "f_0.spv", "f_0.sym", "-o=w"], "manifest"),
        ([*SYCL, "-host=x86_64-pc-windows-msvc", "f_0.spv", "-o=w"], "cannot write ELF"),
        ([*SYCL, "-target=native_cpu", "f_0.spv", "-o=w"], "Intel's own"),
        ([*SYCL, "-sym-prop-bc-files=x", "f_0.spv", "-o=w"], "Intel's own"),
        ([*SYCL, "-batch", "spv.table", "-o=f_0.prop"], "would replace an input"),
    ],
)
def test_wrapper_refuses(words, cause, capsys, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert run(wrapper, *words) == 1
    assert cause in capsys.readouterr().err
    assert not Path("w").exists()


@pytest.mark.parametrize("name", ["spv.table", "f_0.prop", "f_0.sym"])
def test_damage_gives_one_line_or_a_result(name, capsys):
    generator, good = random.Random(6), Path(name).read_bytes()
    for _ in range(40):
        data = bytearray(good[: generator.choice([len(good), generator.randrange(1, len(good))])])
        data[generator.randrange(len(data))] = generator.choice(b"\0\n|[]=\xff7")
        Path(name).write_bytes(data)
        for module, words in ((wrapper, [*SYCL, "-batch"]), (tform, ["-extract=Code"])):
            status = run(module, *words, "spv.table", "-o=w")
            lines = capsys.readouterr().err.splitlines()
            assert status == sum(": warning: " not in line for line in lines)


@pytest.mark.parametrize(
    ("module", "words", "remark"),
    [
        (wrapper, "-batch spv.table -link-opts=-g", "-link-opts has no effect, as no file"),
        (wrapper, "-offload-compression-level=3 -batch spv.table", "without -offload-compress"),
        (wrapper, "-add-omp-offload-notes -batch spv.table", "adds no notes"),
        (wrapper, "-batch spv.table f.table", "f.table is taken for the manifest"),
        (wrapper, "-batch own.table", "the columns Target are ignored"),
        (wrapper, "-batch empty.table", "has no rows"),
        (wrapper, "f_0.spv", "lacks the kernel _ZTS4Fp64"),
        (wrapper, "-kind=openmp -entries=f_0.sym f_0.spv", "have no place for -entries"),
        (wrapper, "-offload-compress -batch spv.table", "6 of the SYCL images stay uncompressed"),
        (tform, "-extract=Code spv.table f.table", "no operation takes f.table"),
    ],
)
def test_what_has_no_effect_is_reported(module, words, remark, capsys):
    Path("own.table").write_text("[Code|Symbols|Target]\nf_0.spv|f_0.sym|spir64_gen\n")
    Path("empty.table").write_text("[Code]\n")
    assert run(module, *(SYCL if module is wrapper else ()), *words.split(), "-o=w") == 0
    (line,) = capsys.readouterr().err.splitlines()
    assert remark in line.partition(": warning: ")[2]


def test_tform_makes_no_second_column_of_a_name(capsys):
    assert run(tform, "-rename=Code,Symbols", "spv.table", "-o=w") == 1
    assert "already has a column 'Symbols'" in capsys.readouterr().err
