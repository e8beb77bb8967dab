"""What `compress` writes, and what it leaves."""

import re
import zipfile

import pytest

import offbin
from offbin.bundler.containers.shared import runtimes
from support import FIXTURES
from support.samples import wheel

LIBRARY = FIXTURES / "cuda/two_tus.so"


def codecs(path):
    return {image.payload.compression for image in offbin.open(path).images} - {None}


@pytest.fixture
def needing(tmp_path, monkeypatch):
    """A library with plain fatbins, made to show the given libraries and toolkit."""

    def make(needed, toolkit):
        offbin.decompress(LIBRARY, tmp_path / "lib.so")
        monkeypatch.setattr(runtimes, "needed_libraries", lambda _: needed)
        monkeypatch.setattr(runtimes.cubin, "toolkit", lambda _: toolkit)
        return tmp_path / "lib.so"

    return make


@pytest.mark.parametrize(
    ("needed", "toolkit", "expected"),
    [
        (["libcudart.so.11.0"], (11, 8), "lz4"),
        (["libcudart-45da57e3.so.11.0"], (11, 8), "lz4"),
        (["libcudart.so.12"], (12, 1), "zstd"),
        ([], (11, 8), "lz4"),
        ([], (12, 1), "lz4"),
        ([], (12, 6), "zstd"),
    ],
)
def test_the_file_overrules_a_runtime_that_it_cannot_meet(needing, needed, toolkit, expected):
    library = needing(needed, toolkit)
    offbin.compress(library, in_place=True, runtimes={"cuda": "12.8"})
    assert codecs(library) == {expected}


def test_a_runtime_that_reads_no_compression_is_refused_whatever_is_vouched(needing):
    with pytest.raises(offbin.UsageError, match="is for CUDA 9"):
        offbin.compress(
            needing(["libcudart.so.9.2"], (9, 2)), dry_run=True, runtimes={"cuda": "13"}
        )


def test_a_member_that_the_wheel_packs_better_stays_plain(needing, tmp_path):
    library = needing(["libcudart.so.11.0"], (11, 8))
    path = wheel(tmp_path / "p.whl", {"lib.so": library.read_bytes()})
    outcome = offbin.compress(path, tmp_path / "out.whl")
    assert (tmp_path / "out.whl").read_bytes() == path.read_bytes()
    assert outcome.notes == (
        f"{path}(lib.so): left as it is: the wheel's own compression packs it better",
    )


def test_a_member_that_gains_is_compressed_in_its_wheel(tmp_path):
    with zipfile.ZipFile(tmp_path / "p.whl", "w", zipfile.ZIP_STORED) as file:
        file.write(FIXTURES / "cuda/plain.fatbin", "a.fatbin")
    outcome = offbin.compress(tmp_path / "p.whl", in_place=True)
    assert outcome.new_size < outcome.old_size
    assert codecs(tmp_path / "p.whl") == {"zstd"}


def test_where_nothing_is_gained_a_higher_level_is_estimated(tmp_path):
    path, cuda = tmp_path / "quick.fatbin", {"cuda": "12.8"}
    offbin.compress(FIXTURES / "cuda/plain.fatbin", path, level=1, runtimes=cuda)
    high = offbin.compress(path, dry_run=True, level=19)
    (note,) = offbin.compress(path, dry_run=True).notes
    estimate = re.search(r"--level 19 would save about ([\d.]+) kB .* estimate", note)
    assert float(estimate[1]) * 1000 == pytest.approx(high.old_size - high.new_size, rel=0.2)
    assert not high.notes
    offbin.compress(path, in_place=True, level=19)
    assert "would gain little" in offbin.compress(path, in_place=True).notes[0]
