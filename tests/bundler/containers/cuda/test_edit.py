import dataclasses

import pytest

import offbin
from offbin.bundler.editing.apply import apply
from offbin.bundler.model.changes import Changes
from offbin.formats.base.region import Region
from offbin.formats.offload import cuda_fatbin as fatbin
from support import FIXTURES
from support.native import change, content, forms

CUDA = FIXTURES / "cuda"
FATBINS = ["plain", "default", "lz4", "zstd", "suffixes", "named"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def entries(path):
    return [whole.read() for _, whole in fatbin.whole_entries(Region(path.read_bytes()))]


@pytest.mark.parametrize("name", FATBINS[:4])
def test_kept_entries_are_copied_verbatim(out, name):
    change(source := CUDA / f"{name}.fatbin", out, ["sm_90"])
    assert entries(out) == entries(source)[1:]


def test_emptied_fatbin_keeps_its_header(out):
    change(CUDA / "plain.fatbin", out, [])
    assert out.read_bytes() == (CUDA / "plain.fatbin").read_bytes()[:8] + bytes(8)


@pytest.mark.parametrize("name", ["default", "lz4", "zstd"])
def test_decompressed_as_nvcc_would_have_left_it(out, name):
    change(CUDA / f"{name}.fatbin", out, compress=False)
    assert out.read_bytes() == (CUDA / "plain.fatbin").read_bytes()


@pytest.mark.parametrize("name", [*(f"{n}.fatbin" for n in FATBINS), "axpy.o", "rdc_linked.so"])
def test_round_trip(tmp_path, out, name):
    change(CUDA / name, out, compress=True)
    change(out, tmp_path / "plain", compress=False)
    assert content(CUDA / name) == content(out) == content(tmp_path / "plain")
    assert None not in forms(out)
    assert forms(tmp_path / "plain") == {None}


def test_relocatable_fatbins_are_pruned_too(out):
    change(CUDA / "rdc_linked.so", out, [])
    sections = [c.origin.section for c in offbin.open(out).containers]
    assert (content(out), sections.count("__nv_relfatbin")) == ([], 2)


@pytest.mark.parametrize("compress", [True, False])
def test_opaque_entry_stays_as_it_is(out, compress):
    change(CUDA / "lto.o", out, compress=compress)
    assert content(out) == content(CUDA / "lto.o")


@pytest.mark.parametrize(
    ("release", "runtimes", "expected"),
    [
        (124, {}, "lz4"),
        (124, {"cuda": (12, 3)}, "lz4"),
        (124, {"cuda": (12, 4)}, "zstd"),
        (1, {"cuda": (11, 8)}, "lz4"),
        (1, {}, "give --runtime cuda=X.Y"),
        (1, {"cuda": (8, 0)}, "CUDA 8.0 is not known"),
    ],
)
def test_compression_is_one_that_the_driver_reads(tmp_path, out, release, runtimes, expected):
    cubin = bytearray((CUDA / "abi7_sm70.cubin").read_bytes())
    cubin[20] = release  # e_version
    offbin.wrap(offbin.open(cubin).images, old := tmp_path / "old", format="fatbin")
    if expected in fatbin.COMPRESSION_FLAGS:
        change(old, out, compress=True, runtimes=runtimes)
        assert (forms(out), content(out)) == ({expected}, content(old))
    else:
        with pytest.raises(offbin.OffbinError, match=expected):
            change(old, out, compress=True, runtimes=runtimes)


@pytest.mark.parametrize(("name", "form"), [("plain", None), ("lz4", "lz4"), ("zstd", "zstd")])
def test_replacement_takes_the_form_of_its_entry(out, name, form):
    old = content(source := CUDA / f"{name}.fatbin")
    new = [(target, code + b"\n" * 9000) for target, code in old]
    new[0] = old[0][0], old[0][1] + bytes(8000)
    change(source, out, replace={0: new[0][1], 2: new[2][1]})
    assert (content(out), forms(out)) == ([new[0], old[1], new[2]], {form})


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("axpy_sm80.cubin", "is for sm_75, and its replacement for sm_80"),
        ("axpy_sm80.ptx", r"\.ptx"),
    ],
)
def test_replacement_that_the_driver_cannot_load_is_refused(out, name, message):
    with pytest.raises(offbin.OffbinError, match=message):
        change(CUDA / "plain.fatbin", out, replace={0: (CUDA / name).read_bytes()})


def test_what_an_entry_cannot_take_is_refused(out):
    def decide(binary):
        return Changes({0: dataclasses.replace(binary.images[0], link_options="-g")})

    with pytest.raises(offbin.OffbinError, match="a fatbin cannot hold other options"):
        apply(CUDA / "plain.fatbin", decide, out)
