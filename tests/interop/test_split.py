"""icpx's IR through our `split` and `wrap`, judged by the runtime and the vendor's tools."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

import offbin
from offbin.bundler.model.payload import Payload
from offbin.bundler.system import toolchain
from support.ir import IR, defined, parse
from support.toolchains import find

SOURCES = IR / "programs"
LEVELS = {"O0": ["-O0"], "O2": ["-O2"], "debug": ["-O2", "-g"]}
FLAGS = {
    **LEVELS,
    "aot": ["-O2", "-fsycl-targets=spir64_x86_64"],
    "accurate": ["-O2", "-fsycl-targets=spir64_x86_64", "-ffp-accuracy=high", "-fno-math-errno"],
    "esimd": ["-fsycl-device-only", "-DESIMD"],
    "alloca": ["-fsycl-device-only", "-DALLOCA"],
    "asan": ["-fsycl-device-only", "-Xarch_device", "-fsanitize=address"],
}
OUTPUTS = {
    "constants": "53 passed\n",
    "libraries": "printed 2\n8 passed\n",
    "kernels": "11 passed\n",
    "calls": "2 passed\n",
}
REFUSALS = {"esimd": "ESIMD", "alloca": "private_alloca", "asan": "the address sanitizer"}
BUILDS = [(program, level) for program in OUTPUTS for level in LEVELS]
SPECIAL_BUILDS = [("constants", "aot"), ("libraries", "accurate")]
POST_LINK = """
    -O2 -device-globals -properties -symbols -emit-param-info -emit-exported-symbols
    -emit-imported-symbols -split-esimd -lower-esimd
"""


@pytest.fixture(autouse=True)
def _icpx_on_path(dpcpp, monkeypatch):
    for name in ("PATH", "ICPXCFG"):
        monkeypatch.setenv(name, dpcpp.env[name])


@pytest.fixture(scope="module")
def objects(dpcpp, tmp_path_factory):
    """A program's objects. Compiling is what takes time, so the next ones are made meanwhile."""
    folder = tmp_path_factory.mktemp("objects")

    def compile_(source, build):
        output = folder / f"{source}.{build}.o"
        flags = ["-fsycl", "-std=c++20", "-fPIC", *FLAGS[build]]
        dpcpp.run("icpx", *flags, "-c", SOURCES / f"{source}.cpp", "-o", output)
        return output

    @cache
    def start(program, build):
        sources = [program, "exported"] if program == "calls" else [program]
        return [pool.submit(compile_, source, build) for source in sources]

    def get(program, build):
        wanted = start(program, build)
        for later in [*BUILDS, *SPECIAL_BUILDS, *(("refused", name) for name in REFUSALS)]:
            start(*later)
        return [future.result() for future in wanted]

    pool = ThreadPoolExecutor(2)
    yield get
    pool.shutdown(cancel_futures=True)


def application(dpcpp, folder, hosts, images):
    offbin.wrap(images, folder / "images.o")
    libraries = [
        dpcpp.lib / name for name in ("libsycl-devicelib-host.a", "libimf.so", "libsvml.so")
    ]
    return dpcpp.link(folder / "app", *hosts, folder / "images.o", *libraries)


def content(image):
    """sycl-post-link lists the removed arguments of plain functions too, which nothing reads."""
    sets = {name: dict(values) for name, values in image.properties.items()}
    removed = sets.pop("SYCL/kernel param opt")
    variables = image.properties.device_globals
    sets["SYCL/device globals"] = {name: v for name, v in variables.items() if not v.image_scope}
    return list(image.symbols), sets, {name: removed.get(name) for name in image.symbols}


