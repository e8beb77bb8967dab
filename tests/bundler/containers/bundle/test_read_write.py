import contextlib
import json
import random
import zlib

import pytest
import zstandard

import offbin
from offbin.formats.base.region import Region
from offbin.formats.elf import sections
from offbin.formats.offload import bundle, compressed
from support import FIXTURES
from support.command import refusal
from support.samples import digests

LLVM = FIXTURES / "llvm"
EXPECTED = json.loads((LLVM / "expected.json").read_text())
BUNDLES = [name for name in EXPECTED if "hip" in name and "newdriver_rdc" not in name]
GPU = "hipv4-amdgcn-amd-amdhsa--"


def joined(pieces):
    return b"".join(piece if isinstance(piece, bytes) else piece.read() for piece in pieces)


def plain(*contents):
    return joined(bundle.build([(f"{GPU}gfx{900 + i}", one) for i, one in enumerate(contents)]))


def packed(content, version=3, method="zstd", size=None):
    half = len(content) // 2
    frames = zstandard.compress(content[:half]) + zstandard.compress(content[half:])
    stream = frames if method == "zstd" else zlib.compress(content)
    layout = compressed.HEADERS[version]
    header = layout.build(
        Magic=compressed.MAGIC,
        Version=version,
        Method=compressed.METHODS.index(method),
        UncompressedFileSize=size or len(content),
        **({"FileSize": layout.size + len(stream)} if version > 1 else {}),
    )
    return header + stream


def with_section(name, content):
    host = Region((LLVM / "hip22_rdc.o").read_bytes())
    return joined(sections.rewrite(host, bundle.SECTION_PREFIX, [(name, content, False)]))


@pytest.mark.parametrize("name", [*BUNDLES, "omp14_x86.o"])
def test_fixtures_give_their_images(name):
    fat = offbin.open(LLVM / name)
    assert sorted(digests(fat.images)) == EXPECTED[name]["images"]
    assert sorted({k for image in fat.images for k in image.kernels}) == EXPECTED[name]["kernels"]
    assert not fat.unopened


def test_an_old_id_is_parsed_and_kept():
    (image,) = offbin.open(LLVM / "hip14_rdc.o").images
    assert (image.kind, image.triple, image.target) == ("hip", "amdgcn-amd-amdhsa", "gfx906")
    assert image.fields == {"bundle_id": "hip-amdgcn-amd-amdhsa-gfx906", "before_link": True}


@pytest.mark.parametrize("method", compressed.METHODS)
@pytest.mark.parametrize("version", compressed.HEADERS)
def test_every_version_and_method_is_walked_by_its_size(version, method):
    one = packed(plain(b"CCOB" * 9000, b"b"), version, method)
    fat = offbin.open(with_section(".hip_fatbin", one + one + bytes(99) + plain(b"c")))
    assert [i.payload.read() for i in fat.images] == [b"CCOB" * 9000, b"b"] * 2 + [b"c"]
    assert [container.version for container in fat.containers] == [version, version, None]
    assert fat.containers[1].stored.read() == one


@pytest.fixture
def many():
    """The images of a compressed bundle, their contents, and a count of the passes over it."""
    contents = [b"%06d" % number * 9000 for number in range(60)]
    images = offbin.open(packed(plain(*contents))).images
    return images, contents, lambda: images[0].payload.packing.lane.unpacked / len(plain(*contents))


def test_listing_unpacks_only_the_head(many):
    images, contents, passes = many
    assert [image.payload.size for image in images] == list(map(len, contents))
    assert passes() < 0.01


def test_extracting_unpacks_the_stream_once(many, tmp_path):
    images, _, passes = many
    offbin.extract(images, tmp_path)
    assert passes() < 1.01


def test_reading_in_order_is_one_pass(many):
    images, contents, passes = many
    assert [(i.payload.head(6), i.payload.read()) for i in images] == [(c[:6], c) for c in contents]
    assert passes() < 1.01


def test_reading_backwards_is_a_few_passes(many):
    images, contents, passes = many
    assert [image.payload.read() for image in images[::-1]] == contents[::-1]
    assert passes() < 4


