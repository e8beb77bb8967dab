"""`dump` beside each disassembler's own output for the whole image."""

import re
import subprocess

import pytest

import offbin
from offbin.bundler.reports.dump import dump
from support import FIXTURES
from support.toolchains import find, find_nvdisasm

SOURCE = FIXTURES / "dump/calls.cl"


def output(program, *arguments):
    command = [find(program), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def of(path, kernel):
    return dump(offbin.open(path).images[0], kernel)


@pytest.mark.parametrize(
    ("kernel", "callees"),
    [("direct", {"_Z6middlef", "_Z4leaff"}), ("indirect", {"_Z7pointedf", "_Z4leaff"})],
)
def test_cubin(kernel, callees):
    def functions(text):
        parts = re.split(r"\.section\s+\.text\.(\w+)", re.sub(r"\.L_x_\d+", "", text))
        code = (re.findall(r"/\*\w{4}\*/.*", part) for part in parts[2::2])
        return dict(zip(parts[1::2], code, strict=True))

    tool = find_nvdisasm()
    path = FIXTURES / "dump/calls.rdc.cubin"
    whole = functions(output(tool, "-c", path))
    assert functions(of(path, kernel)) == {name: whole[name] for name in (kernel, *callees)}


@pytest.mark.parametrize("processor", ["gfx906", "gfx1200"])
@pytest.mark.parametrize(
    "options", [["-O0"], ["-O2"], ["-O2", "-c"], ["-O2", "-fvisibility=default"]]
)
def test_amd_code_object(tmp_path, processor, options):
    target = ["--target=amdgcn-amd-amdhsa", f"-mcpu={processor}", "-nogpulib"]
    output("clang-22", *target, *options, SOURCE, "-o", tmp_path / "k.hsaco")
    find("llvm-objdump-22")
    text = of(tmp_path / "k.hsaco", "direct")
    names = {name.removeprefix("__clang_ocl_kern_imp_") for name in re.findall(r"<(\w+)>:", text)}
    assert names == {"direct", "middle", "leaf"}
    whole = output("llvm-objdump-22", "-drz", tmp_path / "k.hsaco")
    assert len(re.findall("s_endpgm", text)) == 1
    assert set(re.findall(r"// \w+: \w+", text)) < set(re.findall(r"// \w+: \w+", whole))


def test_amd_assembly(tmp_path):
    target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx906", "-nogpulib"]
    output("clang-22", *target, "-O2", "-S", SOURCE, "-o", tmp_path / "k.s")
    assert re.findall(r"^(\w+):", of(tmp_path / "k.s", "direct"), re.M) == [
        "leaf",
        "middle",
        "direct",
    ]


def test_spirv_is_a_whole_module_of_one_kernel(tmp_path):
    find("spirv-dis")
    path = FIXTURES / "load/elements.O2.spv"
    whole = output("spirv-dis", path)
    for kernel in offbin.open(path).images[0].kernels[:3]:
        text = of(path, kernel)
        assert re.findall(r'OpEntryPoint Kernel \S+ "(\w+)"', text) == [kernel]
        functions = re.findall(r"%\w+ = OpFunction .*?OpFunctionEnd", text, re.DOTALL)
        assert functions
        assert all(function in whole for function in functions)
        assert set(re.findall(r"%\w+", text)) == set(re.findall(r"(%\w+) = ", text))
        assert len(text) < len(whole)


def test_spirv_of_a_program_with_a_device_global():
    find("spirv-dis")
    images = offbin.open(FIXTURES / "sycl/features.perkernel").images
    texts = {kernel: dump(image, kernel) for image in images for kernel in image.kernels}
    assert all(f'"{kernel}"' in text for kernel, text in texts.items())
    assert texts["_ZTS7Globals"].startswith("; without Intel's decorations of global variables")


@pytest.mark.parametrize(("name", "gpus"), [("vadd.aotgpu", 1), ("libshift.aotgpu2.so", 2)])
def test_intel_gpu(name, gpus):
    find("iga64")
    image = offbin.open(FIXTURES / "sycl" / name).images[0]
    text = dump(image, image.kernels[0])
    assert text.count("EOT") == text.count(f"// {image.kernels[0]}\n") == gpus


def test_cpu_image():
    find("llvm-objdump-22")
    (image,) = offbin.select(
        offbin.open(FIXTURES / "sycl/features.aotcpu").images, kernel="Globals"
    )
    text = dump(image, "_ZTS7Globals")
    assert re.findall(r"<(\w+)>:", text) == ["_ZTS7Globals"]
    assert "R_X86_64_64\ttable" in text


def test_a_linked_cpu_image_is_followed_through_its_plt(tmp_path):
    (tmp_path / "k.c").write_text(
        "static int leaf(int x) { return x + 1; }\n"
        "int middle(int x) { return leaf(x); }\n"
        "int unrelated(int x) { return x; }\n"
        "int __omp_offloading_k(int x) { return middle(x); }\n"
    )
    output("clang-22", "-shared", "-fPIC", tmp_path / "k.c", "-o", tmp_path / "k.so")
    image = offbin.Image(offbin.Payload((tmp_path / "k.so").read_bytes()), "x86_64")
    text = dump(image, "__omp_offloading_k")
    assert re.findall(r"<(\w+)>:", text) == ["__omp_offloading_k", "middle", "leaf"]


def test_a_fatbin_and_a_bundle_inside_an_image():
    find_nvdisasm()
    find("llvm-objdump-22")
    for name, title in [
        ("cuda/plain.fatbin", "// sm_90 ptx\n"),
        ("llvm/hip22_targetids.hipfb", "gfx942"),
    ]:
        inner = offbin.open(FIXTURES / name).images
        kernel = inner[0].kernels[0]
        outer = offbin.Image(offbin.Payload((FIXTURES / name).read_bytes()), symbols=[kernel])
        text = dump(outer, kernel)
        assert title in text
        assert all(dump(image, kernel) in text for image in inner if kernel in image.kernels)
