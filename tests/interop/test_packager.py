"""`offbin-packager` beside llvm-offload-binary and Intel's clang-offload-packager."""

import re
import shutil
import subprocess
import sys

import pytest

from support.command import run
from support.offload import LLVM
from support.samples import POSTLINK, SYCL
from support.toolchains import find

OURS = [sys.executable, "-c", "from offbin.cli.dropin.packager import main; main()"]
MANY_KEYS = ",".join(f"{'key-of-a-length-up-to-32-letters'[:n]}={n}" for n in range(33))
CASES = [
    "-o out --image=file=a.o,triple=t",
    "--o=out -image file=a.o,triple=t,arch=gfx90a:xnack+,kind=hip,feature=+a,feature=-b",
    "-o out --image=file=a.o,file=b.spv,file=bare,file=lto.o,file=c.s,triple=t,kind=unknown",
    "-o out --image=file=a.o,triple=ple,arch=,kind=sycl --image=file=/dev/null,triple=t,kind=cuda",
    f"-o out --image=file=a.o,triple=t,{MANY_KEYS}",
    "-o - --image=file=-,triple=t,kind=openmp,compile-opts=-a=b,link-opts=-c",
    "@flags",
    "-o out",
    "-o out --image=triple=t",
    "-o out --image=file=missing,triple=t",
    "-o out packaged22.bin",
    "--unknown",
    "missing --image=kind=hip",
    "a.o b.spv",
    "a.o --image=kind=hip",
    "packaged22.bin",
    "packaged22.bin --image=kind=hip --image=arch=sm_80,file=ptx --image=arch=none,file=none",
    "packaged22.bin --image=absent= --image=file=last --image=note=hello,file=-",
    "packaged22.bin --archive --image=kind=hip",
    "packaged22.bin --archive --image=file=all.a",
    "omp22_x86.a --image=kind=openmp",
    "omp22_x86.a --archive --image=file=device.a,kind=openmp",
    "omp22_gpu.o --archive --image=file=device.a",
    "omp22_x86.elf --image=kind=openmp",
    "omp22_coff.obj --image=kind=openmp",
    "omp22_host.bc --image=kind=openmp",
]
OWN_WARNINGS = ": warning: (?!Multiple inputs)"  # of what the native tools pass over in silence
# Intel's is a release behind, and cannot read the bitcode of LLVM 22.
FOR_INTEL = [case for case in CASES if not case.startswith(("omp22_host", "omp22_gpu"))]


def outcome(command, case, folder):
    """The status, whether it complained, its output, and every file."""
    folder.mkdir()
    for name in ("a.o", "b.spv", "bare", "c.s"):
        (folder / name).write_text(f"the content of {name}")
    (folder / "flags").write_text('-o out\n"--image=file=a.o,triple=two words"')
    shutil.copy(POSTLINK / "f_0.bc", folder / "lto.o")
    for word in case.split():
        if word.startswith(("omp", "packaged")):
            shutil.copy(LLVM / word, folder)
    done = subprocess.run([*command, *case.split()], cwd=folder, input=b"in", capture_output=True)
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    lines = done.stderr.decode().splitlines()
    complained = any(not re.search(OWN_WARNINGS, line) for line in lines)
    return done.returncode, complained, done.stdout, files


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[:60])
def test_same_outcome_as_the_native_tools(dpcpp, tmp_path, case):
    ours = outcome(OURS, case, tmp_path / "ours")
    assert ours == outcome([find("llvm-offload-binary-22")], case, tmp_path / "llvm")
    if case in FOR_INTEL:
        assert ours == outcome([dpcpp.tool("clang-offload-packager")], case, tmp_path / "intel")


def shim(folder, name):
    assert run("shims", folder / "all").status == 0
    (folder / "shim").mkdir()
    return shutil.copy(folder / "all" / name, folder / "shim")


def test_clang_builds_an_openmp_program_through_the_shim(tmp_path):
    tool = shim(tmp_path, "llvm-offload-binary")
    command = [find("clang-22"), "-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu", "-nogpulib"]
    command += ["-B", tmp_path / "shim", LLVM / "src/omp_main.c", LLVM / "src/omp_sum.c"]
    log = subprocess.run([*command, "-v"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert tool in log.stderr
    libraries = subprocess.check_output([find("llvm-config-22"), "--libdir"], text=True).strip()
    environment = {"LD_LIBRARY_PATH": libraries, "OMP_TARGET_OFFLOAD": "mandatory"}
    assert subprocess.check_output([tmp_path / "a.out"], env=environment) == b"42 45\n"


def test_icpx_builds_a_sycl_program_through_the_shim(dpcpp, tmp_path):
    tool = shim(tmp_path, "clang-offload-packager")
    flags = ["-fsycl", "--offload-new-driver", "-v", "-B", tmp_path / "shim"]
    assert tool in dpcpp.run("icpx", *flags, SYCL / "src/vadd.cpp", cwd=tmp_path).stderr
    assert dpcpp.run(tmp_path / "a.out").stdout == dpcpp.run(SYCL / "vadd.newdriver").stdout
