"""A failure leaves no partial output, and no output replaces an input."""

import os
import shutil
from dataclasses import replace

import pytest
import zstandard

import offbin
from offbin.bundler.system.files import WholeFile, map_file
from offbin.bundler.system.output import write_file
from support.samples import POSTLINK, SYCL, image

# Its header is sound, so the damage shows only once writing has begun.
BROKEN = offbin.Image(
    offbin.Payload(zstandard.compress(bytes(range(256)))[:-9], "zstd"), "spir64", []
)
FAILING = [image("k"), BROKEN]


def files(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("earlier", [False, True])
def test_failed_wrap_changes_nothing(tmp_path, earlier):
    if earlier:
        (tmp_path / "out.o").write_bytes(b"earlier")
    before = files(tmp_path)
    with pytest.raises(offbin.FormatError, match="zstd"):
        offbin.wrap(FAILING, tmp_path / "out.o", compress=False)
    assert files(tmp_path) == before


@pytest.mark.parametrize("earlier", [False, True])
def test_failed_extract_changes_nothing(tmp_path, earlier):
    if earlier:
        offbin.extract([image("old", code=b"old")], tmp_path / "new" / "out")
    before = files(tmp_path)
    with pytest.raises(offbin.FormatError, match="zstd"):
        offbin.extract(FAILING, tmp_path / "new" / "out")
    assert files(tmp_path) == before


def test_wrap_replaces_earlier_output_and_leaves_nothing_else(tmp_path):
    (tmp_path / "out.o").write_bytes(bytes(100_000))
    offbin.wrap([image("k")], tmp_path / "out.o")
    assert os.listdir(tmp_path) == ["out.o"]
    assert offbin.open(tmp_path / "out.o").images[0].kernels == ("k",)


def test_extract_keeps_other_files_in_the_folder(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    offbin.extract([image("k")], tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("output", ["spv.table", "f_0.spv", "f_1.prop", "link.o"])
def test_wrap_does_not_replace_an_input(tmp_path, output):
    for path in POSTLINK.iterdir():
        shutil.copyfile(path, tmp_path / path.name)
    (tmp_path / "link.o").symlink_to("f_2.sym")
    before = files(tmp_path)
    with pytest.raises(offbin.UsageError, match="input"):
        offbin.wrap(tmp_path / "spv.table", tmp_path / output, sycl_abi=8)
    assert files(tmp_path) == before


def test_extract_does_not_replace_its_input(tmp_path):
    table = offbin.extract(offbin.open(SYCL / "libscale.so").images, tmp_path)
    with pytest.raises(offbin.UsageError, match="input"):
        offbin.extract(offbin.open(table).images[:1], tmp_path)


def test_input_that_changed_after_opening_is_refused(tmp_path):
    (tmp_path / "t.table").write_text("[Code|Target]\na.bin|spir64\n")
    (tmp_path / "a.bin").write_bytes(b"first")
    fat = offbin.open(tmp_path / "t.table")
    (tmp_path / "a.bin").write_bytes(b"second, longer")
    with pytest.raises(offbin.FormatError, match="changed"):
        offbin.wrap(fat, tmp_path / "out.o", sycl_abi=8)


def test_output_to_a_pipe_goes_through_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        offbin.wrap([image("k")], tmp_path / "pipe")
        assert offbin.open(reader.read()).images[0].kernels == ("k",)


def test_small_pieces_are_joined_and_keep_their_order(tmp_path, monkeypatch):
    small, large = os.urandom(70_000), os.urandom(1_100_000)
    paths = [str(tmp_path / name) for name in ("small", "large")]
    for path, content in zip(paths, (small, large), strict=True):
        with open(path, "wb") as file:
            file.write(content)
    packed = offbin.Payload(zstandard.compress(small), "zstd")
    many = [b"ab", WholeFile(paths[0]), b"", map_file(paths[0])] * 20
    pieces = [*many, WholeFile(paths[1]), b"c", packed, large, *many, map_file(paths[1]), b"d"]
    writes, write = [], os.write
    monkeypatch.setattr(os, "write", lambda *given: writes.append(1) or write(*given))
    write_file(str(tmp_path / "out"), pieces)
    run = (b"ab" + small + small) * 20
    assert (
        tmp_path / "out"
    ).read_bytes() == run + large + b"c" + small + large + run + large + b"d"
    assert len(writes) < 20


def test_a_small_file_that_has_changed_is_not_joined(tmp_path):
    (path := tmp_path / "small").write_bytes(b"old")
    pieces = [WholeFile(str(path))] * 100
    path.write_bytes(b"new")
    with pytest.raises(offbin.FormatError, match="has changed"):
        write_file(str(tmp_path / "out"), pieces)
    assert list(tmp_path.iterdir()) == [path]


def many_images():
    return [replace(image(f"k{n}", code=b"%d" % n), group=n // 100) for n in range(300)]


def test_several_cores_extract_what_one_does(tmp_path, monkeypatch):
    for cores in (1, 3):
        monkeypatch.setattr("offbin.bundler.packaging.extract.cores", lambda cores=cores: cores)
        table = offbin.extract(many_images(), tmp_path / str(cores))
    one, three = ({p.name: c for p, c in files(tmp_path / name).items()} for name in "13")
    assert one == three
    assert [len(container.images) for container in offbin.open(table).containers] == [100] * 3
    offbin.extract([image("k")], tmp_path / "3")  # which knows the workers' files as its own
    assert len(files(tmp_path / "3")) == 4


def test_a_failure_on_one_of_several_cores_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("offbin.bundler.packaging.extract.cores", lambda: 2)
    with pytest.raises(offbin.FormatError, match="zstd"):
        offbin.extract([*many_images(), BROKEN, *many_images()], tmp_path / "out")
    assert files(tmp_path) == {}
