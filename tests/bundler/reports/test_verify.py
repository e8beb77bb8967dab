import dataclasses
import json
import struct

import pytest

import offbin
from support import FIXTURES
from support.command import run
from support.samples import EXPORTS, IMPORTS, POSTLINK, SYCL, image, main_image, pair

SOUND = [
    FIXTURES / folder / name
    for folder in ("cuda", "llvm", "sycl")
    for name in json.loads((FIXTURES / folder / "expected.json").read_text())
]


def faults(images, **options):
    result = offbin.verify(offbin.FatBinary.of(images), **options)
    return [f"{fault.kind}: {fault.message}" for fault in result.faults]


def only_fault(path):
    result = run("verify", path, "--json")
    ((fault,),) = (file["faults"] for file in result.json["files"])
    assert result.status == 1
    return f"{fault['kind']}: {fault['message']}"


@pytest.mark.parametrize("path", SOUND, ids=lambda path: path.name)
def test_sound_file(path):
    assert offbin.verify(offbin.open(path)).faults == []


def test_wrong_hash(tmp_path):
    data = bytearray((FIXTURES / "llvm/hip22_ccob3.hipfb").read_bytes())
    data[24] ^= 1
    (tmp_path / "x").write_bytes(data)
    assert "hash: " in only_fault(tmp_path / "x")


def test_damaged_frame(tmp_path):
    data = bytearray((FIXTURES / "cuda/zstd.fatbin").read_bytes())
    start = data.index(b"\x28\xb5\x2f\xfd") + 7
    data[start : start + 20] = b"\xff" * 20
    (tmp_path / "x").write_bytes(data)
    assert "damaged zstd data" in only_fault(tmp_path / "x")


def test_symbols_against_entry_points():
    real = offbin.open(POSTLINK / "wrapper.o").images[0]
    lacking, unlisted = faults([dataclasses.replace(real, symbols=["ghost"])])
    assert "lists ghost, which its code lacks" in lacking
    assert "does not list" in unlisted


def test_constant_map_against_the_spirv():
    images = offbin.open(POSTLINK / "wrapper.o").images
    holder = next(one for one in images if one.properties.spec_constants)
    found = faults([dataclasses.replace(images[0], properties=holder.properties)])
    assert found
    assert all("the SPIR-V has no such id" in fault for fault in found)


def test_add_on_pairs():
    fields = {"target": "spir64_x86_64"}
    main, (real, stub) = main_image({"1": "fp16"}, **fields), pair("1", **fields)
    assert faults([main, real, stub]) == []
    assert [fault[:7] for fault in faults([main, real])] == ["add-ons"]
    assert all("no image calls add-on 1" in fault for fault in faults([real, stub]))


def test_imports():
    importer = image("k", sets={IMPORTS: {"f": 1}}, target="spir64_gen")
    exporter = offbin.FatBinary.of([image("f", sets={EXPORTS: {"f": 1}}, target="spir64_gen")])
    assert faults([importer], libraries=[exporter]) == []
    (fault,) = faults([importer], libraries=[offbin.FatBinary.of(())])
    assert "imports f, which nothing exports" in fault


def test_layout_against_the_needed_runtime(tmp_path):
    data = (SYCL / "vadd.exe").read_bytes().replace(b"libsycl.so.8", b"libsycl.so.9")
    (tmp_path / "app").write_bytes(data)
    assert "layout of libsycl.so.8 but needs libsycl.so.9" in only_fault(tmp_path / "app")


def test_a_second_reader_notices_what_ours_never_looks_at():
    data = bytearray((FIXTURES / "cuda/two_tus.so").read_bytes())
    (dynamic,) = offbin.open(data).root.host.named(".dynamic")
    assert struct.unpack_from("<Q", data, dynamic.data.start) == (1,)  # DT_NEEDED
    struct.pack_into("<Q", data, dynamic.data.start + 8, 1 << 40)
    (fault,) = offbin.verify(offbin.open(data)).faults
    assert (fault.kind, "pyelftools" in fault.message) == ("structure", True)
