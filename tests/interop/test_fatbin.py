"""Our fatbins and code readers, judged by NVIDIA's tools, the CUDA driver and clang."""

import ctypes
import dataclasses
import struct
import subprocess

import pytest

import offbin
from offbin.formats.code import amdgpu
from support import FIXTURES
from support.samples import with_fields
from support.toolchains import Toolchain, find

CUDA = FIXTURES / "cuda"
LOOSE = [CUDA / "axpy_sm80.cubin", CUDA / "axpy_sm100.cubin", CUDA / "axpy_sm80.ptx"]


def run(*command, **options):
    command = list(map(str, command))
    return subprocess.run(command, check=True, capture_output=True, timeout=60, **options).stdout


def cuobjdump():
    return next(Toolchain("cuobjdump").prefix.glob("**/bin/cuobjdump"))


@pytest.mark.parametrize("packing", [None, "zstd", "lz4"])
def test_cuobjdump_extracts_what_was_wrapped(tmp_path, packing):
    images = [offbin.open(path).images[0] for path in LOOSE]
    write(images, tmp_path / "ours.fatbin", packing)
    run(cuobjdump(), "-xelf", "all", "-xptx", "all", "ours.fatbin", cwd=tmp_path)
    names = ["ours.1.sm_80.cubin", "ours.2.sm_100.cubin", "ours.1.sm_80.ptx"]
    assert [(tmp_path / name).read_bytes() for name in names] == [p.read_bytes() for p in LOOSE]


@pytest.mark.parametrize("sm", ["80", "90a", "100", "100f", "120a"])
def test_cubin_is_wrapped_as_fatbinary_does(tmp_path, sm):
    cubin, theirs, ours = (tmp_path / name for name in ("k.cubin", "theirs", "ours"))
    run(find("ptxas"), f"-arch=sm_{sm}", LOOSE[2], "-o", cubin)
    run(find("fatbinary"), "-64", f"--create={theirs}", f"--image3=kind=elf,sm={sm},file={cubin}")
    offbin.wrap(cubin, ours, format="fatbin")
    assert ours.read_bytes() == theirs.read_bytes()


def test_fatbins_in_coff_and_pe(tmp_path):
    (tmp_path / "a.s").write_text(f'.section .nv_fatbin,"dr"\n.incbin "{CUDA / "lz4.fatbin"}"\n')
    run(find("clang-22"), "--target=x86_64-pc-windows-msvc", "-c", "a.s", cwd=tmp_path)
    run(find("lld-link-22"), "/dll", "/noentry", "/opt:noref", "a.o", cwd=tmp_path)
    for name in ("a.o", "a.dll"):
        assert [i.target for i in offbin.open(tmp_path / name).images] == ["sm_75", *["sm_90"] * 2]


def test_amdgpu_processors_are_those_of_llvm():
    dropped = {"gfx940", "gfx941"}
    after_22 = {"gfx1154", "gfx1170", "gfx1171", "gfx1172", "gfx1310"}
    after_22 |= {"gfx11-7-generic", "gfx12-5-generic", "gfx13-generic"}
    for name in set(amdgpu.PROCESSORS.values()) - dropped - after_22:
        options = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={name}", "--amdhsa-code-object-version=6"]
        data = run(find("llvm-mc-22"), *options, "-filetype=obj", input=b"")
        assert offbin.open(data).images[0].target == name


def write(images, path, packing):
    """Each is compressed anew."""
    lz4 = {"lz4": packing == "lz4"}
    plain = [
        with_fields(
            dataclasses.replace(i, payload=offbin.Payload(i.payload.read())), i.fields | lz4
        )
        for i in images
    ]
    offbin.wrap(plain, path, format="fatbin", compress=bool(packing))
    assert {image.payload.compression for image in offbin.open(path).images} == {packing}


@pytest.fixture(scope="module")
def driver():
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        pytest.skip("no CUDA driver")
    context = ctypes.c_void_p()
    if library.cuInit(0) or library.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0):
        pytest.skip("no NVIDIA GPU")
    library.cuCtxPushCurrent_v2(context)
    yield library
    library.cuCtxPopCurrent_v2(ctypes.byref(context))


def device_sm(driver):
    major, minor = ctypes.c_int(), ctypes.c_int()
    driver.cuDeviceGetAttribute(ctypes.byref(major), 75, 0)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), 76, 0)
    return major.value * 10 + minor.value


def axpy(driver, path):
    """y += 2 * x, where both are 1, 2, 3, 4."""
    module, function, memory = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64()
    data, size = ctypes.create_string_buffer(struct.pack("4f", 1, 2, 3, 4), 16), ctypes.c_size_t(16)
    values = [ctypes.c_float(2), memory, memory]
    slots = (ctypes.c_void_p * 3)(*map(ctypes.addressof, values))
    assert driver.cuModuleLoadData(ctypes.byref(module), path.read_bytes()) == 0
    assert driver.cuModuleGetFunction(ctypes.byref(function), module, b"axpy") == 0
    assert driver.cuMemAlloc_v2(ctypes.byref(memory), size) == 0
    assert driver.cuMemcpyHtoD_v2(memory, data, size) == 0
    assert driver.cuLaunchKernel(function, 1, 1, 1, 4, 1, 1, 0, None, slots, None) == 0
    assert driver.cuMemcpyDtoH_v2(data, memory, size) == 0
    driver.cuMemFree_v2(memory)
    driver.cuModuleUnload(module)
    return struct.unpack("4f", data)


@pytest.mark.gpu
@pytest.mark.parametrize("packing", [None, "zstd", "lz4"])
@pytest.mark.parametrize("form", ["ptx", "cubin", "cubin for this GPU alone"])
def test_the_driver_runs_our_fatbin(tmp_path, driver, form, packing):
    sm, path = device_sm(driver), LOOSE[2]
    if form != "ptx":
        path, suffix = tmp_path / "k.cubin", "a" * (form != "cubin" and sm >= 90)
        run(find("ptxas"), f"-arch=sm_{sm}{suffix}", LOOSE[2], "-o", path)
    others = [
        CUDA / "abi7_sm70.cubin",
        path,
    ]  # the first has other kernels, and must be passed over
    write([offbin.open(one).images[0] for one in others], tmp_path / "k.fatbin", packing)
    assert axpy(driver, tmp_path / "k.fatbin") == (3, 6, 9, 12)
