"""Packages that the real tools made hold the same code, under the same names, as their trees."""

import os
import random
import shutil

import pytest

import offbin
from offbin.formats.base.region import Region
from offbin.formats.hosts import xz_blocks
from support import FIXTURES, packages
from support.command import run
from support.samples import digests, wheel

CUDA, HIP = FIXTURES / "cuda/two_tus.so", FIXTURES / "llvm/hip22_three_tus.so"
CUBIN = FIXTURES / "cuda/axpy_sm80.cubin"
LONG = f"usr/lib/{'long/' * 25}k.cubin"


def put(root, name, source):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).unlink(missing_ok=True)
    shutil.copy(source, root / name)


def by_name(file, root=None):
    assert not offbin.FatBinary(file).unopened
    return {
        os.path.relpath(one.origin.file, root) if root else one.origin.members[-1]: digests(
            one.images()
        )
        for one in file.members
    }


def installed(root):
    return by_name(offbin.open(root).root, root)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("tree")
    put(root, "usr/lib/libcuda.so.1", CUDA)
    put(root, "usr/lib/libhip.so", HIP)
    put(root, "usr/lib/libstatic.a", FIXTURES / "cuda/two_tus.a")
    put(root, LONG, CUBIN)
    wheel(root / "usr/lib/inner.whl", {"p/k.cubin": CUBIN.read_bytes()})
    (root / "usr/lib/libcuda.so").symlink_to("libcuda.so.1")
    (root / "usr/notes.txt").write_text("notes\n" * 100)
    packages.tool("gzip", root / "usr/notes.txt")
    return root


MAKERS = {
    "gnu.tar": (packages.tar,),
    "pax.tar.gz": (packages.tar, "--format=pax"),
    "ustar.tar.bz2": (packages.tar, "--format=ustar"),
    "v7.tar.xz": (packages.tar, "--format=v7", "--exclude=long"),
    "gnu.tar.zst": (packages.tar,),
    "demo-1-0.conda": (packages.conda,),
    "demo-1-0.tar.bz2": (packages.conda,),
    **{f"{name}.deb": (packages.deb, name) for name in ("none", "gzip", "xz", "zstd")},
    **{f"{io}.rpm": (packages.rpm, f"w3.{io}") for io in ("gzdio", "bzdio", "xzdio", "zstdio")},
    "plain.rpm": (packages.rpm, "w.ufdio"),
}


@pytest.mark.parametrize("name", MAKERS)
def test_a_package_holds_what_its_tree_does(tree, tmp_path, name):
    make, *options = MAKERS[name]
    path, expected = make(tree, tmp_path / name, *options), installed(tree)
    assert len(expected) == 5
    if "--exclude=long" in options:
        del expected[LONG]
    assert by_name(offbin.open(path).root) == expected


def test_diff_pairs_the_libraries_of_different_kinds_of_package(tree, tmp_path):
    deb = packages.deb(tree, tmp_path / "a.deb")
    assert run("diff", deb, packages.rpm(tree, tmp_path / "a.rpm")).status == 0
    swapped = shutil.copytree(tree, tmp_path / "swapped", symlinks=True)
    put(swapped, "usr/lib/libcuda.so.1", HIP)
    put(swapped, "usr/lib/libhip.so", CUDA)
    status, out, _ = run("diff", deb, packages.tar(swapped, tmp_path / "b.tar.gz"))
    assert status == 1
    assert "usr/lib/libhip.so: hip gfx906" in out


@pytest.mark.parametrize("make", [packages.tar, packages.deb, packages.rpm])
def test_hard_links_count_once(tmp_path, make):
    put(tmp_path / "tree", "usr/a.so", CUDA)
    os.link(tmp_path / "tree/usr/a.so", tmp_path / "tree/usr/b.so")
    fat = offbin.open(make(tmp_path / "tree", tmp_path / "package"))
    assert by_name(fat.root) == {"usr/a.so": digests(offbin.open(CUDA).images)}


@pytest.mark.parametrize("format", ["gnu", "pax"])
def test_sparse_member(tmp_path, format):
    put(tmp_path / "tree", "a.so", CUDA)
    put(tmp_path / "tree", "b.so", HIP)
    os.truncate(tmp_path / "tree/a.so", 6 << 20)
    (tmp_path / "tree/a.log").touch()
    os.truncate(tmp_path / "tree/a.log", 1 << 36)  # past the limit, were it unpacked
    path = packages.tar(tmp_path / "tree", tmp_path / "a.tar", "--sparse", f"--format={format}")
    assert path.stat().st_size < 1 << 20
    assert by_name(offbin.open(path).root) == installed(tmp_path / "tree")


@pytest.fixture(scope="module")
def layout(tree, tmp_path_factory):
    """The images `base` and `top`, which share a layer."""

    def change(root):
        put(root, "usr/lib/libcuda.so.1", HIP)
        put(root, "opt/new.so", CUDA)
        (root / "usr/lib/libstatic.a").unlink()
        shutil.rmtree(root / "usr/lib/long")

    folder = packages.new_image(tmp_path_factory.mktemp("image") / "layout", "base")
    packages.add_layer(folder, "base", lambda root: packages.tool("cp", "-a", tree / "usr", root))
    packages.add_layer(folder, "base", change, "top")
    opaque = ["--image", f"{folder}:top", "--opaque", tree / os.path.dirname(LONG), "/opt"]
    packages.tool("umoci", "insert", "--rootless", *opaque)
    return folder


@pytest.mark.parametrize("transport", ["docker-archive", "oci-archive"])
def test_a_saved_image_holds_what_umoci_unpacks(layout, tmp_path, transport):
    path = packages.saved(layout, "top", tmp_path / "image.tar", transport)
    expected = installed(packages.unpack(layout, "top"))
    assert len(expected) == 4
    assert "opt/k.cubin" in expected
    assert by_name(offbin.open(path).root) == expected
    packages.tool("gzip", path)
    assert by_name(offbin.open(f"{path}.gz").root) == expected


def test_a_layout_with_two_images(layout):
    images = {one.origin.members: by_name(one) for one in offbin.open(layout).root.members}
    assert images == {(tag,): installed(packages.unpack(layout, tag)) for tag in ("base", "top")}


def test_xz_blocks_are_unpacked_side_by_side(tmp_path):
    put(tmp_path / "tree", "a.so", CUDA)
    put(tmp_path / "tree", "c.so", HIP)
    (tmp_path / "tree/b").write_bytes(random.Random(0).randbytes(400_000))
    packages.tool("xz", "--block-size=100k", packages.tar(tmp_path / "tree", tmp_path / "a.tar"))
    data = (tmp_path / "a.tar.xz").read_bytes()
    assert len(xz_blocks.blocks(Region(data))) == 5
    assert by_name(offbin.open(data).root) == installed(tmp_path / "tree")
    for damaged in (data[:300_000], data[:300_000] + bytes(8) + data[300_008:]):
        fat = offbin.open(damaged)
        assert (len(fat.images), [mark.unopened[:3] for mark in fat.unopened]) == (5, ["b: "])
