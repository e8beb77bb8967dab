"""Rewritten files are judged by running them, also after the tools that packagers use."""

import shutil
import subprocess
import zlib
from functools import cache

import pytest

from offbin.formats.elf.rewrite.edits import Edit
from offbin.formats.elf.rewrite.references import references
from offbin.formats.elf.rewrite.steps import rewrite
from support.hosts import AARCH64, NATIVE, host_of
from support.rewriting import (
    BLOBS,
    SOURCE,
    index_of,
    parse,
    records,
    replacing,
    written,
)
from support.toolchains import find

PROGRAM = r"""
#include <cstdio>
#include <stdexcept>
struct Record { const unsigned char *begin, *end; };
extern "C" __attribute__((visibility("hidden"))) Record records[3];
#ifndef ONLY_TBSS
thread_local
#endif
static int initialized = 7;
static thread_local int zeroed;
static char bss[100000];
[[gnu::noinline]] static void fail() { throw std::runtime_error("caught"); }
extern "C" int report() {
    for (Record &record : records) {
        unsigned a = 1, b = 0;
        for (auto *p = record.begin; p != record.end; ++p)
            a = (a + *p) % 65521, b = (b + a) % 65521;
        if (record.begin) printf("%u ", b << 16 | a); else printf("null ");
    }
    try { fail(); } catch (const std::exception &error) { printf("%s ", error.what()); }
    int sum = 0;
    for (volatile char &byte : bss) sum += byte, byte = 1;
    printf("%d %d %d", ++initialized, ++zeroed, sum);
    return 0;
}
"""
MAIN = 'extern "C" int report(); int main() { return report(); }'

KINDS = {"library": ["-shared"], "pie": ["-pie"], "fixed": ["-no-pie"]}
LINKS = [(linker, kind, "") for linker in ("bfd", "gold", "lld", "mold") for kind in KINDS]
LINKS += [
    ("bfd", "pie", "-z,pack-relative-relocs"),
    ("lld", "library", "-z,pack-relative-relocs"),
    ("bfd", "library", "-z,noseparate-code"),
    ("bfd", "library", "-z,noseparate-code,-z,max-page-size=0x200000"),
]
HOSTED = [(NATIVE, link) for link in LINKS] + [(AARCH64, ("bfd", "library", ""))]
SHRUNK = [b"first", None, BLOBS[2][:30_000]]
GROWN = [BLOBS[0] * 3, b"second", BLOBS[2]]


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result


class Workshop:
    def __init__(self, folder, host):
        self.folder, self.host, self.compiler = folder, host, host.tool("g++")
        for name, text in {"program.cc": PROGRAM, "main.cc": MAIN, "blobs.s": SOURCE}.items():
            (folder / name).write_text(text)
            run(self.compiler, "-O1", "-fPIC", "-c", name, cwd=folder)
        flags = ["-O1", "-fPIC", "-DONLY_TBSS", "-c"]
        run(self.compiler, *flags, "program.cc", "-o", "tbss.o", cwd=folder)

    def link(self, output, linker, kind, flags="", blobs="blobs.o", program="program.o"):
        tools = self.folder / linker
        if not tools.exists():
            tools.mkdir()
            (tools / "ld").symlink_to(self.host.linker(linker))
        inputs = [blobs, program, *(["main.o"] if kind != "library" else [])]
        options = [f"-B{tools}", *KINDS[kind], *([f"-Wl,{flags}"] if flags else [])]
        run(self.compiler, *options, *inputs, "-o", output, cwd=self.folder)
        return output

    def check(self, path, blobs):
        sums = ["null" if blob is None else str(zlib.adler32(blob)) for blob in blobs]
        for command in self.host.commands(path):
            result = run(*command)
            assert (result.stdout, result.stderr) == (" ".join([*sums, "caught 8 1 0"]), "")
        assert run(find("readelf"), "-aW", path).stderr == ""


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    """Made on first use, inside a test, which a missing tool then skips."""
    return cache(lambda host=NATIVE: Workshop(tmp_path_factory.mktemp("rewrite"), host))


def edited(source, name, blobs):
    file = parse(source.read_bytes())
    output = source.with_stem(name)
    output.write_bytes(written(rewrite(file, replacing(file, blobs))))
    output.chmod(0o755)
    return output


def through(source, tool, *options):
    output = shutil.copy(source, source.with_stem(f"{source.stem}-{tool}"))
    run(host_of(source).tool(tool), *options, output)
    return output


def patched(source):
    return through(source, "patchelf", "--set-rpath", "/a/folder/with/a/long/name" * 4)


def linked(shop, folder, linker, kind, flags=""):
    return shop.link(folder / ("a.so" if kind == "library" else "a.out"), linker, kind, flags)


@pytest.mark.parametrize("blobs", [SHRUNK, GROWN], ids=["shrunk", "grown"])
@pytest.mark.parametrize(("host", "link"), HOSTED, ids=str)
def test_the_result_runs_and_survives_other_tools(workshop, tmp_path, host, link, blobs):
    shop = workshop(host)
    original = linked(shop, tmp_path, *link)
    result = edited(original, "once", blobs)
    shop.check(result, blobs)
    if blobs is SHRUNK:
        assert result.stat().st_size < original.stat().st_size - 100_000
    stripped = through(result, "strip")
    handled = [stripped, through(result, "llvm-strip-22"), through(result, "eu-strip")]
    for path in [*handled, patched(result), patched(stripped)]:
        shop.check(path, blobs)

    second = [b"again", None, b"smaller"] if blobs is GROWN else [BLOBS[1] * 9, None, b"larger"]
    for number, source in enumerate([result, patched(stripped)]):
        again = edited(source, f"twice{number}", second)
        for path in (again, through(again, "strip"), patched(again)):
            shop.check(path, second)


