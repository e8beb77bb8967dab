"""Listing real packages, beside the tool that unpacks each."""

import shutil
import subprocess
import sys

from harness import OFFBIN, ROOT, compare, find, wheel

from support import packages

DOWNLOADS = ROOT / "packages"


def downloaded(pattern, *command):
    """A package that its own client fetches, once."""
    DOWNLOADS.mkdir(parents=True, exist_ok=True)
    if not list(DOWNLOADS.glob(pattern)):
        subprocess.run(command, cwd=DOWNLOADS, check=True, capture_output=True)
    return next(DOWNLOADS.glob(pattern))


def from_pypi(name, version):
    pip = [sys.executable, "-m", "pip", "download", "--no-deps", f"{name}=={version}"]
    return downloaded(f"{name}-{version}-*.whl", *pip)


def from_debian(name):
    return downloaded(f"{name}_*.deb", find("apt-get"), "download", name)


def run(scratch):
    out = scratch / "out"

    def empty_folder():
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()

    def race(job, path, tool, *commands):
        contenders = {tool: commands, "offbin ls": [[OFFBIN, "ls", path]]}
        compare(job, contenders, scratch, runs=3, before=empty_folder)

    for name, version in (("flashinfer_cubin", "0.6.13"), ("torch", "2.14.1")):
        path = from_pypi(name, version)
        race(f"list the {name} wheel", path, "unzip", [find("unzip"), "-q", path, "-d", out])
    for name in ("librocsparse0", "libboost1.74-dev"):  # one huge file, and 15,000 small ones
        path = from_debian(name)
        race(f"list {name}.deb", path, "dpkg-deb -x", [find("dpkg-deb"), "-x", path, out])

    # One real library, in each other kind of package.
    tree = scratch / "tree"
    (tree / "usr/lib").mkdir(parents=True)
    shutil.copy(wheel("nvidia-cusparse==12.9.8.2", "libcusparse.so.*"), tree / "usr/lib")
    for suffix in ("tar", "tar.gz", "tar.zst"):
        path = packages.tar(tree, scratch / f"cusparse.{suffix}")
        race(f"list cuSPARSE as .{suffix}", path, "tar -x", ["tar", "-xf", path, "-C", out])
    path = packages.conda(tree, scratch / "cusparse-1-0.conda")
    race("list cuSPARSE as .conda", path, "cph", [find("cph"), "x", path, "--dest", out])
    path = packages.rpm(tree, scratch / "cusparse.rpm")
    unpack = ["sh", "-c", f'{find("rpm2cpio")} "$0" | {find("cpio")} -id -D out', path]
    race("list cuSPARSE as .rpm", path, "rpm2cpio and cpio", unpack)
    path = packages.new_image(scratch / "layout", "1")
    packages.add_layer(path, "1", lambda root: shutil.copytree(tree / "usr", root / "usr"))
    layer = max(path.glob("blobs/*/*"), key=lambda blob: blob.stat().st_size)
    race("list cuSPARSE as an OCI layout", path, "tar -x", ["tar", "-xf", layer, "-C", out])
