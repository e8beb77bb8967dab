"""Pruning real libraries, wheels and folders, beside a plain copy or unpacking and packing."""

import shutil
import subprocess
import sys
import zipfile

from bench_bundle import rocsparse
from bench_release import release
from harness import FIXTURES, OFFBIN, compare, wheel

WHEELS = {"torch": "2.14.1", "vllm": "0.36.0", "nvidia-cublas": "13.11.0.59"}
ENVIRONMENT = {
    "torch": "2.14.1",
    "triton": "3.9.0",
    "nvidia-cublas": "13.11.0.59",
    "nvidia-cudnn-cu13": "9.29.0.40",
    "nvidia-cufft": "12.5.0.65",
    "nvidia-curand": "10.4.5.76",
    "nvidia-cusparse": "12.9.8.2",
    "nvidia-cusparselt-cu13": "0.10.0",
    "nvidia-nccl-cu13": "2.32.7",
}


def size(path):
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def beside(baseline, name, path, device, scratch, runs):
    """Time `prune` beside the commands of `baseline`, which write what they make under `out`."""

    def clean():
        subprocess.run(["rm", "-rf", "out"], cwd=scratch, check=True)
        (scratch / "out").mkdir()

    output = scratch / "out" / path.name
    contenders = {
        **baseline,
        "offbin prune": [[OFFBIN, "prune", path, "--for", device, "-o", output]],
    }
    job = f"prune {name}, {size(path) / 1e6:,.0f} MB, for {device}"
    compare(job, contenders, scratch, runs=runs, before=clean)
    print(f"| | the result has {size(output) / 1e6:,.1f} MB | | | |")
    clean()


def copying(path):
    return {"cp -r": [["cp", "-r", "--reflink=never", path, "out"]]}


def libraries(scratch):
    cusparse = wheel("nvidia-cusparse==12.9.8.2", "libcusparse.so.*")
    for name, path, device in (
        ("rocSPARSE", rocsparse(), "gfx1030"),
        ("cuSPARSE", cusparse, "sm_90"),
    ):
        beside(copying(path), name, path, device, scratch, runs=3)


def wheels(scratch):
    tool = [sys.executable, "-m", "zipfile"]
    for name, version in WHEELS.items():
        path = release(name, version)
        commands = [[*tool, "-e", path, "out/files"], [*tool, "-c", "out/again.zip", "out/files"]]
        beside({"unpack and pack": commands}, f"the {name} wheel", path, "sm_90", scratch, runs=1)


def environment(scratch):
    folder = scratch / "site-packages"
    for name, version in ENVIRONMENT.items():
        with zipfile.ZipFile(release(name, version)) as archive:
            archive.extractall(folder)
    beside(copying(folder), "a PyTorch environment", folder, "sm_90", scratch, runs=3)
    shutil.rmtree(folder)


def small_files(scratch, counts=(3_000, 30_000)):
    """Every file changes. Ten times the files may take ten times as long."""
    for count in counts:
        (folder := scratch / "objects").mkdir()
        for number in range(count):
            shutil.copyfile(FIXTURES / "cuda/axpy.o", folder / f"{number}.o")
        beside(copying(folder), f"{count:,} objects", folder, "sm_90", scratch, runs=1)
        shutil.rmtree(folder)


def run(scratch):
    for group in (libraries, wheels, environment, small_files):
        group(scratch)
