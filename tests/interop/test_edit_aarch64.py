"""AArch64 files whose containers span several 64 KiB pages, edited and then run under QEMU."""

import random
import shutil
import struct
import subprocess
from functools import partial

import pytest

import offbin
from support import FIXTURES
from support.hosts import AARCH64, registered
from support.native import content, forms
from support.toolchains import find

SOURCES, SPIRV = FIXTURES / "pruning", FIXTURES / "sycl/postlink"
TEXT = bytes(random.Random(0).choices(b"abcd", k=60_000))
FILLER = (struct.pack("<HH", 4, 15_001) + TEXT) * 6  # as SPIR-V, six of OpSourceExtension
RUNTIMES = {"cuda": "12.8", "rocm": "6.4", "dpcpp": "2025.3"}
KINDS = ["cuda", "hip", "sycl"]
LINKS = [(kind, *link) for kind in KINDS for link in [("bfd", "-shared"), ("lld", "-pie")]]
LINKS += [("cuda", "lld", "-shared"), ("hip", "bfd", "-static")]


def run(*command, **options):
    subprocess.run(command, check=True, **options)


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    return tmp_path_factory.mktemp("objects")


def compiled(objects):
    """The stand-in runtimes, and a program with an empty list of entries."""
    if not (objects / "main.o").exists():
        (objects / "main.c").write_text(
            'asm(".section llvm_offload_entries, \\"aw\\"; .text"); int main(void) {}'
        )
        flags = ["-fPIC", "-c", SOURCES / "sycl_runtime.c", "main.c"]
        run(AARCH64.tool("gcc"), *flags, cwd=objects)
    return [objects / "main.o", objects / "sycl_runtime.o"]


def enlarged(code, times=1):
    """An ELF image ends with its last table, so the section headers are repeated at the end."""
    if not code.startswith(b"\x7fELF"):
        return code + FILLER * times
    (table,), body = struct.unpack_from("<Q", code, 40), code + FILLER * times
    (count,) = struct.unpack_from("<H", code, 60)
    return body[:40] + struct.pack("<Q", len(body)) + body[48:] + code[table : table + 64 * count]


def wrapped(kind, folder):
    """Return an object that registers at least three images, of which the second is large."""
    modules = [offbin.Payload((SPIRV / f"f_{n}.spv").read_bytes()) for n in (1, 2, 3)]
    source = {
        "sycl": [offbin.Image(module, "spir64", []) for module in modules],
        "hip": FIXTURES / "llvm/hip22_targetids.hipfb",
        "cuda": FIXTURES / "cuda/plain.fatbin",
    }[kind]
    options = {"sycl_abi": 8} if kind == "sycl" else {}
    offbin.wrap(source, path := folder / "wrapped.o", format=kind, host="aarch64", **options)
    offbin.edit(path, index=1, replace=enlarged(codes(path)[1]), in_place=True)
    return path


def link(output, linker, flag, *inputs):
    flags = [*AARCH64.clang_flags, f"--ld-path={AARCH64.linker(linker)}", flag, "-o", output]
    run(find("clang-22"), *flags, "-Wl,--fix-cortex-a53-843419", *inputs)
    return output


def codes(*paths):
    return [code for path in paths for _, code in content(path)]


def loaded(path, kind):
    """The code that the runtime is handed."""
    if kind != "sycl":
        return codes(*registered(path))
    if forms(path) == {"zstd"}:
        return [subprocess.check_output([find("zstd"), "-dc", one]) for one in registered(path)]
    return [one.read_bytes() for one in registered(path)]


def edits(path, can_grow=True):
    """Edit `path` again and again, and yield the code that it must hold after each time."""
    expected, size = codes(path), path.stat().st_size
    offbin.compress(path, level=1, runtimes=RUNTIMES, in_place=True)
    assert path.stat().st_size < size - 2 * 65536
    yield expected
    offbin.decompress(path, in_place=True)
    yield expected
    grow = partial(offbin.edit, path, index=0, replace=enlarged(expected[0], 2), in_place=True)
    if can_grow:
        grow()
        expected[0] = enlarged(expected[0], 2)
    else:
        with pytest.raises(offbin.UnsupportedError, match="no room for another program header"):
            grow()
    yield expected
    offbin.edit(path, index=[0, 1], remove=True, in_place=True)
    assert path.stat().st_size < size - 65536
    yield expected[2:]


@pytest.mark.parametrize(("kind", "linker", "flag"), LINKS)
def test_linked_file_runs_after_each_edit(objects, tmp_path, kind, linker, flag):
    path = tmp_path / ("a.so" if flag == "-shared" else "a.out")
    link(path, linker, flag, wrapped(kind, tmp_path), *compiled(objects))
    # A static program has one program header to spare, which the first edit takes.
    for expected in edits(path, can_grow=flag != "-static"):
        assert loaded(path, kind) == expected
    tools = [[AARCH64.tool("strip")]]
    if flag != "-static":  # these two refuse such a program, edited or not
        tools += [[find("llvm-strip-22")], [find("patchelf"), "--set-rpath", "/a/folder" * 20]]
    for tool in tools:
        run(*tool, copy := shutil.copy(path, path.with_stem("copy")))
        assert loaded(copy, kind) == expected


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("linker", "name"), [("bfd", "libwrapped.a"), ("lld", "wrapped.o")])
def test_object_and_archive_link_after_each_edit(objects, tmp_path, kind, linker, name):
    run(find("llvm-ar-22"), "rcs", tmp_path / "libwrapped.a", wrapped(kind, tmp_path))
    inputs = ["-Wl,--whole-archive", tmp_path / name, "-Wl,--no-whole-archive", *compiled(objects)]
    for expected in edits(tmp_path / name):
        assert loaded(link(tmp_path / "a.out", linker, "-pie", *inputs), kind) == expected
