"""HIP programs, loaded for three processors by the comgr of ROCm 6.3, which needs no GPU."""

import os

import pytest

from support.toolchains import MissingToolchainError, Toolchain, find
from support.verdicts import SOURCES, Builder, Device, Program, each, judge

MI210, MI300, RX7900 = GPUS = ("gfx90a:sramecc+:xnack-", "gfx942:sramecc+:xnack+", "gfx1100")
ALL = "--offload-arch=gfx90a,gfx942,gfx1100"
NO_CODE, REFUSED = "no code object", "comgr refuses the bundle"
RDC = f"-fgpu-rdc:{ALL}"


def app(*words):
    return f"link main.cpp {' '.join(words)} -o app"


def built(*flags, targets=ALL, compiler="hip"):
    return f"{compiler} {targets} {' '.join(flags)} -c @kernels.hip -o a.o && " + app("a.o")


def only(targets, *flags, **options):
    return built(*flags, targets=f"--offload-arch={targets}", **options)


def device_link(*words):
    return f"hip-link {ALL} -fgpu-rdc {' '.join(words)} -o linked.o && " + app("linked.o")


PLAIN = f"kernels.hip:{ALL}"
PROGRAMS = [
    Program("three processors", app(PLAIN)),
    Program("one processor", only("gfx942"), NO_CODE, (MI210, RX7900)),
    Program("neighbouring processors", only("gfx908,gfx950,gfx1101"), NO_CODE, GPUS),
    Program("xnack on", only("gfx90a:xnack+,gfx942:xnack+"), NO_CODE, (MI210, RX7900)),
    Program("xnack on and off", only("gfx90a:xnack+,gfx90a:xnack-"), NO_CODE, (MI300, RX7900)),
    Program("sramecc off", only("gfx90a:sramecc-,gfx942:sramecc+"), NO_CODE, (MI210, RX7900)),
    Program("generic processors", only("gfx9-4-generic,gfx11-generic"), NO_CODE, GPUS),
    Program("generic beside own", only("gfx11-generic,gfx1100"), NO_CODE, (MI210, MI300)),
    Program("code object version 4", built("-mcode-object-version=4")),
    Program("code object version 5", built("-mcode-object-version=5")),
    Program("compressed version 2", built(compiler="hip-compress-2")),
    Program(
        "compressed version 2 with xnack on",
        only("gfx90a:xnack+,gfx942:xnack+", compiler="hip-compress-2"),
        NO_CODE,
        (MI210, RX7900),
    ),
    Program("compressed version 3", built("--offload-compress"), REFUSED, GPUS),
    Program(
        "one source short of a processor",
        app(PLAIN, "kernels.hip:-DOTHER:--offload-arch=gfx90a,gfx942"),
        NO_CODE,
        (RX7900,),
    ),
    Program("variable only", built("-DVARIABLE")),
    Program(
        "variable short of a processor",
        app(PLAIN, "kernels.hip:-DVARIABLE:--offload-arch=gfx90a,gfx942"),
        NO_CODE,
        (RX7900,),
    ),
    Program("kernel that the device code lacks", built("-DMISMATCH"), "no such symbol"),
    Program(
        "undefined variable",
        built("-DUNDEFINED_VARIABLE -Xoffload-linker -z -Xoffload-linker undefs"),
        "undefined symbol",
    ),
    Program("device link", device_link(f"kernels.hip:-DCALLER:{RDC} kernels.hip:-DVALUE:{RDC}")),
    Program(
        "no device link",
        app(PLAIN, f"kernels.hip:-DOTHER:{RDC}:--offload-new-driver"),
        "not registered",
    ),
    Program(
        "library without a device link",
        f"link -shared kernels.hip:-DOTHER:{RDC}:--offload-new-driver -o libother.so && "
        + app(PLAIN, "libother.so"),
        "not registered",
    ),
]


@pytest.fixture(scope="session")
def builder(objects, tmp_path_factory):
    try:
        comgr, clang = Toolchain("comgr"), find("clang-22")
    except MissingToolchainError as missing:
        pytest.skip(str(missing))
    common = [clang, "-nogpulib", "--no-offload-new-driver", "-O1", "-fPIC"]
    hip = [*common, "-nogpuinc", "-xhip"]
    runtime = tmp_path_factory.mktemp("hip") / "runtime.so"
    tools = {
        "hip": hip,
        "hip-compress-2": ["env", "COMPRESSED_BUNDLE_FORMAT_VERSION=2", *hip, "--offload-compress"],
        "hip-link": [*common, "--hip-link", "-no-hip-rt", "-r"],
        "link": ["g++", "-Wl,--no-as-needed,--allow-shlib-undefined,-rpath=.", runtime],
    }
    builder = Builder("hip", objects, os.environ, tools, compiler="hip")
    flags = [f"-I{comgr.prefix}/include", f"-Wl,-rpath={comgr.lib}", "-shared", "-fPIC"]
    inputs = [SOURCES / "hip/runtime.cpp", comgr.lib / "libamd_comgr.so"]
    builder.call(objects, "g++", *flags, *inputs, "-o", runtime)
    return builder


@each(PROGRAMS)
def test_verdicts_agree_with_comgr(program, builder, tmp_path, record_property):
    devices = [Device(gpu, {"GPU": gpu}, (f"{gpu} --runtime rocm=6.3",)) for gpu in GPUS]
    judge(program, builder.build(program.recipe, tmp_path), devices, record_property)