@pytest.mark.parametrize(("linker", "kind", "flags"), LINKS[:3] + LINKS[12:14])
def test_a_section_is_emptied_and_filled_again(workshop, tmp_path, linker, kind, flags):
    shop = workshop()
    path = linked(shop, tmp_path, linker, kind, flags)
    for number, blobs in enumerate([[None] * 3, BLOBS, GROWN, SHRUNK]):
        path = through(edited(path, f"edit{number}", blobs), "strip")
        shop.check(path, blobs)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_patchelf_finds_no_gap_where_a_large_symbol_table_was(workshop, tmp_path, linker):
    shop, symbols = workshop(), ",".join(f"--defsym=symbol{n}=main" for n in range(100))
    path = linked(shop, tmp_path, linker, "fixed", f"--export-dynamic,{symbols}")
    for number, blobs in enumerate([SHRUNK, GROWN, [BLOBS[0] * 9, None, b"third"]]):
        path = edited(path, f"edit{number}", blobs)
        for tool in ("strip", "llvm-strip-22", "eu-strip"):
            shop.check(through(through(path, tool), "patchelf", "--set-rpath", "/lib"), blobs)
        shop.check(through(path, "patchelf", "--add-needed", "libm.so.6"), blobs)
        path = through(path, "strip")


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_thread_local_data_may_have_no_bytes_in_the_file(workshop, tmp_path, linker):
    shop = workshop()
    result = edited(shop.link(tmp_path / "a.out", linker, "pie", program="tbss.o"), "once", SHRUNK)
    for path in (result, through(result, "strip")):
        shop.check(path, SHRUNK)


def test_a_static_program_gives_up_the_header_of_a_note(workshop, tmp_path):
    shop, path = workshop(), tmp_path / "a.out"
    run(shop.compiler, "-static", "blobs.o", "program.o", "main.o", "-o", path, cwd=shop.folder)
    result = edited(path, "once", SHRUNK)
    for path in (result, through(result, "strip")):
        shop.check(path, SHRUNK)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_file_from_patchelf_can_be_edited(workshop, tmp_path, linker, kind):
    shop = workshop()
    result = edited(patched(linked(shop, tmp_path, linker, kind)), "once", SHRUNK)
    for path in (result, through(result, "strip")):
        shop.check(path, SHRUNK)


@pytest.mark.parametrize("blobs", [SHRUNK, GROWN], ids=["shrunk", "grown"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_a_rewritten_object_links(workshop, tmp_path, linker, blobs):
    shop = workshop()
    result = edited(shutil.copy(shop.folder / "blobs.o", tmp_path / "blobs.o"), "once", blobs)
    assert run("readelf", "-aW", result).stderr == ""
    shop.check(shop.link(tmp_path / "a.out", linker, "pie", blobs=result), blobs)


@pytest.mark.parametrize(("linker", "kind", "flags"), LINKS[:3] + LINKS[12:14])
def test_pointers_alone_leave_the_layout(workshop, tmp_path, linker, kind, flags):
    shop = workshop()
    path = linked(shop, tmp_path, linker, kind, flags)
    file = parse(path.read_bytes())
    (first, _, _), _, (last, begin, end) = records(file)
    edit = Edit(pointers={first: begin, first + 8: end, last: 0, last + 8: 0})
    path.write_bytes(written(rewrite(file, edit)))
    shop.check(path, [BLOBS[2], BLOBS[1], None])
    after = parse(path.read_bytes())
    assert after.segments == file.segments
    assert [s.header for s in after.sections] == [s.header for s in file.sections]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["-fPIC", "-shared"], {"code", "pointer", "symbol"}),
        (["-fPIC", "-shared", "-Wl,-z,pack-relative-relocs"], {"code", "pointer", "symbol"}),
        (["-fno-pie", "-no-pie"], {"code", "pointer"}),
        (["-fPIC", "-c"], {"code", "pointer", "symbol"}),
        (["-fno-pie", "-c"], {"immediate", "pointer", "symbol"}),
    ],
)
def test_every_kind_of_reference_is_found(tmp_path, flags, expected):
    source = r"""
    asm(".section blobs, \"a\"; .zero 64; named: .zero 64; pointed: .zero 64; unused: .zero 64;"
        ".globl exported; exported: .zero 64; .text");
    extern const char named[] __attribute__((visibility("hidden"))), pointed[];
    const char *pointer = pointed;
    const char *name(void) { return named; }
    int main(void) { return 0; }
    """
    run(find("gcc"), "-O1", *flags, "-xc", "-", "-o", tmp_path / "out", input=source)
    file = parse((tmp_path / "out").read_bytes())
    found = references(file, index_of(file, "blobs"), range(0, 320, 64))
    offsets = {"code": 64, "immediate": 64, "pointer": 128, "symbol": 256}
    assert {(r.kind, r.offset) for r in found if r.kind != "number"} == {
        (kind, offsets[kind]) for kind in expected
    }
