"""Formats that are only read are left as they are, with a note."""

from functools import partial

import pytest

import offbin
from support import FIXTURES

SAMPLES = {"gcc/gcc15.so": "that GCC linked"}


@pytest.mark.parametrize(("name", "reason"), SAMPLES.items())
@pytest.mark.parametrize(
    "job", [partial(offbin.prune, devices="sm_90"), offbin.compress, offbin.decompress]
)
def test_the_file_stays_as_it_is(name, reason, job, tmp_path):
    (note,) = job(FIXTURES / name, output=tmp_path / "out").notes
    assert f"left as it is: 2 images {reason}" in note
    assert (tmp_path / "out").read_bytes() == (FIXTURES / name).read_bytes()


@pytest.mark.parametrize(("name", "reason"), SAMPLES.items())
def test_edit_refuses_such_an_image(name, reason, tmp_path):
    with pytest.raises(offbin.UnsupportedError, match=f"image 0 cannot change: .*{reason}"):
        offbin.edit(FIXTURES / name, tmp_path / "out", index=0, remove=True)
