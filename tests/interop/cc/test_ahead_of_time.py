"""Conditional calls that `offbin cc` settles while it builds for one device."""

import pytest

import offbin
from support.workshop import CORPUS, EXPECTED

AHEAD = "-fsycl-targets=spir64_x86_64"


@pytest.mark.parametrize("name", ["chain", "nested", "state"])
def test_ahead_of_time_alone(shop, app, name):
    shop.cc(shop.compiled(name, AHEAD), AHEAD, "-o", app)
    assert shop.lines(app, on="cpu") == [EXPECTED[name]["cpu"]]
    assert [(i.target, i.properties.add_ons) for i in offbin.open(app).images] == [
        ("spir64_x86_64", {})
    ]
    assert b"__wrap_" not in app.read_bytes()


def test_ahead_of_time_beside_spir64(shop, app):
    shop.cc(CORPUS / "devices.cpp", f"{AHEAD},spir64", "-o", app)
    shop.check(app, "devices")
    answer = offbin.resolve(offbin.open(app), "x86_64")
    assert (answer.main.target, answer.add_ons) == ("spir64_x86_64", ())


def test_ahead_of_time_for_a_gpu(shop, app):
    """AMD's is the one GPU target whose tools all come with the compiler."""
    (source := app.with_suffix(".cpp")).write_text(
        (CORPUS / "chain.cpp")
        .read_text()
        .replace("intel_gpu_pvc>([&] { r = 1;", "amd_gpu_gfx90a>([&] { r = 0x1234567;")
        .replace("r = 4;", "r = 0x7654321;")
    )
    shop.cc(source, "-fsycl-targets=amd_gpu_gfx90a", "-fno-sycl-libspirv", "-nogpulib", "-o", app)
    (image,) = offbin.open(app).images
    assert list(image.symbols) == ["_ZTSZ4mainE5Chain"]
    found = [n.to_bytes(4, "little") in image.payload.read() for n in (0x1234567, 0x7654321)]
    assert found == [True, False]