@pytest.mark.parametrize("method", compressed.METHODS)
@pytest.mark.parametrize("excess", [b"", b"more"])
def test_a_stream_of_the_wrong_size_is_refused(method, excess):
    content = plain(bytes(9000))
    data = packed(content + excess if excess else content[:-1], 2, method, len(content))
    with pytest.raises(offbin.OffbinError, match="bytes stated"):
        offbin.open(data).images[0].payload.read()


def test_unknown_bytes_between_bundles_are_not_passed_over():
    with pytest.raises(offbin.OffbinError, match=r"\.hip_fatbin: bundle at 0x"):
        offbin.open(with_section(".hip_fatbin", plain(b"a") + b"\0junk" + plain(b"b")))


@pytest.mark.parametrize("name", [name for name in BUNDLES if name.endswith(".hipfb")])
def test_extract_then_wrap_loses_nothing(name, tmp_path):
    before = offbin.open(LLVM / name)
    offbin.wrap(offbin.extract(before.images, tmp_path / "x"), tmp_path / "w", format="bundle")
    after = offbin.open(tmp_path / "w")
    assert digests(after.images) == digests(before.images)
    assert [i.fields["bundle_id"] for i in after.images] == [
        i.fields["bundle_id"] for i in before.images
    ]
    if before.containers[0].version is None:
        assert (tmp_path / "w").read_bytes() == (LLVM / name).read_bytes()
    else:
        assert after.containers[0].version == max(before.containers[0].version, 2)


def test_a_loose_code_object_gets_its_id(tmp_path):
    (tmp_path / "k.co").write_bytes(offbin.open(LLVM / "hip22.o").images[1].payload.read())
    offbin.wrap(tmp_path / "k.co", tmp_path / "w", format="bundle", target="gfx906:xnack-")
    assert offbin.open(tmp_path / "w").images[0].fields["bundle_id"] == f"{GPU}gfx906:xnack-"


def test_a_large_bundle_is_compressed_as_a_stream(tmp_path):
    code = random.Random(1).randbytes(5 << 20)
    images = [offbin.Image(offbin.Payload(code), t, kind="hip") for t in ("gfx906", "gfx908")]
    offbin.wrap(images, tmp_path / "w", format="bundle", compress=True)
    assert digests(offbin.open(tmp_path / "w").images) == digests(images)
    assert (tmp_path / "w").stat().st_size < 1.1 * len(code)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["llvm/hip22_three_tus.so"], "one image for gfx1100"),
        (["llvm/hip22_targetids.hipfb", "llvm/hip22_aarch64.o"], "both gfx90a and gfx90a:xnack+"),
        (["sycl/vadd.exe"], "cannot hold property sets"),
        (["cuda/plain.fatbin"], "cannot hold a cuda image"),
    ],
)
def test_what_a_bundle_cannot_hold_is_refused(names, cause, tmp_path):
    paths = [FIXTURES / name for name in names]
    assert cause in refusal("wrap", *paths, "--format=bundle", "-o", tmp_path / "w")


@pytest.mark.parametrize(
    "name", ["hip22_targetids.hipfb", "hip18_ccob1.hipfb", "hip22_ccob3.hipfb"]
)
def test_a_truncated_bundle_is_refused(name):
    data = (LLVM / name).read_bytes()
    for size in [*range(1, 60), *random.Random(1).sample(range(len(data) - 1), 30)]:
        with pytest.raises(offbin.OffbinError):
            offbin.open(data[:size])


@pytest.mark.parametrize("name", BUNDLES)
def test_damage_gives_only_our_errors(name):
    generator, data = random.Random(name), (LLVM / name).read_bytes()
    starts = [at for magic in (bundle.MAGIC, compressed.MAGIC) if (at := data.find(magic)) >= 0]
    for _ in range(25):
        changed = bytearray(data)
        changed[min(generator.choice(starts) + generator.randrange(160), len(data) - 1)] ^= (
            1 << generator.randrange(8)
        )
        for sample in (changed, data[: generator.randrange(len(data))]):
            with contextlib.suppress(offbin.OffbinError):
                digests(offbin.open(sample).images)


def test_two_sources_do_not_share_a_bundle(tmp_path):
    first, *_, last = offbin.open(FIXTURES / "llvm/hip22_three_tus.so").images
    with pytest.raises(offbin.UsageError, match="has none of the kernels"):
        offbin.wrap([first, last], tmp_path / "out", format="bundle")