def link_ir(dpcpp, folder, inputs):
    """As icpx does, and with the bfloat16 conversions, which it leaves to the runtime."""
    images = [image for path in inputs for image in offbin.open(path).images]
    files = [folder / f"input{n}.bc" for n in range(len(images))]
    for file, image in zip(files, images, strict=True):
        file.write_bytes(image.payload.read())
    wrappers = ["crt", "complex", "complex-fp64", "cmath", "cmath-fp64", "imf", "imf-fp64"]
    fallbacks = ["cassert", "cstring", *wrappers[1:], "bfloat16"]
    names = [*wrappers, *(f"fallback-{name}" for name in fallbacks)]
    names += ["itt-user-wrappers", "itt-compiler-wrappers", "itt-stubs"]
    libraries = [dpcpp.lib / f"libsycl-{name}.bc" for name in names]
    link, own, linked = dpcpp.tool("llvm-link"), folder / "own.bc", folder / "linked.bc"
    dpcpp.run(link, *files, "-o", own)
    dpcpp.run(link, "-only-needed", own, *libraries, "-o", linked)
    return linked


def post_link(dpcpp, linked, *options, prefix=""):
    table = linked.with_name("vendor.table")
    command = [dpcpp.tool("sycl-post-link"), *POST_LINK.split(), *options]
    dpcpp.run(*command, "-o", f"{prefix}{table}", linked)
    return offbin.open(table).images


def scoped_variables(images):
    variables = (item for image in images for item in image.properties.device_globals.items())
    return [name for name, variable in variables if variable.image_scope]


def assert_same_parts(ours, theirs):
    assert [list(image.symbols) for image in ours] == [list(image.symbols) for image in theirs]
    for our, their in zip(ours, theirs, strict=True):
        assert defined(parse(our).functions) == defined(parse(their).functions)
        # sycl-post-link takes all that a default leaves undefined for padding, in a union too.
        if "Hollow" not in "".join(our.symbols) or our.target != "spir64":
            assert content(our) == content(their)
    # sycl-post-link also copies a variable of image scope into images that do not use it.
    assert sorted(scoped_variables(ours)) == sorted(set(scoped_variables(theirs)))


@pytest.mark.parametrize(("program", "level"), BUILDS)
def test_program_runs(dpcpp, objects, tmp_path, program, level):
    hosts = objects(program, level)
    app = application(dpcpp, tmp_path, hosts, offbin.split(hosts, emit="spirv"))
    assert dpcpp.run(app).stdout == OUTPUTS[program]


@pytest.mark.parametrize("program", OUTPUTS)
def test_program_runs_with_an_image_for_each_kernel(dpcpp, objects, tmp_path, program):
    hosts = objects(program, "O2")
    app = application(dpcpp, tmp_path, hosts, offbin.split(hosts, "kernel", emit="spirv"))
    assert dpcpp.run(app).stdout == OUTPUTS[program]


@pytest.mark.parametrize(("program", "level"), BUILDS)
def test_program_runs_without_llvm_spirv(dpcpp, objects, tmp_path, monkeypatch, program, level):
    monkeypatch.setattr(toolchain, "find", lambda name: None)
    hosts = objects(program, level)
    app = application(dpcpp, tmp_path, hosts, offbin.split(hosts, emit="spirv"))
    assert dpcpp.run(app).stdout == OUTPUTS[program]


def test_failed_assertion_is_reported(dpcpp, objects, tmp_path):
    hosts = objects("libraries", "O2")
    app = application(dpcpp, tmp_path, hosts, offbin.split(hosts, emit="spirv"))
    result = dpcpp.run(app, "argument", check=False)
    assert "no arguments" in result.stdout + result.stderr


def test_imports_are_linked_by_the_runtime(dpcpp, objects, tmp_path):
    hosts = objects("calls", "O2")
    images = [image for host in hosts for image in offbin.split(host, emit="spirv", imports=True)]
    assert dpcpp.run(application(dpcpp, tmp_path, hosts, images)).stdout == OUTPUTS["calls"]


def test_error_bounds_reach_the_cpu_compiler(objects):
    images = offbin.split(objects("libraries", "accurate"), emit="spirv")
    assert any(b"SPV_INTEL_fp_max_error" in image.payload.read() for image in images)


