"""The wrapper object, read by pyelftools at the offsets that the SYCL runtime uses."""

import io
import struct
from functools import partial
from pathlib import Path

import pytest
import zstandard
from elftools.elf.elffile import ELFFile

import offbin
from offbin.formats.elf.machines import x86_64
from offbin.formats.offload.entries import LONG_ENTRY
from offbin.formats.sycl import builder, wrapper
from support.samples import (
    EXPECTED,
    POSTLINK,
    REQUIREMENTS,
    SYCL,
    digests,
    image,
    words,
    wrapped,
)

TABLE = POSTLINK / "spv.table"
CODES = [(POSTLINK / f"f_{number}.spv").read_bytes() for number in range(6)]
HOSTS = ["x86_64", "aarch64"]
ABSOLUTE = (1, 257)  # R_X86_64_64, R_AARCH64_ABS64
WRITE, ALLOC, RETAIN = 1, 2, 0x200000


class Loaded:
    """An object's sections, each at an address of its own, with their pointers filled in."""

    def __init__(self, path):
        self.elf = ELFFile(io.BytesIO(path.read_bytes()))
        self.symbols = list(self.elf.get_section_by_name(".symtab").iter_symbols())
        self.sections = [bytearray(section.data()) for section in self.elf.iter_sections()]
        self.fixups = []
        for table in self.elf.iter_sections("SHT_RELA"):
            for entry in table.iter_relocations():
                symbol = self.symbols[entry["r_info_sym"]]
                if entry["r_info_type"] in ABSOLUTE:
                    value = self.address(symbol) + entry["r_addend"]
                    struct.pack_into(
                        "<Q", self.sections[table["sh_info"]], entry["r_offset"], value
                    )
                else:
                    self.fixups.append((table["sh_info"] << 32 | entry["r_offset"], symbol, entry))
        self.fixups.sort(key=lambda fixup: fixup[0])

    def address(self, symbol):
        return symbol["st_shndx"] << 32 | symbol["st_value"]

    def read(self, begin, end):
        return bytes(self.sections[begin >> 32][begin & 0xFFFFFFFF : end & 0xFFFFFFFF])

    def string(self, address):
        return self.read(address, -1).partition(b"\0")[0].decode()

    def records(self, layout, begin, end):
        return list(struct.iter_unpack(layout, self.read(begin, end)))

    def section(self, name, layout):
        return list(struct.iter_unpack(layout, self.sections[self.elf.get_section_index(name)]))

    @property
    def descriptors(self):
        return [self.address(s) for s in self.symbols if s.name == ".sycl_offloading.descriptor"]

    def images(self, layout="<HBB4x3Q16x6Q"):
        (descriptor,) = self.descriptors
        ((version, count, first, *host),) = self.records("<HH4x3Q", descriptor, descriptor + 32)
        assert (version, host) == (1, [0, 0])
        records = self.records(layout, first, first + count * struct.calcsize(layout))
        return [self._image(*record) for record in records]

    def _image(self, version, kind, form, target, compiling, linking, *ranges):
        return {
            "head": (version, kind, form),
            "strings": [self.string(address) for address in (target, compiling, linking)],
            "misalignment": ranges[0] % 16,
            "payload": self.read(*ranges[:2]),
            "entries": [
                (address, self.string(name), *rest)
                for address, name, *rest in self.records("<3Q2i", *ranges[2:4])
            ],
            "sets": [
                (self.string(name), [self._value(*one) for one in self.records("<2QI4xQ", *span)])
                for name, *span in self.records("<3Q", *ranges[4:])
            ],
        }

    def _value(self, name, address, kind, size):
        return self.string(name), kind, size, address and self.read(address, address + size)


@pytest.fixture
def load(tmp_path):
    def load(inputs=TABLE, sycl_abi=8, **options):
        offbin.wrap(inputs, tmp_path / "out.o", sycl_abi=sycl_abi, **options)
        return Loaded(tmp_path / "out.o")

    return load


@pytest.fixture(scope="module")
def vendors():
    return Loaded(POSTLINK / "wrapper.o").images()


@pytest.mark.parametrize("host", HOSTS)
def test_images_equal_the_vendor_wrappers(load, vendors, host):
    assert load(host=host).images() == vendors


def test_abi_9_has_version_3_and_no_manifest_fields(load, vendors):
    expected = [{**one, "head": (3, 4, 0)} for one in vendors]
    assert load(sycl_abi=9).images("<HBB4x9Q") == expected


@pytest.mark.parametrize(
    ("host", "machine"),
    [
        ("x86_64", "EM_X86_64"),
        ("x86_64-unknown-linux-gnu", "EM_X86_64"),
        ("aarch64", "EM_AARCH64"),
        ("arm64", "EM_AARCH64"),
    ],
)
def test_object_is_relocatable_and_for_the_host(load, host, machine):
    elf = load(host=host).elf
    assert (elf["e_type"], elf["e_machine"], elf.elfclass) == ("ET_REL", machine, 64)


