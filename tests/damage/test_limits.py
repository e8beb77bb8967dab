"""Small files that ask for much work. Each is refused before the work is done."""

import io
import mmap
import struct
import zipfile

import pytest
import zstandard

import offbin
from offbin.bundler.model import payload
from offbin.bundler.reading import scan
from offbin.cli.dropin import options
from offbin.formats.base import limits
from offbin.formats.base.memory import Mapping, Memory
from offbin.formats.base.region import Region
from offbin.formats.code import ptx
from offbin.formats.elf import structs as elf
from offbin.formats.elf.symbols import SymbolTable
from offbin.formats.hosts import archive
from offbin.formats.llvm import definitions
from offbin.formats.offload import bundle, compressed
from offbin.formats.sycl import structs as sycl
from support.command import refusal
from support.samples import image

MANY, LONG = 4000, 1 << 18


def overlapping():
    return pytest.raises(offbin.UnsupportedError, match="overlap")


def zeros(size):
    """A frame that states `size`. It is never read far enough to show that it is short."""
    return zstandard.FRAME_HEADER + b"\xc0\x58" + struct.pack("<Q", size) + b"\3\0\x10\0"


def elf_file(content, *sections):
    """Section 1 is `content`, as the table of names."""
    rows = [{}, {"sh_type": elf.SHT_STRTAB, "sh_offset": 64, "sh_size": len(content)}, *sections]
    header = elf.EHDR.build(
        ei_mag=elf.MAGIC,
        ei_class=2,
        ei_data=1,
        e_type=1,
        e_machine=62,
        e_shoff=64 + len(content),
        e_shentsize=64,
        e_shnum=len(rows),
        e_shstrndx=1,
    )
    return header + content + b"".join(elf.SHDR.build(**row) for row in rows)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as packed:
        for name, data in members.items():
            packed.writestr(name, data)
    return file.getvalue()


NAMES = b"\0" + b"n" * (LONG - 2) + b"\0"


@pytest.mark.parametrize("row", [{"sh_name": 1}, {"sh_type": 1, "sh_size": LONG}])
def test_sections_that_share_a_name_or_their_content(row):
    with overlapping():
        offbin.open(elf_file(NAMES, *[row] * MANY))


@pytest.mark.parametrize(
    "read", [lambda data: list(SymbolTable(data).defined()), definitions.defined]
)
def test_symbols_that_share_a_name(read):
    symbols = elf.SYM.build_table(MANY, st_name=1, st_info=0x12, st_shndx=1)
    table = {"sh_type": elf.SHT_SYMTAB, "sh_offset": 64 + LONG, "sh_size": len(symbols)}
    with overlapping():
        read(Region(elf_file(NAMES + symbols, {**table, "sh_link": 1})))


@pytest.mark.parametrize(
    "read", [lambda m: m.string(9, "name"), lambda m: m.table(sycl.PROPERTY, 8, 8 + LONG)]
)
def test_records_that_share_a_string_or_a_table(read):
    memory = Memory([Mapping(8, Region(NAMES))], dict)
    with overlapping():
        list(map(read, [memory] * MANY))


def test_archive_members_that_share_a_name():
    table = f"{'//':48}{LONG:<10}`\n".encode() + b"n" * (LONG - 1) + b"\n"
    with overlapping():
        offbin.open(archive.MAGIC + table + f"{'/0':48}{0:<10}`\n".encode() * MANY)


def test_bundle_entries_that_share_their_code():
    name = b"hip-amdgcn-amd-amdhsa--gfx90a"
    start = bundle.HEADER.size + MANY * (bundle.ENTRY.size + len(name))
    entries = (bundle.ENTRY.pack(start, LONG, len(name)) + name) * MANY
    with overlapping():
        offbin.open(bundle.HEADER.pack(bundle.MAGIC, MANY) + entries + NAMES)


def test_hcf_images_that_share_their_code():
    node = f"{{.a\n{{.__binary\nstart=0\nsize={4 * LONG}\n}}.__binary\n}}.a\n".encode()
    with overlapping():
        offbin.open(b"object-id=1\n" + node * 200 + b"__acpp_hcf_binary_appendix" + NAMES * 4)


def test_ptx_kernels_without_an_end_do_not_overlap():
    code = b"".join(b".entry k%d\n" % number for number in range(MANY))
    assert sum(map(len, ptx.bodies(Region(code)).values())) == len(code)


def test_compressed_zeros():
    with pytest.raises(offbin.UnsupportedError, match="unpack to more than"):
        offbin.open(zeros(1 << 33))


def test_compressed_bundle_of_zeros():
    frame = zeros(1 << 33)
    with pytest.raises(offbin.UnsupportedError, match="unpack to more than"):
        offbin.open(compressed.build_header(3, len(frame), 1 << 33, bytes(8)) + frame)


def test_compressed_images_count_together(tmp_path, monkeypatch):
    offbin.wrap([image("k", code=bytes(8 << 20))] * 4, tmp_path / "a.o", compress=True)
    monkeypatch.setattr(limits, "PACKING_FLOOR", 16 << 20)
    with pytest.raises(offbin.UnsupportedError, match="unpack to more than"):
        offbin.open(tmp_path / "a.o")


def test_zip_files_within_zip_files_count_together(monkeypatch):
    inner = zipped({"a.so": bytes(8 << 20)})
    monkeypatch.setattr(limits, "PACKING_FLOOR", 1 << 20)
    assert not offbin.open(inner).unopened
    assert "unpack to more" in offbin.open(zipped({"a.zip": inner})).unopened[0].unopened


def test_zip_members_that_overlap():
    data = zipped({"a.so": NAMES}, zipfile.ZIP_STORED)
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    last = struct.pack("<4s4x2H2IH", b"PK\5\6", 3, 3, 3 * (end - start), start, 0)
    with pytest.raises(offbin.FormatError, match="overlap"):
        offbin.open(data[:start] + data[start:end] * 3 + last)


def test_zip_methods_that_unpack_without_a_bound():
    (mark,) = offbin.open(zipped({"a.so": NAMES}, zipfile.ZIP_BZIP2)).unopened
    assert "neither stored nor deflate" in mark.unopened


def test_large_image_is_unpacked_to_a_file(monkeypatch):
    monkeypatch.setattr(payload, "_WHOLE", 1 << 20)
    region = offbin.Payload(zstandard.compress(NAMES * 8), "zstd").region()
    assert isinstance(region.buffer, mmap.mmap)
    assert region.read() == NAMES * 8


def _exhausted(*_):
    raise MemoryError


def test_lack_of_memory_is_one_line(monkeypatch, capsys):
    monkeypatch.setattr(scan, "open", _exhausted)
    assert "out of memory" in refusal("ls", "any")
    assert options.run(_exhausted, "", (), (), []) == 1
    assert capsys.readouterr().err.endswith(": error: out of memory\n")


@pytest.mark.parametrize("format", ["sycl", "bundle"])
def test_what_could_not_be_read_again_is_not_written(tmp_path, monkeypatch, format):
    monkeypatch.setattr(limits, "PACKING_FLOOR", 1 << 10)
    zeros = offbin.Image(offbin.Payload(bytes(64 << 20)), "spir64")
    with pytest.raises(offbin.UnsupportedError, match="could not be read again"):
        offbin.wrap(zeros, tmp_path / "out", format=format, sycl_abi=8, compress=True)
    assert not (tmp_path / "out").exists()
