"""`compile` with a stand-in compiler, which follows includes and gives the sample's bitcode."""

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import offbin
from offbin.bundler.compiling import compile_inputs
from support import FIXTURES
from support.command import refusal, run

SAMPLE = FIXTURES / "ir/kernel_compiler"
FAKE = r"""
import os, re, shutil, sys

home, arguments = os.path.dirname(os.path.dirname(__file__)), sys.argv[1:]
after = lambda flag: [b for a, b in zip(arguments, arguments[1:]) if a == flag]
path = after("-iquote") + [a[2:] for a in arguments if a.startswith("-I")] + after("-isystem")
print("clang -cc1 version 21", file=sys.stderr)
for folder in path:
    line = f" {folder}" if os.path.isdir(folder) else f'ignoring nonexistent directory "{folder}"'
    print(line, file=sys.stderr)
print("End of search list.", file=sys.stderr)
read, failed = [arguments[-1]], False
for file in read:
    for word, rest in re.findall(r"(?m)^#(\w+) (.*)", open(file).read()):
        if word == "include":
            places = (f"{folder}/{rest[1:-1]}" for folder in [os.path.dirname(file), *path])
            read.append(next(filter(os.path.isfile, places)))
        elif word == "edit":
            open(rest, "a").write("// edited\n")
        elif word in ("warning", "error"):
            print(f"{file}:1:1: {word}: {rest}", file=sys.stderr)
            failed |= word == "error"
open(f"{home}/runs", "a").write("x")
shutil.copy(arguments[-1], f"{home}/source")
if failed:
    sys.exit(1)
shutil.copy(f"{home}/device.bc", after("-o")[0])
escaped = (re.sub("([ #])", r"\\\1", file).replace("$", "$$") for file in read)
open(after("-MF")[0], "w").write("out.bc: " + " \\\n  ".join(escaped) + "\n")
"""


class Compiler:
    def __init__(self, home):
        self.home, self.path = home, home / "bin/icpx"
        write(self.path, f"#!{sys.executable} -S\n{FAKE}").chmod(0o755)
        (home / "device.bc").write_bytes((SAMPLE / "registered.bc").read_bytes())

    @property
    def runs(self):
        return len((self.home / "runs").read_text())


def write(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path)


@pytest.fixture(autouse=True)
def compiler(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OFFBIN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "dpcpp/bin"))
    return Compiler(tmp_path / "dpcpp")


@pytest.mark.parametrize(
    ("name", "raw"),
    [
        ("(void(*)(float*, float))fill", "_Z18__sycl_kernel_fillPff"),
        ("geo::scale<int,5>", "_ZN17__sycl_kernel_geo5scaleIiLi5EEEvPT_"),
        ("_Z18__sycl_kernel_fillPii", "_Z18__sycl_kernel_fillPii"),
        ("plain", "__sycl_kernel_plain"),
    ],
)
def test_kernels_are_found_by_name_in_the_result_and_in_a_file(name, raw):
    compiled = offbin.compile("")
    offbin.wrap(compiled, "device.o")
    for fat in (compiled, offbin.open("device.o")):
        assert offbin.resolve(fat, "x86_64", name).kernel == raw


def test_a_registered_string_must_match_exactly():
    with pytest.raises(offbin.UsageError, match="no kernel matches"):
        offbin.resolve(offbin.compile(""), "x86_64", "(void(*)(float*,float))fill")


def test_an_extern_c_name_shuts_out_short_forms():
    names = ["_ZN17__sycl_kernel_geo5plainEPi", "__sycl_kernel_plain"]
    fat = offbin.FatBinary.of([offbin.Image(offbin.Payload(b"code"), "spir64", names)])
    assert offbin.resolve(fat, "x86_64", "plain").kernel == "__sycl_kernel_plain"


def test_registered_names_are_escaped_and_given_once(compiler):
    offbin.compile("", registered=["k<'\"', '\\\\'>"] * 2)
    written = (compiler.home / "source").read_text()
    assert written.count(r"""{"k<'\042', '\134\134'>", k<'"', '\\'>}""") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"includes": [("a.h", ""), ("./a.h", "")]}, "given twice"),
        ({"includes": {"../a.h": ""}}, "leads out"),
        ({"includes": {"x/../../a.h": ""}}, "leads out"),
        ({"includes": {"": ""}}, "no file name"),
        ({"includes": {"a": "", "a/b/c.h": ""}}, "both a file and"),
        ({"options": ["-o", "x"]}, "what the compiler writes"),
        ({"options": ["-MFx.d"]}, "what the compiler writes"),
        ({"options": ["-Xclang", "-emit-llvm"]}, "what the compiler writes"),
        ({"options": ["-fsycl-targets=spir64_gen"]}, "the target"),
        ({"options": ["@flags"]}, "cannot follow"),
        ({"options": ["other.cpp"]}, "only input"),
        ({"options": ["-I"]}, "needs a value"),
        ({"registered": ["a\nb"]}, "on one line"),
        ({"emit": "ptx"}, "bitcode or spirv"),
        ({"compiler": "absent"}, "found no absent; install .* conda"),
    ],
)
def test_bad_requests_are_refused_before_anything_runs(compiler, arguments, message):
    with pytest.raises(offbin.UsageError, match=message):
        offbin.compile("", **arguments)
    assert not (compiler.home / "runs").exists()


def test_an_absolute_include_name_is_refused(tmp_path):
    with pytest.raises(offbin.UsageError, match="leads out"):
        offbin.compile("", includes={str(tmp_path / "a.h"): ""})


@pytest.mark.parametrize("name", ["options", "registered"])
def test_one_string_is_no_list(name):
    with pytest.raises(TypeError, match="list of strings"):
        offbin.compile("", **{name: "-O2"})


