"""The start-up selector on each SYCL runtime, with images from `split` and `wrap`."""

import dataclasses
import shutil
import sys
from pathlib import Path

import pytest

import offbin
from offbin.bundler.compiling.cc.headers import INCLUDE
from support.samples import ADD_ON_IMAGE, ADD_ON_IMAGES, EXPORTS, IMPORTS, REQUIREMENTS
from support.toolchains import find
from support.workshop import CORPUS, OWN, host_only

SELECTOR = Path(INCLUDE) / "offbin/selector.cpp"


def with_sets(image, sets, without=()):
    kept = {name: values for name, values in image.properties.items() if name not in without}
    return dataclasses.replace(image, properties=offbin.PropertySets(kept | sets, image.sycl_abi))


def chain_images(shop, folder):
    """The main image, then the real and the stub image of the clauses that give 1, 2, 3 and 4."""
    split = [sys.executable, "-m", "offbin", "split", CORPUS / "chain.O2.bc", "--emit=spirv"]
    shop.run(*split, "-o", folder / "images")
    offbin.wrap(folder / "images/images.table", folder / "chain.o", sycl_abi=8)
    shutil.rmtree(folder / "images")
    return offbin.open(folder / "chain.o").images


def run_images(shop, runtime, app, images, *more):
    """The result of chain.cpp's kernel on each device, plainly and then through a bundle."""
    abi = 8 if runtime is shop else 9
    offbin.wrap(images, app.with_name("w.o"), sycl_abi=abi)
    inputs = [host_only(shop, runtime, OWN / "launch.cpp"), app.with_name("w.o"), *more]
    libsycl = [runtime.lib / f"libsycl.so.{abi}", "-Wl,--allow-shlib-undefined"]
    runtime.run(find("g++"), *inputs, *libsycl, "-o", app)
    return runtime.run(app).stdout.splitlines()


def selector(shop, runtime):
    wraps = "-Wl,--wrap=__sycl_register_lib,--wrap=__sycl_unregister_lib"
    return host_only(shop, runtime, SELECTOR), wraps


@pytest.fixture(params=["2025", "2026"])
def runtime(request, shop):
    """The 2026 runtime does not list the emulator."""
    return shop if request.param == "2025" else request.getfixturevalue("runtime_2026")


def test_object_from_split_and_wrap(shop, app):
    chain_images(shop, app.parent)
    shop.linked(app, host_only(shop, shop, OWN / "launch.cpp"), app.with_name("chain.o"))
    assert shop.lines(app) == ["3", "4"] * 2


def test_add_ons_without_the_selector_fail_loudly(shop, app):
    result = run_images(shop, shop, app, chain_images(shop, app.parent))
    assert not {"0", "1", "2", "3", "4"} & set(result)
    assert "__offbin_action_" in "".join(result)


def test_selector_on_each_runtime(shop, runtime, app):
    result = run_images(
        shop, runtime, app, chain_images(shop, app.parent), *selector(shop, runtime)
    )
    assert result == (["3", "4"] if runtime is shop else ["3"]) * 2


def test_bundle_over_unlike_devices_on_each_runtime(shop, runtime, app, two_devices):
    main, *add_ons = chain_images(shop, app.parent)
    conditions = dict(zip("1234", ["fp16", "not fp16", "gpu", "gpu"], strict=True))
    images = [with_sets(main, {ADD_ON_IMAGES: conditions}), *add_ons]
    run_images(shop, runtime, app, images, *selector(shop, runtime))
    *launches, both = runtime.run(app, "both", env=two_devices(runtime)).stdout.splitlines()
    assert launches == ["1", "2"] * 2
    assert "take different branches in the image of _ZTSZ4mainE5Chain" in both


def test_unmet_requirement_is_named(shop, runtime, app):
    """The emulator lacks the aspect too but does without, so the kernel cannot require it."""
    images = list(chain_images(shop, app.parent))
    images[5] = with_sets(images[5], {REQUIREMENTS: {"aspects": "gpu"}})
    first, second, *_ = run_images(shop, runtime, app, images, *selector(shop, runtime))
    if runtime is shop:
        assert "(offbin: add-on 3 for spir64: it needs aspect 2, which" in first
        assert second == "4"
    else:
        assert "Required aspect gpu is not supported" in first


def test_error_row_reaches_the_program(shop, runtime, app):
    """Devices that cannot be told apart get such a row too."""
    images = list(chain_images(shop, app.parent))
    images[2] = with_sets(images[2], {ADD_ON_IMAGES: {"3": "not fp64"}})
    first, *_ = run_images(shop, runtime, app, images, *selector(shop, runtime))
    assert "(offbin: add-on 3 for spir64: its conditions disagree)" in first


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(True, ""), (False, "")], "0"),
        ([(False, ""), (True, "")], "3"),
        ([(True, "fp64"), (False, "")], "0"),
        ([(False, ""), (True, "fp64"), (False, "fp64, gpu")], "3"),
    ],
)
def test_runtime_takes_the_last_exporter_that_the_device_fits(shop, runtime, app, rows, expected):
    """All that the selector relies on. `rows` has the halves of one pair, with their aspects."""
    main, *add_ons = chain_images(shop, app.parent)
    halves = {(role.id, role.real): i for i in add_ons if (role := i.properties.add_on)}
    keys = {f"key {pair_id}": 1 for pair_id in main.properties.add_ons}
    images = [with_sets(main, {IMPORTS: keys}, without=[ADD_ON_IMAGES])]
    for pair_id in main.properties.add_ons:
        for real, aspects in rows if pair_id == "3" else [(False, "")]:
            sets = {EXPORTS: {f"key {pair_id}": 1}, REQUIREMENTS: {"aspects": aspects or b""}}
            half = with_sets(halves[pair_id, real], sets, without=[ADD_ON_IMAGE])
            images.append(dataclasses.replace(half, symbols=[f"key {pair_id}"]))
    assert set(run_images(shop, runtime, app, images)) == {expected}


def test_persistent_cache_sees_a_change_of_branch_on_one_device(shop, app):
    """Two programs with the same main image, whose conditions differ."""
    main, *add_ons = chain_images(shop, app.parent)
    conditions = dict(main.properties[ADD_ON_IMAGES])
    swapped = dict(zip(conditions, reversed(conditions.values()), strict=True))
    env = {"SYCL_CACHE_PERSISTENT": "1", "SYCL_CACHE_DIR": str(app.with_name("cache"))}
    for values, expected in ((conditions, "3 4 3 4"), (swapped, "2 1 2 1")):
        offbin.wrap([with_sets(main, {ADD_ON_IMAGES: values}), *add_ons], app.with_name("w.o"))
        shop.linked(app, host_only(shop, shop, OWN / "launch.cpp"), app.with_name("w.o"))
        assert shop.lines(app, **env) == expected.split()
