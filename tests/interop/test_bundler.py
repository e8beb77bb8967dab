"""`offbin-bundler` beside LLVM's and Intel's clang-offload-bundler, and under their drivers."""

import contextlib
import io
import os
import re
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from elftools.elf.elffile import ELFFile

import offbin
from support import FIXTURES
from support.bundler import bundler
from support.command import run
from support.samples import digests
from support.toolchains import MissingToolchainError, find

LLVM, SYCL = FIXTURES / "llvm", FIXTURES / "sycl"
HOST, GPU = "host-x86_64-unknown-linux-gnu", "hip-amdgcn-amd-amdhsa--"
SPIR = "sycl-spir64-unknown-unknown"
THREE = f"-targets={HOST},{GPU}gfx906,{GPU}gfx11-generic -input=a -input=b -input=c"
IDS = f"-type=o -input={LLVM}/hip22_targetids.hipfb -unbundle"
RDC = f"-type=a -input={LLVM}/hip22_rdc.a -unbundle"
TYPES = ("i", "ii", "cui", "hipi", "d", "s", "ll", "bc", "gch", "ast", "o")

BOTH = [
    *(f"-type={kind} {THREE} -output=x" for kind in TYPES),
    *(f"-type=bc {THREE} -output=x -bundle-align={n}" for n in (7, 4096, "0x10", "x", -1)),
    f"-type=bc {THREE} -output=-",
    f"-type=bc {THREE} -output=x -compress",
    f"-type=ll {THREE} -output=x -compress -compression-level=9 -verbose",
    f"--type bc --targets {GPU}gfx906,{GPU}gfx908 --inputs=a,b --outputs=x",
    f"-type=o -targets={HOST},{GPU}gfx906 -input=/dev/null -input=b -output=x",
    f"-type=bc -targets={HOST},openmp-nvptx64-nvidia-cuda--sm_70 -input=a -input=b -output=x",
    f"OFFLOAD_BUNDLER_COMPRESS=1 -type=bc {THREE} -output=x",
    f"OFFLOAD_BUNDLER_COMPRESS=1 -type=bc {THREE} -output=x -compress=false",
    f"OFFLOAD_BUNDLER_COMPRESS=1 OFFLOAD_BUNDLER_IGNORE_ENV_VAR=1 -type=bc {THREE} -output=x",
    *(f"COMPRESSED_BUNDLE_FORMAT_VERSION={n} -type=s {THREE} -output=x -compress" for n in "237"),
    *(
        f"OFFLOAD_BUNDLER_COMPRESSION_LEVEL={n} OFFLOAD_BUNDLER_VERBOSE=1 -type=s {THREE} "
        "-output=x -compress"
        for n in "5x"
    ),
    # Listing and unbundling.
    *(
        f"-type={kind} -input={LLVM}/{name} {job}"
        for kind, name in (
            *((suffix, f"hip22_bundle.{suffix}") for suffix in ("bc", "ll", "s", "hipi")),
            *(("o", f"hip22{end}") for end in ("_rdc.o", "_rdc_coff.obj", "_ccob3.hipfb", ".o")),
            ("bc", "hip22_bundle.ll"),
        )
        for job in ("-list", f"-unbundle -targets={GPU}gfx906,{GPU}gfx1100 -output=x -output=y")
    ),
    f"-type=o -input={LLVM}/hip18_ccob1.hipfb -list -verbose",
    f"-type=o -input={LLVM}/synthetic_ccob2_zlib.hipfb -unbundle -verbose -output=x "
    f"-targets={GPU}gfx90a:xnack-",
    *(
        f"{IDS} -targets={GPU}{target} -output=x"
        for target in ("gfx90a:xnack+", "gfx90a", "gfx942:sramecc+:xnack-", "gfx1100")
    ),
    f"{IDS} -targets={GPU}gfx900,{GPU}gfx908,{GPU}gfx906 -outputs=x,y,z",
    f"{IDS} -targets={GPU}gfx90a:xnack+,{GPU}gfx900 -outputs=x,y -allow-missing-bundles",
    f"-type=o -input=a -unbundle -targets={HOST},{GPU}gfx900 -outputs=x,y -allow-missing-bundles",
    *(
        f"{IDS} -targets=openmp-amdgcn-amd-amdhsa--gfx90a:xnack+ -output=x {flag}"
        for flag in ("", "-hip-openmp-compatible")
    ),
    f"{RDC} -targets={GPU}gfx906,{GPU}gfx1100 -output=x -output=y -check-input-archive",
    f"{RDC} -targets={GPU}gfx906:xnack+ -output=x",
    f"{RDC} -targets={GPU}gfx900 -output=x",
    f"{RDC} -targets={GPU}gfx900 -output=x -allow-missing-bundles",
    f"-type=a -input=mixed.a -unbundle -targets={GPU}gfx906,{GPU}gfx90a:xnack+ -outputs=x,y",
    f"-type=a -input=mixed.a -unbundle -targets={GPU}gfx908 -output=x",
    f"-type=a -input=thin.a -unbundle -targets={GPU}gfx906 -output=x",
    f"-type=a -input={LLVM}/hip22_rdc.a -list",
    # Misuse.
    "",
    "-type=bc",
    "-type=bc -output=x",
    f"-type=zz {THREE} -output=x",
    f"-type=a {THREE} -output=x",
    f"-type=bc {THREE} -output=x -output=y",
    f"-type=bc {THREE} -output=x -input=a",
    f"-type=bc {THREE} -output=x -inputs=a",
    f"-type=bc {THREE} -output=x -unbundle",
    f"-type=bc {THREE} -output=x -check-input-archive",
    f"-type=bc {THREE} -output=nowhere/x",
    f"{IDS} -targets={GPU}gfx900 -output=x -check-input-archive",
    f"{IDS} -targets={GPU}gfx900 -output=x -output=y",
    f"-type=a -input=a -unbundle -targets={GPU}gfx900 -output=x",
    *(
        f"-type=bc -inputs=a,b -output=x -targets={targets}"
        for targets in (
            f"{HOST},{HOST}",
            f"{HOST},host-x86_64-pc-linux-gnu",
            f"{GPU}gfx906,openmp-x86_64-pc-linux-gnu",
            f"{GPU}gfx90a:xnack+,{GPU}gfx90a",
            f"{HOST},foo-bar-a-b-c",
            f"{HOST},cuda-nvptx64-nvidia-cuda--sm_70",
        )
    ),
    *(
        f"-type=bc -list -input=a {more}"
        for more in ("", "-input=b", "-output=x", "-unbundle", f"-targets={HOST}")
    ),
    "-type=bc -list -input=missing",
]
LIBRARY = f"-input={SYCL}/libscale.a"
INTEL = [
    *(f"-type={t} -targets={SPIR},{HOST} -input=a -input=b -output=x" for t in ("ii", "bc")),
    "-type=bc -targets=openmp-spir64,host-x86_64-unknown-linux -inputs=a,b -output=x -compress",
    *(
        f"-type=o -input={SYCL}/{name} {job}"
        for name in ("scale.o", "shift.2targets.o", "old.2022.o", "vadd.wrapper.o")
        for job in (
            "-list",
            f"-check-section -targets={SPIR}",
            f"-check-section -targets={GPU}gfx906",
        )
    ),
    f"-type=o -input={SYCL}/shift.2targets.o -unbundle -targets={SPIR} -output=x",
    *(f"-type={kind} {LIBRARY} -list" for kind in ("ao", "aoo")),
    f"-type=ao {LIBRARY} -check-section -targets={SPIR}",
    *(f"-type={kind} {LIBRARY} -unbundle -targets={SPIR} -output=x" for kind in ("a", "ao", "aoo")),
    f"-type=ao -input=one.a -unbundle -targets={SPIR} -output=x",
    *(
        f"-type=aoo {LIBRARY} -unbundle -output=x -targets={rest}"
        for rest in (
            f"{GPU}gfx906",
            f"{GPU}gfx906 -allow-missing-bundles",
            f"{SPIR} -excluded-targets={HOST} -allow-missing-bundles",
        )
    ),
    f"-type=aoo {THREE} -output=x",
    f"-type=o -input={SYCL}/vadd.wrapper.o -unbundle -targets={SPIR} -output=x",
    f"-type=o -input=a -check-section -targets={SPIR},{HOST}",
    f"-type=o -input=a -check-section -targets={SPIR} -output=x",
    f"-type=o -input=a -check-section -targets={SPIR} -output=x -unbundle",
]


