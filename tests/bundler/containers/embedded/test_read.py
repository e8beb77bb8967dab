"""Device code among a host file's ordinary data."""

import struct

import llvmlite.binding as llvm
import pytest
import zstandard

import offbin
from offbin.bundler.containers.embedded import search
from offbin.formats.base.region import Region
from offbin.formats.elf import structs as elf
from offbin.formats.elf.machines import machine_named
from offbin.formats.elf.writer import LocalSymbol, ObjectWriter
from support import FIXTURES
from support.samples import digests, words


def fixture(name):
    return (FIXTURES / name).read_bytes()


def host(*pieces):
    writer = ObjectWriter(machine_named("x86_64"))
    writer.add_data(".rodata", 0, list(pieces))
    return offbin.open(b"".join(p if isinstance(p, bytes) else p.read() for p in writer.build()))


def payloads(fat):
    assert not fat.unopened
    return [image.payload.read() for image in fat.images]


CUBIN, PTX = fixture("cuda/axpy_sm80.cubin"), fixture("cuda/axpy_sm80.ptx")
FATBIN, SPIRV = fixture("cuda/plain.fatbin"), fixture("sycl/postlink/f_4.spv")
BUNDLE = fixture("llvm/hip14_cov3.hipfb")
HSACO = offbin.open(BUNDLE).images[0].payload.read()
HEADER = b".version 8.0\n.target sm_80\n.address_size 64\n"
BARE = {"cubin": CUBIN, "ptx": PTX, "spirv": SPIRV, "hsaco": HSACO}


def test_each_form_is_listed_after_the_registered_code():
    fat = offbin.open(FIXTURES / "embedded/data.so")
    assert [image.index for image in fat.images] == list(range(len(fat.images)))
    assert digests(fat.images[:3]) == digests(offbin.open(FIXTURES / "cuda/axpy.o").images)
    assert [(i.kind, i.target, i.code) for i in fat.images if i.loaded_by_host] == [
        ("cuda", "sm_75", "elf"),
        ("cuda", "sm_90", "elf"),
        ("cuda", "sm_90", "ptx"),
        ("cuda", "sm_70", "elf"),
        ("cuda", "sm_80", "ptx"),
        ("opencl", "spir64", "spirv"),
        ("hip", "gfx906", "elf"),
        ("hip", "gfx900", "elf"),
        ("hip", "gfx1100", "elf"),
        ("hip", "gfx906", "elf"),
        ("cuda", "sm_80", "elf"),
        ("cuda", "sm_100", "elf"),
    ]
    assert offbin.verify(fat).ok


@pytest.mark.parametrize("name", BARE)
@pytest.mark.parametrize("after", [b"", b"\0", b"P8\xb9\xf9", b"text {} next", bytes(range(256))])
@pytest.mark.parametrize("before", [b"", b"abc\0", b"text\xf9"])
def test_an_image_has_its_exact_bytes_whatever_touches_it(name, before, after):
    fat = host(before, BARE[name], after)
    assert payloads(fat) == [BARE[name]]
    assert fat.images[0].origin[2:] == (".rodata", len(before))


@pytest.mark.parametrize("name", BARE)
def test_images_in_a_row_stay_apart(name):
    code = BARE[name].partition(b".version")[1] + BARE[name].partition(b".version")[2]
    code = code if name == "ptx" else BARE[name]
    assert payloads(host(code, code, code)) == [code] * 3


@pytest.mark.parametrize("name", BARE)
def test_a_zstd_frame_of_code_is_an_image(name):
    frame = zstandard.compress(BARE[name])
    fat = host(zstandard.compress(b"other data" * 50), b"\0", frame, frame)
    assert payloads(fat) == [BARE[name]] * 2
    assert fat.images[0].payload.stored_size == len(frame)


@pytest.mark.parametrize(
    "name",
    [
        "cuda/plain.fatbin",
        "cuda/zstd.fatbin",
        "llvm/hip22_targetids.hipfb",
        "llvm/hip18_ccob1.hipfb",
        "llvm/hip22_ccob3.hipfb",
        "llvm/synthetic_ccob2_zlib.hipfb",
    ],
)
def test_the_images_of_a_container_are_counted_once(name):
    fat, own = host(b"abc", fixture(name), b"def"), offbin.open(FIXTURES / name)
    assert payloads(fat) == payloads(own)
    assert [i.kernels for i in fat.images] == [i.kernels for i in own.images]
    assert [i.origin.offset - 3 for i in fat.images] == [i.origin.offset or 0 for i in own.images]


