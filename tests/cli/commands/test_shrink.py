"""`prune`, `compress` and `decompress`."""

import pytest

import offbin
from support import FIXTURES
from support.command import refusal, run
from support.samples import digests

LIBRARY = FIXTURES / "llvm/hip22_three_tus.so"


def test_json_has_the_exact_sizes(tmp_path):
    document = run("prune", LIBRARY, "--for", "gfx906", "-o", tmp_path / "out", "--json").json
    assert document["new_size"] == (tmp_path / "out").stat().st_size
    assert (document["files"][0]["kept"], document["files"][0]["removed"]) == (3, 3)


def test_a_file_that_keeps_its_size_is_explained():
    assert "become zeros" in run("prune", LIBRARY, "--for", "gfx906", "--dry-run").out


def test_it_is_explained_beside_an_input_that_shrinks():
    other = FIXTURES / "llvm/hip22_targetids.hipfb"
    out = run("prune", other, LIBRARY, "--for", "gfx906,gfx90a", "--dry-run").out
    assert "64.9 kB (same size)" in out
    assert f"note: {LIBRARY}: no smaller" in out


def test_a_dry_run_writes_nothing(tmp_path):
    result = run("prune", LIBRARY, "--for", "gfx906", "-o", tmp_path / "out", "--dry-run")
    assert result.out.endswith("dry run: nothing was written\n")
    assert not list(tmp_path.iterdir())


def test_pinned_containers_keep_their_places(tmp_path):
    assert not run("prune", LIBRARY, "--for", "gfx906", "--pin", "-o", tmp_path / "out").status
    places = [
        [c.origin[2:] for c in offbin.open(p).containers] for p in (LIBRARY, tmp_path / "out")
    ]
    assert places[0] == places[1]


@pytest.mark.parametrize(
    "name", ["llvm/hip22_three_tus.so", "cuda/two_tus.a", "cuda/plain.fatbin", "sycl/vadd.aotcpu"]
)
def test_compression_comes_and_goes(name, tmp_path):
    packed, plain = tmp_path / "packed", tmp_path / "plain"
    options = "rocm=6.4,cuda=12.8,dpcpp=2025.3"
    assert not run("compress", FIXTURES / name, "-o", packed, "--runtime", options).status
    assert all(one.payload.compression for one in offbin.open(packed).images)
    assert "unchanged" in run("compress", packed, "--in-place").out
    assert not run("decompress", packed, "-o", plain).status
    assert not any(one.payload.compression for one in offbin.open(plain).images)
    assert digests(offbin.open(plain).images) == digests(offbin.open(FIXTURES / name).images)


def test_a_format_without_compression_is_left_with_a_note():
    out = run("compress", FIXTURES / "llvm/omp22_gpu.o", "--dry-run").out
    assert "unchanged" in out
    assert "reads no compressed offload binary" in out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["prune", LIBRARY, "--for", "gfx906"], "name the output"),
        (["decompress", LIBRARY, "-o", "x", "--in-place"], "not both"),
        (["compress", LIBRARY, "--dry-run", "--runtime", "rocm"], "such as rocm=6.4"),
        (["compress", LIBRARY, "--dry-run", "--runtime", "hip=6"], "unknown runtime"),
        (["compress", LIBRARY, "--dry-run", "--level", "23"], "from 1 to 22"),
        (["decompress", FIXTURES / "cuda/README.md", "--dry-run"], "README.md: is no host file"),
        (["decompress", FIXTURES / "cuda/src", "--dry-run"], "holds no images"),
        (["decompress", "no-such-file", "--dry-run"], "No such file"),
    ],
)
def test_refusals(arguments, words):
    assert words in refusal(*arguments)


def test_a_file_that_outgrows_its_place_is_explained(tmp_path):
    packed = run("compress", LIBRARY, "-o", tmp_path / "out", "--runtime", "rocm=6.4")
    assert "outgrew" not in packed.out
    assert "outgrew its place" in run("decompress", tmp_path / "out", "--in-place").out
