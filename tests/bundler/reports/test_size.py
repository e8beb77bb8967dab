import json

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
    unpacked = sum(len(one.payload.read()) for one in fat.images)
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
