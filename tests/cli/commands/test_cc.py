"""`offbin cc` around a compiler that only records how it is run."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

import offbin
from offbin.bundler.compiling.cc.headers import INCLUDE
from support.command import refusal, run
from support.ir import CONDITIONAL
from support.samples import archive, image, main_image, pair

# Given an IR file, it runs sycl-post-link as the driver does. It plays that tool too.
COMPILER = f"""#!{sys.executable}
import json, os, shutil, subprocess, sys
from pathlib import Path

words, status = sys.argv[1:], int(os.getenv("STATUS", 0))
if words == ["-print-prog-name=sycl-post-link"]:
    sys.exit(print(sys.argv[0]))
if words == ["-print-file-name=libsycl.so"]:
    sys.exit(print("lib/libsycl.so"))
if words[0] == "-split=auto":
    kind = "tool"
elif any(word.endswith("selector.cpp") for word in words):
    kind = "selector"
    Path(words[-1]).write_text("selector")
else:
    kind = "driver"
    for ir in (word for word in words if word.endswith(".bc")):
        tool = shutil.which("sycl-post-link", path=os.environ["COMPILER_PATH"])
        flags = ["-split=auto", *os.getenv("TOOL_FLAGS", "").split()]
        status = subprocess.call([tool, *flags, "-o", "out.table", ir])
linker = "".join(Path(word[5:]).read_text() for word in words if word.startswith("-Wl,@"))
record = dict(kind=kind, words=words, linker=linker, path=os.getenv("COMPILER_PATH"))
with open("calls", "a") as log:
    print(json.dumps(record), file=log)
if status < 0:
    os.kill(os.getpid(), -status)
sys.exit(status)
"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OFFBIN_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("COMPILER_PATH", raising=False)
    Path("icpx").write_text(COMPILER)
    Path("icpx").chmod(0o755)
    Path("lib").mkdir()
    offbin.wrap([main_image({"1": "gpu"}), *pair("1")], "pairs.o")
    offbin.wrap([image("k")], "plain.o")
    Path("lib/libpairs.a").write_bytes(archive({"pairs.o/": Path("pairs.o").read_bytes()}))


def calls(kind):
    records = map(json.loads, Path("calls").read_text().splitlines())
    return [record for record in records if record["kind"] == kind]


def cc(*words):
    assert run("cc", "./icpx", *words) == (0, "", "")
    return calls("driver")[-1]


def test_command_without_sycl_runs_unchanged():
    words = ["--help", "-c", "a b.cpp", "--", "--json"]
    call = cc(*words)
    assert (call["words"], call["path"]) == (words, None)


def test_our_headers_come_first_and_the_arguments_stay():
    words = cc("-fsycl", "-c", "a.cpp")["words"]
    assert words[1:5] == ["-isystem", f"{INCLUDE}/stock", "-isystem", INCLUDE]
    assert words[-3:] == ["-fsycl", "-c", "a.cpp"]


@pytest.mark.parametrize(("status", "reported"), [(3, 3), (-9, 137)])
@pytest.mark.parametrize("flag", ["-fsycl", "-O2"])
def test_exit_status_is_the_compiler_s(monkeypatch, flag, status, reported):
    monkeypatch.setenv("STATUS", str(status))
    assert run("cc", "./icpx", flag).status == reported


@pytest.mark.parametrize("flag", ["-fsycl", "-O2"])
def test_missing_compiler_is_named(flag):
    assert "./absent" in refusal("cc", "./absent", flag)


def test_search_path_is_kept_and_our_folder_goes(monkeypatch):
    monkeypatch.setenv("COMPILER_PATH", "/theirs")
    ours, theirs = cc("-fsycl", "a.cpp")["path"].split(os.pathsep)
    assert (os.path.exists(ours), theirs) == (False, "/theirs")


@pytest.mark.parametrize("flag", ["-c", "-E", "-r", "-fsyntax-only", "-fsycl-link=image"])
def test_only_a_final_link_gets_linker_options(flag):
    assert not [word for word in cc("-fsycl", flag, "pairs.o")["words"] if "-Wl" in word]


@pytest.mark.parametrize("flag", ["-E", "-S", "-M"])
def test_linker_s_option_does_not_make_a_link_a_compile(flag):
    assert "selector.o" in cc("-fsycl", "pairs.o", "-Xlinker", flag)["linker"]


@pytest.mark.parametrize("option", ["--config=./a.cfg", "--config ./a.cfg", ""])
def test_configuration_file_may_ask_for_sycl(monkeypatch, option):
    monkeypatch.setenv("ICPXCFG", "" if option else "a.cfg")
    Path("a.cfg").write_text("# it's not -fsycl\n-O2\n")
    assert cc(*option.split(), "plain.o")["words"] == [*option.split(), "plain.o"]
    Path("a.cfg").write_text("# it's SYCL\n-O2 -fsycl\n")
    assert "selector.o" in cc(*option.split(), "pairs.o")["linker"]