def test_an_option_can_split_by_kernel():
    options = ["-D", "N=1", "-fsycl-device-code-split=per_kernel"]
    assert [len(i.kernels) for i in offbin.compile("", options=options).images] == [1] * 5


def test_a_failure_has_one_line_and_the_log_and_is_not_cached(compiler):
    for _ in range(2):
        with pytest.raises(offbin.OffbinError) as caught:
            offbin.compile('#include "a.h"', includes={"a.h": "#warning w\n#error e\n#error f"})
    error = pickle.loads(pickle.dumps(caught.value))
    assert str(error) == "a.h:1:1: error: e"
    assert error.log == "a.h:1:1: warning: w\na.h:1:1: error: e\na.h:1:1: error: f\n"
    assert compiler.runs == 2


def test_a_repeat_gives_the_same_images_and_log_without_the_compiler(compiler):
    includes = {"u/a.h": "#warning old"}
    both = [offbin.compile('#include "u/a.h"', includes=includes) for _ in range(2)]
    assert ([c.cached for c in both], compiler.runs) == ([False, True], 1)
    assert [c.log for c in both] == ["u/a.h:1:1: warning: old\n"] * 2
    offbin.wrap(both[1], "cached.o")
    offbin.wrap(offbin.split(SAMPLE / "registered.bc"), "split.o")
    assert Path("cached.o").read_bytes() == Path("split.o").read_bytes()


def test_every_argument_is_in_the_key():
    changes = [{}, {"source": " "}, {"includes": {"a.h": "1"}}, {"includes": {"a.h": "2"}}]
    changes += [{"options": ["-O1"]}, {"registered": ["k"]}, {"name": "k.cpp"}]
    assert not any(offbin.compile(**{"source": "", **change}).cached for change in changes)


def test_the_environment_and_the_tools_are_in_the_key(compiler, monkeypatch):
    offbin.compile("")
    monkeypatch.setenv("CPATH", "somewhere")
    assert not offbin.compile("").cached
    write(f"{compiler.path}.cfg", "-O1")
    assert not offbin.compile("").cached
    write(compiler.path, compiler.path.read_text() + "# a new release")
    assert not offbin.compile("").cached


@pytest.fixture(params=["young", "settled"])
def is_hit(request, monkeypatch):
    """Of a source with headers on disk. Only settled files are trusted by their status."""
    if request.param == "settled":
        monkeypatch.setattr(compile_inputs, "_SETTLED_NS", 0)
    write("l $#ast/lib/a.h", '#include "b.h"\n#if __has_include(<maybe/c.h>)')
    write("l $#ast/b.h", "// 1")
    write("first/lib/other.h")

    def is_hit():
        options = ["-Iabsent", "-Ifirst", "-Il $#ast"]
        return offbin.compile("#include <lib/a.h>", options=options).cached

    assert not is_hit()
    return is_hit


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("#if __has_include( NAME)", False),
        ("__TIME__", False),
        ("#define __has_include(x) 0", True),
    ],
)
def test_a_build_that_depends_on_what_cannot_be_followed_is_not_kept(is_hit, text, kept):
    write("l $#ast/b.h", text)
    assert [is_hit(), is_hit()] == [False, kept]


def test_a_changed_header_misses_even_with_its_size_and_time_kept(is_hit):
    before = os.stat("l $#ast/b.h")
    os.utime(write("l $#ast/b.h", "// 2"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [is_hit(), is_hit()] == [False, True]


@pytest.mark.parametrize(
    "path", ["first/b.h", "first/lib/a.h", "absent/lib/a.h", "l $#ast/lib/b.h", "first/maybe/c.h"]
)
def test_a_header_that_would_now_be_found_misses(is_hit, path):
    write(path)
    assert not is_hit()


def test_unrelated_files_and_rewritten_headers_hit(is_hit):
    write("first/lib/notes.txt")
    write("l $#ast/b.h", "// 1")
    assert is_hit()


def test_a_header_edited_during_the_build_is_not_cached():
    write("inc/a.h", "#edit inc/a.h\n")
    offbin.compile("#include <a.h>", options=["-Iinc"])
    assert not list(Path().glob("cache/*.entry"))


def test_a_damaged_entry_is_built_again():
    offbin.compile("")
    (entry,) = Path("cache").glob("*.entry")
    entry.write_bytes(entry.read_bytes()[:-9])
    assert [offbin.compile("").cached for _ in range(2)] == [False, True]


def test_threads_may_compile_at_once():
    with ThreadPoolExecutor(3) as pool:
        assert [len(c.images[0].kernels) for c in pool.map(offbin.compile, [""] * 3)] == [5] * 3


def test_the_command_writes_a_table_and_reports_the_log():
    write("src/k.cpp", '#include "u/a.h"\n#include "beside.h"')
    write("src/beside.h")
    write("a.h", "#warning careful")
    command = ["compile", "src/k.cpp", "--include", "u/a.h=a.h", "--option", "-O1", "-o", "out"]
    assert run(*command) == (0, "out/images.table: 1 image\n", "u/a.h:1:1: warning: careful\n")
    assert len(offbin.open("out/images.table").images[0].kernels) == 5
    report = run(*command, "--json").json
    assert report["cached"]
    assert report["registered"]["(void(*)(int*, int))fill"] in report["kernels"]


def test_the_command_prints_the_log_of_a_failure():
    status, out, err = run("compile", write("k.cpp", "#error one\n#error two"), "-o", "out")
    assert (status, out, Path("out").exists()) == (2, "", False)
    assert "error: two\noffbin: error: " in err


def test_the_command_refuses_a_malformed_include():
    assert "NAME=FILE" in refusal("compile", write("k.cpp"), "--include", "a.h", "-o", "out")