@pytest.mark.parametrize(("program", "build"), SPECIAL_BUILDS)
def test_program_runs_compiled_ahead_of_time(dpcpp, objects, tmp_path, program, build):
    """Specialization constants are emulated."""
    hosts, images = objects(program, build), []
    for image in offbin.split(hosts, emit="spirv"):
        (spirv := tmp_path / "image.spv").write_bytes(image.payload.read())
        dpcpp.run("opencl-aot", "--device=cpu", f"-o={tmp_path / 'image.bin'}", spirv)
        native = Payload((tmp_path / "image.bin").read_bytes(), None, image.origin)
        images.append(dataclasses.replace(image, payload=native))
    assert dpcpp.run(application(dpcpp, tmp_path, hosts, images)).stdout == OUTPUTS[program]


@pytest.mark.parametrize("form", ["bitcode", "text"])
@pytest.mark.parametrize(("program", "level"), BUILDS)
def test_vendor_tools_accept_our_ir(dpcpp, objects, tmp_path, program, level, form):
    part, linked = tmp_path / "part", tmp_path / "linked.bc"
    for image in offbin.split(objects(program, level), emit=form):
        part.write_bytes(image.payload.read())
        assert not dpcpp.run(dpcpp.tool("llvm-link"), part, "-o", linked).stderr
        options = ["-spirv-ext=+all", "-spirv-debug-info-version=nonsemantic-shader-200"]
        source = part if form == "bitcode" else linked
        dpcpp.run(dpcpp.tool("llvm-spirv"), *options, source, "-o", tmp_path / "part.spv")


@pytest.mark.parametrize("by", ["source", "kernel"])
@pytest.mark.parametrize(("program", "build"), [*BUILDS, *SPECIAL_BUILDS])
def test_parts_equal_the_vendors(dpcpp, objects, tmp_path, program, build, by):
    linked = link_ir(dpcpp, tmp_path, objects(program, build))
    mode, prefix = ("emulation", "spir64_x86_64,") if build not in LEVELS else ("native", "")
    options = [f"-split={by}", f"-spec-const={mode}", "-emit-only-kernels-as-entry-points"]
    theirs = post_link(dpcpp, linked, *options, prefix=prefix)
    assert_same_parts(offbin.split(linked, by, libraries=[]), theirs)


@pytest.mark.parametrize("by", ["source", "kernel"])
@pytest.mark.parametrize("imports", [False, True])
@pytest.mark.parametrize("level", ["O0", "O2"])
def test_exports_and_imports_equal_the_vendors(dpcpp, objects, tmp_path, level, imports, by):
    linked = link_ir(dpcpp, tmp_path, objects("calls", level))
    options = ["-allow-device-image-dependencies"] * imports
    theirs = post_link(dpcpp, linked, f"-split={by}", *options)
    assert_same_parts(offbin.split(linked, by, exports=True, imports=imports), theirs)


@pytest.mark.parametrize("build", REFUSALS)
def test_missing_lowering_is_refused_by_name(objects, build):
    with pytest.raises(offbin.UnsupportedError, match=f"needs the lowering of {REFUSALS[build]}"):
        offbin.split(objects("refused", build))


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("triple", "processor"), [("nvptx64-nvidia-cuda", "sm_80"), ("amdgcn-amd-amdhsa", "gfx90a")]
)
def test_gpu_parts_compile(dpcpp, tmp_path, triple, processor, level):
    option = "-march" if triple.startswith("nvptx") else "-mcpu"
    clang = [find("clang-22"), f"--target={triple}", f"{option}={processor}", "-nogpulib"]
    whole, part = tmp_path / "whole.bc", tmp_path / "part.bc"
    dpcpp.run(*clang, *LEVELS[level], "-emit-llvm", "-c", SOURCES / "gpu.cl", "-o", whole)
    images = offbin.split(whole, "kernel")
    assert [list(image.symbols) for image in images] == [["second"], ["first"], ["alone"]]
    for image in images:
        part.write_bytes(image.payload.read())
        assembly = dpcpp.run(*clang, "-S", part, "-o", "-").stdout
        assert image.symbols[0] in assembly
        assert ("prime" in defined(parse(image).functions)) == (image.symbols[0] != "alone")
