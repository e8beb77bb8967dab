"""Tar files, packages and compressed files, sound and damaged."""

import bz2
import gzip
import io
import lzma
import os
import pickle
import random
import shutil
import tarfile
import tempfile
import zipfile
from contextvars import copy_context

import pytest
import zstandard

import offbin
from offbin.bundler.system import spool
from offbin.bundler.system.progress import progress
from offbin.formats.base import limits
from support import FIXTURES
from support.command import refusal, run
from support.samples import archive, digests, wheel
from support.tars import CUBIN, LIBRARY, Hard, Soft, marks, names, tar

PACKAGES = sorted(p for p in (FIXTURES / "packages").glob("*.*") if p.suffix not in (".md", ".py"))
CODECS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": zstandard.ZstdCompressor(write_checksum=True).compress,
}
NOISE = random.Random(0).randbytes(1_500_000)
HOST = archive({"notes/": bytes(20_000)})  # it is opened, and holds nothing


@pytest.mark.parametrize("path", PACKAGES, ids=lambda path: path.name)
def test_members_have_their_installed_names(path):
    fat = offbin.open(path)
    assert sorted(names(fat)) == ["usr/lib/two_tus.so", "usr/share/axpy_sm80.cubin"]
    assert sorted(digests(fat.images)) == sorted(
        digests(offbin.open(tar(a=LIBRARY, b=CUBIN)).images)
    )
    assert [image.index for image in fat.images] == list(range(6))
    assert digests(pickle.loads(pickle.dumps(fat)).images) == digests(fat.images)


@pytest.mark.parametrize("path", PACKAGES, ids=lambda path: path.name)
def test_damage_is_never_a_shorter_package(path):
    data, generator = path.read_bytes(), random.Random(path.name)
    whole = digests(offbin.open(data).images)
    for offset in generator.sample(range(len(data)), 25):
        for damaged in (
            data[:offset],
            data[:offset] + bytes([data[offset] ^ 4]) + data[offset + 1 :],
        ):
            try:
                fat = offbin.open(damaged)
            except offbin.OffbinError:
                continue
            assert fat.unopened or digests(fat.images) == whole, offset


def test_packages_in_a_folder_and_in_each_other(tmp_path):
    inner = wheel(tmp_path / "p.whl", {"k.cubin": CUBIN}).read_bytes()
    deb = (FIXTURES / "packages/demo.deb").read_bytes()
    (tmp_path / "p.whl").unlink()
    (tmp_path / "a.tar").write_bytes(tar({"b.tgz": gzip.compress(tar({"p.whl": inner})), "d": deb}))
    assert names(offbin.open(tmp_path)) == [
        "b.tgz|p.whl|k.cubin",
        "d|usr/lib/two_tus.so",
        "d|usr/share/axpy_sm80.cubin",
    ]


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([("a", LIBRARY), ("./a", CUBIN)], {"a": 1}),
        ([("a", LIBRARY), ("b", CUBIN), ("a", b"text")], {"b": 1}),
        ([("a", LIBRARY), ("b", Hard("a")), ("c", Soft("a"))], {"a": 5}),
        ([("a", LIBRARY), ("b", Hard("./a")), ("a", CUBIN)], {"b": 5, "a": 1}),
        ([("a", LIBRARY), ("a", Hard("a"))], {"a": 5}),
        ([("b", LIBRARY), ("a", Hard("b"))], {"a": 5}),
        ([("a", LIBRARY), ("a", Soft("b")), ("b", CUBIN)], {"b": 1}),
        ([("d/a", LIBRARY), ("d", None), ("e/a", LIBRARY), ("e", CUBIN)], {"d/a": 5, "e": 1}),
        ([("x/lib", Soft("../usr")), ("usr/a", LIBRARY), ("x/lib/a", CUBIN)], {"usr/a": 1}),
        ([("loop", Soft("loop")), ("loop/a", CUBIN)], {"loop/a": 1}),
        ([("../a", LIBRARY), ("/a", CUBIN), (".wh.a", b"")], {"../a": 5, "a": 1}),
        ([("MZ", CUBIN)], {"MZ": 1}),
    ],
)
def test_later_entries_and_links(entries, expected):
    fat = offbin.open(tar(entries))
    assert {one.origin.members[0]: len(one.images()) for one in fat.root.members} == expected
    assert [image.index for image in fat.images] == list(range(sum(expected.values())))


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_cut_tar_lists_what_is_before_the_cut(tmp_path, on_disk):
    data = tar({"a.so": LIBRARY, "b.so": LIBRARY + NOISE})
    second = data.index(b"b.so")
    cuts = {second: "after a.so", second + 100: "after a.so", second + 200_000: "b.so: "}
    for size, place in cuts.items():
        (tmp_path / "a.tar").write_bytes(data[:size])
        fat = offbin.open(tmp_path / "a.tar" if on_disk else data[:size])
        assert len(fat.images) == 5
        (mark,) = marks(fat)
        assert place in mark
        assert "truncated" in mark


