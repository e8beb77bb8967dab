"""Our objects, judged by the real linkers, the real runtimes and the vendor's tools."""

import dataclasses
import re

import pytest

import offbin
from support import FIXTURES
from support.toolchains import find, find_linker

POSTLINK = FIXTURES / "sycl/postlink"
TABLE, HOST = POSTLINK / "spv.table", POSTLINK / "host.o"
FEATURES = "features 137 6 3 2 16 4 9 2\n"
PAYLOADS = [(POSTLINK / f"f_{n}.spv").read_bytes() for n in range(6)]
LINKERS = ["bfd", "gold", "lld", "mold"]


def content(path):
    return [
        (
            i.target,
            i.payload.read(),
            list(i.symbols),
            [(n, dict(s)) for n, s in i.properties.items()],
        )
        for i in offbin.open(path).images
    ]


@pytest.fixture
def _unguarded(monkeypatch):
    """These programs copy to their variable of image scope late enough to run compressed."""
    monkeypatch.setattr(
        "offbin.bundler.containers.sycl.compression.breaks_when_compressed", lambda _: False
    )


@pytest.mark.usefixtures("_unguarded")
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("linker", LINKERS)
def test_program_runs_with_our_object(dpcpp, tmp_path, linker, compress):
    offbin.wrap(TABLE, tmp_path / "w.o", sycl_abi=8, compress=compress)
    assert {bool(i.payload.compression) for i in offbin.open(tmp_path / "w.o").images} == {compress}
    app = dpcpp.link(tmp_path / "app", HOST, tmp_path / "w.o", "-Wl,--gc-sections", linker=linker)
    assert dpcpp.run(app).stdout == FEATURES


@pytest.mark.usefixtures("_unguarded")
@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-shared"])
@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("producer", ["vendor", "offbin"])
def test_stripped_output_of_each_linker_is_read(dpcpp, tmp_path, producer, linker, kind):
    wrapper = POSTLINK / "wrapper.o"
    if producer == "offbin":
        offbin.wrap(TABLE, wrapper := tmp_path / "w.o", sycl_abi=8, compress=True)
    linked = dpcpp.link(tmp_path / "out", HOST, wrapper, kind, "-s", linker=linker)
    assert content(linked) == content(POSTLINK / "wrapper.o")
    dpcpp.run(find("llvm-objcopy-22"), "--strip-sections", linked)
    assert [image.payload.read() for image in offbin.open(linked).images] == PAYLOADS


@pytest.mark.parametrize("linker", LINKERS)
def test_partial_link_of_two_wrappers_is_read(dpcpp, tmp_path, linker):
    offbin.wrap(TABLE, tmp_path / "w.o", sycl_abi=8)
    inputs = [FIXTURES / "sycl/vadd.wrapper.o", tmp_path / "w.o", HOST]
    dpcpp.run(find_linker(linker), "-r", *inputs, "-o", tmp_path / "all.o")
    assert content(tmp_path / "all.o") == content(inputs[0]) + content(POSTLINK / "wrapper.o")


@pytest.mark.usefixtures("_unguarded")
def test_object_for_abi_9_runs_on_the_2026_runtime(runtime_2026, tmp_path):
    runtime, launcher = runtime_2026, tmp_path / "launch.o"
    source = FIXTURES / "sycl/src/launch.cpp"
    runtime.run(find("g++"), "-w", f"-I{runtime.prefix}/include", "-c", source, "-o", launcher)
    for compress in (False, True):
        offbin.wrap(POSTLINK / "wrapper.o", tmp_path / "w.o", sycl_abi=9, compress=compress)
        libsycl = runtime.lib / "libsycl.so.9"
        runtime.run(find("g++"), launcher, tmp_path / "w.o", libsycl, "-o", tmp_path / "app")
        assert runtime.run(tmp_path / "app").stdout == "8 kernels, counter 42\n"


def test_aarch64_object_links_with_lld(dpcpp, tmp_path):
    offbin.wrap(TABLE, tmp_path / "w.o", sycl_abi=8, host="aarch64")
    flags = ["-shared", "--fatal-warnings", "-z", "force-bti"]
    dpcpp.run(find_linker("lld"), *flags, tmp_path / "w.o", "-o", library := tmp_path / "w.so")
    assert content(library) == content(POSTLINK / "wrapper.o")
    listing = dpcpp.run(find("llvm-objdump-22"), "-dt", library).stdout
    descriptor = re.search(r"^(\w+) .*\.sycl_offloading\.descriptor", listing, re.MULTILINE)[1]
    calls = re.findall(
        r"adrp\s+x0, (\w+).*\n.*add\s+x0, x0, #(\w+).*\n.*b\s+\w+ <(\w+)@plt", listing
    )
    assert [(int(page, 16) + int(low, 16), name) for page, low, name in calls] == [
        (int(descriptor, 16), "__sycl_register_lib"),
        (int(descriptor, 16), "__sycl_unregister_lib"),
    ]


def test_vendor_extractor_reads_our_object(dpcpp, tmp_path):
    offbin.wrap(TABLE, tmp_path / "w.o", sycl_abi=8)
    app = dpcpp.link(tmp_path / "app", HOST, tmp_path / "w.o")
    dpcpp.run(dpcpp.tool("clang-offload-extract"), "--stem=image", app, cwd=tmp_path)
    assert [(tmp_path / f"image.{n}").read_bytes() for n in range(6)] == PAYLOADS


def test_vendor_wrapper_takes_what_we_extract(dpcpp, tmp_path):
    original = FIXTURES / "sycl/features.zstd"
    offbin.extract(offbin.open(original).images, tmp_path)
    flags = ["-o=w.bc", "-host=x86_64-unknown-linux-gnu", "-target=spir64", "-kind=sycl"]
    dpcpp.run(dpcpp.tool("clang-offload-wrapper"), *flags, "-batch", "images.table", cwd=tmp_path)
    dpcpp.run(dpcpp.tool("clang"), "-fPIC", "-c", "w.bc", cwd=tmp_path)
    assert content(tmp_path / "w.o") == content(original)


def test_options_reach_the_device_compiler(dpcpp, tmp_path):
    offbin.wrap(TABLE, tmp_path / "w.o", sycl_abi=8, compile_options="-no-such-option")
    result = dpcpp.run(dpcpp.link(tmp_path / "app", HOST, tmp_path / "w.o"), check=False)
    assert "-no-such-option" in result.stderr


def test_images_past_the_count_field_are_registered(dpcpp, tmp_path):
    filler = offbin.Image(offbin.Payload(PAYLOADS[0]), "spir64", [])
    real = [dataclasses.replace(image, group=None) for image in offbin.open(TABLE).images]
    offbin.wrap([filler] * 65532 + real, tmp_path / "w.o", sycl_abi=8)
    assert [len(c.images) for c in offbin.open(tmp_path / "w.o").containers] == [65535, 3]
    app = dpcpp.link(tmp_path / "app", HOST, tmp_path / "w.o", linker="lld")
    assert dpcpp.run(app).stdout == FEATURES


def test_abi_comes_from_the_compiler_on_path(dpcpp, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", dpcpp.env["PATH"])
    offbin.wrap(TABLE, tmp_path / "w.o")
    assert offbin.open(tmp_path / "w.o").containers[0].version == 2
