"""Folders, wheels and thin archives."""

import shutil

import pytest

import offbin
from support import FIXTURES
from support.command import refusal, run
from support.samples import archive, digests, wheel, words

SOURCES = {
    "a.so": FIXTURES / "cuda/two_tus.so",
    "b/c.dll": FIXTURES / "llvm/hip22_pe.dll",
    "b/d": FIXTURES / "sycl/vadd.exe",
}
MEMBERS = {name: path.read_bytes() for name, path in SOURCES.items()} | {"x.py": b"pass\n"}
ALL = [digest for path in SOURCES.values() for digest in digests(offbin.open(path).images)]


@pytest.fixture
def folder(tmp_path):
    for name, data in MEMBERS.items():
        (tmp_path / "pkg" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "pkg" / name).write_bytes(data)
    return tmp_path / "pkg"


def test_folder(folder):
    (folder / "a.so.1").symlink_to("a.so")
    (folder / "b/up").symlink_to("..")
    fat = offbin.open(folder)
    assert digests(fat.images) == ALL
    assert [image.index for image in fat.images] == list(range(len(ALL)))


def test_wheel(tmp_path):
    fat = offbin.open(wheel(tmp_path / "p.whl", MEMBERS))
    assert digests(fat.images) == ALL
    assert str(fat.images[0].origin).startswith(f"{tmp_path}/p.whl(a.so):.nv_fatbin")


def test_damaged_member_is_reported_and_the_rest_is_read(tmp_path):
    path = wheel(tmp_path / "p.whl", {"cut.so": MEMBERS["a.so"][:3000], **MEMBERS})
    assert digests(offbin.open(path).images) == ALL
    status, _, err = run("ls", path)
    assert status == 2
    assert "cut.so" in err


def test_truncated_wheel(tmp_path):
    path = wheel(tmp_path / "p.whl", MEMBERS)
    path.write_bytes(path.read_bytes()[:-40])
    assert "damaged zip file" in refusal("ls", path)


def test_member_names_cannot_leave_the_output_folder(tmp_path):
    path = wheel(tmp_path / "p.whl", {"../../escape.so": MEMBERS["a.so"]})
    assert run("extract", path, "-o", tmp_path / "x/y/out").status == 0
    written = {p.parent for p in tmp_path.rglob("*") if p.is_file() and p != path}
    assert written == {tmp_path / "x/y/out"}


def test_thin_archive(tmp_path):
    member = shutil.copy(FIXTURES / "cuda/axpy.o", tmp_path)
    size = (tmp_path / "axpy.o").stat().st_size
    (tmp_path / "thin.a").write_bytes(f"!<thin>\n{'axpy.o/':48}{size:<10}`\n".encode())
    assert digests(offbin.open(tmp_path / "thin.a").images) == digests(offbin.open(member).images)
    (tmp_path / "axpy.o").unlink()
    shutil.copy(FIXTURES / "cuda/axpy.o", tmp_path / "next.o")
    with open(tmp_path / "thin.a", "a") as thin:
        thin.write(f"{'next.o/':48}{size:<10}`\n")
    status, out, err = run("ls", tmp_path / "thin.a")
    assert (status, "member axpy.o is missing" in err, "(next.o)" in out) == (2, True, True)


def test_a_graphics_shader_is_no_image(tmp_path):
    kernel = (FIXTURES / "sycl/postlink/f_4.spv").read_bytes()
    glsl = kernel.replace(words(3 << 16 | 14, 2, 2), words(3 << 16 | 14, 0, 1))  # the memory model
    shader = glsl.replace(words(2 << 16 | 17, 6), words(2 << 16 | 17, 1))  # the capability
    fat = offbin.open(wheel(tmp_path / "a.whl", {"damaged.spv": glsl, "shader.spv": shader}))
    assert [image.origin.members for image in fat.images] == [("damaged.spv",)]
    assert not fat.unopened
    (tmp_path / "shader.spv").write_bytes(shader)
    assert run("check", tmp_path / "shader.spv", "--for", "pvc").status == 1


def test_an_archive_of_go_objects_is_not_damaged():
    start = b"go object linux amd64 go1.19.8 X:none\n"
    assert not offbin.open(archive({"__.PKGDEF": start, "_go_.o": start})).containers