def test_a_cut_package_is_not_the_same_as_the_whole(tmp_path):
    data = tar({"a.so": LIBRARY, "notes": NOISE})
    (tmp_path / "whole.tar").write_bytes(data)
    (tmp_path / "cut.tar").write_bytes(data[:100_000])
    status, out, err = run("diff", tmp_path / "whole.tar", tmp_path / "cut.tar")
    assert status
    assert "cut.tar: notes: " in out + err


@pytest.mark.parametrize("header", [b"x" * 512, bytes(512)])
def test_a_damaged_header_is_not_the_end(header):
    data = tar({"a.so": LIBRARY, "b.so": LIBRARY})
    second = data.index(b"b.so")
    fat = offbin.open(data[:second] + header + data[second + 512 :])
    assert len(fat.images) == 5
    assert "damaged tar" in marks(fat)[0]


@pytest.mark.parametrize("suffix", CODECS)
def test_several_streams_and_their_checksums(suffix):
    data = tar({"noise": NOISE[:300_000], "a.so": LIBRARY, "zeros": bytes(3 << 20)})
    packed = CODECS[suffix](data[:70_000]) + CODECS[suffix](data[70_000:])
    assert (names(fat := offbin.open(packed)), marks(fat)) == (["a.so"], [])
    assert "truncated" in marks(offbin.open(packed[:-1]))[0]
    assert "damaged" in marks(offbin.open(packed[:-3] + bytes([packed[-3] ^ 1]) + packed[-2:]))[0]


@pytest.mark.parametrize("suffix", CODECS)
def test_one_compressed_file(tmp_path, suffix):
    (tmp_path / f"liba.so.{suffix}").write_bytes(CODECS[suffix](LIBRARY))
    (tmp_path / f"notes.{suffix}").write_bytes(CODECS[suffix](b"notes"))
    for path in (tmp_path, tmp_path / f"liba.so.{suffix}"):
        assert (names(fat := offbin.open(path)), len(fat.images)) == (["liba.so"], 5)


def test_a_zstd_frame_is_still_an_image():
    (image,) = offbin.open(zstandard.compress(CUBIN)).images
    assert (image.payload.compression, image.origin.members) == ("zstd", ())


def test_compressed_data_is_unpacked_only_to_its_first_bytes():
    damaged_later = gzip.compress(b"text\n" * 100_000)[:-8] + bytes(8)
    assert not offbin.open(tar({"notes.gz": damaged_later, "a": CUBIN})).unopened


def test_a_member_that_is_named_as_a_package_and_is_none():
    members = {"a.tar.lz4": b"\4\x22\x4d\x18\0", "b.tgz": b"\x1f\x8b\x08\0", "macros.rpm": b"text"}
    fat = offbin.open(tar(members))
    assert [mark.origin.members for mark in fat.unopened] == [("a.tar.lz4",), ("b.tgz",)]


def test_a_zip_member_that_cannot_be_read_hides_no_other(tmp_path):
    path = tmp_path / "p.whl"
    with zipfile.ZipFile(path, "w") as file:
        for name in ("crc", "start", "secret", "good"):
            file.writestr(name, CUBIN + name.encode() * 2)
        file.writestr("method", CUBIN, zipfile.ZIP_BZIP2)
        file.getinfo("secret").flag_bits |= 1
    data = path.read_bytes().replace(b"crccrc", b"cRccrc").replace(b"start\x7fELF", b"start_ELF")
    fat = offbin.open(data)
    assert [image.origin.members for image in fat.images] == [("good",)]
    for mark, word in zip(marks(fat), ("CRC", "CRC", "encrypted", "method 12"), strict=True):
        assert word in mark


def test_what_cannot_be_reached_in_a_folder_hides_nothing(tmp_path, monkeypatch):
    (tmp_path / "a.so").write_bytes(LIBRARY)
    (tmp_path / "gone.so").symlink_to("nothing")
    (tmp_path / "locked").mkdir()

    def scandir(path, real=os.scandir):  # root may read any folder
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    fat = offbin.open(tmp_path)
    assert len(fat.images) == 5
    assert [os.path.basename(mark.origin.file) for mark in fat.unopened] == ["locked"]


