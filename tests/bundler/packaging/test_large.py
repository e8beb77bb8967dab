"""Past the limit of 32-bit offsets."""

import os
import struct

import offbin
from offbin.formats.offload import bundle
from support import FIXTURES
from support.samples import digests

FAR = (4 << 30) + 4096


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


def test_image_of_more_than_4_gib_is_wrapped(tmp_path, monkeypatch):
    """The writer's pieces go to a sparse file, as the test would otherwise copy for a minute."""
    with open(tmp_path / "big.bin", "wb") as file:
        file.truncate(FAR)

    def write_sparse(_, pieces, inputs):
        with open(tmp_path / "big.o", "wb") as file:
            for piece in pieces:
                file.write(piece) if isinstance(piece, bytes) else file.seek(
                    len(piece), os.SEEK_CUR
                )

    monkeypatch.setattr("offbin.bundler.packaging.wrap.write_file", write_sparse)
    offbin.wrap([tmp_path / "big.bin"] * 2, "big.o", target="spir64_gen", sycl_abi=8)
    images = offbin.open(tmp_path / "big.o").images
    assert [(image.payload.size, image.target) for image in images] == [(FAR, "spir64_gen")] * 2
