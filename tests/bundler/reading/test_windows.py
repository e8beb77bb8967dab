"""SYCL in COFF and PE files, Microsoft's libraries, and the files of other machines."""

import io
import pickle
import re
import zipfile

import pytest

import offbin
from offbin.formats.base.region import Region
from offbin.formats.elf import structs as elf
from offbin.formats.hosts import archive as ar
from offbin.formats.hosts import coff
from support import FIXTURES
from support.command import refusal, run
from support.samples import POSTLINK, SYCL, archive, digests, wheel

WINDOWS = FIXTURES / "windows"
DLL = WINDOWS / "features.dll"
FATBIN = (FIXTURES / "cuda/plain.fatbin").read_bytes()
OTHER_HOSTS = {
    "ELF32": b"\x7fELF\1\1\1".ljust(64, b"\0"),
    "big-endian ELF": b"\x7fELF\2\2\1".ljust(64, b"\0"),
    "Mach-O": b"\xcf\xfa\xed\xfe".ljust(64, b"\0"),
    "x86 COFF": coff.FILE_HEADER.build(Machine=0x14C, NumberOfSections=256) + b".drectve",
    "/GL": b"\0\0\xff\xff\1\0\x64\x86\0\0\0\0" + bytes.fromhex("38feb30ca5d9ab4dac9bd6b6222653c2"),
}


def described(source):
    return [
        (i.target, i.payload.read(), i.kernels, {n: dict(s) for n, s in i.properties.items()})
        for i in offbin.open(source).images
    ]


@pytest.mark.parametrize("name", ["wrapper.obj", "features.dll"])
def test_descriptor_gives_what_it_does_in_elf(name):
    assert described(WINDOWS / name) == described(POSTLINK / "wrapper.o")
    assert offbin.verify(offbin.open(WINDOWS / name)).ok


def test_compressed_images_are_named_so():
    assert {image.payload.compression for image in offbin.open(DLL).images} == {"zstd"}


def test_dll_survives_a_pickle():
    fat = pickle.loads(pickle.dumps(offbin.open(DLL)))
    assert fat.root.host.needed_libraries() == ["sycl8.dll"]
    assert fat.images[0].kernels == ("_ZTS4Fp64",)


def test_payload_index_shows_a_lost_descriptor():
    data = DLL.read_bytes()
    start = b"\1\0\6\0\0\0\0\0"  # version 1, six images
    assert data.count(start) == 1
    with pytest.raises(offbin.FormatError, match=r"\.tgtimg entry 0"):
        offbin.open(data.replace(start, b"\2" + start[1:]))


def test_missing_device_link_is_diagnosed():
    status, out, _ = run("verify", WINDOWS / "unlinked.exe")
    assert status == 1
    assert "the host code has Fp64, but no device link gave it an image" in out


def test_runtime_of_the_other_abi_is_a_fault():
    fat = offbin.open(DLL.read_bytes().replace(b"sycl8.dll", b"sycl9.dll"))
    (fault,) = offbin.verify(fat).faults
    assert fault.kind == "abi"
    assert "needs sycl9.dll" in fault.message


def test_editing_is_refused(tmp_path):
    assert "only ELF files can be edited" in refusal("decompress", DLL, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "member"),
    [("sycl8.lib", "sycl8.dll"), ("arm64ec.lib", "a_library_with_a_long_name.dll")],
)
def test_import_library_is_sound_and_empty(name, member):
    data = (WINDOWS / name).read_bytes()
    assert {one.name for one in ar.parse(Region(data))} == {member}
    assert offbin.open(data).containers == ()


def test_import_library_cut_between_members_is_refused():
    data = (WINDOWS / "sycl8.lib").read_bytes()
    third = [one.data.start for one in ar.parse(Region(data))][2]
    with pytest.raises(offbin.FormatError, match="truncated"):
        offbin.open(data[: third - ar.HEADER.size])


@pytest.mark.parametrize("kind", OTHER_HOSTS)
def test_other_machines_files_are_no_damage(kind, tmp_path):
    data = OTHER_HOSTS[kind]
    members = {"other.so": data, "other.lib": archive({"a.obj/": data}), "k.fatbin": FATBIN}
    fat = offbin.open(wheel(tmp_path / "a.whl", members))
    assert not fat.unopened
    assert len(fat.images) == len(offbin.open(FATBIN).images)


@pytest.mark.parametrize("kind", OTHER_HOSTS)
def test_their_device_code_is_named_as_unread(kind):
    (mark,) = offbin.open(OTHER_HOSTS[kind] + b"__cudaRegisterFatBinary\0").unopened
    assert mark.state.value == "unsupported"
    assert "it names __cudaRegisterFatBinary" in mark.unopened


def collected(place, tmp_path, data):
    """Open a folder or a wheel that has these bytes as one file."""
    if place == "wheel":
        return offbin.open(wheel(tmp_path / "a.whl", {"program": data}))
    (tmp_path / "program").write_bytes(data)
    return offbin.open(tmp_path)


@pytest.mark.parametrize("place", ["folder", "wheel"])
@pytest.mark.parametrize("kind", OTHER_HOSTS)
def test_their_device_code_is_not_passed_over(kind, place, tmp_path):
    start = OTHER_HOSTS[kind]
    assert collected(place, tmp_path, start + b"__cudaRegisterFatBinary\0" + FATBIN).unopened
    images = collected(place, tmp_path, start + FATBIN).images
    assert digests(images) == digests(offbin.open(FATBIN).images)


def test_a_compiler_only_names_the_functions_that_register(tmp_path):
    names = b"__cudaRegisterFatBinary\0llvm.global_ctors\0"
    assert collected("folder", tmp_path, OTHER_HOSTS["Mach-O"] + names).containers == ()


@pytest.mark.parametrize("place", ["folder", "wheel"])
@pytest.mark.parametrize("program", [b"#!/usr/bin/env python3\n", DLL.read_bytes()], ids=len)
@pytest.mark.parametrize(("member", "marks"), [(FATBIN, 1), (b"print()", 0)], ids=["code", "text"])
def test_device_code_in_a_zip_behind_a_program_is_named(program, member, marks, place, tmp_path):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("member", member)
    unopened = collected(place, tmp_path, program + packed.getvalue()).unopened
    assert ["zip file behind" in mark.unopened for mark in unopened] == [True] * marks


def without_segments(path, *fields):
    data = path.read_bytes()
    header = elf.EHDR.parse(Region(data))._replace(**dict.fromkeys(fields, 0))
    return elf.EHDR.pack(*header) + data[elf.EHDR.size :]


def test_linked_elf_file_needs_no_segments():
    path = FIXTURES / "cuda/two_tus.so"
    assert described(without_segments(path, "e_phnum", "e_phoff")) == described(path)


@pytest.mark.parametrize("fields", [("e_phnum",), ("e_phoff",), ("e_phnum", "e_phoff")])
def test_descriptors_are_not_lost_with_the_segments(fields):
    with pytest.raises(offbin.FormatError):
        offbin.open(without_segments(SYCL / "libscale.so", *fields))


def test_a_section_name_ends_at_its_first_nul():
    sound = (FIXTURES / "llvm/hip22_coff.obj").read_bytes()
    stray, count = re.subn(rb"(?<=/\d\0)\0{5}|(?<=/\d\d\0)\0{4}", lambda m: b"C" * len(m[0]), sound)
    assert count
    assert digests(offbin.open(stray).images) == digests(offbin.open(sound).images) != []
