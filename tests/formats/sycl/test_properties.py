"""The .prop text form and its base64."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import offbin
from offbin import ByteArray
from offbin.formats.sycl import properties
from support.samples import (
    POSTLINK,
    contents,
    image,
    wrapped,
)

# As sycl-post-link writes them.
VECTORS = [
    ("AAAAAAAAAAA", 0, ""),
    ("gAAAAAAAAAgBAAAA", 32, "06000000"),
    ("CAAAAAAAAAgA", 2, "02"),
    ("ABAAAAAAAAACAAAABAAAAA", 64, "0800000001000000"),
]
ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

names = st.text("abZ_09 /@<>.é", min_size=1, max_size=8)
byte_arrays = st.builds(
    lambda data, spare: ByteArray(data, max(len(data) * 8 - spare, 0)),
    st.binary(max_size=12),
    st.integers(0, 7),
)
values = st.dictionaries(names, st.integers(0, 2**32 - 1) | byte_arrays, max_size=4)
unknown_sets = st.dictionaries(names, values, max_size=4)


def in_order(sets):
    return [(name, list(values.items())) for name, values in sets.items()]


@pytest.mark.parametrize(("digits", "bits", "data"), VECTORS)
def test_byte_array_vector(digits, bits, data):
    text, sets = f"[s]\nk=2|{digits}\n".encode(), {"s": {"k": ByteArray(bytes.fromhex(data), bits)}}
    assert properties.parse(text) == sets
    assert properties.build(sets) == text


@given(st.binary(max_size=40))
def test_base64_digit_holds_six_bits_of_one_little_endian_number(data):
    number = int.from_bytes(data, "little")
    digits = "".join(ALPHABET[number >> shift & 63] for shift in range(0, len(data) * 8, 6))
    assert properties.encode_base64(data) == digits
    assert properties.decode_base64(digits) == data


@pytest.mark.parametrize("path", sorted(POSTLINK.glob("*.prop")), ids=lambda path: path.name)
def test_compiler_output_is_rebuilt_byte_for_byte(path):
    assert properties.build(properties.parse(path.read_bytes())) == path.read_bytes()


@settings(max_examples=40, deadline=None)
@given(unknown_sets)
def test_text_keeps_unknown_sets_order_and_bit_counts(sets):
    assert in_order(properties.parse(properties.build(sets))) == in_order(sets)


@settings(max_examples=25, deadline=None)
@given(sets=unknown_sets, abi=st.sampled_from([8, 9]))
def test_object_and_extracted_files_keep_them_too(tmp_path_factory, sets, abi):
    folder = tmp_path_factory.mktemp("sets")
    fat = wrapped(folder, [image("k", sets=sets, abi=abi)])
    assert in_order(fat.images[0].properties) == in_order(sets)
    assert contents(wrapped(folder, offbin.extract(fat.images, folder / "out"))) == contents(fat)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param(b"", [], id="empty file"),
        pytest.param(b"[a]\n", [("a", [])], id="empty set"),
        pytest.param(b"\n[a]\n\nk=1|7\n\n", [("a", [("k", 7)])], id="blank lines"),
        pytest.param(b"[a]\r\nk=1|7\r\n", [("a", [("k", 7)])], id="CRLF"),
        pytest.param(b"\xef\xbb\xbf[a]\nk=1|7", [("a", [("k", 7)])], id="BOM, no last newline"),
        pytest.param(b"[a]\n k =1|7\n", [("a", [(" k ", 7)])], id="spaces are significant"),
        pytest.param(
            b"[a]\nx=1|1\n[b]\n[a]\ny=1|2\n",
            [("a", [("x", 1), ("y", 2)]), ("b", [])],
            id="repeated set is merged",
        ),
        pytest.param(
            b"[a]\nx=1|1\ny=1|2\nx=1|1\n",
            [("a", [("x", 1), ("y", 2)])],
            id="repeated key keeps its place",
        ),
        pytest.param(
            b"[a]\nk=2|CAAAAAAAAAgAAAAA\n",
            [("a", [("k", ByteArray(b"\2", 2))])],
            id="size prefix overrides the length",
        ),
    ],
)
def test_text_is_read_as_the_vendor_reads_it(text, expected):
    assert in_order(properties.parse(text)) == expected


@pytest.mark.parametrize(
    "again", ["x=1|3", "x = 3", " x =1|3", "[b]\n[SYCL/misc properties]\nx=1|3"]
)
def test_key_with_two_values_is_refused(again):
    with pytest.raises(offbin.FormatError, match=r"properties\] x is given again"):
        properties.parse(f"[SYCL/misc properties]\nx=1|1\n{again}\n".encode())


def test_spaces_do_not_hide_a_known_key():
    sets = properties.parse(b"[SYCL/device requirements]\n  reqd_sub_group_size =1|16\n")
    assert offbin.PropertySets(sets).requirements.sub_group_size == 16


@pytest.mark.parametrize("name", [" SYCL/device requirements ", "sycl/Device  Requirements"])
def test_nearly_known_set_is_refused(name):
    with pytest.raises(offbin.FormatError, match=r"write \[SYCL/device requirements\]"):
        properties.parse(f"[{name}]\n".encode())


@pytest.mark.parametrize(
    "line",
    [
        "no equals sign",
        "[unclosed",
        "k=1|",
        "k=1|seven",
        "k=1|-1",
        "k=3|text",
        "k=2|AAAA*AAAAAA",
        "k=2|AAAA",
        "k=2|gAAAAAAAAAgB",
    ],
)
def test_malformed_line_is_refused_by_number(tmp_path, line):
    path = tmp_path / "bad.prop"
    path.write_text(f"[SYCL/misc properties]\n\n{line}\n")
    with pytest.raises(offbin.FormatError, match=r"bad\.prop: line 3: "):
        dict(offbin.read_properties(path))


def test_property_outside_a_set_is_refused():
    with pytest.raises(offbin.FormatError, match="line 1"):
        properties.parse(b"k=1|1\n")


def test_utf16_is_refused():
    with pytest.raises(offbin.FormatError, match="UTF-8"):
        properties.parse("[a]\n".encode("utf-16"))


@pytest.mark.parametrize("sets", [{"a\nb": {}}, {"a": {"x\ry": 1}}])
def test_name_that_would_break_the_line_is_not_written(sets):
    with pytest.raises(offbin.OffbinError, match="line break"):
        properties.build(sets)


def test_padded_base64_is_refused(tmp_path):
    (tmp_path / "bad.prop").write_text("[SYCL/registered kernels]\nk=2|AAAAAAAAAAA=\n")
    with pytest.raises(offbin.FormatError, match="line 2"):
        dict(offbin.read_properties(tmp_path / "bad.prop"))
