"""Bitcode of old LLVMs, in Apple's wrapper, and as a device library."""

import shutil
import struct

import pytest

import offbin
from offbin.formats.base.region import Region
from offbin.formats.llvm import definitions
from support import FIXTURES
from support.command import run
from support.samples import POSTLINK

BITCODE = FIXTURES / "bitcode"
KERNELS = ("annotated", "second_key", "by_convention")


def assembled(triple, body="define void @f() { ret void }"):
    from llvmlite import binding

    return binding.parse_assembly(f'target triple = "{triple}"\n{body}').as_bitcode()


def wrapped(module, extra=0):
    return struct.pack("<5I", 0x0B17C0DE, 0, 20, len(module) + extra, 0) + module


@pytest.mark.parametrize("name", ["kernels38.bc", "kernels40.bc"])
def test_old_bitcode_has_its_kernels_and_symbols(name):
    (image,) = offbin.open(BITCODE / name).images
    assert (image.kind, image.target, image.kernels) == ("cuda", "nvptx64", KERNELS)
    others = {"helper", "switched_off", "only_bounded", "in_another_list", "table"}
    assert {n.decode() for n in definitions.defined(image.payload.region())} == {*KERNELS, *others}


@pytest.mark.parametrize("path", [BITCODE / "kernels38.bc", POSTLINK / "f_4.bc"])
def test_wrapper_changes_nothing(path):
    (plain,), (image,) = offbin.open(path).images, offbin.open(wrapped(path.read_bytes())).images
    assert (image.code, image.target, image.kernels) == ("bitcode", plain.target, plain.kernels)


def test_wrapper_past_the_end_is_refused():
    with pytest.raises(offbin.FormatError, match="wrapped bitcode"):
        offbin.open(wrapped((BITCODE / "library38.bc").read_bytes(), extra=4))


def test_new_bitcode_without_its_string_table_is_damaged():
    from offbin.formats.llvm import bitcode, module

    data = (POSTLINK / "f_4.bc").read_bytes()
    block = module.module_block(Region(data)).data
    with pytest.raises(offbin.FormatError, match="no string table"):
        bitcode.kernels(Region(data[: block.start + block.size]))


FLAG = '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"%s", i32 1}'


@pytest.mark.parametrize(
    ("triple", "body", "kind"),
    [
        ("nvptx64-nvidia-cuda", "", "cuda"),
        ("amdgcn-amd-amdhsa", "", "hip"),
        ("amdgcn-mesa-mesa3d", "", "opencl"),
        ("r600--", "", "opencl"),
        ("spir64-unknown-unknown", "", "sycl"),
        ("nvptx64-nvidia-cuda", FLAG % "openmp-device", "openmp"),
        ("x86_64-pc-linux-gnu", FLAG % "openmp-device", "openmp"),
        ("amdgcn-amd-amdhsa", FLAG % "sycl-device", "sycl"),
        ("nvptx64-nvidia-cuda", "define ptx_kernel void @_ZTS1K() { ret void }", "sycl"),
        (
            "nvptx64-nvidia-cuda",
            'define void @f() "sycl-module-id"="a.cpp" "target-cpu"="sm_80" { ret void }',
            "sycl",
        ),
    ],
)
def test_kind_is_what_the_module_shows(triple, body, kind):
    text = f'target triple = "{triple}"\n{body}'.encode()
    for code in (assembled(triple, body), text):
        (image,) = offbin.open(code).images
        assert (image.kind, image.target) == (kind, triple.partition("-")[0])


@pytest.mark.parametrize("triple", ["x86_64-pc-linux-gnu", "arm64-apple-macosx14.0.0"])
def test_host_bitcode_is_no_image(triple, tmp_path):
    (tmp_path / "host.bc").write_bytes(assembled(triple))
    assert offbin.open(tmp_path).containers == ()


def test_host_bitcode_can_still_be_wrapped(tmp_path):
    (tmp_path / "host.bc").write_bytes(code := assembled("x86_64-pc-linux-gnu"))
    offbin.wrap(tmp_path / "host.bc", tmp_path / "out", format="offload-binary")
    assert [image.payload.read() for image in offbin.open(tmp_path / "out").images] == [code]


@pytest.mark.parametrize(
    "command",
    ["check --for sm_90", "size", "kernels", "verify", "diff ."],
)
def test_device_libraries_fail_no_command(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(BITCODE / "library38.bc", tmp_path)
    shutil.copy(FIXTURES / "cuda/two_tus.so", tmp_path)
    for name, triple in {"amd": "amdgcn-amd-amdhsa", "narrow": "nvptx--nvidiacl"}.items():
        (tmp_path / f"{name}.bc").write_bytes(assembled(triple))
    status, out, err = run(*command.split(), ".")
    assert (status, err) == (0, ""), out


def test_device_library_is_no_surplus():
    files = [offbin.open(BITCODE / "library38.bc"), offbin.open(assembled("amdgcn-amd-amdhsa"))]
    files.append(offbin.open(FIXTURES / "cuda/axpy_sm80.cubin"))
    assert offbin.check(files, "sm_80", no_surplus=True).findings == ()


@pytest.mark.parametrize(
    ("triple", "convention", "device"),
    [("nvptx64-nvidia-cuda", "ptx", "sm_90"), ("amdgcn-amd-amdhsa", "amdgpu", "gfx90a")],
)
def test_ir_without_a_processor_links_for_any(triple, convention, device, tmp_path):
    fat = offbin.open(assembled(triple, f"define {convention}_kernel void @k() {{ ret void }}"))
    linked = offbin.link(offbin.resolve(fat, device, "k"))
    offbin.wrap(linked, tmp_path / "k.o", sycl_abi=8)
    (image,) = offbin.open(tmp_path / "k.o").images
    assert (image.target, image.kernels) == (triple.partition("-")[0], ("k",))


@pytest.mark.parametrize(("language", "kind"), [(3, "opencl"), (4, "sycl")])
def test_spirv_library_is_of_its_source_language(language, kind, tmp_path):
    header, source = (0x07230203, 0x10000, 0, 1, 0), (3 << 16 | 3, language, 0)
    (tmp_path / "a.spv").write_bytes(struct.pack("<8I", *header, *source))
    assert [image.kind for image in offbin.open(tmp_path / "a.spv").images] == [kind]
    for format, options in {"sycl": {"sycl_abi": 8}, "offload-binary": {}}.items():
        offbin.wrap(tmp_path / "a.spv", tmp_path / format, format=format, **options)
        assert [image.kind for image in offbin.open(tmp_path / format).images] == ["sycl"]