@pytest.mark.parametrize(
    ("host", "types", "bias"), [("x86_64", [2, 4], -4), ("aarch64", [275, 277, 282], 0)]
)
@pytest.mark.parametrize(
    ("array", "callee"),
    [(".init_array.1", "__sycl_register_lib"), (".fini_array.1", "__sycl_unregister_lib")],
)
def test_every_descriptor_is_handed_to_the_runtime(load, host, types, bias, array, callee):
    loaded = load(SYCL / "vadd.aotcpu", host=host)
    passed = []
    for (function,) in loaded.section(array, "<Q"):
        fixups = [fixup[1:] for fixup in loaded.fixups if 0 <= fixup[0] - function < 16]
        assert [entry["r_info_type"] for _, entry in fixups] == types
        *arguments, (called, entry) = fixups
        assert (called.name, called["st_shndx"], entry["r_addend"]) == (callee, "SHN_UNDEF", bias)
        passed += {loaded.address(symbol) + entry["r_addend"] - bias for symbol, entry in arguments}
    assert len(passed) == 2
    assert sorted(passed) == loaded.descriptors


def test_object_defines_no_global_symbol(load):
    names = {s.name for s in load().symbols if s["st_info"]["bind"] != "STB_LOCAL"}
    assert names == {"__sycl_register_lib", "__sycl_unregister_lib"}


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("__CLANG_OFFLOAD_BUNDLE__sycl-spir64", ALLOC),
        (".tgtimg", WRITE | ALLOC | RETAIN),
        (".note.GNU-stack", 0),
    ],
)
def test_section_flags(load, name, flags):
    assert load().elf.get_section_by_name(name)["sh_flags"] == flags


def test_payload_index_lists_every_payload(load):
    loaded = load()
    index = loaded.section(".tgtimg", "<2Q")
    assert [loaded.read(start, start + size) for start, size in index] == CODES


def test_compressed_images_are_bare_frames_that_state_their_size(load):
    images = load([image(code=code) for code in CODES], compress=True).images()
    assert {one["head"] for one in images} == {(2, 4, 4)}
    assert [zstandard.decompress(one["payload"]) for one in images] == CODES


def test_payload_index_of_compressed_images_holds_plain_sizes(load):
    loaded = load([image(code=code) for code in CODES], compress=True)
    sizes = [size for _, size in loaded.section(".tgtimg", "<2Q")]
    assert sizes == list(map(len, CODES))


def test_compression_starts_at_512_bytes(load):
    images = load([image(code=bytes(511)), image(code=bytes(512))], compress=True).images()
    assert [one["head"][2] for one in images] == [0, 4]


def test_compression_can_be_undone(load):
    images = load(SYCL / "features.zstd", compress=False).images()
    assert [(one["head"][2], one["payload"]) for one in images] == [(0, code) for code in CODES]


@pytest.mark.parametrize("compress", [False, True])
def test_large_payload_survives(tmp_path, compress):
    code = bytes(range(251)) * 36_000
    (tmp_path / "big.bin").write_bytes(code)
    inputs = [image(), tmp_path / "big.bin", image()]
    fat = wrapped(tmp_path, inputs, target="spir64", compress=compress, level=1)
    assert digests(fat.images) == digests([image(), image(code=code), image()])


def test_target_and_options_reach_every_image(load):
    images = load(target="spir64_gen", compile_options="-g -O0", link_options="-é").images()
    assert [one["strings"] for one in images] == [["spir64_gen", "-g -O0", "-é"]] * 6


@pytest.mark.parametrize(("given", "expected"), [(None, "-g"), ("", ""), ("-O2", "-O2")])
def test_options_of_the_input_stay_unless_given(load, given, expected):
    (one,) = load([image(compile_options="-g")], compile_options=given).images()
    assert one["strings"][1] == expected


@pytest.mark.parametrize("compress", [False, True])
def test_same_input_gives_the_same_bytes_from_any_folder(tmp_path, monkeypatch, compress):
    offbin.wrap(SYCL / "vadd.exe", tmp_path / "a.o", sycl_abi=8, compress=compress)
    monkeypatch.chdir(SYCL)
    offbin.wrap("vadd.exe", tmp_path / "b.o", sycl_abi=8, compress=compress)
    assert (tmp_path / "a.o").read_bytes() == (tmp_path / "b.o").read_bytes()


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("abi", [8, 9])
def test_object_reads_back(tmp_path, host, abi):
    fat, expected = wrapped(tmp_path, TABLE, host=host, sycl_abi=abi), EXPECTED["features.zstd"]
    assert digests(fat.images) == expected["images"]
    assert [kernel.name for kernel in offbin.kernels(fat.images)] == expected["kernels"]