def test_configuration_of_icpx_does_not_count_for_another_compiler(monkeypatch):
    monkeypatch.setenv("ICPXCFG", "a.cfg")
    Path("a.cfg").write_text("-fsycl")
    os.rename("icpx", "g++")
    assert run("cc", "./g++", "-c", "a.cpp").status == 0
    assert calls("driver")[-1]["words"] == ["-c", "a.cpp"]


def test_malformed_response_file_is_named():
    Path("outer").write_text("-fsycl @inner")
    Path("inner").write_text("'a.o")
    assert "inner: a response file is malformed" in refusal("cc", "./icpx", "@outer")


@pytest.mark.parametrize("flag", ["--offload-new-driver", "-fsyclbin=input"])
def test_new_driver_is_refused_in_a_nested_response_file(flag):
    Path("outer").write_text("-fsycl @inner")
    Path("inner").write_text(f"'{flag}'\n")
    message = refusal("cc", "./icpx", "@outer")
    assert f"{flag} links device code without sycl-post-link" in message


def test_response_file_that_names_itself_is_left_to_the_compiler():
    Path("loop").write_text("-fsycl @loop")
    assert cc("@loop")["words"][-1] == "@loop"


@pytest.mark.parametrize(
    "inputs",
    [
        "pairs.o",
        "lib/libpairs.a",
        "-lpairs -Llib",
        "-L lib -l pairs",
        "-Llib -l:libpairs.a",
        "-Wl,--whole-archive,lib/libpairs.a,--no-whole-archive",
    ],
)
def test_wrapped_add_ons_get_the_selector(inputs):
    *wraps, selector = shlex.split(cc("-fsycl", *inputs.split())["linker"])
    assert wraps == ["--wrap=__sycl_register_lib", "--wrap=__sycl_unregister_lib"]
    assert selector.endswith("selector.o")


def test_member_of_a_thin_archive_gets_the_selector():
    size = Path("pairs.o").stat().st_size
    Path("thin.a").write_text(f"!<thin>\n{'pairs.o/':<48}{size:<10}`\n")
    assert "selector.o" in cc("-fsycl", "thin.a")["linker"]


@pytest.mark.parametrize(
    ("inputs", "named"), [("pairs.o", "pairs.o"), ("-Llib -lpairs", "lib/libpairs.a(pairs.o)")]
)
def test_host_link_of_add_ons_without_a_selector_is_refused(inputs, named):
    message = refusal("cc", "./icpx", *inputs.split())
    assert f"{named} has add-on images but no selector" in message


@pytest.mark.parametrize(
    "inputs",
    ["plain.o", "-r pairs.o", "pairs.o own.o -Wl,--wrap=__sycl_register_lib", "-Llib -lpairs"],
)
def test_other_host_links_run_unchanged(inputs):
    Path("lib/libpairs.so").touch()
    assert cc(*inputs.split())["words"] == inputs.split()


def test_wrapped_object_goes_straight_to_the_linker():
    Path("inputs").write_text("plain.o pairs.o")
    assert cc("-fsycl", "@inputs")["words"][-3:] == ["plain.o", "-Xlinker", "pairs.o"]


@pytest.mark.parametrize("inputs", ["plain.o", "plain.o -o pairs.o", "absent.o -Llib -labsent"])
def test_other_links_get_nothing(inputs):
    assert cc("-fsycl", *inputs.split())["linker"] == ""


def test_selector_is_compiled_once_for_each_compiler_and_abi():
    for flags in ([], ["-O3"], ["-fpreview-breaking-changes"], []):
        cc("-fsycl", "pairs.o", *flags)
    os.utime("icpx", (0, 0))
    cc("-fsycl", "pairs.o")
    preview = ["-fpreview-breaking-changes" in call["words"] for call in calls("selector")]
    assert preview == [False, True, False]


def test_ir_without_conditional_calls_goes_to_the_real_tool(monkeypatch):
    monkeypatch.setenv("COMPILER_PATH", "/theirs")
    Path("a.bc").write_bytes(b"BC\xc0\xde")
    assert cc("-fsycl", "a.bc")["linker"] == ""
    assert [(call["words"], call["path"]) for call in calls("tool")] == [
        (["-split=auto", "-o", "out.table", "a.bc"], "/theirs")
    ]


def test_unknown_use_of_the_tool_is_refused(monkeypatch, capfd):
    monkeypatch.setenv("TOOL_FLAGS", "-ir-output-only")
    assert run("cc", "./icpx", "-fsycl", CONDITIONAL / "nested.O2.bc").status == 1
    assert capfd.readouterr().err.startswith("offbin: error: conditional calls cannot be built")
