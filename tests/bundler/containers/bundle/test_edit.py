import pytest

import offbin
from offbin.formats.base.region import Region
from offbin.formats.offload import compressed
from support import FIXTURES
from support.native import change, content, forms

LLVM = FIXTURES / "llvm"
PLAIN = LLVM / "hip22_targetids.hipfb"
COMPRESSED = ["hip18_ccob1.hipfb", "hip19_ccob2.o", "hip22_ccob3.hipfb"]
COMPRESSED += ["synthetic_ccob2_zlib.hipfb", "hip22_ccob3_stripped.so"]
OTHERS = ["hip22_bundle.bc", "hip22_bundle.ll", "hip22_bundle.hipi", "hip14.o", PLAIN.name]
OTHERS += ["hip22_three_tus.so", "hip22_mixed_lld.so", "hip22_aarch64.o", "wrapped22_hip.o"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def versions(path):
    return [container.version for container in offbin.open(path).containers]


@pytest.mark.parametrize("name", COMPRESSED + OTHERS)
def test_removal_keeps_the_form(out, name):
    target = content(source := LLVM / name)[-1][0]
    change(source, out, [target])
    assert content(out) == content(source, target)
    assert (versions(out), forms(out)) == (versions(source), forms(source))


@pytest.mark.parametrize("name", COMPRESSED)
def test_compressed_bundle_gets_new_sizes_and_hash(out, name):
    code = content(source := LLVM / name)[0][1] + bytes(5000)
    change(source, out, replace={0: code})
    assert (content(out)[0][1], versions(out)) == (code, versions(source))
    for container in offbin.open(out).containers:
        header = compressed.parse(container.stored)
        assert header.hash == compressed.digest(compressed.content(header))


def test_emptied_bundle_keeps_the_host_entry(out):
    change(PLAIN, out, [])
    assert (content(out), out.read_bytes().count(b"host-x86_64")) == ([], 1)


def test_decompressing_gives_the_original_bytes(tmp_path, out):
    change(PLAIN, out, compress=True, runtimes={"rocm": (6, 2)})
    assert compressed.parse(Region(out.read_bytes()))[:2] == (2, "zstd")
    change(out, tmp_path / "plain", compress=False)
    assert (tmp_path / "plain").read_bytes() == PLAIN.read_bytes()


def test_plain_bundle_takes_the_form_of_its_neighbours(out):
    change(LLVM / "hip22_mixed_lld.so", out, compress=True)
    assert versions(out) == [3, 3]


@pytest.mark.parametrize(
    ("runtimes", "message"), [({}, "give --runtime rocm=X.Y"), ({"rocm": (6, 1)}, "not 6.1")]
)
def test_compression_needs_a_runtime_that_reads_it(out, runtimes, message):
    with pytest.raises(offbin.OffbinError, match=message):
        change(PLAIN, out, compress=True, runtimes=runtimes)


def test_replacement_for_another_processor_is_refused(out):
    with pytest.raises(offbin.OffbinError, match="and its replacement for gfx"):
        change(PLAIN, out, replace={0: content(PLAIN)[-1][1]})


def test_pin_moves_no_bundle(out):
    target = content(source := LLVM / "hip22_three_tus.so")[0][0]
    change(source, out, [target], pin=True)
    before, after = ([c.origin.offset for c in offbin.open(p).containers] for p in (source, out))
    assert (after, content(out)) == (before, content(source, target))
