"""Images as files, and back."""

import hashlib
from pathlib import Path

import pytest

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