def call(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, **options
    ).stdout


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name, content in {"a": b"host\n", "b": b"one " * 500, "c": b""}.items():
        (folder / name).write_bytes(content)
    with contextlib.chdir(folder):
        bundler("-type=bc", f"-targets={GPU}gfx908", "-input=a", "-output=plain.bc")
    members = [LLVM / "hip22_rdc.o", LLVM / "hip22_targetids.hipfb", "plain.bc"]
    try:
        call(find("ar"), "rcS", "mixed.a", *members, "a", cwd=folder)
        call(find("ar"), "rcST", "thin.a", members[0], cwd=folder)
        call(find("ar"), "rcS", "one.a", members[0], SYCL / "scale.o", cwd=folder)
    except MissingToolchainError as error:
        pytest.skip(str(error))
    return folder


def native(program):
    def tool(*words):
        result = subprocess.run([program, *words], capture_output=True, timeout=60)
        return result.returncode, result.stdout, result.stderr.decode()

    return tool


def outcome(tool, line, inputs, folder):
    """All that can be seen of a run, apart from the program's name, timings and random names."""
    shutil.copytree(inputs, folder)
    settings = dict(word.split("=") for word in line.split() if word[0].isupper())
    words = [word for word in line.split() if not word[0].isupper()]
    with contextlib.chdir(folder), mock.patch.dict(os.environ, settings):
        status, out, err = tool(*words)
        files = {
            name: Path(name).read_bytes() for name in "xyz" if not status and Path(name).exists()
        }
        if "-type=aoo" in words:
            files = {
                n: [Path(p).read_bytes() for p in v.decode().split()] for n, v in files.items()
            }
    lines = [re.sub(r"^\S+: (?=error|warning|for the)", "", one) for one in err.splitlines()]
    out = sorted(out.splitlines()) if "-list" in words else out
    return status, out, [one for one in lines if " speed: " not in one], files


