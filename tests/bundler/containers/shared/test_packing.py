import pytest

import offbin
from offbin.bundler.containers.shared import packing
from offbin.formats.base.errors import UnsupportedError
from offbin.formats.base.pieces import total_size
from offbin.formats.base.region import Region
from support import FIXTURES
from support.native import change

DATA = Region(bytes(range(200)))
STARTS = (0, 64, 128)


def packed(fixed, sizes=(12, 12, 12)):
    """Return the offsets and the total size, once each container keeps so many of its 60 bytes."""
    items = [
        packing.Item(DATA.slice(start, 60, ""), [DATA.slice(start, size, "")])
        for start, size in zip(STARTS, sizes, strict=True)
    ]
    content = packing.pack(DATA, items, 8, fixed)
    return [move.new_offset for move in content.moves], total_size(content.pieces)


def test_free_containers_close_ranks():
    assert packed(()) == ([0, 16, 32], 44)


@pytest.mark.parametrize(
    ("fixed", "expected"),
    [([0], ([0, 64, 80], 92)), ([1], ([0, 64, 128], 140)), ([2], ([0, 16, 128], 200))],
)
def test_a_fixed_container_keeps_its_place_and_its_room(fixed, expected):
    assert packed(fixed) == expected


def test_growth_into_a_fixed_one_is_refused():
    with pytest.raises(UnsupportedError, match=r"0x40 cannot move, .* need 6 more bytes"):
        packed([1], sizes=(70, 12, 12))


@pytest.mark.parametrize(
    "name",
    [
        "cuda/plain.fatbin",
        "cuda/axpy.o",
        "cuda/two_tus.a",
        "cuda/two_tus.so",
        "llvm/hip22_targetids.hipfb",
        "llvm/hip22_ccob3_stripped.so",
        "llvm/omp22_x86.elf",
        "llvm/wrapped22_openmp.o",
        "sycl/features.perkernel",
        "sycl/libscale.so",
    ],
)
def test_pin_keeps_the_size_of_the_file(tmp_path, name):
    change(FIXTURES / name, tmp_path / "out", [], pin=True)
    assert not offbin.open(tmp_path / "out").images
    assert (tmp_path / "out").stat().st_size == (FIXTURES / name).stat().st_size


@pytest.mark.parametrize("name", ["hip22_rdc.o", "hip22_ccob3.hipfb", "hip22_bundle.ll"])
def test_pin_leaves_what_zeros_cannot_fill(tmp_path, name):
    outcome = offbin.prune(FIXTURES / "llvm" / name, "gfx906", tmp_path / "out", pin=True)
    assert "which --pin forbids" in outcome.notes[0]
    assert (tmp_path / "out").read_bytes() == (FIXTURES / "llvm" / name).read_bytes()


@pytest.mark.parametrize("name", ["sycl/libscale.so", "llvm/omp19_x86.so"])
def test_an_image_that_code_names_is_not_removed(tmp_path, name):
    fat, data = offbin.open(FIXTURES / name), bytearray((FIXTURES / name).read_bytes())
    sections = {section.name: section.header for section in fat.root.host.elf.sections}
    origin, text = fat.images[0].origin, sections[".text"]
    distance = sections[origin.section].sh_addr + origin.offset - text.sh_addr - 7
    lea = b"\x48\x8d\x05" + distance.to_bytes(4, "little", signed=True)
    data[text.sh_offset : text.sh_offset + len(lea)] = lea
    (path := tmp_path / "named.so").write_bytes(data)
    with pytest.raises(UnsupportedError, match="image 0 cannot change: code names it"):
        change(path, tmp_path / "out", [])
