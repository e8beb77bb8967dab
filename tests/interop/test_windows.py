"""Windows files and bitcode from the real tools, judged by those tools."""

import re
import subprocess

import pytest

import offbin
from support import FIXTURES
from support.samples import POSTLINK, contents
from support.toolchains import find

WINDOWS = FIXTURES / "windows"
LINK = ("/nodefaultlib", "/force:unresolved")


def tool(name, *arguments, cwd=None, text=None):
    command = [find(name), *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, input=text, capture_output=True, text=True, check=True)
    return done.stdout


@pytest.fixture(scope="module")
def wrapper(dpcpp, tmp_path_factory):
    """DPC++'s wrapper for Windows, as bitcode."""
    path = tmp_path_factory.mktemp("windows") / "wrapper.bc"
    options = ("-host=x86_64-pc-windows-msvc", "-kind=sycl", "-target=spir64", "-batch")
    dpcpp.run(
        dpcpp.tool("clang-offload-wrapper"), f"-o={path}", *options, "spv.table", cwd=POSTLINK
    )
    return path


@pytest.mark.parametrize("machine", ["x86_64", "aarch64", "arm64ec"])
def test_wrapper_object_and_its_static_library(wrapper, machine, tmp_path):
    target = f"--target={machine}-pc-windows-msvc"
    tool("clang-22", target, "-fdata-sections", "-c", wrapper, "-o", "w.obj", cwd=tmp_path)
    (tmp_path / "w.obj").rename(tmp_path / (name := "a_member_with_a_long_name.obj"))
    flag = {"x86_64": "x64", "aarch64": "arm64"}.get(machine, machine)
    tool("llvm-lib-22", f"/machine:{flag}", "/out:w.lib", name, cwd=tmp_path)
    fat = offbin.open(tmp_path / "w.lib")
    assert contents(fat) == contents(offbin.open(POSTLINK / "wrapper.o"))
    assert fat.images[0].origin.members == (name,)


def test_object_with_too_many_sections_and_relocations_for_its_headers(wrapper, tmp_path):
    assembly = tool("clang-22", "--target=x86_64-pc-windows-msvc", "-S", wrapper, "-o", "-")
    assembly = re.sub(r"__CLANG_OFFLOAD_BUNDLE__[\w-]+", r'"\g<0>"', assembly)  # for the dash
    sections = "".join(f'.section .d{number},"dr"\n.byte 0\n' for number in range(66_000))
    pointers = '.section .rdata,"dr"\n.rept 66000\n.quad elsewhere\n.endr\n'
    options = ("--target=x86_64-pc-windows-msvc", "-c", "-x", "assembler", "-")
    tool("clang-22", *options, "-o", tmp_path / "big.obj", text=sections + pointers + assembly)
    assert (tmp_path / "big.obj").read_bytes().startswith(b"\0\0\xff\xff")
    assert contents(offbin.open(tmp_path / "big.obj")) == contents(
        offbin.open(POSTLINK / "wrapper.o")
    )


@pytest.mark.parametrize(
    "options",
    [
        pytest.param(("/dll", "/noentry"), id="DLL"),
        pytest.param(("/entry:main", "/subsystem:console", "/fixed"), id="program"),
        pytest.param(("/dll", "/noentry", "/delayload:sycl8.dll"), id="delay-loaded"),
    ],
)
def test_linked_file_has_the_images_that_the_vendor_extracts(dpcpp, options, tmp_path):
    main = ("--target=x86_64-pc-windows-msvc", "-c", WINDOWS / "src/main.c", "-o", "main.obj")
    tool("clang-22", *main, cwd=tmp_path)
    helper = "/alternatename:__delayLoadHelper2=main"
    inputs = (WINDOWS / "wrapper.obj", "main.obj", WINDOWS / "sycl8.lib")
    tool("lld-link-22", *LINK, *options, helper, *inputs, "/out:k.bin", cwd=tmp_path)
    dpcpp.run(dpcpp.tool("clang-offload-extract"), "-q", "--stem=image", "k.bin", cwd=tmp_path)
    fat = offbin.open(tmp_path / "k.bin")
    extracted = sorted(path.read_bytes() for path in tmp_path.glob("image*"))
    assert sorted(image.payload.read() for image in fat.images) == extracted
    assert len(extracted) == 6
    assert fat.root.host.needed_libraries() == ["sycl8.dll"]


def test_relocatable_cuda_code_in_a_forced_link_is_stranded(tmp_path):
    fatbin = FIXTURES / "cuda/plain.fatbin"
    for name, section in {"rdc": "__nv_relfatbin", "dlink": ".nv_fatbin"}.items():
        options = ("--target=x86_64-pc-windows-msvc", "-c", "-x", "assembler", "-", "-o", name)
        text = f'.section {section},"dr"\n.incbin "{fatbin}"\n'
        tool("clang-22", *options, cwd=tmp_path, text=text)

    def faults(*inputs):
        tool("lld-link-22", *LINK, "/dll", "/noentry", *inputs, "/out:k.dll", cwd=tmp_path)
        return [
            f.kind for f in offbin.verify(offbin.open((tmp_path / "k.dll").read_bytes())).faults
        ]

    assert faults("rdc") == ["link"]
    assert faults("rdc", "dlink") == []


def test_32_bit_program_is_no_damage(tmp_path):
    main = ("--target=i686-pc-windows-msvc", "-c", WINDOWS / "src/main.c", "-o", "main.obj")
    tool("clang-22", *main, cwd=tmp_path)
    tool("llvm-lib-22", "/out:main.lib", "main.obj", cwd=tmp_path)
    tool("lld-link-22", "/entry:main", "/subsystem:console", "main.obj", cwd=tmp_path)
    assert (tmp_path / "main.exe").exists()
    assert offbin.open(tmp_path).containers == ()


@pytest.mark.parametrize("name", ["kernels38.bc", "kernels40.bc"])
def test_old_bitcode_has_the_kernels_that_llvm_finds(name):
    text = tool("llvm-dis-22", FIXTURES / "bitcode" / name, "-o", "-")
    (image,) = offbin.open(FIXTURES / "bitcode" / name).images
    assert list(image.kernels) == re.findall(r"define ptx_kernel void @(\w+)", text)


@pytest.mark.parametrize("triple", ["nvptx64-nvidia-cuda", "amdgcn-amd-amdhsa"])
def test_sycl_bitcode_for_other_vendors_stays_sycl(dpcpp, triple):
    (image,) = offbin.open(dpcpp.lib / f"devicelib-{triple}.bc").images
    assert (image.kind, image.triple) == ("sycl", triple)
