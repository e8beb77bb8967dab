"""HCF in the shapes of AdaptiveCpp's generic and CUDA flows. No compiler wrote these samples."""

import pytest

import offbin
from support.offload import counts_after_damage, rewritten, written
from support.samples import image

MARKER = "__acpp_hcf_binary_appendix"


def node(name, *lines):
    return "\n".join([f"{{.{name}", *lines, f"}}.{name}"])


def holder(name, start, size, *lines):
    return node(name, *lines, node("__binary", f"start={start}", f"size={size}"))


def kernel(name, provider):
    parameters = node("parameters", node("0", "byte-size=8", "type=pointer"))
    return node(name, node("image-providers", node(provider)), parameters)


def hcf(*lines, blobs, marker=MARKER):
    return "\n".join(["object-id=12345678901234567890", *lines, marker]).encode() + blobs


GENERIC = hcf(
    "generator=hipSYCL SSCP",
    node("images", holder("llvm-ir.global", 0, 4, "format=llvm-ir"), holder("other", 4, 2)),
    node("kernels", kernel("fill", "llvm-ir.global"), kernel("scale", "other")),
    blobs=b"I\0R.xy",
)
CUDA = hcf(
    holder("sm_70", 0, 3),
    holder("gfx90a", 3, 26),
    blobs=b"ptx" + MARKER.encode(),
    marker="__hipsycl_hcf_binary_appendix",
)


def described(data):
    return [(i.kind, i.target, i.payload.read(), i.kernels) for i in offbin.open(data).images]


def test_kernels_come_from_the_tree():
    assert described(GENERIC) == [
        ("sycl", "generic", b"I\0R.", ("fill",)),
        ("sycl", "other", b"xy", ("scale",)),
    ]


def test_older_marker_and_a_node_for_each_target():
    assert described(CUDA) == [
        ("cuda", "sm_70", b"ptx", ()),
        ("hip", "gfx90a", MARKER.encode(), ()),
    ]


def test_indented_lines_are_read():
    assert described(GENERIC.replace(b"\n", b" \r\n  ")) == described(GENERIC)


@pytest.mark.parametrize("data", [GENERIC, CUDA], ids=["generic", "cuda"])
def test_extract_then_wrap_gives_the_same_bytes(tmp_path, data):
    assert rewritten(tmp_path, data, "hcf") == data


def test_image_that_is_left_out_takes_its_kernels_along(tmp_path):
    data = written(tmp_path, offbin.open(GENERIC).images[1], "hcf")
    assert described(data) == described(GENERIC)[1:]
    assert b"fill" not in data
    assert b"type=pointer" in data


def test_other_images_get_a_node_each(tmp_path):
    given = [image("k", target="sm_90", kind="cuda"), *offbin.open(CUDA).images]
    data = written(tmp_path, given, "hcf")
    assert described(data) == [*described(CUDA), ("cuda", "sm_90", b"code", ("k",))]
    assert described(written(tmp_path, given[0], "hcf")) == described(data)[2:]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([offbin.open(GENERIC), offbin.open(CUDA)], "two HCF objects"),
        ([offbin.open(CUDA), offbin.open(CUDA)], "no free node"),
        ([image(), image()], "second node"),
        (image(sets={"set": {}}), "property sets"),
        (image(kind="openmp"), "kind openmp"),
        (image("two\nlines"), "line"),
    ],
)
def test_what_it_cannot_hold_is_refused(tmp_path, given, message):
    with pytest.raises(offbin.OffbinError, match=message):
        written(tmp_path, given, "hcf")


@pytest.mark.parametrize(
    "data",
    [
        GENERIC[:-1],
        GENERIC[:100],
        GENERIC.replace(b"size=4", b"size=-4"),
        GENERIC.replace(b"}.images\n", b""),
        hcf(*["{.a"] * 5000, blobs=b""),
    ],
    ids=["short blob", "no marker", "negative size", "open node", "deep"],
)
def test_malformed_file_is_refused(data):
    with pytest.raises(offbin.OffbinError, match="HCF"):
        offbin.open(data)


def test_damage_gives_an_error_or_all_images():
    assert counts_after_damage(GENERIC) <= {2}
