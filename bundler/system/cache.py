"""A disk cache by content key: bounded, safe for concurrent use, and immune to damaged entries."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from .files import TEMPORARY_PREFIX
from .ledger import read_ledger, updating

DEFAULT_LIMIT = 8 << 30
_KEPT_TENTHS = 9  # of the limit, by an eviction: the next is then many entries away
_ABANDONED_SECONDS = 3600
_DIGEST_SIZE = hashlib.sha256().digest_size
_ENTRY = r"[0-9a-f]{64}\.entry"
_UNFINISHED = re.escape(TEMPORARY_PREFIX) + r"[0-9a-f]{16}\.tmp"
_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_SOURCE_SUFFIXES = (".py", ".hpp", ".cpp")


class CacheUsage(NamedTuple):
    """The size of the cache of built code, and its hits and misses since it was last cleared.

    Attributes:
        folder: the cache's folder, which may not exist yet.
        size: the total size of its entries, in bytes.
        limit: the most bytes that it may hold.
        entries: the number of entries.
        hits: how often a result was found in the cache.
        misses: how often a result had to be built.
    """

    folder: str
    size: int
    limit: int
    entries: int
    hits: int
    misses: int


def key_of(*parts: object) -> str:
    """Return a key for the parts. Bytes count by their content, and all else by its `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else repr(part).encode()
        digest.update(b"%d:" % len(data))
        digest.update(data)
    return digest.hexdigest()


def digest_of(path: str) -> bytes:
    """Return a digest of a file's content, as a part of a key."""
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").digest()


@cache
def own_version() -> str:
    """Return a fingerprint of offbin's library and headers, for the key of all that they build.

    It goes by each file's size and time, so it also tells an edited copy from its release.
    """
    layers = (os.path.join(_PACKAGE, name) for name in ("bundler", "formats"))
    return key_of("\n".join(sorted(state for layer in layers for state in _source_states(layer))))


def _source_states(path: str) -> Iterator[str]:
    for entry in os.scandir(path):
        if entry.name.endswith(_SOURCE_SUFFIXES):
            status = entry.stat()
            yield f"{entry.path} {status.st_size} {status.st_mtime_ns}"
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _source_states(entry.path)


def folder() -> str:
    """Return the cache's folder, which need not exist yet."""
    base = os.getenv("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.getenv("OFFBIN_CACHE") or os.path.join(base, "offbin", "built")


def get(key: str) -> bytes | None:
    """Return the content stored under `key`, or None if it is missing or damaged."""
    content = _read(key)
    with suppress(OSError), updating(folder()) as ledger:
        if content is None:
            ledger.misses += 1
        else:
            ledger.hits += 1
            os.utime(_path(key))  # so that it is evicted last
    return content


def put(key: str, content: bytes) -> None:
    """Store `content` under `key`, and remove the entries used longest ago if the cache is full.

    A cache that cannot be written only costs time, so that is no error.
    """
    from .output import write_file  # a link that finds everything does not pay for it

    size, limit = _DIGEST_SIZE + len(content), _limit()
    with suppress(OSError):
        os.makedirs(folder(), mode=0o700, exist_ok=True)
        if fits := size <= limit:  # a larger one would only push out the rest
            write_file(_path(key), [_seal(key, content), content])
        with updating(folder()) as ledger:
            if ledger.size is not None and fits:
                ledger.size += size
            if ledger.size is None or ledger.size > limit:
                ledger.size = _evict(limit, spared=_path(key))


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """Return the content stored under `key`, after storing what `make` returns if it is missing."""
    content = get(key)
    if content is None:
        put(key, content := make())
    return content


def cache_usage() -> CacheUsage:
    """Return the folder, size and hit counts of the cache of built code."""
    sizes = [status.st_size for _, status in _files(_ENTRY)]
    ledger = read_ledger(folder())
    return CacheUsage(folder(), sum(sizes), _limit(), len(sizes), ledger.hits, ledger.misses)


def clear_cache() -> CacheUsage:
    """Empty the cache of built code, and reset its counts of hits and misses.

    Files that offbin did not write stay in the folder. Builds that are running are not disturbed.

    Returns:
        The cache's usage before it was cleared.

    Raises:
        OSError: an entry cannot be removed.
    """
    before = cache_usage()
    if os.path.isdir(folder()):
        with updating(folder()) as ledger:
            ledger.size, ledger.hits, ledger.misses = _evict(0), 0, 0
    return before


def _path(key: str) -> str:
    return os.path.join(folder(), f"{key_of(key)}.entry")


def _seal(key: str, content: bytes) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(content)
    return digest.digest()


def _read(key: str) -> bytes | None:
    try:
        with open(_path(key), "rb", buffering=0) as file:
            seal, content = file.read(_DIGEST_SIZE), file.readall()
    except OSError:
        return None
    return content if seal == _seal(key, content) else None


def _limit() -> int:
    setting = os.getenv("OFFBIN_CACHE_MB", "")
    return int(setting) << 20 if setting.isdecimal() else DEFAULT_LIMIT


def _files(pattern: str) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the path and status of each file in the cache's folder whose name matches."""
    matches = re.compile(pattern).fullmatch
    with suppress(FileNotFoundError), os.scandir(folder()) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):  # the folder may be deleted at any time
                if matches(entry.name) and entry.is_file(follow_symlinks=False):
                    yield entry.path, entry.stat()


def _evict(limit: int, spared: str = "") -> int:
    """Bring the entries within the limit, remove what killed writers left, and return the size."""
    unfinished = _files(_UNFINISHED)
    doomed = [path for path, s in unfinished if time.time() - s.st_mtime > _ABANDONED_SECONDS]
    entries = sorted(_files(_ENTRY), key=lambda entry: entry[1].st_mtime_ns)
    size = sum(status.st_size for _, status in entries)
    goal = limit * _KEPT_TENTHS // 10
    for path, status in entries:
        if (size > goal or not limit) and path != spared:
            doomed.append(path)
            size -= status.st_size
    for path in doomed:
        with suppress(FileNotFoundError):
            os.unlink(path)
    return size
