"""Past the limit of 32-bit offsets."""

import os
import struct
import subprocess
import sys

import offbin
from offbin.formats import bundle
from support import FIXTURES
from support.samples import digests

FAR = 5 << 30


def test_bundle_entry_beyond_4_gib(tmp_path):
    entry_id, code = b"hipv4-amdgcn-amd-amdhsa--gfx906", b"far away"
    with open(tmp_path / "sparse", "wb") as file:
        file.write(bundle.MAGIC + struct.pack("<4Q", 1, FAR, len(code), len(entry_id)) + entry_id)
        file.seek(FAR)
        file.write(code)
    (image,) = offbin.open(tmp_path / "sparse").images
    assert image.payload.read() == code


def test_section_table_beyond_4_gib(tmp_path):
    source = FIXTURES / "sycl/vadd.wrapper.o"
    data = bytearray(source.read_bytes())
    (table,) = struct.unpack_from("<Q", data, 0x28)
    struct.pack_into("<Q", data, 0x28, FAR)
    with open(tmp_path / "sparse", "wb") as file:
        file.write(data)
        file.seek(FAR)
        file.write(data[table:])
    assert digests(offbin.open(tmp_path / "sparse").images) == digests(offbin.open(source).images)


def test_image_of_more_than_4_gib_is_wrapped(tmp_path):
    """Through a pipe, so that the test needs no disk space."""
    with open(tmp_path / "big.bin", "wb") as file:
        file.truncate(FAR)
    arguments = [tmp_path / "big.bin", "--target=spir64_gen", "--sycl-abi=8", "-o", "/dev/stdout"]
    command = [sys.executable, "-m", "offbin", "wrap", *arguments]
    zeros = bytes(1 << 16)
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as process,
        open(tmp_path / "big.o", "wb") as sparse,
    ):
        while chunk := process.stdout.read(len(zeros)):
            sparse.seek(len(chunk), os.SEEK_CUR) if chunk == zeros else sparse.write(chunk)
        sparse.truncate()
    assert [image.payload.size for image in offbin.open(tmp_path / "big.o").images] == [FAR]
