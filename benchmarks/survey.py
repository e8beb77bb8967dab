"""Reads real packages, and compares what offbin finds with what the vendors' tools do.

    python benchmarks/survey.py [PART_OF_A_NAME...]

Prints a Markdown row for each package, and exits with 1 if any has an error, unopened code, or a
count that differs. The packages, about 8 GB, are downloaded once.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import OFFBIN, ROOT, find

WHEEL_TAGS = {
    "x86-64": [
        f"manylinux{tag}_x86_64" for tag in ("1", "2010", "2014", "_2_24", "_2_27", "_2_28")
    ],
    "AArch64": [f"manylinux{tag}_aarch64" for tag in ("2014", "_2_24", "_2_27", "_2_28")],
    "Windows": ["win_amd64"],
}
CONDA_PLATFORMS = {"x86-64": "linux-64", "AArch64": "linux-aarch64", "Windows": "win-64"}
PACKAGES = {
    ("PyPI", "x86-64"): """
        bitsandbytes==0.51.0 cupy-cuda13x==14.3.0 dpctl==0.22.1 dpnp==0.20.0
        flashinfer-cubin==0.6.13 jax-cuda13-pjrt==0.12.2 jax-rocm7-pjrt==0.12.0 llvmlite==0.50.0
        nvidia-cublas==13.11.0.59 nvidia-cuda-nvcc-cu12==12.9.86 nvidia-cudnn-cu13==9.29.0.40
        nvidia-cufft==12.5.0.65 nvidia-cusparse==12.9.8.2 nvidia-cusparselt-cu13==0.10.0
        nvidia-nccl-cu13==2.32.7 onemkl-sycl-blas==2026.2.0 onnxruntime-gpu==1.32.0
        tensorflow==2.22.1 torch==2.14.1 triton==3.9.0 vllm==0.36.0 warp-lang==1.20.1
    """,
    ("PyPI", "AArch64"): "bitsandbytes==0.51.0 cupy-cuda13x==14.3.0 nvidia-curand==10.4.5.76",
    ("PyPI", "Windows"): """
        bitsandbytes==0.51.0 cupy-cuda13x==14.3.0 dpctl==0.22.1 dpnp==0.20.0
        nvidia-cufft==12.5.0.65
    """,
    ("conda-forge", "x86-64"): """
        cupy-core=14.0.1 hip-runtime-amd=6.3.3 libcufft=12.4.0.43 libcurand=10.4.2.51
    """,
    ("Debian", "x86-64"): "gcc-12-offload-nvptx librocrand1 librocsparse0 rocm-device-libs",
}


def output(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def download(source, machine, name):
    folder = ROOT / "packages" / f"{source}-{machine}-{name}"
    patterns = ("*.whl", "*.conda", "*.deb")
    if not any(next(folder.glob(pattern), None) for pattern in patterns):
        folder.mkdir(parents=True, exist_ok=True)
        if source == "PyPI":
            command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
            command += ["--python-version=3.11", *(f"--platform={t}" for t in WHEEL_TAGS[machine])]
        elif source == "conda-forge":
            command = ["micromamba", "create", "--yes", "--download-only", "--no-deps"]
            command += ["--prefix=unused", "--channel=conda-forge"]
            command += [f"--platform={CONDA_PLATFORMS[machine]}"]
        else:
            command = ["apt-get", "download"]
        env = {**os.environ, "CONDA_PKGS_DIRS": str(folder)}
        output(*command, name, cwd=folder, env=env).check_returncode()
    return next(file for pattern in patterns for file in folder.rglob(pattern))


def unpack(package, folder):
    command = {
        ".whl": ["unzip", "-q", package, "-d", folder],
        ".conda": ["micromamba", "package", "extract", package, folder],
        ".deb": ["dpkg-deb", "-x", package, folder],
    }[package.suffix]
    output(*command).check_returncode()


def native_counts(file):
    """The images of each kind that cuobjdump and LLVM see in a host file or archive."""
    cuobjdump = ROOT / "cuobjdump/nvidia/cu13/bin/cuobjdump"
    listed = output(cuobjdump, "-all", "-lelf", "-lptx", file).stdout
    bundles = output(find("llvm-readobj-22"), "--offloading", file).stdout
    sections = output(find("llvm-size-22"), "-A", file).stdout
    return Counter(
        cuda=len(re.findall(r"^(ELF|PTX) file", listed, re.MULTILINE)),
        hip=len(re.findall(r"^hip\S+\s+file://", bundles, re.MULTILINE)),
        # DPC++ lists the address and size of each image in this section.
        sycl=sum(map(int, re.findall(r"^\.tgtimg\s+(\d+)", sections, re.MULTILINE))) // 16,
    )


def host_files(folder):
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                head = file.read(20)
            is_host_elf = head.startswith(b"\x7fELF") and head[18:20] in (b"\x3e\0", b"\xb7\0")
            if is_host_elf or head.startswith((b"MZ", b"!<arch>")):
                yield path


def compared(package, images):
    """How many images the native tools see, and where offbin's count of those is another."""
    ours = Counter(
        (re.match(r"\((.*?)\)", one["origin"].removeprefix(str(package)))[1], one["kind"])
        for one in images
        if not one["loaded_by_host"] and one["form"] != "lto"  # neither tool lists these
    )
    seen, differences = 0, []
    with tempfile.TemporaryDirectory() as scratch:
        unpack(package, Path(scratch) / "files")
        for file in host_files(Path(scratch) / "files"):
            name = str(file.relative_to(Path(scratch) / "files"))
            for kind, count in (+native_counts(file)).items():
                seen += count
                if ours[name, kind] != count:
                    differences.append(f"{name}: {ours[name, kind]} {kind} images, not {count}")
    return seen, differences


def survey(source, machine, name):
    package = download(source, machine, name)
    started = time.perf_counter()
    listing = output(OFFBIN, "ls", package, "--json")
    seconds = time.perf_counter() - started
    images = json.loads(listing.stdout)["images"] if listing.stdout else []
    # Between them, these two unpack every image and read every kernel name and property.
    runs = [
        listing,
        output(OFFBIN, "targets", package),
        output(OFFBIN, "verify", package, "--json"),
    ]
    problems = [line for run in runs if run.returncode > 1 for line in run.stderr.splitlines()]
    for file in json.loads(runs[-1].stdout or '{"files": []}')["files"]:
        problems += [fault["message"] for fault in file["faults"] if fault["kind"] != "empty"]
    seen, differences = compared(package, images)
    hidden = sum(one["loaded_by_host"] for one in images)
    cells = [re.split("=+", name)[0], source, machine, len(images), hidden, seen, f"{seconds:.1f}"]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    for problem in (found := [*dict.fromkeys(problems), *differences])[:10]:
        print(f"  {problem}", file=sys.stderr, flush=True)
    return not found


def main():
    print("| Package | From | For | Images | Loaded by the host | Seen by native tools | Seconds |")
    print("|---|---|---|--:|--:|--:|--:|")
    results = [
        survey(source, machine, name)
        for (source, machine), names in PACKAGES.items()
        for name in names.split()
        if not sys.argv[1:] or any(part in f"{source}-{machine}-{name}" for part in sys.argv[1:])
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
