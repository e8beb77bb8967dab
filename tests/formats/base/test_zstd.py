"""Compressed images."""

import pytest
import zstandard

import offbin
from offbin.formats.base import zstd
from offbin.formats.base.region import Region
from support.samples import POSTLINK, SYCL

CODE = (POSTLINK / "f_4.spv").read_bytes()
FRAME = zstandard.compress(CODE)


def test_size_is_the_plain_one_and_stored_size_the_frames():
    payload = offbin.open(SYCL / "features.zstd").images[4].payload
    assert payload.size == len(CODE)
    assert payload.stored_size == len(payload.stored.read()) < len(CODE)
    assert zstandard.decompress(payload.stored.read()) == CODE


@pytest.mark.parametrize(
    "frame",
    [
        pytest.param(FRAME[:4], id="magic only"),
        pytest.param(FRAME[:-10], id="truncated"),
        pytest.param(FRAME + FRAME, id="more than it states"),
        pytest.param(
            zstandard.ZstdCompressor(write_content_size=False).compress(CODE), id="no content size"
        ),
    ],
)
def test_bad_frame_is_refused(frame):
    with pytest.raises(offbin.FormatError, match="zstd"):
        offbin.Payload(frame, "zstd").read()


def test_absurd_content_size_is_refused_before_unpacking():
    frame = FRAME[:4] + b"\xc0\x00" + (1 << 50).to_bytes(8, "little") + b"\x01\0\0"
    with pytest.raises(offbin.UnsupportedError, match="limit"):
        offbin.Payload(frame, "zstd").read()


def with_window(log):
    """A frame of one raw block, `code`, that states a window of 2 to the power of `log`."""
    return FRAME[:4] + bytes([0x80, (log - 10) << 3]) + b"\4\0\0\0" + b"\x21\0\0code"


def test_every_reader_takes_the_largest_window():
    frame = with_window(31)
    assert b"".join(zstd.decompress([frame[:11], frame[11:]], 4, piece=1)) == b"code"
    assert zstd.reader(Region(frame))(1) == b"c"


def test_a_larger_window_is_refused_with_the_limit():
    with pytest.raises(offbin.UnsupportedError, match="limit of 2 GiB"):
        zstd.reader(Region(with_window(32)))(1)
