"""Pruned AArch64 programs, judged by running them under QEMU against a stand-in runtime."""

import subprocess

import pytest

import offbin
from support import FIXTURES
from support.native import content
from support.toolchains import find, find_linker

SOURCES, FATBIN = FIXTURES / "pruning", FIXTURES / "cuda/plain.fatbin"
BUILDS = {
    "anchors": "gcc -O2 -fPIE -pie",
    "literals": "gcc -O2 -fno-pic -mcmodel=large -no-pie",
    "relaxed": "clang -O2 -fPIE -pie -Wl,-z,pack-relative-relocs,-z,max-page-size=65536",
    "movk": "clang -O2 -fno-pic -mcmodel=large -no-pie",
}


def build(folder, name, way):
    compiler, *flags = BUILDS[name].split()
    command = [find("aarch64-linux-gnu-gcc")]
    if compiler == "clang":
        command = [find("clang-22"), "--target=aarch64-linux-gnu"]
        command.append(f"--ld-path={find_linker('lld')}")
    (folder / "main.c").write_text("int main(void) { return 0; }\n")
    sources = ["main.c", SOURCES / "embedded.c", SOURCES / "runtime.c"]
    flags += [f"-D{way}", "-DREGISTERED", f'-DFATBIN="{FATBIN}"', "-o", "original"]
    subprocess.run([*command, *flags, *sources], cwd=folder, check=True)
    return folder / "original"


def printed(path, page_size=65536):
    command = [find("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu", "-p", str(page_size), path]
    return subprocess.check_output(command, cwd=path.parent, timeout=60)


@pytest.mark.parametrize("name", BUILDS)
def test_registered_fatbins_are_pruned(tmp_path, name):
    offbin.prune(build(tmp_path, name, "UNREAD"), "sm_90", tmp_path / "new")
    for page_size in (4096, 16384, 65536):
        printed(tmp_path / "new", page_size)
        registered = sorted(tmp_path.glob("registered.*"))
        assert [[target for target, _ in content(one)] for one in registered] == [["sm_90"]] * 2
        for one in registered:
            one.unlink()


@pytest.mark.parametrize(
    "way",
    ["ARRAY", "INSIDE", "MIDDLE", "TABLE", "THROUGH_RECORD", "BEFORE=first", "UNSIZED_RECORDS"],
)
@pytest.mark.parametrize("name", BUILDS)
def test_fatbin_that_the_program_reads_stays_whole(tmp_path, name, way):
    original = build(tmp_path, name, way)
    assert "left as it is" in str(offbin.prune(original, "sm_90", tmp_path / "new").notes)
    assert printed(tmp_path / "new") == printed(original) != b""
