"""Descriptors in each layout, and those that contradict themselves."""

import io
import struct

import pytest
from elftools.elf.elffile import ELFFile

import offbin
from support.samples import EXPECTED, SYCL, digests


@pytest.mark.parametrize(
    ("name", "version", "abi"),
    [
        ("old.2022.exe", 2, 8),
        ("vadd.exe", 2, 8),
        ("vadd.newdriver", 2, 8),
        ("libfeatures.v3.so", 3, 9),
    ],
)
def test_image_version_tells_the_abi(name, version, abi):
    fat = offbin.open(SYCL / name)
    assert {container.version for container in fat.containers} == {version}
    assert {image.sycl_abi for image in fat.images} == {abi}


@pytest.mark.parametrize("name", ["vadd.2025_1.newdriver", "vadd.newdriver"], ids=["32", "56"])
def test_entries_of_either_size_are_read(name):
    (image,) = offbin.open(SYCL / name).images
    assert sorted(image.entries) == ["_ZTS5Twice", "_ZTS6AddOne"]


@pytest.mark.parametrize("name", ["vadd.aotcpu", "libtwo.nordc.so"])
def test_each_descriptor_is_a_container(name):
    containers = offbin.open(SYCL / name).containers
    assert [[image.index for image in one.images] for one in containers] == [[0], [1]]


@pytest.mark.parametrize("name", ["vadd.exe", "vadd.pie", "libscale.lld.so", "libshift.relr.so"])
def test_linked_file_needs_no_section_headers(name):
    data = bytearray((SYCL / name).read_bytes())
    data[0x28:0x30], data[0x3C:0x40] = bytes(8), bytes(4)  # e_shoff; e_shnum and e_shstrndx
    assert digests(offbin.open(data).images) == EXPECTED[name]["images"]


def with_field_changed(record, offset, layout, value):
    """An executable that is not PIE, whose pointers therefore lie in place."""
    data = bytearray((SYCL / "features.perkernel").read_bytes())
    elf = ELFFile(io.BytesIO(data))
    (symbol,) = elf.get_section_by_name(".symtab").get_symbol_by_name(".sycl_offloading.descriptor")
    (start,) = elf.address_offsets(symbol["st_value"])
    if record == "image":
        (start,) = elf.address_offsets(*struct.unpack_from("<Q", data, start + 8))
    struct.pack_into(layout, data, start + offset, value)
    return data


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(("descriptor", 0, "<H", 9), id="descriptor version"),
        pytest.param(("descriptor", 2, "<H", 0), id="no images"),
        pytest.param(("descriptor", 2, "<H", 7), id="too few images"),
        pytest.param(("descriptor", 2, "<H", 9), id="too many images"),
        pytest.param(("descriptor", 8, "<Q", 1 << 40), id="image array"),
        pytest.param(("image", 0, "<H", 3), id="wrong image version"),
        pytest.param(("image", 0, "<H", 4), id="future image version"),
        pytest.param(("image", 96 + 2, "<B", 1), id="kind of the second image"),
        pytest.param(("image", 3, "<B", 9), id="format"),
        pytest.param(("image", 56, "<Q", 0), id="payload ends before it begins"),
        pytest.param(("image", 56, "<Q", 1 << 40), id="payload ends outside the file"),
    ],
)
def test_damaged_descriptor_is_an_error_and_not_fewer_images(change):
    with pytest.raises(offbin.OffbinError):
        offbin.open(with_field_changed(*change))
