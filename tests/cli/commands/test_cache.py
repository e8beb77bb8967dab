"""`offbin cache`."""

import pytest

from offbin.bundler.system import cache
from support.command import refusal, run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OFFBIN_CACHE", str(tmp_path))
    monkeypatch.setenv("OFFBIN_CACHE_MB", "10")
    for _ in range(4):
        cache.cached("key", lambda: bytes(1968))
    return tmp_path


def test_usage(folder):
    assert run("cache").out.splitlines() == [
        f"folder   {folder}",
        "size     2.0 kB",
        "limit    10.5 MB",
        "entries  1",
        "hits     3 (75%)",
        "misses   1",
    ]


def test_json(folder):
    expected = {"size": 2000, "limit": 10 << 20, "entries": 1, "hits": 3, "misses": 1}
    assert run("cache", "--json").json == {"schema": 1, "folder": str(folder), **expected}


def test_clear(folder):
    assert run("cache", "--clear").out == f"{folder}: removed 2.0 kB\n"
    assert cache.get("key") is None


def test_clear_as_json():
    document = run("cache", "--clear", "--json").json
    assert (document["size"], document["removed"]) == (0, {"size": 2000, "entries": 1})


def test_folder_that_is_a_file(folder, monkeypatch):
    monkeypatch.setenv("OFFBIN_CACHE", str(folder / "offbin.ledger"))
    assert "offbin.ledger: Not a directory" in refusal("cache")
