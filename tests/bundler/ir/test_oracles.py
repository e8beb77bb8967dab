"""Parts and property sets against what sycl-post-link made of the same IR."""

import json

import pytest

import offbin
from support.ir import IR, defined, parse

EXPECTED = json.loads((IR / "split/expected.json").read_text())
CASES = [(name, mode) for name, tools in EXPECTED.items() for mode in tools["sycl-post-link"]]
pytestmark = pytest.mark.filterwarnings("ignore:.*nothing defines")


def split(path, mode, **options):
    by, _, exports = mode.partition("_with_")
    return offbin.split(path, by, exports=bool(exports), libraries=[], **options)


def vendor_sets(path):
    return {name: dict(values) for name, values in offbin.read_properties(path).items()}


def own_sets(image):
    return {name: dict(values) for name, values in image.properties.items()}


@pytest.mark.parametrize("emit", ["bitcode", "text"])
@pytest.mark.parametrize(("name", "mode"), CASES)
def test_parts_define_what_the_vendors_do(name, mode, emit):
    expected = EXPECTED[name]["sycl-post-link"][mode]
    if "error" in expected:
        with pytest.raises(offbin.UsageError, match="counter has device_image_scope"):
            split(IR / "split" / name, mode, emit=emit)
        return
    images = split(IR / "split" / name, mode, emit=emit)
    assert [list(image.symbols) for image in images] == [part["symbols"] for part in expected]
    for image, part in zip(images, expected, strict=True):
        module = parse(image)
        # The vendor loses the alias, and with it the function behind it.
        lost = "k_alias" in part["symbols"] and mode != "none"
        functions = part["functions"] + ["target"] * lost
        assert defined(module.functions) == sorted(functions)
        assert defined(module.global_variables) == part["globals"]


@pytest.mark.parametrize("folder", sorted((IR / "split/post-link").iterdir()), ids=lambda p: p.name)
def test_property_sets_are_the_vendors(folder):
    stem, mode = folder.name.split(".")
    (path,) = (IR / "split").glob(f"{stem}.[bl][cl]")
    for number, image in enumerate(split(path, mode)):
        expected = vendor_sets(folder / f"p_{number}.prop")
        assert own_sets(image) == expected
        assert list(image.properties) == list(expected)


@pytest.mark.parametrize(
    ("source", "prefix", "count"),
    [
        ("specconst/jit.bc", "specconst/native", 3),
        ("specconst/aot.bc", "specconst/emulation", 3),
    ],
)
def test_specialization_constants_are_described_as_the_vendor_does(source, prefix, count):
    images = split(IR / source, "kernel")
    expected = [vendor_sets(IR / f"{prefix}_{n}.prop") for n in range(count)]
    if "aot" in source:  # the driver has sycl-post-link add this, which the fixture's recipe omits
        for sets in expected:
            sets["SYCL/device requirements"]["compile_target"] = offbin.ByteArray.of(
                b"spir64_x86_64"
            )
    assert list(map(own_sets, images)) == expected
    for image in images:
        assert "SpecConstantValue" not in str(parse(image))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("specconst/order.bc", "specconst/order_0.prop"),
        ("kernel_compiler/registered.bc", "kernel_compiler/image_0.prop"),
    ],
)
def test_single_image_has_the_vendors_sets(source, expected):
    (image,) = split(IR / source, "source")
    assert own_sets(image) == vendor_sets(IR / expected)