def short(line):
    return line.replace(str(FIXTURES), "")


@pytest.mark.parametrize("line", BOTH, ids=short)
def test_same_as_upstream(line, inputs, tmp_path):
    theirs = outcome(native(find("clang-offload-bundler-22")), line, inputs, tmp_path / "native")
    assert outcome(bundler, line, inputs, tmp_path / "ours") == theirs


@pytest.mark.parametrize("line", BOTH + INTEL, ids=short)
def test_same_as_intel(line, inputs, tmp_path, dpcpp):
    line += " -base-temp-dir=."
    theirs = outcome(native(dpcpp.tool("clang-offload-bundler")), line, inputs, tmp_path / "native")
    assert outcome(bundler, line, inputs, tmp_path / "ours") == theirs


def sections(path):
    file = ELFFile(io.BytesIO(Path(path).read_bytes()))
    return {
        section.name: (section["sh_flags"], section.data())
        for section in file.iter_sections()
        if section["sh_type"] == "SHT_PROGBITS" and section.name
    }


@pytest.mark.parametrize("name", ["scale.o", "features.o", "old.2022.o", "shift.spirv.o"])
def test_objects_have_the_sections_of_intels(name, tmp_path, dpcpp):
    found = []
    for tool in (native(dpcpp.tool("clang-offload-bundler")), bundler):
        with contextlib.chdir(tmp_path), mock.patch.dict(os.environ, dpcpp.env):
            host = tool("-type=o", "-list", f"-input={SYCL / name}")[1].decode().split()
            common = ["-type=o", f"-targets={','.join(host)}"]
            assert not tool(*common, f"-input={SYCL / name}", "-outputs=d,h", "-unbundle")[0]
            call(find("objcopy"), "--remove-section=.tgtsym", "h", "bare")
            assert not tool(*common, "-inputs=d,bare", "-output=fat")[0]
            found.append((sections("h"), sections("fat")))
    assert found[0] == found[1]


