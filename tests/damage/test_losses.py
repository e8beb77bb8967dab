"""Damage that leaves a file readable, but hides images. Each must give an error or a warning."""

import struct
import zipfile

import pytest

import offbin
from offbin.formats.base.region import Region
from offbin.formats.elf import structs as elf
from offbin.formats.elf.file import ElfFile
from offbin.formats.hosts import coff
from support import FIXTURES
from support.samples import wheel


def fixture(name):
    return (FIXTURES / name).read_bytes()


def changed(data, offset, layout, value):
    new = struct.pack(layout, value)
    return data[:offset] + new + data[offset + len(new) :]


def field_of(data, section, field):
    file = ElfFile(Region(data))
    row = [one.name for one in file.sections].index(section)
    return file.header.e_shoff + row * elf.SHDR.size + elf.SHDR.offsets[field]


def coff_field_of(data, prefix, field):
    start = coff.pe_header_offset(Region(data)) or 0
    table = coff.FILE_HEADER.size + coff.FILE_HEADER.parse(Region(data), start).SizeOfOptionalHeader
    row = next(
        n for n, one in enumerate(coff.sections(Region(data))) if one.name.startswith(prefix)
    )
    return start + table + row * coff.SECTION_HEADER.size + coff.SECTION_HEADER.offsets[field]


def complaint(data):
    try:
        return "; ".join(container.unopened for container in offbin.open(data).unopened)
    except offbin.OffbinError as error:
        return str(error)


@pytest.mark.parametrize(
    ("name", "section"),
    [
        ("llvm/hip22.o", b".hip_fatbin"),
        ("llvm/hip19_ccob2.o", b".hip_fatbin"),
        ("llvm/hip22_coff.obj", b".hip_fatbin"),
        ("llvm/hip22_pe.dll", b".hip_fat"),
        ("llvm/omp22_gpu.o", b".llvm.offloading"),
        ("llvm/hip22_rdc.o", b"__CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa--gfx906"),
    ],
)
def test_device_code_under_a_damaged_section_name(name, section):
    data = fixture(name).replace(section, section[:2] + b"?" + section[3:])
    assert "it holds" in complaint(data)


@pytest.mark.parametrize("field", ["sh_type", "sh_size"])
def test_section_that_lost_its_type_or_size(field):
    data = fixture("llvm/hip22.o")
    assert "holds device code" in complaint(
        changed(data, field_of(data, ".hip_fatbin", field), "<I", 0)
    )


def test_shifted_name_table():
    data = fixture("llvm/hip22_rdc.o")
    at = field_of(data, ".strtab", "sh_offset")
    assert complaint(changed(data, at, "<B", data[at] + 1))


@pytest.mark.parametrize("name", ["llvm/omp14_x86.so", "sycl/features.perkernel"])
@pytest.mark.parametrize("distance", [-8, -1, 8])
def test_name_table_shifted_onto_other_names(name, distance):
    data = fixture(name)
    at = field_of(data, ".shstrtab", "sh_offset")
    assert complaint(changed(data, at, "<Q", struct.unpack_from("<Q", data, at)[0] + distance))


def test_names_taken_from_another_table():
    data = changed(fixture("llvm/omp14_x86.so"), elf.EHDR.offsets["e_shstrndx"], "<H", 5)
    assert "section names are damaged" in complaint(data)


@pytest.mark.parametrize(
    "name", ["cuda/two_tus.so", "llvm/hip22_three_tus.so", "llvm/omp22_ld_r.o"]
)
def test_section_that_ends_between_two_containers(name):
    first, data = offbin.open(FIXTURES / name).containers[0], fixture(name)
    at = field_of(data, first.origin.section, "sh_size")
    assert "past its stated size" in complaint(changed(data, at, "<Q", len(first.stored)))


@pytest.mark.parametrize("name", ["hip22_coff.obj", "omp22_coff.obj", "hip22_pe.dll"])
def test_coff_section_that_lost_its_size(name):
    data = fixture(f"llvm/{name}")
    section = offbin.open(data).containers[0].origin.section
    at = coff_field_of(data, section[:8], "SizeOfRawData")
    assert "past its stated size" in complaint(changed(data, at, "<I", 0))


@pytest.mark.parametrize("name", ["llvm/hip22_rdc.o", "sycl/shift.2targets.o"])
def test_bundle_entry_marked_as_loaded(name):
    data = fixture(name)
    at = field_of(data, offbin.open(data).images[0].origin.section, "sh_flags")
    assert "marked as loaded" in complaint(changed(data, at, "<B", elf.SHF_ALLOC))


def test_coff_bundle_entry_marked_as_loaded():
    data = fixture("llvm/hip22_rdc_coff.obj")
    at = coff_field_of(data, offbin.open(data).images[0].origin.section, "Characteristics")
    assert "marked as loaded" in complaint(changed(data, at, "<I", 0))


