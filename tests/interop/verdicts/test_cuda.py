"""CUDA programs on an sm_90 GPU, judged by its name and as the live device."""

import os
import re
import subprocess
from functools import partial

import pytest

from support.toolchains import MissingToolchainError, find
from support.verdicts import Builder, Device, Program, each, judge

pytestmark = pytest.mark.gpu

GPU = ("sm_90",)
NO_IMAGE = "cudaErrorNoKernelImageForDevice"
TOO_NEW = "cudaErrorUnsupportedPtxVersion"
NO_FUNCTION = "cudaErrorInvalidDeviceFunction|cudaErrorSymbolNotFound"
NO_LINK = "cudaErrorInvalidSource"


def code(*targets):
    """Return nvcc's flags for targets such as `sm_80` and `compute_80`."""
    return " ".join(f"-gencode=arch=compute_{one.split('_')[1]},code={one}" for one in targets)


def whole(*targets, source="plain.cu", flags="", compiler="nvcc"):
    return f"{compiler} {code(*targets)} {flags} -c @{source} -o a.o && link a.o main.cpp -o app"


def relocatable(*targets, sources="@caller.cu @value.cu", flags=""):
    return f"nvcc {code(*targets)} -rdc=true {flags} {sources} main.cpp -o app"


def linked_for_sm_80(*objects):
    return f"nvcc {SM80} {' '.join(objects)} main.cpp -o app"


def mismatch(*targets):
    return whole(*targets, source="mismatch.cu")


LTO_ONLY = "-64 --image3=kind=nvvm,sm=90,file=plain.ltoir --embedded-fatbin=plain.fatbin.c"
SM80, SM90 = code("sm_80"), code("sm_90")
OTHER = "plain.cu:-DNAME=Other"
PROGRAMS = [
    Program("own cubin", whole("sm_90")),
    Program("many cubins", whole("sm_75", "sm_80", "sm_90", "sm_100", "compute_100")),
    Program("older cubin", whole("sm_80", "sm_89"), NO_IMAGE, GPU),
    Program("newer cubin", whole("sm_100"), NO_IMAGE, GPU),
    Program("older PTX", whole("sm_80", "compute_80")),
    Program("own PTX", whole("compute_90")),
    Program("PTX for a later GPU", whole("sm_80", "compute_100"), NO_IMAGE, GPU),
    Program("own a cubin", whole("sm_90a")),
    Program("own a PTX", whole("compute_90a")),
    Program("other a and f targets", whole("sm_100a", "compute_100f"), NO_IMAGE, GPU),
    Program(
        "one source short of the target",
        f"link plain.cu:-arch=sm_90 {OTHER}:{SM80} main.cpp -o app",
        NO_IMAGE,
        GPU,
    ),
    Program(
        "library short of the target",
        f"nvcc {SM80} -DNAME=Other -shared @plain.cu -o libother.so"
        " && link plain.cu:-arch=sm_90 main.cpp libother.so -o app",
        NO_IMAGE,
        GPU,
    ),
    Program(
        "PTX newer than the driver", whole("compute_90", compiler="nvcc-newer-90"), TOO_NEW, GPU
    ),
    Program("new PTX beside a cubin", whole("sm_90", "compute_90", compiler="nvcc-newer-90")),
    Program(
        "new PTX above old PTX",
        whole("compute_80", "compute_90", compiler="nvcc-newer-90"),
        TOO_NEW,
        GPU,
    ),
    Program("old PTX above new PTX", whole("compute_80", "compute_90", compiler="nvcc-newer-80")),
    Program(
        "compressed for size", whole("sm_90", flags="-Xfatbin=-compress-all -compress-mode=size")
    ),
    Program(
        "compressed for speed",
        whole("compute_80", flags="-Xfatbin=-compress-all -compress-mode=speed"),
    ),
    Program(
        "compressed older cubin", whole("sm_80", flags="-Xfatbin=-compress-all"), NO_IMAGE, GPU
    ),
    Program("debug build", whole("sm_90", flags="-G")),
    Program("driver services in a cubin", whole("sm_90", source="services.cu")),
    Program("driver services in PTX", whole("compute_80", source="services.cu")),
    Program("rdc", relocatable("sm_90")),
    Program("rdc with driver services", relocatable("sm_90", sources="@services.cu")),
    Program("rdc older cubin", relocatable("sm_80"), NO_FUNCTION, GPU),
    Program("rdc relinked from PTX", relocatable("sm_80", "compute_80")),
    Program(
        "rdc with no PTX for an unrelated source",
        linked_for_sm_80("plain.cu:-dc:-arch=sm_80", f"value.cu:-dc:{SM80}"),
    ),
    Program("rdc with PTX only", relocatable("compute_80")),
    Program(
        "rdc with no PTX for the function called",
        linked_for_sm_80("caller.cu:-dc:-arch=sm_80", f"value.cu:-dc:{SM80}"),
        NO_LINK,
        GPU,
    ),
    Program(
        "rdc without the device link",
        "link -shared caller.cu:-dc:-arch=sm_90 value.cu:-dc:-arch=sm_90 -o libkernels.so"
        " && link -Xlinker=--allow-shlib-undefined plain.cu:-arch=sm_90"
        " main.cpp libkernels.so -o app",
        "undefined symbol: __cudaRegisterLinkedBinary",
    ),
    Program(
        "rdc relinked from cubins",
        linked_for_sm_80(f"caller.cu:-dc:{SM80}:{SM90}", f"value.cu:-dc:{SM80}:{SM90}"),
    ),
    Program("undefined function in PTX", relocatable("compute_80", sources="@caller.cu"), NO_LINK),
    Program(
        "undefined variable in PTX",
        relocatable("compute_80", flags="-DUNDEFINED_VARIABLE"),
        NO_LINK,
    ),
    Program(
        "kernel that the cubin lacks",
        mismatch("sm_90", "sm_100"),
        NO_FUNCTION,
    ),
    Program(
        "kernel that the PTX lacks",
        mismatch("compute_90", "sm_100"),
        NO_FUNCTION,
    ),
    Program(
        "kernel that the host never registers",
        mismatch("sm_90"),
        NO_FUNCTION,
        known=(".*(: runs|status 0)", "what the host registers is there, but it launches another"),
    ),
    Program(
        "variable only",
        whole("sm_90", source="variable.cu"),
    ),
    Program(
        "variable only short of the target",
        f"link plain.cu:-arch=sm_90 variable.cu:{SM80} main.cpp -o app",
        NO_IMAGE,
        GPU,
    ),
    Program("LTO at the link", relocatable(flags="-dlto -arch=sm_90")),
    Program(
        "LTO IR only",
        f"nvcc {code('lto_90')} -dc --keep @plain.cu && "
        + whole("sm_90", compiler="nvcc-lto-only"),
        NO_IMAGE,
    ),
]