@pytest.mark.parametrize("triple", ["x86_64-unknown-linux-gnu", "x86_64-pc-windows-msvc"])
def test_each_reads_the_others_objects_and_they_link(triple, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.c").write_text("int v = 7; int *p = &v; int main(void) { return *p; }")
    call(find("clang-22"), f"--target={triple}", "-c", "m.c", "-o", "m.o")
    Path("code").write_bytes(b"device")
    theirs = native(find("clang-offload-bundler-22"))
    common = ["-type=o", f"-targets=host-{triple},{GPU}gfx906"]
    link = [find("clang-22")] if "linux" in triple else [find("lld-link-22"), "/entry:main"]
    for writer, reader in ((bundler, theirs), (theirs, bundler), (bundler, bundler)):
        assert not writer(*common, "-inputs=m.o,code", "-output=fat.o")[0]
        assert not reader(*common, "-input=fat.o", "-outputs=host.o,back", "-unbundle")[0]
        assert Path("back").read_bytes() == b"device"
        assert theirs("-type=o", "-list", "-input=host.o")[:2] == (0, b"")
        for name in ("fat.o", "host.o"):
            assert call(find("llvm-nm-22"), name) == call(find("llvm-nm-22"), "m.o")
            call(*link, name)
            assert "linux" not in triple or subprocess.run(["./a.out"]).returncode == 7


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_the_host_part_of_a_partial_link_links(linker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    common = ["-type=o", f"-targets={HOST},{GPU}gfx906"]
    for name, text in {
        "m": "int f(void); int main() { return f(); }",
        "f": "int f() { return 7; }",
    }.items():
        call(find("gcc"), "-xc", "-c", "-", "-o", name, input=text.encode())
        bundler(*common, f"-inputs={name},{name}", f"-output={name}.o")
    call(find("ld.bfd"), "-r", "m.o", "f.o", "-o", "both.o")
    assert not bundler(*common, "-input=both.o", "-outputs=host.o,device", "-unbundle")[0]
    assert Path("device").read_bytes() == Path("m").read_bytes() + Path("f").read_bytes()
    assert bundler("-type=o", "-list", "-input=host.o")[:2] == (0, b"")
    call(find("clang-22"), f"-fuse-ld={linker}", "-Wl,--fatal-warnings", "host.o")
    assert subprocess.run(["./a.out"]).returncode == 7


@pytest.mark.parametrize("compress", [False, True])
def test_upstream_unbundles_what_wrap_writes(compress, tmp_path):
    images = offbin.open(LLVM / "hip22.o").images
    offbin.wrap(images, tmp_path / "w", format="bundle", compress=compress)
    flags = ["-type=o", "-unbundle", "-input=w", "-output=x", f"-targets={GPU}{images[1].target}"]
    call(find("clang-offload-bundler-22"), *flags, cwd=tmp_path)
    assert (tmp_path / "x").read_bytes() == images[1].payload.read()


@pytest.fixture
def shim(tmp_path):
    """A folder with only this tool, which notes each of its calls in `calls`."""
    run("shims", tmp_path / "all")
    script = tmp_path / "shim/clang-offload-bundler"
    script.parent.mkdir()
    script.write_text(
        f'#!/bin/sh\necho "$@" >>"{tmp_path}/calls"\nexec "{tmp_path}/all/{script.name}" "$@"\n'
    )
    script.chmod(0o755)
    return script.parent


@pytest.mark.parametrize("flag", ["-O1", "--offload-compress", "-fgpu-rdc"])
def test_clang_builds_hip_through_the_shim(flag, shim, tmp_path):
    clang = [find("clang-22"), "-nogpulib", "--no-offload-new-driver", "-fPIC", "-cuid=1", flag]
    clang += ["--offload-arch=gfx906", "--offload-arch=gfx1100"]
    source = ["-xhip", "-nogpuinc", "-c", LLVM / "src/scale.hip"]
    call(*clang, *source, "-o", "native.o", cwd=tmp_path)
    call(*clang, *source, f"-B{shim}", "-o", "ours.o", cwd=tmp_path)
    ours, theirs = (offbin.open(tmp_path / name).images for name in ("ours.o", "native.o"))
    assert digests(ours) == digests(theirs)
    assert "gfx906" in (tmp_path / "calls").read_text()
    if flag == "-fgpu-rdc":
        link = ["--hip-link", "-no-hip-rt", "-shared", "-nostdlib", f"-B{shim}"]
        call(*clang, *link, "ours.o", "-o", "k.so", cwd=tmp_path)
        assert "-unbundle" in (tmp_path / "calls").read_text()
        assert [i.target for i in offbin.open(tmp_path / "k.so").images] == ["gfx1100", "gfx906"]


def test_icpx_builds_a_program_that_runs_through_the_shim(shim, tmp_path, dpcpp):
    icpx = ["icpx", "-fsycl", f"-B{shim}"]
    dpcpp.run(*icpx, "-c", SYCL / "src/vadd.cpp", cwd=tmp_path)
    dpcpp.run(*icpx, "vadd.o", SYCL / "libscale.a", "-o", "vadd", cwd=tmp_path)
    dpcpp.run(tmp_path / "vadd")
    assert all(word in (tmp_path / "calls").read_text() for word in ("-type=aoo", "-unbundle"))