@pytest.mark.parametrize("code", [CUBIN, PTX, BUNDLE], ids=["cubin", "ptx", "bundle"])
def test_a_magic_across_two_windows_is_found(code):
    for gap in range(2**16 - 200, 2**16 + 2):
        assert len(host(bytes(gap), code).images) == len(offbin.open(code).images)


def test_magic_numbers_among_constants_are_nothing():
    constants = [magic.value + bytes(pad) for magic in search.Magic for pad in (0, 1, 4, 100)]
    blank_header = elf.EHDR.build(ei_mag=elf.MAGIC, ei_class=2, ei_data=1, e_machine=elf.EM_CUDA)
    assert not host(*constants, FATBIN[:8] + bytes(100), blank_header, b"CCOB").containers


def test_zstd_magic_before_an_impossible_window_is_nothing():
    assert not host(search.Magic.ZSTD.value + b"\0\xb8" + bytes(100)).containers


@pytest.mark.parametrize(
    "text",
    [
        b".version %s\n.target %s\n.entry %s { ret; }",
        HEADER,
        HEADER + b".extern .func f();",
        HEADER + b".entry %s() { ret; }",
        HEADER + b".entry {}() { ret; }",
        HEADER + b".entry k() { mov.u32 %%r1, 1; }",
        HEADER + b".entry k() { mov.u32 %r1, %d; }",
        HEADER + b".entry k() { mov.u32 %r1, {}; }",
        HEADER + b".entry k() { mov.u32 %r1, $0; }",
        HEADER + b".entry k() { ret; }\n.entry other() {",
    ],
)
def test_templates_and_fragments_of_ptx_are_nothing(text):
    assert not host(text, b"\0").containers


@pytest.mark.parametrize(
    "text",
    [
        b".version 2.2.target sm_20.entry k{exit;}",
        b"/* a\nb */\n"
        + HEADER
        + b'.entry k() { // printf("%d") }\n ret; }\n.file 1 "\xc3\xa9{"\n',
        HEADER + b".entry k() { .reg .f64 %s, %d; mov.f64 %d, %s; }",
        HEADER + b".global .b8 t[2] = {1, 2};\n.func f() { ret; }\n.global .b8 last;\n",
    ],
)
def test_unusual_ptx_is_code(text):
    assert payloads(host(b"\0", text, b"\0")) == [text]


@pytest.mark.parametrize(
    ("sh_type", "stored"), [(0x70000000, 16), (0x7000000A, 0)], ids=["info", "shared"]
)
def test_a_cubin_may_have_sections_after_its_tables(sh_type, stored):
    header = elf.EHDR.parse(Region(CUBIN))
    last = header.e_shoff + (header.e_shnum - 1) * elf.SHDR.size
    row = elf.SHDR.build(sh_type=sh_type, sh_offset=len(CUBIN), sh_size=16)
    cubin = CUBIN[:last] + row + CUBIN[last + len(row) :] + bytes(stored)
    assert payloads(host(cubin, bytes(64))) == [cubin]


@pytest.mark.parametrize(("flags", "target"), [(0x3C0D3C, "sm_60"), (0x5A0D5A, "sm_90a")])
def test_an_old_cubin_has_a_suffix_only_from_sm_90_on(flags, target):
    cubin, at = fixture("cuda/abi7_sm70.cubin"), elf.EHDR.offsets["e_flags"]
    assert host(cubin[:at], words(flags), cubin[at + 4 :]).images[0].target == target


def test_a_shader_is_no_offload_code():
    shader = SPIRV.replace(words(3 << 16 | 14, 2, 2), words(3 << 16 | 14, 0, 1))
    assert host(shader).images
    assert not host(shader.replace(words(2 << 16 | 17, 6), words(2 << 16 | 17, 1))).containers


