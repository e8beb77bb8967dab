"""The caches of built programs."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np
import pytest

import offbin
from offbin.bundler.runtime import host
from offbin.bundler.system import cache
from support import FIXTURES, ROOT
from support.loading import NEGATE, choose, dynamic, images, load, output

loader = import_module("offbin.bundler.runtime.load")
TWICE = {"shade": "twice"}


@pytest.fixture(autouse=True)
def builds(tmp_path, monkeypatch):
    """Both caches start empty. Gives the list of what was really built."""
    monkeypatch.setenv("OFFBIN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(loader, "_recent", {})
    made, build = [], host.build
    monkeypatch.setattr(host, "build", lambda *given: made.append(given) or build(*given))
    return made


def paint(**bindings):
    return load(dynamic(), "paint", **{"functions": TWICE, **bindings})


def test_equal_content_gives_the_same_program(builds):
    again = images.__wrapped__("load/dynamic.O2.bc", exports=True)
    assert paint() is load(again, "paint", functions=TWICE)
    assert len(builds) == 1


def test_disk_serves_a_new_process(builds):
    paint(arguments={1: 5})
    loader._recent.clear()
    program = paint(arguments={1: 5})
    assert (output(program, 2, 5), len(builds)) == ([5, 7], 1)
    with pytest.raises(offbin.UsageError, match="specialized"):
        output(program, 2, 6)


def test_edited_plug_in_is_built_again(tmp_path):
    (path := tmp_path / "f.ll").write_bytes(NEGATE)
    assert output(paint(functions={"shade": path}), 2, 0) == [0, -1]
    path.write_bytes(NEGATE.replace(b"0,", b"9,"))
    assert output(paint(functions={"shade": path}), 2, 0) == [9, 8]


def test_processor_and_tools_are_in_the_key(builds, monkeypatch):
    paint()
    for owner, name in [(host, "identity"), (cache, "own_version")]:
        loader._recent.clear()
        monkeypatch.setattr(owner, name, lambda: "another")
        paint()
    assert len(builds) == 3


@pytest.mark.parametrize("equal", [1.0, np.int64(1), np.float32(1)])
def test_value_that_only_compares_equal_is_still_an_error(equal):
    paint(arguments={1: 1})
    with pytest.raises(offbin.UsageError, match="is i32"):
        paint(arguments={1: equal})


def test_warning_is_given_every_time(builds):
    for forget in (False, False, True):
        if forget:
            loader._recent.clear()
        with pytest.warns(offbin.OffbinWarning, match="has no function shade") as caught:
            offbin.load(choose(dynamic(), "step"), functions=TWICE)
        assert caught[0].filename == __file__
    assert len(builds) == 1


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: b"", bytes.swapcase])
def test_damaged_entry_is_replaced(damage, builds, tmp_path):
    paint()
    (entry,) = (tmp_path / "cache").glob("*.entry")
    entry.write_bytes(damage(entry.read_bytes()))
    for _ in range(2):
        loader._recent.clear()
        assert output(paint(), 2, 0) == [0, 2]
    assert len(builds) == 2


def test_memory_holds_only_the_latest(monkeypatch):
    monkeypatch.setattr(loader, "_MAX_IN_MEMORY", 2)
    first, second = paint(arguments={1: 1}), paint(arguments={1: 2})
    assert paint(arguments={1: 1}) is first
    paint(arguments={1: 3})
    assert paint(arguments={1: 1}) is first
    assert paint(arguments={1: 2}) is not second
    assert output(second, 1, 2) == [2]


def test_threads_load_and_launch_at_once():
    def job(offset):
        return output(paint(arguments={1: offset % 8}), 1000, offset % 8)[-1]

    dynamic()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(job, range(32))) == [1998 + offset % 8 for offset in range(32)]


def test_processes_fill_one_cache_at_once(tmp_path):
    code = (
        "from support.loading import *\n"
        "assert output(load(dynamic(), 'paint', functions={'shade': 'twice'}), 2, 0) == [0, 2]"
    )
    workers = [subprocess.Popen([sys.executable, "-c", code], cwd=ROOT / "tests") for _ in range(3)]
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    assert len(list((tmp_path / "cache").glob("*.entry"))) == 1


def test_modules_that_a_failed_transform_leaves_in_a_cycle_are_freed_safely():
    script = """if True:
        import gc, offbin, sys
        choice = offbin.resolve(offbin.open(sys.argv[1]), "host", "Scalars")
        def transform(module):
            copy, functions = module.clone(), list(module.functions)
            module.get_function("misspelt")
        def attempt():
            try:
                offbin.load(choice, transform=transform)
            except NameError as error:
                kept = error
                return str(kept)
        for _ in range(3):
            print(attempt())
            gc.collect()
    """
    command = [sys.executable, "-c", script, FIXTURES / "ir/specconst/native.table"]
    assert subprocess.check_output(command, text=True) == "misspelt\n" * 3
