"""`split` beside sycl-post-link, on small modules: the same groups, functions and properties."""

import pytest

import offbin
from offbin.bundler.ir import device_libraries, inputs
from support import post_link_inputs as ir
from support.ir import defined, parse

pytestmark = pytest.mark.filterwarnings("ignore::offbin.OffbinWarning")

POST_LINK = """
    -O2 -device-globals -properties -symbols -emit-param-info -emit-exported-symbols
    -emit-imported-symbols
"""
MODES = {
    "kernels": ["-emit-only-kernels-as-entry-points"],
    "exports": [],
    "imports": ["-allow-device-image-dependencies"],
}
RUNS = [("source", "kernels"), ("kernel", "exports"), ("source", "imports"), ("none", "exports")]
# Where ours differs on purpose: the input, and the grouping or mode.
DELIBERATE = {
    ("one work-group size", "none"),  # we record a size that all kernels require
    ("export of another convention", "exports"),  # we export all that we would import
    ("export of another convention", "imports"),
    ("indirect assertion", "imports"),  # we keep what a pointer may reach
    ("indirect calls", "imports"),
}


def content(image):
    sets = {name: dict(values) for name, values in image.properties.items()}
    return list(image.symbols), defined(parse(image).functions), sets


@pytest.fixture
def both(dpcpp, tmp_path):
    """Our images and the vendor's. Ours has no empty image in place of a dropped export."""
    source, table, empty = (tmp_path / name for name in ("in.ll", "vendor.table", "empty.ll"))
    empty.write_text(ir.module())

    def run(text, by="source", mode="kernels", constants="native", device=None):
        source.write_text(text)
        options = [*POST_LINK.split(), *MODES[mode], f"-spec-const={constants}"]
        options += [] if by == "none" else [f"-split={by}"]
        output = f"{device},{table}" if device else table
        dpcpp.run(dpcpp.tool("sycl-post-link"), *options, source, "-o", output)
        theirs = offbin.open(table).images
        ours = offbin.split(
            source,
            by,
            exports=mode == "exports",
            imports=mode == "imports",
            device=device,
            spec_constants=constants,
            libraries=[empty],
            sycl_abi=8,
            jobs=1,
        )
        return ours, [image for image in theirs if image.symbols] or theirs

    return run


def assert_same(ours, theirs):
    assert list(map(content, ours)) == list(map(content, theirs))


@pytest.mark.parametrize("name", ir.MODULES)
def test_images_equal_the_vendors(both, name):
    for by, mode in RUNS:
        if DELIBERATE.isdisjoint([(name, by), (name, mode)]):
            assert_same(*both(ir.module(*ir.MODULES[name]), by, mode))


@pytest.mark.parametrize("name", ir.CONSTANTS)
def test_constants_equal_the_vendors(dpcpp, both, tmp_path, name):
    kind, default, types = ir.CONSTANTS[name]
    for by_value, constants in (False, "emulation"), (False, "native"), (True, "native"):
        text = ir.module(ir.reading(kind, default, by_value, types, constants == "emulation"))
        (ours,), theirs = both(text, constants=constants)
        assert_same([ours], theirs)
    (tmp_path / "part.bc").write_bytes(ours.payload.read())
    dpcpp.run(dpcpp.tool("llvm-spirv"), tmp_path / "part.bc", "-o", tmp_path / "part.spv")


@pytest.mark.parametrize(
    ("device", "kept"),
    [
        ("intel_gpu_tgllp", {"plain", "half", "narrow"}),
        ("intel_gpu_pvc", {"plain", "half", "double"}),
    ],
)
def test_the_same_kernels_are_left_out_for_a_device(both, device, kept):
    marks = {"plain": "", "half": ir.FP16, "double": ir.FP64, "narrow": ir.sub_group(8)}
    kernels = (ir.kernel(name, f"{ir.A} {mark}") for name, mark in marks.items())
    ours, theirs = both(ir.module(*kernels, triple="spir64_gen-unknown-unknown"), device=device)
    assert_same(ours, theirs)
    assert {name for image in ours for name in image.symbols} == kept


def test_each_library_function_asks_for_the_library_that_defines_it(dpcpp):
    names = [
        "cassert",
        "cmath",
        "cmath-fp64",
        "complex",
        "complex-fp64",
        "cstring",
        "imf",
        "imf-fp64",
        "imf-bf16",
    ]
    for bit, name in enumerate(names):
        module = inputs.load(dpcpp.lib / f"libsycl-fallback-{name}.bc", [], None).module
        functions = [f for f in module.functions() if f.name.startswith("__devicelib_")]
        own = [f.declaration() for f in functions if f.is_definition]
        assert own
        assert device_libraries.mask(own) == 1 << bit
