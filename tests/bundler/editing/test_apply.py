"""Walking archives, wheels and folders, and how a result takes its name."""

import dataclasses
import hashlib
import os
import shutil
import zipfile
from base64 import urlsafe_b64encode
from pathlib import Path

import pytest

import offbin
from offbin.bundler.editing import apply as applying
from offbin.bundler.editing.apply import apply
from offbin.bundler.model.changes import Changes
from offbin.formats.hosts import zip as zip_codec
from support import FIXTURES
from support.samples import archive, digests, image

FATBIN, LIBRARY = FIXTURES / "cuda/plain.fatbin", FIXTURES / "cuda/two_tus.so"
RECORD = "p-1.dist-info/RECORD"


@pytest.fixture
def library(tmp_path):
    path = Path(shutil.copy(LIBRARY, tmp_path / "lib.so.1"))
    path.chmod(0o751)
    return path


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "in"
    (root / "lib/empty").mkdir(parents=True, mode=0o750)
    shutil.copy(LIBRARY, root / "lib/a.so.1")
    (root / "lib/a.so.1").chmod(0o755)
    (root / "lib/a.so").symlink_to("a.so.1")
    (root / "hard.so").hardlink_to(root / "lib/a.so.1")
    (root / "outside").symlink_to(shutil.copy(FATBIN, tmp_path))
    (root / "dangling").symlink_to("nowhere")
    (root / "damaged.so").write_bytes(LIBRARY.read_bytes()[:999])
    (root / "notes.txt").write_text("text")
    (root / "notes.txt").chmod(0o600)
    return root


def targets(path):
    return {one.target for one in offbin.open(path).images}


def listing(folder):
    return {
        str(path.relative_to(folder)): (
            s.st_mode,
            s.st_nlink,
            path.is_symlink() and path.readlink(),
        )
        for path in folder.rglob("*")
        for s in [path.lstat()]
    }


