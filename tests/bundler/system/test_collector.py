"""Long calls collect rarely, and leave the program's own settings as they were."""

import gc
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from offbin.bundler.system.collector import collecting_rarely

USUAL = (600, 9, 8)


@pytest.fixture(autouse=True)
def usual_threshold():
    before = gc.get_threshold()
    gc.set_threshold(*USUAL)
    yield
    gc.set_threshold(*before)


def test_many_new_objects_start_no_collection():
    @collecting_rarely
    def job():
        before = gc.get_stats()
        return [[] for _ in range(50_000)] and gc.get_stats() == before

    assert job()
    assert gc.get_threshold() == USUAL


def test_an_error_restores_the_threshold():
    with pytest.raises(ValueError, match="invalid literal"):
        collecting_rarely(int)("x")
    assert gc.get_threshold() == USUAL


@pytest.mark.parametrize("own", [0, 10**7])
def test_a_program_that_collects_more_rarely_keeps_its_threshold(own):
    gc.set_threshold(own)
    assert collecting_rarely(gc.get_threshold)()[0] == own == gc.get_threshold()[0]


def test_a_threshold_that_is_set_meanwhile_stays():
    collecting_rarely(gc.set_threshold)(1234)
    assert gc.get_threshold()[0] == 1234


def test_calls_that_overlap_in_threads_restore_the_threshold():
    begun, may_end = Event(), Event()

    @collecting_rarely
    def first():
        begun.set()
        may_end.wait()

    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(first)
        begun.wait()
        collecting_rarely(lambda: (may_end.set(), ended.result()))()
    assert gc.get_threshold() == USUAL
