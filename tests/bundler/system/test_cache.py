"""The disk cache."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from offbin.bundler.system import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OFFBIN_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("OFFBIN_CACHE_MB", raising=False)
    return tmp_path / "cache"


@pytest.mark.parametrize("content", [b"", b"code"])
def test_content_is_made_once(content):
    assert cache.cached("key", lambda: content) == content
    assert cache.cached("key", pytest.fail) == content


def test_keys_tell_their_parts_apart():
    parts = [(b"ab", b"c"), (b"a", b"bc"), (b"abc",), ("abc",), (["abc"],), (1,), ("1",), ()]
    assert len({cache.key_of(*some) for some in parts}) == len(parts)


def test_folder_follows_the_environment(monkeypatch):
    monkeypatch.delenv("OFFBIN_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", "/xdg")
    assert cache.folder() == "/xdg/offbin/built"
    monkeypatch.setenv("XDG_CACHE_HOME", "")
    monkeypatch.setenv("HOME", "/home/someone")
    assert cache.folder() == "/home/someone/.cache/offbin/built"


def test_folder_is_private(folder):
    cache.put("key", b"code")
    assert folder.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("damage", [lambda d: b"", lambda d: d[:-1], lambda d: d[:-1] + b"?"])
def test_damaged_entry_is_made_again(folder, damage):
    cache.put("key", b"code")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.cached("key", lambda: b"new") == b"new"
    assert cache.get("key") == b"new"


def test_entry_under_another_key_s_name_is_not_taken(folder):
    cache.put("one", b"code")
    (folder / "one.entry").rename(folder / "two.entry")
    assert cache.get("two") is None


def test_failure_is_not_kept():
    with pytest.raises(ZeroDivisionError):
        cache.cached("key", lambda: 1 / 0)
    assert cache.get("key") is None


def test_folder_that_cannot_be_made_is_no_error(folder):
    folder.write_text("a file")
    assert cache.cached("key", lambda: b"code") == b"code"


def test_least_recently_used_entry_goes_first(folder, monkeypatch):
    monkeypatch.setenv("OFFBIN_CACHE_MB", "1")
    for age, key in enumerate(["used", "unused"]):
        cache.put(key, bytes(400_000))
        os.utime(folder / f"{key}.entry", (age, age))
    (folder / "foreign").write_bytes(bytes(2_000_000))
    cache.get("used")
    cache.put("new", bytes(400_000))
    assert sorted(path.stem for path in folder.iterdir()) == ["foreign", "new", "used"]


def test_entry_above_the_limit_does_not_empty_the_cache(monkeypatch):
    monkeypatch.setenv("OFFBIN_CACHE_MB", "1")
    cache.put("small", b"code")
    cache.put("large", bytes(2_000_000))
    assert (cache.get("small"), cache.get("large")) == (b"code", None)


@pytest.mark.parametrize("limit", ["", "much", "-1", "²"])
def test_malformed_limit_is_the_default(monkeypatch, limit):
    monkeypatch.setenv("OFFBIN_CACHE_MB", limit)
    cache.put("key", b"code")
    assert cache.get("key") == b"code"


def test_concurrent_users_see_whole_entries(monkeypatch):
    monkeypatch.setenv("OFFBIN_CACHE_MB", "1")

    def use(number):
        content = bytes([number % 7]) * 300_000
        return cache.cached(str(number % 7), lambda: content) == content

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(use, range(200)))


@pytest.mark.parametrize(
    "source",
    [
        "bundler/ir/module/llvm.py",
        "bundler/resolving/linking.py",
        "bundler/compiling/compile_command.py",
        "bundler/compiling/include/offbin/selector/pairs.hpp",
        "bundler/compiling/include/offbin/selector.cpp",
        "formats/sycl/values.py",
    ],
)
def test_own_version_follows_each_source_that_shapes_a_build(source, tmp_path, monkeypatch):
    assert os.path.isfile(os.path.join(cache._PACKAGE, source))
    monkeypatch.setattr(cache, "_PACKAGE", str(tmp_path))
    for name in ("bundler/__pycache__", "formats", os.path.dirname(source)):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
    (tmp_path / source).write_text("old")
    version = cache.own_version.__wrapped__
    before = version()
    (tmp_path / "bundler/__pycache__/model.pyc").write_text("compiled")
    assert version() == before
    (tmp_path / source).write_text("edited")
    assert version() != before
