import json
import zipfile

import pytest

import offbin
from support import FIXTURES
from support.command import run
from support.samples import image, wheel, wrapped

FILES = [
    FIXTURES / folder / name
    for folder in ("cuda", "llvm", "sycl")
    for name in json.loads((FIXTURES / folder / "expected.json").read_text())
]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_view_adds_up(path):
    fat = offbin.open(path)
    result = offbin.size(fat)
    (file,) = result.files
    assert file.host + file.device + file.overhead == path.stat().st_size
    assert min(file.host, file.device, file.overhead) >= 0
    unpacked = sum(one.payload.size for one in fat.images)
    for view in (result.targets, result.images, result.kernels, result.families):
        assert sum(share.unpacked for share in view) == unpacked
        assert 0 < sum(share.stored for share in view) <= file.device + file.overhead
        assert all(share.stored >= 0 and share.unpacked >= 0 for share in view)


def test_template_instances_make_one_family():
    result = offbin.size(offbin.open(FIXTURES / "cuda/axpy_sm80.cubin"))
    families = {share.name: share for share in result.families}
    instances = [share.unpacked for share in result.kernels if "fill" in share.name]
    assert len(instances) == 2
    assert families["fill<>"].unpacked == sum(instances) > 0


def test_duplicates_go_by_content(tmp_path):
    images = [image("a", code=b"same"), image("b", code=b"four"), image("c", code=b"same")]
    (duplicate,) = offbin.size(wrapped(tmp_path, images)).duplicates
    assert ([one.index for one in duplicate.images], duplicate.wasted) == ([0, 2], 4)


def test_each_library_of_a_wheel_has_a_row(tmp_path):
    data = (FIXTURES / "cuda/two_tus.so").read_bytes()
    path = wheel(tmp_path / "p.whl", {"a.so": data, "b.so": data})
    files = run("size", path, "--json").json["files"]
    assert [(one["file"], one["total"]) for one in files] == [
        (f"{path}({name})", len(data)) for name in ("a.so", "b.so")
    ]
    assert all(0 < one["span"] < 2 * len(data) for one in files)


def test_images_of_a_compressed_bundle_add_up_to_its_stream():
    result = offbin.size(offbin.open(FIXTURES / "llvm/hip22_ccob3_stripped.so"))
    assert sum(share.stored for share in result.targets) == result.files[0].device


def test_family_counts_an_image_once():
    result = offbin.size(offbin.open(FIXTURES / "cuda/axpy_sm80.cubin"))
    assert {share.images for share in result.families} == {1}


def test_kernel_that_two_sources_built(tmp_path):
    one, other = image("k", code=b"one"), image("k", code=b"other")
    result = offbin.size(wrapped(tmp_path, [one, other, image("j", code=b"j"), other]))
    assert [(c.name, [i.index for i in c.images], c.wasted) for c in result.duplicate_kernels] == [
        ("k", [0, 1], 3)
    ]


def test_kernel_of_several_targets_or_libraries_is_no_duplicate(tmp_path):
    files = {name: (FIXTURES / "cuda" / name).read_bytes() for name in ("axpy.o", "two_tus.so")}
    assert offbin.size(offbin.open(wheel(tmp_path / "p.whl", files))).duplicate_kernels == []


def test_compressed_size_of_a_wheel_and_its_members(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "p.whl", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(FIXTURES / "cuda/two_tus.so", "a.so")
    for given in (path, tmp_path):
        result = run("size", given, "--json").json
        assert result["packages"] == [{"file": str(path), "compressed": path.stat().st_size}]
        assert result["files"][0]["compressed"] == archive.getinfo("a.so").compress_size
    assert "compressed size: " in run("size", path).out


def test_overview_of_many_files_is_short_and_adds_up(tmp_path):
    data = (FIXTURES / "cuda/two_tus.so").read_bytes()
    path = wheel(tmp_path / "p.whl", {f"{n}.so": data for n in range(100)})
    out = run("size", path).out
    assert len(out.splitlines()) < 80
    rows = [line.split("\t") for line in out.partition("\n\n")[0].splitlines()]
    assert (sum(int(row[0]) for row in rows), rows[-1][5]) == (100 * len(data), "(90 more files)")
    assert len(run("size", path, "--by", "file").out.splitlines()) == 100


def test_compressed_ptx_has_the_size_that_is_listed():
    fat = offbin.open(FIXTURES / "cuda/two_tus.so")
    sizes = sorted(share.unpacked for share in offbin.size(fat).images)
    assert sizes == sorted(one.payload.size for one in fat.images)


def test_a_terminal_is_told_that_there_are_no_duplicates(monkeypatch):
    monkeypatch.setattr("offbin.cli.render.terminal.on_terminal", lambda: True)
    out = run("size", FIXTURES / "cuda/two_tus.so", "--by", "duplicate").out
    assert out == "no image or kernel is stored twice\n"