@pytest.mark.parametrize(
    "code",
    [
        FATBIN[:500],
        FATBIN[:4] + b"\2" + FATBIN[5:],
        FATBIN[:20] + struct.pack("<I", 1) + FATBIN[24:],
        CUBIN[:-8],
        CUBIN[:4] + b"\1" + CUBIN[5:],
        CUBIN[:18] + b"\x3e" + CUBIN[19:],
        SPIRV[:-8],
        BUNDLE[:200],
        zstandard.compress(CUBIN * 40)[:-8],
        zstandard.compress(FATBIN),
    ],
    ids=range(10),
)
def test_unreadable_code_is_marked_and_hides_no_neighbour(code):
    fat = host(HSACO, code)
    assert [image.payload.read() for image in fat.images] == [HSACO]
    assert fat.unopened[0].origin.offset == len(HSACO)


def test_many_unreadable_pieces_are_one_mark_up_to_a_limit():
    header = CUBIN[:40] + struct.pack("<Q", 1 << 40) + CUBIN[48:64]
    (mark,) = host(header * 10).unopened
    assert "9 more" in mark.unopened
    with pytest.raises(offbin.UnsupportedError, match="more than 256 pieces"):
        host(header * 1000)


@pytest.mark.parametrize("name", ["hip22_coff.obj", "hip22_pe.dll"])
def test_windows_files_are_searched(name):
    data = fixture(f"llvm/{name}")
    unregistered = data.replace(b".hip_fat", b".rdata$a").replace(b".hipFatB", b".rdata$b")
    images = offbin.open(unregistered).images
    assert digests(images) == digests(offbin.open(data).images)
    assert all(image.loaded_by_host for image in images)


def test_a_file_without_sections_is_searched():
    data = bytearray(fixture("embedded/data.so").replace(b"__cudaRegister", b"__someFunction"))
    expected = sorted(digests(offbin.open(data).images))
    for field, size in (("e_shoff", 8), ("e_shnum", 2)):
        data[elf.EHDR.offsets[field] : elf.EHDR.offsets[field] + size] = bytes(size)
    assert sorted(digests(offbin.open(data).images)) == expected


@pytest.mark.parametrize("folder", ["cuda", "llvm", "sycl"])
def test_registered_code_is_not_found_again(folder):
    assert not any(image.loaded_by_host for image in offbin.open(FIXTURES / folder).images)


@pytest.mark.parametrize("after", [b"", b"\1\0\0\0" * 9, b"\xff" * 64])
def test_bitcode_with_kernels_is_found(after):
    bundled = offbin.open(FIXTURES / "llvm/hip22_bundle.bc").images[0]
    code = bundled.payload.read()
    (image,) = host(b"before", code, after).images
    assert (image.target, image.kernels) == (bundled.target, bundled.kernels)
    assert image.loaded_by_host
    assert image.payload.read().rstrip(b"\0") == code.rstrip(b"\0")


def test_bitcode_without_kernels_is_not_listed():
    assert payloads(host(b"before", fixture("llvm/omp22_host.bc")[:8], bytes(64))) == []
    module = llvm.parse_assembly('target triple = "amdgcn-amd-amdhsa"\n@n = global i32 0')
    assert payloads(host(b"before", module.as_bitcode())) == []


def test_text_is_searched_in_a_file_that_loads_images():
    writer = ObjectWriter(machine_named("x86_64"))
    writer.add_data(".text", elf.SHF_EXECINSTR, [b"\xc3", FATBIN])
    writer.symbols.append(LocalSymbol("cuModuleLoadData", elf.STT_FUNC, ".text", 0, 1))
    fat = offbin.open(b"".join(p if isinstance(p, bytes) else p.read() for p in writer.build()))
    assert payloads(fat) == payloads(offbin.open(FATBIN))


@pytest.mark.parametrize(
    ("names", "count"),
    [(["clang12ModuleLoaderD0"], 0), (["markLibraryLoaded", "cuLibraryLoad"], 1)],
)
def test_a_longer_word_is_no_loader_of_images(names, count):
    writer = ObjectWriter(machine_named("x86_64"))
    writer.add_data(".text", elf.SHF_EXECINSTR, [b"\xc3", FATBIN])
    writer.symbols += [LocalSymbol(name, elf.STT_FUNC, ".text", 0, 1) for name in names]
    fat = offbin.open(b"".join(p if isinstance(p, bytes) else p.read() for p in writer.build()))
    assert len(fat.containers) == count
