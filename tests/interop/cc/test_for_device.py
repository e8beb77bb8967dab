"""`offbin cc --for`: another device's branches, run on the devices at hand."""

import sys

import pytest

import offbin
from support.workshop import EXPECTED

AHEAD = "-fsycl-targets=spir64_x86_64"


def link_for(shop, device, *arguments, **options):
    command = [sys.executable, "-m", "offbin", "cc", "--for", device, "icpx", *arguments]
    return shop.run(*command, **options)


def device_file(app, text):
    (path := app.with_name("device.toml")).write_text(text)
    return path


@pytest.mark.parametrize(
    ("name", "device", "expected"),
    [
        ("chain", "pvc", "1"),
        ("chain", "intel_gpu_tgllp", "4"),
        ("chain", "H100", EXPECTED["chain"]["h100"]),
        ("nested", "H100", EXPECTED["nested"]["h100"]),
    ],
)
def test_the_cpu_takes_the_branches_of_the_named_device(shop, app, name, device, expected):
    link_for(shop, device, "-fsycl", shop.compiled(name), "-o", app)
    assert shop.lines(app, on="cpu") == [expected]
    assert not any(image.properties.add_ons for image in offbin.open(app).images)
    assert b"compile_target" not in app.read_bytes()


def test_ahead_of_time_the_named_device_decides_and_not_the_target(shop, app):
    link_for(shop, "pvc", "-fsycl", AHEAD, shop.compiled("chain", AHEAD), "-o", app)
    assert shop.lines(app, on="cpu") == ["1"]


def test_a_branch_throws_where_the_machine_lacks_what_it_needs(shop, app):
    """The second kernel needs fp16 under fp64. The CPU has both, and the emulator only fp64."""
    device = device_file(app, 'architecture = "unknown"\naspects = ["fp64"]')
    link_for(shop, device, "-fsycl", shop.compiled("needs_fp16"), "-o", app)
    assert shop.lines(app, on="cpu") == ["-3 4"]
    assert shop.lines(app, on="fpga_emu") == ["-3 refused"]

    device_file(app, 'architecture = "unknown"\naspects = ["gpu"]')  # the cache must notice
    link_for(shop, device, "-fsycl", shop.compiled("needs_fp16"), "-o", app)
    assert shop.lines(app, on="fpga_emu") == ["-3 0"]


def test_a_condition_that_the_device_leaves_open_is_refused(shop, app):
    device = device_file(app, 'architecture = "unknown"\naspects = ["fp16"]\nlacks = ["cpu"]')
    result = link_for(shop, device, "-fsycl", shop.compiled("needs_fp16"), "-o", app, check=False)
    assert result.returncode
    assert f"whether fp64 holds is not known for {device}" in result.stderr
    assert not app.exists()


def test_a_partial_link_keeps_the_branches(shop, app):
    code, images = shop.compiled("chain"), app.with_name("images.o")
    link_for(shop, "pvc", "-fsycl", "-fsycl-link", code, "-o", images)
    shop.link(app, "-no-pie", code, images)
    assert shop.lines(app, on="cpu") == ["1"]


@pytest.mark.parametrize("flags", [["-fsycl"], ["-lsycl"]])
def test_finished_add_ons_are_refused_as_the_machine_would_choose_them(shop, app, flags):
    code, images = shop.compiled("chain"), app.with_name("images.o")
    shop.cc("-fsycl-link", code, "-o", images)
    result = link_for(shop, "pvc", *flags, code, images, "-o", app, check=False)
    assert result.returncode
    assert f"{images} has add-on images, which --for cannot settle" in result.stderr