@pytest.mark.parametrize("abi", [8, 9])
def test_long_entries_go_with_either_image_version(abi, monkeypatch):
    class LongEntry:  # the new driver writes these, and offbin does not
        size, offsets = LONG_ENTRY.size, LONG_ENTRY.offsets
        build_table = partial(LONG_ENTRY.build_table, Version=1, Kind=8)

    monkeypatch.setattr(builder, "SHORT_ENTRY", LongEntry)
    names = ["a", "b", "c", "d"]  # 224 bytes, which would also be seven short entries
    record = builder.DeviceImage("spir64", b"code", 4, 0, "", "", b"", names, {})
    pieces = wrapper.build(builder.build([[record]], abi), x86_64.MACHINE)
    data = b"".join(pieces)
    assert data.count(struct.pack("<2Q", 0, 0x80001)) == 4
    assert list(offbin.open(data).images[0].entries) == names


def test_more_images_than_a_descriptor_can_count_are_spread(tmp_path):
    fat = wrapped(tmp_path, [image()] * 65_535 + [image("next"), image("last", code=b"end")])
    assert [len(container.images) for container in fat.containers] == [65_535, 2]
    assert (fat.images[-1].kernels, fat.images[-1].payload.read()) == (("last",), b"end")


def test_empty_set_is_kept_and_a_number_has_no_address(load):
    sets = {"empty": {}, REQUIREMENTS: {"reqd_sub_group_size": 16, "aspects": words(6)}}
    (one,) = load([image(sets=sets)]).images()
    assert one["sets"] == [
        ("empty", []),
        (REQUIREMENTS, [("reqd_sub_group_size", 1, 16, 0), ("aspects", 2, 12, words(32, 0, 6))]),
    ]


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ([], {}, "no images"),
        ([image(code=b"")], {}, "empty"),
        ([image(target="")], {}, "--target"),
        ([image(kind="hip")], {}, "hip"),
        ([image("a\0b")], {}, "NUL"),
        ([image()], {"host": "riscv64"}, "x86_64 or aarch64"),
        ([image()], {"host": "x86_64-pc-windows-msvc"}, "windows"),
        ([image()], {"compress": True, "level": 23}, "level"),
        (SYCL / "vadd.aotcpu", {"target": "spir64"}, "relabel"),
    ],
)
def test_impossible_request_is_refused(tmp_path, inputs, options, message):
    with pytest.raises(offbin.OffbinError, match=message):
        offbin.wrap(inputs, tmp_path / "out.o", **options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("text", ["a.spv\nb.spv\n", "Code|Properties\na.spv|a.prop\n"])
def test_list_or_bad_table_is_not_taken_for_an_image(tmp_path, text):
    (tmp_path / "list").write_text(text)
    with pytest.raises(offbin.FormatError):
        wrapped(tmp_path, tmp_path / "list", target="spir64", sycl_abi=8)


def test_abi_of_one_input_is_not_applied_to_the_aspects_of_another(tmp_path):
    with pytest.raises(offbin.UsageError, match="its aspects depend on it"):
        wrapped(tmp_path, [SYCL / "libfeatures.v3.so", POSTLINK / "spv.table"])


def test_damaged_compressed_image_is_not_passed_on(tmp_path):
    frame = offbin.open(SYCL / "features.zstd").images[0].payload.stored.read()
    with pytest.raises(offbin.FormatError, match="zstd"):
        wrapped(
            tmp_path, [offbin.Image(offbin.Payload(frame[:-9], "zstd"), "spir64", [])], sycl_abi=8
        )


def test_fat_object_is_not_wrapped(tmp_path):
    with pytest.raises(offbin.UsageError, match="before the device link"):
        wrapped(tmp_path, SYCL / "features.o", sycl_abi=8)


def test_byte_array_shorter_than_its_bit_count_is_not_written(tmp_path):
    with pytest.raises(offbin.OffbinError):
        offbin.wrap([image(sets={"a": {"b": offbin.ByteArray(b"x", 64)}})], tmp_path / "out.o")


def test_the_name_of_a_virtual_set_ends_where_the_runtime_stops_reading(tmp_path):
    sets = {"SYCL/virtual functions": {"virtual-functions-set": b"_ZTS3one"}, "A/b": {"c": b"x"}}
    name = wrapped(tmp_path, [image("f", sets=sets)]).name
    offbin.edit(
        name, tmp_path / "out", properties={"virtual functions/virtual-functions-set": "_ZTS3two"}
    )
    assert b"_ZTS3one\0" in Path(name).read_bytes()
    assert b"_ZTS3two\0" in (tmp_path / "out").read_bytes()