def query(field):
    command = [find("nvidia-smi"), "--id=0", f"--query-gpu={field}", "--format=csv,noheader"]
    return subprocess.check_output(command, text=True).strip()


@pytest.fixture(scope="session")
def release():
    """The CUDA release of the driver, as (13, 0)."""
    try:
        if query("compute_cap") != "9.0":
            pytest.skip("the GPU is no sm_90")
        report = subprocess.check_output([find("nvidia-smi")], text=True)
    except MissingToolchainError as missing:
        pytest.skip(str(missing))
    return tuple(map(int, re.search(r"CUDA Version: (\d+)\.(\d+)", report).groups()))


def cuda_builder(objects, release):
    def altered(instead, folder, *words):
        """Run nvcc's own steps, with something else in place of the word `fatbinary`."""
        steps = builder.call(folder, "nvcc", "--dryrun", "--keep", *words)
        steps = re.sub(r"(?m)^#\$ (?:(?!PATH|CICC_PATH)\w+=.*|rm .*)?", "", steps)
        builder.call(folder, "bash", "-ec", steps.replace("\nfatbinary", f"\n{instead}"))

    def newer(number):
        """Mark the PTX for one target as the next release's."""
        version = f"{release[0] - 4}.{release[1] + 1}"
        edit = f"/^.version/{{N;/sm_{number}/s/version [0-9.]*/version {version}/}}"
        return partial(altered, f"sed -i '{edit}' *.ptx; fatbinary")

    nvcc = [find("nvcc"), "-Xcompiler=-fPIC"]
    tools = {
        "nvcc": nvcc,
        "nvcc-newer-80": newer(80),
        "nvcc-newer-90": newer(90),
        "nvcc-lto-only": partial(altered, f"fatbinary {LTO_ONLY}; true"),
        "link": [
            *nvcc,
            "--no-device-link",
            "-Xlinker=-rpath=.",
            "-Xcompiler=-Xlinker,--no-as-needed",
        ],
    }
    env = {**os.environ, "CUDA_CACHE_DISABLE": "1"}
    builder = Builder("cuda", objects, env, tools, compiler="nvcc")
    return builder


@each(PROGRAMS)
def test_verdicts_agree_with_the_gpu(program, objects, release, tmp_path, record_property):
    builder = cuda_builder(objects, release)
    names = ("sm_90 --runtime cuda={}.{}".format(*release), "cuda:0", "cuda:0 --build")
    app = builder.build(program.recipe, tmp_path)
    judge(program, app, [Device(GPU[0], builder.env, names)], record_property)
