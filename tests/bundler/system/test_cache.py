"""The disk cache."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import offbin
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
    (entry,) = folder.glob("*.entry")
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.cached("key", lambda: b"new") == b"new"
    assert cache.get("key") == b"new"


def test_entry_under_another_key_s_name_is_not_taken(folder):
    cache.put("one", b"code")
    os.rename(cache._path("one"), cache._path("two"))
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
        os.utime(cache._path(key), (age, age))
    (folder / "foreign.entry").write_bytes(bytes(2_000_000))
    cache.get("used")
    cache.put("new", bytes(400_000))
    assert [key for key in ("used", "unused", "new") if cache.get(key)] == ["used", "new"]
    assert (folder / "foreign.entry").exists()


def test_a_full_cache_is_seldom_listed(monkeypatch):
    monkeypatch.setenv("OFFBIN_CACHE_MB", "1")
    evictions, evict = [], cache._evict
    monkeypatch.setattr(cache, "_evict", lambda *a, **k: evictions.append(1) or evict(*a, **k))
    for number in range(400):
        cache.put(str(number), bytes(5000))
    assert len(evictions) <= 12
    assert 0.85 * 2**20 < cache.cache_usage().size <= 2**20


@pytest.mark.parametrize("ledger", [b"", b"1 2", b"-5 0 0", b"\xff" * 200, b"0 x 0"])
def test_limit_holds_after_the_ledger_is_damaged(folder, monkeypatch, ledger):
    monkeypatch.setenv("OFFBIN_CACHE_MB", "1")
    cache.put("old", bytes(700_000))
    (folder / "offbin.ledger").write_bytes(ledger)
    cache.put("new", bytes(700_000))
    assert (cache.get("old"), cache.get("new")) == (None, bytes(700_000))


def test_entry_just_within_the_limit_is_kept(monkeypatch):
    monkeypatch.setenv("OFFBIN_CACHE_MB", "1")
    cache.put("key", bytes(1_040_000))
    assert cache.get("key") is not None


def test_processes_lose_none_of_each_other_s_counts():
    code = (
        "from offbin.bundler.system import cache\nfor n in range(200): cache.cached(str(n), bytes)"
    )
    users = [subprocess.Popen([sys.executable, "-P", "-c", code]) for _ in range(3)]
    assert [user.wait() for user in users] == [0, 0, 0]
    usage = offbin.cache_usage()
    assert (usage.entries, usage.hits + usage.misses) == (200, 600)


def test_usage_of_a_missing_folder_does_not_make_it(folder):
    assert offbin.clear_cache() == (str(folder), 0, 8 << 30, 0, 0, 0)
    assert not folder.exists()


def test_clearing_removes_only_what_offbin_wrote(folder):
    cache.cached("key", lambda: b"code")
    cache.get("key")
    abandoned, being_written = (folder / f".offbin-{digit * 16}.tmp" for digit in "01")
    staying = [folder / "notes.entry", folder / ("a" * 64), being_written]
    for path in (*staying, abandoned):
        path.touch()
    os.utime(abandoned, (0, 0))
    (subfolder := folder / f"{'b' * 64}.entry").mkdir()
    assert offbin.clear_cache()[1:] == (36, 8 << 30, 1, 1, 1)
    assert set(folder.iterdir()) == {*staying, subfolder, folder / "offbin.ledger"}
    assert offbin.cache_usage()[1:] == (0, 8 << 30, 0, 0, 0)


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
