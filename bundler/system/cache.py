"""A disk cache by content key: bounded, safe for concurrent use, and immune to damaged entries."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache

from .files import read_file
from .output import write_file

DEFAULT_LIMIT = 1 << 30
_DIGEST_SIZE = hashlib.sha256().digest_size
_SUFFIX = ".entry"
_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_SOURCE_SUFFIXES = (".py", ".hpp", ".cpp")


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
    path = os.path.join(folder(), key + _SUFFIX)
    try:
        data = read_file(path)
    except OSError:
        return None
    content = data[_DIGEST_SIZE:]
    if hashlib.sha256(key.encode() + content).digest() != data[:_DIGEST_SIZE]:
        return None
    with suppress(OSError):
        os.utime(path)  # so that it is evicted last
    return content


def put(key: str, content: bytes) -> None:
    """Store `content` under `key`, and remove the entries used longest ago if the cache is full.

    A cache that cannot be written only costs time, so that is no error.
    """
    with suppress(OSError):
        os.makedirs(folder(), mode=0o700, exist_ok=True)
        digest = hashlib.sha256(key.encode() + content).digest()
        if len(digest) + len(content) <= _limit():  # a larger one would only push out the rest
            write_file(os.path.join(folder(), key + _SUFFIX), [digest, content])
        _evict()


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """Return the content stored under `key`, after storing what `make` returns if it is missing."""
    content = get(key)
    if content is None:
        put(key, content := make())
    return content


def _limit() -> int:
    setting = os.getenv("OFFBIN_CACHE_MB", "")
    return int(setting) << 20 if setting.isdecimal() else DEFAULT_LIMIT


def _evict() -> None:
    room, entries = _limit(), []
    for entry in os.scandir(folder()):
        with suppress(FileNotFoundError):  # another process evicts too
            if entry.name.endswith(_SUFFIX):
                entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    for _, size, path in sorted(entries, reverse=True):
        room -= size
        if room < 0:
            with suppress(FileNotFoundError):
                os.unlink(path)
