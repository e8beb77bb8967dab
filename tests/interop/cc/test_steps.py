"""Our steps beside llvm-foreach, with the real tools."""

import shutil
from pathlib import Path

import pytest

import offbin
from offbin.bundler.compiling.cc.foreach import ForEach
from support import FIXTURES
from support.toolchains import find

IMAGES = [FIXTURES / "sycl/postlink/f_1.spv", FIXTURES / "load/elements.O2.spv"]
MODULES = [FIXTURES / "conditional/chain.O2.bc"]
OCLOC = "-output {out} -file {in} -output_no_suffix -spirv_input -device tgllp"
TOOLS = {
    "llvm-spirv": ("-o {out} -spirv-ext=+all {in}", MODULES),
    "opencl-aot": ("-o={out} --device=cpu {in}", IMAGES),
    "opencl-aot -g": ("-o={out} --device=cpu --bo=-g --march=avx2 {in}", IMAGES[:1]),
    "ocloc": (OCLOC, IMAGES[1:]),  # of the other, ocloc 22.43 makes different bytes now and then
}


@pytest.fixture
def link(shop, tmp_path, monkeypatch):
    """Gives the arguments of llvm-foreach in a new folder, with inputs under new names."""
    for name, value in (shop.env | {"OFFBIN_CACHE": str(tmp_path / "cache")}).items():
        monkeypatch.setenv(name, value)

    def arguments(case, name):
        (folder := tmp_path / name).mkdir()
        monkeypatch.chdir(folder)
        options, inputs = TOOLS[case]
        copies = [shutil.copy(path, folder / f"{name}-{path.name}") for path in inputs]
        Path("in.txt").write_text("".join(f"{path}\n" for path in copies))
        tool = shop.tool(case) if case == "llvm-spirv" else find(case.split()[0])
        lists = (
            "--in-file-list=in.txt --in-replace={in} --out-file-list=out.txt --out-replace={out}"
        )
        return [*lists.split(), f"--out-dir={folder}", "--", str(tool), *options.split()]

    return arguments


def images():
    return [Path(path).read_bytes() for path in Path("out.txt").read_text().splitlines()]


@pytest.mark.parametrize("case", TOOLS)
def test_images_and_messages_are_the_stock_tool_s_cold_and_cached(shop, link, case):
    stock = shop.run(shop.tool("llvm-foreach"), *link(case, "stock"))
    expected = images()
    assert all(expected)
    for name in ("cold", "again"):
        outcome = ForEach.parse(link(case, name)).run()
        assert outcome == (0, stock.stdout.encode(), stock.stderr.encode())
        assert images() == expected
    usage = offbin.cache_usage()
    assert (usage.hits, usage.misses) == (len(expected), len(expected))


def test_variable_that_changes_the_code_is_no_hit(link, monkeypatch):
    ForEach.parse(link("opencl-aot", "host")).run()
    for_the_host = images()
    monkeypatch.setenv("CL_CONFIG_CPU_TARGET_ARCH", "corei7")
    assert ForEach.parse(link("opencl-aot", "old")).run().status == 0
    assert images() != for_the_host