def test_too_few_elf_sections():
    data, at = fixture("sycl/scale.o"), elf.EHDR.offsets["e_shnum"]
    assert "their table has more" in complaint(changed(data, at, "<B", data[at] - 2))


def test_too_few_coff_sections():
    data = changed(fixture("llvm/hip22_rdc_coff.obj"), 2, "<H", 9)
    assert "their table has more" in complaint(data)


def test_shifted_coff_string_table():
    assert "COFF" in complaint(changed(fixture("llvm/hip22_rdc_coff.obj"), 12, "<B", 10))


def test_shifted_pe_section_table():
    assert "optional header" in complaint(changed(fixture("llvm/hip22_pe.dll"), 0x8C, "<B", 2))


def test_pe_section_without_a_virtual_size():
    data = fixture("llvm/hip22_pe.dll")
    found = offbin.open(changed(data, data.index(b".hip_fat") + 8, "<I", 0))
    assert len(found.images) == len(offbin.open(data).images)


def test_library_that_claims_to_be_an_object():
    assert "dynamic segment" in complaint(changed(fixture("llvm/omp14_x86.so"), 16, "<H", 1))


def test_segment_that_disagrees_with_its_sections():
    assert "its segment" in complaint(changed(fixture("sycl/vadd.newdriver"), 0x129, "<B", 0))


def test_library_without_a_section_table():
    data = changed(fixture("cuda/two_tus.so"), elf.EHDR.offsets["e_shoff"], "<Q", 0)
    assert "no table of them" in complaint(data)
    assert "registers device code" in complaint(changed(data, elf.EHDR.offsets["e_shnum"], "<H", 0))


@pytest.mark.parametrize(
    ("name", "machine"), [("cuda/axpy_sm80.cubin", 62), ("sycl/libscale.so", elf.EM_CUDA)]
)
def test_machine_that_turns_image_into_host_or_back(name, machine):
    assert "OS ABI" in complaint(changed(fixture(name), 18, "<H", machine))


@pytest.mark.parametrize(
    "name", ["sycl/libscale.so", "cuda/axpy.o", "llvm/hip22_rdc.o", "llvm/omp14_x86.so"]
)
@pytest.mark.parametrize(
    ("field", "value"),
    [("e_machine", elf.EM_AMDGPU), ("e_machine", elf.EM_INTELGT), ("e_type", 0xFF04)],
)
def test_host_whose_header_names_a_gpu(name, field, value):
    assert "ELF header" in complaint(changed(fixture(name), elf.EHDR.offsets[field], "<H", value))


def test_openmp_image_whose_descriptor_is_damaged():
    assert "OpenMP" in complaint(changed(fixture("llvm/omp14_x86.so"), 0x702, "<B", 0x1B))


@pytest.mark.parametrize("name", ["hip22_bundle.ll", "hip22_bundle.s"])
@pytest.mark.parametrize("find", [bytes.index, bytes.rindex])
def test_text_bundle_with_a_damaged_start_marker(name, find):
    data = fixture(f"llvm/{name}")
    assert "start is damaged" in complaint(changed(data, find(data, b"START__"), "<B", 65))


def test_text_bundle_cut_in_a_start_marker():
    data = fixture("llvm/hip22_bundle.ll")
    assert "truncated" in complaint(data[: data.rindex(b"START__")])


def test_offload_binary_whose_size_takes_in_the_next():
    data = fixture("llvm/packaged22.bin")
    assert "the next binary" in complaint(changed(data, 8, "<Q", len(data)))


def test_syclbin_is_not_taken_for_one_image():
    data = fixture("sycl/freefn.input.syclbin")
    assert complaint(data.replace(b"IBYS", b"IBYZ"))
    assert len(offbin.open(changed(data, 0x20, "<H", 0)).images) == len(offbin.open(data).images)


@pytest.fixture
def zipped(tmp_path):
    library = fixture("sycl/libscale.so")
    return wheel(tmp_path / "a.whl", {"a.so": library, "b.so": library}).read_bytes()


def test_zip_directory_that_loses_members(zipped):
    comment_length = zipped.index(b"PK\1\2") + 32
    assert "1 of 2 members" in complaint(changed(zipped, comment_length, "<H", 500))


def test_zip_member_that_loses_its_content(zipped):
    assert complaint(changed(zipped, zipped.index(b"PK\1\2") + 20, "<I", 0))


def test_library_in_a_zip_file_with_a_damaged_start(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.whl", "w") as packed:
        packed.writestr("a.so", fixture("sycl/libscale.so"))
    assert "CRC" in complaint((tmp_path / "a.whl").read_bytes().replace(b"\x7fELF", b"\x7fELG"))
