"""A folder's files are planned and written by forked workers, with the same results."""

import os
import shutil
from dataclasses import replace

import pytest

import offbin
from offbin.bundler.editing import readback
from offbin.bundler.system import spread
from offbin.formats.offload import openmp
from support import FIXTURES

NAMES = ["cuda/two_tus.so", "cuda/two_tus.a", "cuda/plain.fatbin", "cuda/axpy.o"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(spread, "_WORTH_FORKING", 1)
    (tmp_path / "in").mkdir()
    for name in NAMES:
        shutil.copy(FIXTURES / name, tmp_path / "in")
    return tmp_path / "in"


@pytest.mark.parametrize("pin", [False, True])
@pytest.mark.parametrize("in_place", [False, True])
def test_each_file_comes_out_as_it_does_alone(folder, tmp_path, in_place, pin):
    output = None if in_place else tmp_path / "out"
    outcome = offbin.prune(folder, "sm_90", output, in_place=in_place, pin=pin)
    assert sum(file.changed for file in outcome.files) > 2
    for name in NAMES:
        offbin.prune(FIXTURES / name, "sm_90", tmp_path / "alone", pin=pin)
        together = (output or folder) / os.path.basename(name)
        assert together.read_bytes() == (tmp_path / "alone").read_bytes()


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("dies", [False, True])
def test_a_failed_worker_leaves_everything_as_it_was(folder, tmp_path, monkeypatch, in_place, dies):
    parent = os.getpid()

    def check(*_):
        if dies and os.getpid() != parent:
            os._exit(3)
        raise offbin.UnsupportedError("wrong")

    monkeypatch.setattr(readback, "check", check)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(offbin.OffbinError, match="exit status 3" if dies else "wrong"):
        offbin.prune(folder, "sm_90", None if in_place else tmp_path / "out", in_place=in_place)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert os.listdir(tmp_path) == ["in"]


def test_results_keep_the_order_of_the_items():
    sizes = [1, 90 << 20, 5, 40 << 20, 0]
    results = spread.spread(lambda size: (size, os.getpid()), sizes, lambda size: size)
    assert [size for size, _ in results] == sizes
    assert len({process for _, process in results} - {os.getpid()}) == 3


def test_small_jobs_share_a_process_with_their_neighbours():
    results = spread.spread_small(lambda n: (n, os.getpid()), range(100), lambda _: 1 << 20)
    assert [number for number, _ in results] == list(range(100))
    assert len({process for _, process in results[:32]}) == 1
    assert len({process for _, process in results} - {os.getpid()}) == 4


def test_workers_that_read_back_name_the_first_wrong_image(monkeypatch):
    monkeypatch.setattr(spread, "_WORTH_FORKING", 1)
    path = FIXTURES / "sycl/features.perkernel"
    images = list(offbin.open(path).images)
    readback.check(str(path), images, 0)
    images[-1] = replace(images[-1], payload=offbin.Payload(b"other"))
    images[2] = replace(images[2], properties=offbin.PropertySets({"other": {"key": 1}}))
    with pytest.raises(offbin.UnsupportedError, match="image 2 differs in its properties"):
        readback.check(str(path), images, 0)


def test_the_rows_that_an_edit_emptied_start_no_search_for_openmp_images(tmp_path, monkeypatch):
    monkeypatch.setattr(openmp, "find", lambda *_: pytest.fail("searched"))
    offbin.wrap(offbin.open(FIXTURES / "sycl/features.perkernel"), tmp_path / "in.o")
    outcome = offbin.edit(tmp_path / "in.o", tmp_path / "out.o", index=0, remove=True)
    assert outcome.files[0].removed == 1
