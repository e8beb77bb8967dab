"""The SYCL planner, on the samples of every layout. tests/interop runs its results."""

import shutil
import struct
from dataclasses import replace

import pytest

import offbin
from offbin.bundler.editing.apply import apply
from offbin.bundler.model.changes import Changes
from support import FIXTURES
from support.samples import (
    EXPORTS,
    POSTLINK,
    REQUIREMENTS,
    SYCL,
    WITH_DESCRIPTORS,
    contents,
    digests,
    image,
    wrapped,
)

RUNTIME = {"dpcpp": "2025.3"}
SAMPLES = [*(SYCL / name for name in WITH_DESCRIPTORS), POSTLINK / "wrapper.o"]
UPSTREAM = FIXTURES / "llvm" / "sycl22.elf"


def changed(path, output, images, **options):
    apply(path, lambda _: Changes(images, **options), output, allow_empty=True)
    return offbin.open(output)


def flat(fat):
    return [one for container in contents(fat) for one in container]


def forms(path):
    return [one.payload.compression for one in offbin.open(path).images]


@pytest.mark.parametrize("pin", [False, True])
@pytest.mark.parametrize("path", [*SAMPLES, UPSTREAM], ids=lambda path: path.name)
def test_images_go_one_by_one_and_the_rest_stay(path, pin, tmp_path):
    left = flat(offbin.open(path))
    while left:
        del left[middle := (len(left) - 1) // 2]
        fat = changed(path, path := tmp_path / str(len(left)), {middle: None}, pin=pin)
        assert flat(fat) == left


@pytest.mark.parametrize("path", [*SAMPLES, UPSTREAM], ids=lambda path: path.name)
def test_a_payload_takes_any_size(path, tmp_path):
    expected = digests(offbin.open(path).images)[1:]
    for size in (100_000, 5):
        first = offbin.open(path).images[0]
        new = replace(first, payload=offbin.Payload(b"\x03\x02\x23\x07".ljust(size, b"x")))
        fat = changed(path, path := tmp_path / str(size), {0: new})
        assert len(fat.images[0].payload) == size
        assert digests(fat.images)[1:] == expected


def test_compression_is_the_vendors(tmp_path, monkeypatch):
    # The vendor also compresses images with a variable of image scope, as all of these are.
    monkeypatch.setattr("offbin.bundler.containers.sycl.forms._why_plain", lambda *_: None)
    offbin.decompress(SYCL / "features.zstd", tmp_path / "plain")
    offbin.compress(tmp_path / "plain", tmp_path / "packed", runtimes=RUNTIME)
    assert set(forms(tmp_path / "plain")) == {None}
    ours, theirs = (
        [one.payload.stored.read() for one in offbin.open(path).images]
        for path in (tmp_path / "packed", SYCL / "features.zstd")
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("name", "runtimes", "message"),
    [
        ("vadd.exe", {}, "--runtime dpcpp=2025.3"),
        ("vadd.wrapper.o", {}, "--runtime dpcpp=2025.3"),
        ("vadd.exe", {"dpcpp": "2025.0"}, "DPC.. 2025.0 cannot read"),
        ("old.2022.exe", RUNTIME, "needs libsycl.so.5"),
    ],
)
def test_compression_needs_a_runtime_that_reads_it(name, runtimes, message):
    with pytest.raises(offbin.OffbinError, match=message):
        offbin.compress(SYCL / name, dry_run=True, runtimes=runtimes)


def test_equal_payloads_are_shared_until_one_changes(tmp_path):
    code = bytes(range(256)) * 8
    path = wrapped(tmp_path, [image(name, code=code, abi=9) for name in "abc"]).name
    offbin.compress(path, in_place=True)
    offbin.decompress(path, in_place=True)
    images = offbin.open(path).images
    assert len({one.origin.offset for one in images}) == 1
    for pin in (False, True):
        new = {0: replace(images[0], payload=offbin.Payload(b"other")), 1: None}
        fat = changed(path, tmp_path / f"{pin}.o", new, pin=pin)
        assert [one.payload.read() for one in fat.images] == [b"other", code]


def test_images_that_are_linked_at_run_time_stay_plain_for_older_runtimes(tmp_path):
    code = bytes(2000)
    images = [image("k", code=code), image("f", code=code, sets={EXPORTS: {"f": 1}})]
    path = wrapped(tmp_path, images).name
    outcome = offbin.compress(path, in_place=True, runtimes={"dpcpp": "2025.1"})
    assert "1 of the SYCL images stay uncompressed" in outcome.notes[0]
    assert forms(path) == ["zstd", None]
    offbin.compress(path, in_place=True, runtimes=RUNTIME)
    assert forms(path) == ["zstd", "zstd"]


@pytest.mark.parametrize("name", ["features.perkernel", "libfeatures.v3.so", "postlink/wrapper.o"])
def test_stored_values_outlive_later_edits_and_leave_nothing_behind(name, tmp_path):
    path = shutil.copy(SYCL / name, tmp_path)
    for index, aspects in ((1, "gpu, fp16, fp64"), (2, "cpu"), (1, "gpu, fp64")):
        edit = {f"{REQUIREMENTS}/aspects": aspects}
        notes = offbin.edit(path, in_place=True, index=index, properties=edit).notes
        assert not [note for note in notes if "outgrew its place" not in note]
    assert not offbin.edit(path, in_place=True, index=0, remove=True).notes
    assert not offbin.decompress(path, in_place=True).notes
    found = [one.properties.requirements.aspects for one in offbin.open(path).images[:2]]
    assert found == [("gpu", "fp64"), ("cpu",)]
    assert not offbin.edit(path, in_place=True, index=0, remove=True).notes
    assert not offbin.edit(path, in_place=True, index=0, remove=True).notes


def test_a_number_changes_in_place(tmp_path):
    offbin.edit(SYCL / "vadd.pie", tmp_path / "new", properties={"misc properties/optLevel": 1})
    pairs = zip((SYCL / "vadd.pie").read_bytes(), (tmp_path / "new").read_bytes(), strict=True)
    assert [pair for pair in pairs if pair[0] != pair[1]] == [(2, 1)]


@pytest.mark.parametrize("name", ["vadd.pie", "libscale.lld.so", "libshift.relr.so"])
def test_a_position_independent_file_takes_a_property_only_for_another(name, tmp_path):
    new = {"misc properties/note": b"text"}
    with pytest.raises(offbin.UnsupportedError, match=r"needs relocations.*link again"):
        offbin.edit(SYCL / name, dry_run=True, properties=new)
    unset = ["misc properties/optLevel", "devicelib req mask"]
    with_other = {**new, "misc properties/optLevel": 2}
    with pytest.raises(offbin.UnsupportedError, match="needs relocations"):
        offbin.edit(SYCL / name, dry_run=True, properties=with_other, unset=unset)
    offbin.edit(SYCL / name, tmp_path / "new", properties=new, unset=unset)
    sets = offbin.open(tmp_path / "new").images[0].properties
    assert sets["SYCL/misc properties"] == {"note": offbin.ByteArray.of(b"text")}


def test_other_data_among_the_payloads_pins_them(tmp_path):
    fat = wrapped(tmp_path, [image("a", code=b"first"), image("b", code=b"second")])
    data = (path := tmp_path / fat.name).read_bytes()
    path.write_bytes(data.replace(b"first\0\0\0\0\0\0", b"first\0other"))
    outcome = offbin.edit(path, in_place=True, index=0, remove=True)
    assert "no image moves, as there is other data" in outcome.notes[0]
    assert b"\0" * 6 + b"other" in path.read_bytes()
    assert offbin.open(path).images[0].origin.offset == fat.images[1].origin.offset


def test_a_word_that_may_point_at_a_payload_pins_it(tmp_path):
    fat = offbin.open(SYCL / "features.perkernel")
    sections = {section.name: section.header for section in fat.root.host.elf.sections}
    origin = fat.images[1].origin
    data = bytearray((SYCL / "features.perkernel").read_bytes())
    address = sections[origin.section].sh_addr + origin.offset
    struct.pack_into("<Q", data, sections[".data"].sh_offset, address)
    (path := tmp_path / "app").write_bytes(data)
    outcome = offbin.edit(path, in_place=True, index=0, remove=True)
    assert "no image moves, as a pointer" in outcome.notes[0]
    assert offbin.open(path).images[0].origin.offset == origin.offset


def test_the_kernels_of_an_image_cannot_change(tmp_path):
    (first,) = offbin.open(SYCL / "vadd.exe").images
    with pytest.raises(offbin.UnsupportedError, match="list of kernels cannot change"):
        changed(SYCL / "vadd.exe", tmp_path / "new", {0: replace(first, symbols=["other"])})
