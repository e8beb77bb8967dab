"""The command in the refusal of a package does unpack it."""

import bz2
import gzip
import lzma
import shutil
import subprocess

import pytest
import zstandard

import offbin
from support import FIXTURES
from support.command import refusal
from support.toolchains import find

PACKAGES = FIXTURES / "packages"
LIBRARY = (FIXTURES / "cuda/two_tus.so").read_bytes()
TOOLS = {
    "demo-1-0.conda": ["unzip", "zstd"],
    "demo.deb": ["dpkg-deb"],
    "demo.rpm": ["rpm2cpio", "cpio"],
    "demo.tar.bz2": ["bzip2"],
    "demo.tar.gz": [],
    "demo.tar.xz": ["xz"],
    "demo.tar.zst": ["zstd"],
    "docker.tar.gz": ["skopeo", "umoci"],
    "oci.tar": ["skopeo", "umoci"],
}
PACKERS = {"gzip": gzip, "bzip2": bz2, "xz": lzma, "zstd": zstandard}
ODD = "-a:b 'c' $(touch d) {e} [f]"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow_advice(name):
    """Run the command that is shown, and return the number of images that can then be pruned."""
    message = refusal("prune", "--for", "sm_90", "--dry-run", "--", name)
    subprocess.run(["bash", "-c", message.partition("change its files: ")[2]], check=True)
    outcome = offbin.prune("unpacked", "sm_90", in_place=True)
    return sum(file.removed for file in outcome.files)


@pytest.mark.parametrize("name", TOOLS)
def test_each_kind_of_package(name):
    for tool in TOOLS[name]:
        find(tool)
    shutil.copy(PACKAGES / name, ODD + name)
    assert follow_advice(ODD + name) == 3


@pytest.mark.parametrize("name", ["docker.tar.gz", "oci.tar"])
def test_a_saved_image_in_a_folder(name):
    for tool in TOOLS[name]:
        find(tool)
    shutil.unpack_archive(PACKAGES / name, ODD)
    assert follow_advice(ODD) == 3


@pytest.mark.parametrize("tool", PACKERS)
def test_one_compressed_file_with_control_characters_in_its_name(tmp_path, tool):
    find(tool)
    name = "é\n\x1b'\\.so." + {"gzip": "gz", "bzip2": "bz2", "zstd": "zst"}.get(tool, tool)
    (tmp_path / name).write_bytes(PACKERS[tool].compress(LIBRARY))
    assert follow_advice(name) == 3