def wheel(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as file:
        for name, content in members.items():
            file.writestr(name, content)
        file.writestr(RECORD, "".join(f'"{n}",sha256=old,1\n' for n in members) + f"{RECORD},,\n")
        file.comment = b"comment"
    return path


def test_a_file_that_needs_no_change_is_copied_byte_for_byte(library, tmp_path):
    offbin.prune(FIXTURES / "cuda/rdc.o", "sm_80", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == (FIXTURES / "cuda/rdc.o").read_bytes()
    before = library.stat()
    apply(library, lambda _: Changes(), in_place=True)
    assert library.stat().st_ino == before.st_ino


def test_the_output_has_the_mode_of_the_input(library, tmp_path):
    offbin.prune(library, "sm_90", tmp_path / "out")
    assert (tmp_path / "out").stat().st_mode == library.stat().st_mode


def test_in_place_keeps_the_mode_and_symbolic_links(library, tmp_path):
    (tmp_path / "lib.so").symlink_to(library.name)
    before = listing(tmp_path)
    offbin.prune(tmp_path / "lib.so", "sm_90", in_place=True)
    assert listing(tmp_path) == before
    assert "sm_75" not in targets(library)


@pytest.mark.parametrize(
    "name", ["lib.so", "chain.so", "folder", "folder/", "folder/.", "folder/../site/lib.so"]
)
def test_in_place_refuses_a_link_to_another_folder(library, tmp_path, name):
    (cache := tmp_path / "cache").mkdir()
    (site := tmp_path / "site").mkdir()
    cached = Path(shutil.copy(library, cache))
    for link, target in {"lib.so": cached, "chain.so": "lib.so", "folder": cache}.items():
        (site / link).symlink_to(target)
    with pytest.raises(offbin.UsageError, match=f"is a symbolic link to {cache}"):
        offbin.prune(f"{site}/{name}", "sm_90", in_place=True)
    assert cached.read_bytes() == library.read_bytes()


def test_an_output_is_not_written_through_a_link_to_another_folder(library, tmp_path):
    (tmp_path / "cache").mkdir()
    cached = Path(shutil.copy(library, tmp_path / "cache"))
    (tmp_path / "out").symlink_to(cached)
    with pytest.raises(offbin.UsageError, match="is a symbolic link"):
        offbin.prune(library, "sm_90", tmp_path / "out")
    assert cached.read_bytes() == library.read_bytes()


def test_in_place_keeps_the_attributes_of_a_read_only_file(library, monkeypatch):
    kept = {}

    def set_as_a_user(path, name, value):
        if not Path(path).stat().st_mode & 0o200:
            raise PermissionError
        kept[name] = value

    monkeypatch.setattr(os, "listxattr", lambda _: ["user.note"], raising=False)
    monkeypatch.setattr(os, "getxattr", lambda *_: b"1", raising=False)
    monkeypatch.setattr(os, "setxattr", set_as_a_user, raising=False)
    library.chmod(0o444)
    offbin.prune(library, "sm_90", in_place=True)
    assert (kept, library.stat().st_mode & 0o777) == ({"user.note": b"1"}, 0o444)


def test_in_place_refuses_to_break_a_hard_link(library, tmp_path):
    (tmp_path / "other").hardlink_to(library)
    with pytest.raises(offbin.UsageError, match="1 of its hard links"):
        offbin.prune(library, "sm_90", in_place=True)
    assert library.read_bytes() == LIBRARY.read_bytes()


@pytest.mark.parametrize("in_place", [False, True])
def test_a_folder_keeps_its_other_files_modes_and_links(folder, tmp_path, in_place):
    before, output = listing(folder), folder if in_place else tmp_path / "out"
    outcome = offbin.prune(folder, "sm_90+PTX", None if in_place else output, in_place=in_place)
    assert listing(output) == before
    assert [file.new_size for file in outcome.files] == [(output / "hard.so").stat().st_size]
    assert "sm_75" not in targets(output / "lib/a.so")
    assert (output / "outside").read_bytes() == FATBIN.read_bytes()
    assert (output / "notes.txt").read_text() == "text"
    assert [Path(note.partition(":")[0]).name for note in outcome.notes] == [
        "damaged.so",
        "outside",
    ]


def test_images_are_numbered_as_in_a_listing(folder):
    def decide(fat):
        assert [(i.index, i.origin) for i in fat.images] == [
            (i.index, i.origin) for i in offbin.open(folder).images
        ]
        return Changes()

    wheel(folder / "p.whl", {"a.a": (FIXTURES / "cuda/two_tus.a").read_bytes()})
    apply(folder, decide, dry_run=True)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("wide", [False, True])
def test_a_wheel_gets_a_correct_record(tmp_path, monkeypatch, method, wide):
    monkeypatch.setattr("offbin.bundler.editing.wheels._BLOCK", 5000)
    if wide:
        monkeypatch.setattr(zip_codec, "_WIDE_FROM", 100)
    name, output = "p/lib,é.so", tmp_path / "out.whl"
    path = wheel(tmp_path / "p.whl", {"p/a.py": "x = 1", name: LIBRARY.read_bytes()}, method)
    predicted = offbin.prune(path, "sm_90", dry_run=True).new_size
    offbin.prune(path, "sm_90", output)
    assert output.stat().st_size == predicted
    with zipfile.ZipFile(output) as new, zipfile.ZipFile(path) as old:
        assert (new.testzip(), new.namelist(), new.comment) == (None, old.namelist(), old.comment)
        for one, other in zip(new.infolist(), old.infolist(), strict=True):
            assert (one.date_time, one.external_attr) == (other.date_time, other.external_attr)
        data = new.read(name)
        digest = urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        assert new.read(RECORD).decode().splitlines() == [
            "p/a.py,sha256=old,1",
            f'"{name}",sha256={digest},{len(data)}',
            f"{RECORD},,",
        ]
    assert "sm_75" not in targets(output)


def test_a_library_without_code_for_the_devices_stays_whole_in_a_wheel(tmp_path):
    hip = (FIXTURES / "llvm/hip22.o").read_bytes()
    path = wheel(tmp_path / "p.whl", {"cuda.so": LIBRARY.read_bytes(), "hip.o": hip})
    (note,) = offbin.prune(path, "sm_90+PTX", tmp_path / "out.whl").notes
    assert "p.whl(hip.o): left as it is: it has no code for these devices" in note
    assert "sm_75" not in targets(tmp_path / "out.whl")
    with zipfile.ZipFile(tmp_path / "out.whl") as new:
        assert new.read("hip.o") == hip
    offbin.prune(path, "sm_90", tmp_path / "out.whl", allow_empty=True)
    assert targets(tmp_path / "out.whl") <= targets(LIBRARY)


def test_a_folder_without_any_code_for_the_devices_is_refused(folder):
    shutil.copy(FIXTURES / "cuda/axpy_sm80.cubin", folder)
    with pytest.raises(offbin.UsageError, match="would lose all"):
        offbin.prune(folder, "gfx906", dry_run=True)


def test_losing_one_kind_of_code_is_noted(tmp_path):
    hip = (FIXTURES / "llvm/hip22.o").read_bytes()
    (tmp_path / "in.a").write_bytes(archive({"a/": FATBIN.read_bytes(), "b/": hip}))
    (note,) = offbin.prune(tmp_path / "in.a", "sm_90+PTX", dry_run=True).notes
    assert "keeps none of its hip code, which was for gfx" in note


def test_a_signed_wheel_is_refused(tmp_path):
    path = wheel(tmp_path / "p.whl", {"a": FATBIN.read_bytes(), f"{RECORD}.jws": "{}"})
    with pytest.raises(offbin.UnsupportedError, match="signed"):
        offbin.prune(path, "sm_90", dry_run=True)


def test_members_of_one_name_are_edited_each_on_its_own(tmp_path):
    data = FATBIN.read_bytes()
    content = archive({"a/": data, "odd/": b"x", "b/": data}).replace(b"b/  ", b"a/  ")
    (tmp_path / "in.a").write_bytes(content)
    count = len(offbin.open(FATBIN).images)
    apply(tmp_path / "in.a", lambda _: Changes({count: None}), tmp_path / "out.a")
    one = digests(offbin.open(FATBIN).images)
    assert digests(offbin.open(tmp_path / "out.a").images) == one + one[1:]


def test_a_thin_archive_is_refused(tmp_path):
    shutil.copy(FATBIN, tmp_path / "m")
    (tmp_path / "t.a").write_bytes(b"!<thin>\n" + f"{'m/':48}{1:<10}`\n".encode())
    with pytest.raises(offbin.UnsupportedError, match=r"t\.a: a thin archive"):
        offbin.prune(tmp_path / "t.a", "sm_90", dry_run=True)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("fault", ["payload", "images"])
def test_a_wrong_result_never_takes_its_name(tmp_path, monkeypatch, in_place, fault):
    data = FATBIN.read_bytes()
    cubin = next(i for i in offbin.open(FATBIN).images if i.target == "sm_90").payload.read()
    real = applying.new_content

    def faulty(*arguments):
        pieces = real(*arguments)
        good = b"".join(p if isinstance(p, bytes) else b"".join(p.chunks()) for p in pieces)
        return [data if fault == "images" else good.replace(cubin, cubin[:-1] + b"?")]

    monkeypatch.setattr(applying, "new_content", faulty)
    path, output = tmp_path / "in", tmp_path / "out"
    path.write_bytes(data)
    output.write_text("earlier")
    with pytest.raises(offbin.UnsupportedError, match=f"reads back wrong: .*{fault}"):
        offbin.prune(path, "sm_90", None if in_place else output, in_place=in_place)
    assert (path.read_bytes(), output.read_text()) == (data, "earlier")
    assert sorted(os.listdir(tmp_path)) == ["in", "out"]


def test_one_refusal_leaves_a_whole_folder_as_it_was(folder):
    shutil.copy(FIXTURES / "llvm/hip22_pe.dll", folder / "z.dll")
    with pytest.raises(offbin.UnsupportedError, match=r"z\.dll: only ELF"):
        offbin.prune(folder, "sm_90", in_place=True, allow_empty=True)
    assert (folder / "hard.so").read_bytes() == LIBRARY.read_bytes()


def test_outputs_that_would_destroy_something_are_refused(folder, library, tmp_path):
    for path, output, words in [
        (library, library, "would replace an input"),
        (folder, folder / "lib/new", "would lie in the input"),
        (folder, tmp_path, "new or empty folder"),
        (library, f"{tmp_path}/new/", "names a folder"),
        (library, tmp_path / "new/lib.so", "its folder does not exist"),
    ]:
        with pytest.raises(offbin.UsageError, match=words):
            offbin.prune(path, "sm_90", output)


def replacing(index, payload):
    def decide(fat):
        return Changes({index: dataclasses.replace(fat.images[index], payload=payload)})

    return decide


@pytest.mark.parametrize(
    "name",
    [
        "llvm/packaged22.bin",
        "llvm/omp22_gpu.o",
        "llvm/omp22_x86.elf",
        "llvm/omp19_x86.so",
        "llvm/wrapped22_openmp.o",
        "llvm/hip22_rdc.a",
        "sycl/freefn.aotcpu.syclbin",
    ],
)
def test_an_image_is_replaced_by_a_larger_one(name, tmp_path):
    old = offbin.open(FIXTURES / name).images
    new = max(offbin.open(FIXTURES / "llvm/hip22_rdc.o").images, key=lambda i: i.payload.size)
    data = new.payload.read() if "rdc" in name else old[0].payload.read() + bytes(9001)
    apply(FIXTURES / name, replacing(0, offbin.Payload(data)), tmp_path / "out")
    found = offbin.open(tmp_path / "out").images
    assert [i.payload.read() for i in found] == [data, *(i.payload.read() for i in old[1:])]


def test_an_hcf_file_is_pruned(tmp_path):
    images = [
        image(target=name, kind=kind) for name, kind in [("sm_80", "cuda"), ("gfx906", "hip")]
    ]
    offbin.wrap(images, tmp_path / "in.hcf", format="hcf")
    offbin.prune(tmp_path / "in.hcf", "sm_86", tmp_path / "out.hcf")
    assert targets(tmp_path / "out.hcf") == {"sm_80"}


def test_a_damaged_symbol_index_is_refused(tmp_path):
    index = (1).to_bytes(4, "big") + (100).to_bytes(4, "big") + b"f\0"
    (tmp_path / "in.a").write_bytes(archive({"/": index, "a/": FATBIN.read_bytes()}))
    with pytest.raises(offbin.FormatError, match="symbol index"):
        offbin.prune(tmp_path / "in.a", "sm_90", dry_run=True)


def deleting(*paths):
    return lambda fat: Changes(deleted=frozenset(offbin.Origin(str(path)) for path in paths))


@pytest.mark.parametrize("in_place", [False, True])
def test_a_deleted_file_takes_its_symbolic_links_along(folder, tmp_path, in_place):
    (folder / "chain").symlink_to("lib/a.so")
    output, before = folder if in_place else tmp_path / "out", listing(folder).keys()
    decide = deleting(folder / "lib/a.so.1", folder / "notes.txt")
    outcome = apply(folder, decide, None if in_place else output, in_place=in_place)
    assert before - listing(output).keys() == {"lib/a.so.1", "lib/a.so", "chain", "notes.txt"}
    assert (output / "hard.so").read_bytes() == LIBRARY.read_bytes()
    assert [(Path(f.path).name, f.old_size, f.new_size) for f in outcome.files if f.deleted] == [
        ("a.so.1", LIBRARY.stat().st_size, 0),
        ("notes.txt", 4, 0),
    ]


def test_deleting_all_the_code_is_refused(tmp_path):
    path = shutil.copy(FATBIN, tmp_path)
    with pytest.raises(offbin.UsageError, match="would lose all its device code"):
        apply(tmp_path, deleting(path), in_place=True)


def test_several_plans_are_written_all_or_none(library, tmp_path):
    fat = applying.open_input(str(library))
    plans = [applying.planned(fat, Changes({n: None})) for n in (0, 1)]
    outputs = [str(tmp_path / "a"), str(tmp_path / "b")]
    with pytest.raises(OSError, match="missing"):
        applying.write(zip(plans, [outputs[0], str(tmp_path / "missing/b")], strict=True))
    assert list(tmp_path.iterdir()) == [library]
    applying.write(zip(plans, outputs, strict=True))
    for number, output in enumerate(outputs):
        kept = [one.payload.read() for one in fat.images if one.index != number]
        assert [one.payload.read() for one in offbin.open(output).images] == kept