def test_wrap_refuses_to_lose_a_member(tmp_path):
    (tmp_path / "a.tar").write_bytes(tar({"a.so": LIBRARY, "b.so": LIBRARY[:3000]}))
    assert "would be lost" in refusal("wrap", tmp_path / "a.tar", "-o", tmp_path / "out")


def test_a_stated_size_past_the_limit_is_refused_unread():
    bomb = tarfile.TarInfo("bomb")
    bomb.size = 1 << 32
    data = tar(a=CUBIN)
    fat = offbin.open(gzip.compress(data[: 512 + -(-len(CUBIN) // 512) * 512] + bomb.tobuf()))
    assert len(fat.images) == 1
    assert "unpack to more than" in marks(fat)[0]


@pytest.mark.parametrize(
    "content",
    [tar(a=CUBIN) + bytes(40 << 20), CUBIN + bytes(40 << 20), tar([("a", b"")] * 9000)],
    ids=["after the end", "one file", "entries"],
)
def test_sizes_that_nothing_states_are_limited(content, monkeypatch):
    monkeypatch.setattr(limits, "PACKING_FLOOR", 1 << 20)
    inner = zstandard.compress(content)
    assert "unpack to more than" in marks(offbin.open(tar({"a.zst": inner})))[0]


def test_long_headers_are_refused():
    assert "too large" in marks(offbin.open(tar({"a": CUBIN, "n" * 200_000: b""})))[0]


def test_nesting_is_limited():
    data = CUBIN
    for _ in range(12):
        data = gzip.compress(tar(inner=data))
    assert "nested more than 8" in marks(offbin.open(data))[0]


def test_small_members_share_files_and_host_code_takes_no_room(monkeypatch):
    monkeypatch.setattr(spool, "_SHELF_IN_MEMORY", 0)
    monkeypatch.setattr(spool, "_BOARD_SIZE", 100 * len(CUBIN))
    entries = [(f"{n}.{i}", one) for n in range(150) for i, one in enumerate((CUBIN, HOST, HOST))]
    fat = offbin.open(tar(entries))
    assert [image.payload.read() for image in fat.images] == [CUBIN] * 150
    assert len({id(image.payload.stored.buffer) for image in fat.images}) == 2


def test_a_full_temporary_disk_is_one_line(tmp_path, monkeypatch):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(28, "No space left on device")

    (tmp_path / "a.tgz").write_bytes(gzip.compress(tar(a=LIBRARY + NOISE), 1))
    monkeypatch.setattr(tempfile, "TemporaryFile", Full)
    assert "No space left on device; TMPDIR" in refusal("ls", tmp_path / "a.tgz")


def test_progress_is_that_of_the_outermost_package(tmp_path):
    shown = []

    def show(items, total):
        shown.append([total, 0])
        for item in items:
            shown[-1][1] += 1
            yield item

    def read(path):
        progress.set(show)
        offbin.open(path)

    path = wheel(tmp_path / "p.whl", {"a.tar": tar(a=CUBIN, noise=NOISE)})
    copy_context().run(read, path)
    assert shown == [[5, 5]]


def test_every_reading_command_takes_a_package(tmp_path):
    path = shutil.copy(FIXTURES / "packages/demo.deb", tmp_path)
    for line in ("ls", "kernels", "show", "size", "verify", "check --for sm_90"):
        assert run(*line.split(), path).status in (0, 1), line
    assert run("report", path, "-o", tmp_path / "page.html").status == 0
    assert run("extract", path, "-o", tmp_path / "out").status == 0
    assert CUBIN in [one.read_bytes() for one in (tmp_path / "out").iterdir()]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_second_tar_file_after_the_end_is_named(pack):
    fat = offbin.open(pack(tar(a=CUBIN)) + pack(tar(b=LIBRARY)))
    assert names(fat) == ["a"]
    assert "another tar file follows" in marks(fat)[0]
    with pytest.raises(offbin.OffbinError, match="another tar file follows"):
        offbin.open(pack(tar(a=b"text")) + pack(tar(b=LIBRARY)))


def test_what_lies_past_a_cut_is_not_compared_and_so_not_removed():
    whole = tar(a=CUBIN, b=LIBRARY)
    sound, cut = offbin.open(whole), offbin.open(whole[:20_000])
    for found in (offbin.diff(sound, cut), offbin.diff(cut, sound)):
        assert (found.added, found.removed, found.changed) == ([], [], {})
        assert "truncated" in found.not_compared[0]
