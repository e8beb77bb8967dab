"""Images as files, and back."""

import hashlib
from pathlib import Path

import pytest
import zstandard

import offbin
from support.command import run
from support.samples import (
    EXPECTED,
    POSTLINK,
    SYCL,
    WITH_DESCRIPTORS,
    WRAPPABLE,
    contents,
    digests,
    image,
    main_image,
    pair,
    with_fields,
    wrapped,
)


def column(table, name):
    """The content of each file that a column names."""
    title, *rows = Path(table).read_text().splitlines()
    index = title.strip("[]").split("|").index(name)
    return [(Path(table).parent / row.split("|")[index]).read_bytes() for row in rows]


@pytest.mark.parametrize("name", WRAPPABLE)
def test_payloads_are_the_vendor_extractors(tmp_path, name):
    offbin.extract(offbin.open(SYCL / name).images, tmp_path)
    found = [hashlib.sha256(code).hexdigest() for code in column(tmp_path / "images.table", "Code")]
    assert found == EXPECTED[name]["images"]


@pytest.mark.parametrize(("name", "suffix"), [("Properties", "prop"), ("Symbols", "sym")])
def test_sidecars_are_those_that_the_vendor_wrapped(tmp_path, name, suffix):
    table = offbin.extract(offbin.open(POSTLINK / "wrapper.o").images, tmp_path)
    assert column(table, name) == [(POSTLINK / f"f_{n}.{suffix}").read_bytes() for n in range(6)]


@pytest.mark.parametrize("name", WITH_DESCRIPTORS)
def test_extract_then_wrap_loses_nothing(tmp_path, name):
    fat = offbin.open(SYCL / name)
    if any(one.payload.compression and one.properties.device_globals for one in fat.images):
        fat = wrapped(tmp_path, fat, compress=False)  # `wrap` never keeps these compressed
    assert contents(wrapped(tmp_path, offbin.extract(fat.images, tmp_path / "x"))) == contents(fat)


@pytest.mark.parametrize("options", ["-g -O2", " padded ", "a|b", "100%25", "a\nb\t", "-Dé=\udcff"])
def test_awkward_options_survive(tmp_path, options):
    table = offbin.extract([image(compile_options=options, link_options=options)], tmp_path / "x")
    (one,) = wrapped(tmp_path, table).images
    assert (one.compile_options, one.link_options) == (options, options)


def test_manifest_and_format_survive(tmp_path):
    first = wrapped(tmp_path, [image(fields={"manifest": b"text", "format": 2})])
    (one,) = wrapped(tmp_path, offbin.extract(first.images, tmp_path / "x")).images
    assert (one.fields["manifest"], one.fields["format"]) == (b"text", 2)


def test_extracted_folder_can_be_moved(tmp_path):
    offbin.extract(offbin.open(SYCL / "vadd.exe").images, tmp_path / "here")
    moved = (tmp_path / "here").rename(tmp_path / "there")
    assert digests(offbin.open(moved / "images.table").images) == EXPECTED["vadd.exe"]["images"]


def test_images_of_several_files_do_not_overwrite_each_other(tmp_path):
    names = ["vadd.exe", "importer.exe"]
    table = offbin.extract([offbin.open(SYCL / name).images[0] for name in names], tmp_path)
    assert digests(offbin.open(table).images) == [EXPECTED[name]["images"][0] for name in names]


def test_target_cannot_lead_out_of_the_folder(tmp_path):
    table = offbin.extract([image(target="/../../up")], tmp_path / "a" / "b")
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {tmp_path / "a" / "b"}
    assert offbin.open(table).images[0].target == "/../../up"


def test_kernel_is_extracted_with_its_add_ons(tmp_path):
    offbin.wrap([image("other"), main_image({"1": "fp64"}), *pair("1")], tmp_path / "w.o")
    run("extract", tmp_path / "w.o", "--kernel", "k", "-o", tmp_path / "x")
    assert offbin.resolve(offbin.open(tmp_path / "x/images.table"), "x86_64").add_ons[0].real


def test_set_named_like_a_property_survives(tmp_path):
    fat = wrapped(tmp_path, [image("k", sets={"a=1|2": {"x": 1}})])
    assert contents(wrapped(tmp_path, offbin.extract(fat.images, tmp_path / "x"))) == contents(fat)


def test_second_extract_removes_the_first_ones_files_only(tmp_path):
    offbin.extract(offbin.open(SYCL / "features.perkernel").images, tmp_path)
    for name in ("notes.txt", "9_mine.spv"):
        (tmp_path / name).write_text("mine")
    with open(tmp_path / "images.table", "a") as table:
        table.write("notes.txt||||||\n")
    offbin.extract(offbin.open(SYCL / "vadd.exe").images, tmp_path)
    new = ["0_spir64.prop", "0_spir64.spv", "0_spir64.sym", "images.table"]
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(
        [*new, "9_mine.spv", "notes.txt"]
    )


@pytest.mark.parametrize("change", ["edited", "input", "no table"])
def test_earlier_image_that_may_be_wanted_stops_extract(tmp_path, change):
    offbin.extract(offbin.open(SYCL / "features.perkernel").images, tmp_path)
    source = tmp_path / "3_spir64.spv" if change == "input" else SYCL / "vadd.exe"
    if change == "edited":
        (tmp_path / "3_spir64.spv").write_text("mine")
    elif change == "no table":
        (tmp_path / "images.table").unlink()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(offbin.UsageError, match=r"[13]_spir64"):
        offbin.extract(offbin.open(source).images, tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "code",
    [zstandard.compress(b"7 bytes"), b"\x28\xb5\x2f\xfd" + bytes(596)],
    ids=["frame", "magic"],
)
@pytest.mark.parametrize(
    ("form", "compress"),
    [
        *((form, False) for form in ("sycl", "bundle", "offload-binary", "syclbin", "hcf")),
        *((form, True) for form in ("sycl", "bundle")),
        ("fatbin", False),
    ],
)
def test_plain_payload_that_starts_like_zstd(tmp_path, code, form, compress):
    given = image(code=code)
    if form == "fatbin":
        fields = {"entry_kind": 9, "code_version": [1, 0]}
        given = with_fields(offbin.Image(given.payload, "sm_90", kind="cuda"), fields)
    offbin.wrap([given], tmp_path / "first", format=form, compress=compress)
    table = offbin.extract(offbin.open(tmp_path / "first").images, tmp_path / "x")
    offbin.wrap(table, tmp_path / "second", format=form)
    assert offbin.open(tmp_path / "second").images[0].payload.read() == code
