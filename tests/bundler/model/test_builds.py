"""The members of Intel's multi-device images, and which GPUs they serve."""

from dataclasses import replace

import pytest

import offbin
from offbin.bundler.model.builds import members
from offbin.formats.base.region import Region
from offbin.formats.hosts import archive
from support import FIXTURES
from support.command import run

LIBRARY = FIXTURES / "sycl/libshift.aotgpu2.so"


def with_members(*names):
    """The library's image, with its first binary under each of the names."""
    (image,) = offbin.open(LIBRARY).images
    code = next(d for n, d in archive.parse(Region(image.payload.read())) if n.startswith("64."))
    content = code.read() + b"\n" * (len(code) % 2)
    headers = (f"{name + '/':16}{0:<12}{0:<6}{0:<6}{644:<8}{len(code):<10}`\n" for name in names)
    data = b"!<arch>\n" + b"".join(header.encode() + content for header in headers)
    return replace(image, payload=offbin.Payload(data))


def test_each_member_is_listed_with_its_gpu():
    assert run("ls", LIBRARY).rows[0][2] == "spir64_gen (tgllp, dg1, spirv)"
    assert run("ls", LIBRARY, "--json").json["images"][0]["members"] == ["tgllp", "dg1", "spirv"]
    assert "members          tgllp, dg1, spirv" in run("show", LIBRARY).out


def test_members_of_a_compressed_image(tmp_path):
    offbin.wrap([with_members("64.12.60.7")], tmp_path / "a.o", compress=True, sycl_abi=9)
    assert run("ls", tmp_path / "a.o").rows[0][2::3] == ["spir64_gen (pvc)", "zstd"]


def test_every_spelling_of_a_member():
    image = with_members("64.12.60.7", "64.12.55", "64.tgllp.0", "64.mtl-h", "64.99.1.0")
    assert list(map(str, members(image))) == ["pvc", "acm_g10", "tgllp", "mtl_h", "99_1"]


@pytest.mark.parametrize(
    ("names", "device", "runs"),
    [
        (["64.12.60.7"], "pvc", True),
        (["64.12.55.8"], "dg2", True),
        (["64.12.55.8"], "acm-g11", True),  # the driver takes it as compatible
        (["64.20.1.0"], "lnl-m", True),
        (["64.12.56.5"], "acm-g10", False),
        (["64.12.60.7", "64.12.55.8"], "bmg-g21", False),
        (["64.12.60.7", "generic_ir"], "bmg-g21", False),
    ],
)
def test_a_member_proves_that_it_runs(names, device, runs):
    answer = offbin.resolve(offbin.FatBinary.of([with_members(*names)]), device)
    assert bool(answer.ok) is runs
