"""OpenMP programs on libomptarget's x86-64 device, with no falling back to the host."""

import os
from pathlib import Path

import pytest

from support.toolchains import MissingToolchainError, find
from support.verdicts import Builder, Device, Program, each, judge

TRIPLE = "x86_64-pc-linux-gnu"
CPU, GPU = f"-fopenmp-targets={TRIPLE}", "--offload-arch=gfx90a"
BOTH = f"{CPU},amdgcn-amd-amdhsa -Xopenmp-target=amdgcn-amd-amdhsa -march=gfx90a"
NOT_IN_IMAGE, UNDEFINED = "not found in the binary image", "undefined symbol"
ALLOW_UNDEFINED = "-Xoffload-linker -z -Xoffload-linker undefs"


def regions(macro="PLAIN", target=CPU):
    return ":".join(["regions.cpp", f"-D{macro}", *target.split()])


def app(*words, target=CPU):
    return f"clang {target} main.cpp {' '.join(words)} -o app"


def image(macro):
    """Return the commands that leave one source's linked device code in a container."""
    return (
        f"clang {CPU} --offload-device-only -D{macro} -c @regions.cpp -o {macro}.o"
        f" && g++ -shared {macro}.o -o {macro}.image"
        f" && package -o {macro}.bin --image=file={macro}.image,triple={TRIPLE},kind=openmp && "
    )


def two_images(first, second):
    """Return a program that launches Plain, with two images that both fit the device."""
    return (
        image(first)
        + image(second)
        + f"wrap {first}.bin {second}.bin -o images.bc && clang -c images.bc -o images.o"
        f" && host-link main.cpp {regions()} images.o -o app"
    )


HOST_ONLY_VALUE = "regions.cpp:-DVALUE"
PROGRAMS = [
    Program("plain", app(regions())),
    Program("stripped", app("-s -Wl,--gc-sections", regions())),
    Program("GPU and CPU", app(regions(target=BOTH), target=BOTH)),
    Program("GPU only", app(regions(target=GPU), target=GPU), "offloading is mandatory", ("cpu",)),
    Program(
        "one source for the GPU only",
        app(regions(), regions("OTHER", GPU), target=BOTH),
        NOT_IN_IMAGE,
        ("cpu",),
    ),
    Program(
        "linked by g++",
        f"host-link main.cpp {regions()} -o app",
        "status -11|omptarget error",
    ),
    Program(
        "library",
        f"clang {CPU} -shared {regions('OTHER')} -o libother.so && "
        + app(regions(), "libother.so"),
    ),
    Program(
        "library linked by g++",
        f"host-link -shared {regions('OTHER')} -o libother.so && " + app(regions(), "libother.so"),
        "does not have a matching target pointer",
    ),
    Program("function in another source", app(regions("CALLER"), regions("VALUE"))),
    Program("C library", app(regions("C_LIBRARY:-fno-builtin"))),
    Program(
        "undefined function", app(ALLOW_UNDEFINED, regions("CALLER"), HOST_ONLY_VALUE), UNDEFINED
    ),
    Program(
        "undefined variable", app(ALLOW_UNDEFINED, regions("READER"), HOST_ONLY_VALUE), UNDEFINED
    ),
    Program("kernel in the first of two images", two_images("PLAIN", "VALUE")),
    Program(
        "kernel in the second of two images",
        two_images("VALUE", "PLAIN"),
        NOT_IN_IMAGE,
    ),
]


@pytest.fixture(scope="session")
def builder(objects):
    try:
        clang = Path(find("clang-22")).resolve()
    except MissingToolchainError as missing:
        pytest.skip(str(missing))
    lib = clang.parents[1] / "lib"
    search = [f"-L{lib}", "-Wl,--no-as-needed"]
    tools = {
        "clang": [clang, "--driver-mode=g++", "-w", "-fopenmp", "-nogpulib", "-fPIC", *search],
        "host-link": ["g++", *search, "-lomptarget", "-lomp"],
        "package": [clang.with_name("llvm-offload-binary")],
        "wrap": [clang.with_name("llvm-offload-wrapper"), "--kind=openmp", f"--triple={TRIPLE}"],
    }
    env = {**os.environ, "LD_LIBRARY_PATH": f"{lib}:.", "OMP_TARGET_OFFLOAD": "mandatory"}
    return Builder("openmp", objects, env, tools, compiler="clang")


@each(PROGRAMS)
def test_verdicts_agree_with_libomptarget(program, builder, tmp_path, record_property):
    device = Device("cpu", builder.env, ("x86_64",))
    judge(program, builder.build(program.recipe, tmp_path), [device], record_property)
