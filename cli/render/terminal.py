"""Printing: aligned and coloured on a terminal, plain in a pipe. Names from files stay text."""

import os
import sys
import time
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from ...bundler.system.progress import progress as shown_progress
from ...formats.base.errors import OffbinWarning

JSON_SCHEMA = 1
BOLD, RED, GREEN, YELLOW = "1", "31", "32", "33"
_MAX_PADDING = 60
_ROWS_AT_A_TIME = 256  # printing makes three copies, and a table can have 100 MB
_QUIET_SECONDS = 0.5
_Item = TypeVar("_Item")


def on_terminal() -> bool:
    """Return whether standard output is a terminal."""
    return sys.stdout.isatty()


def safe(text: str) -> str:
    """Return the text with control characters and undecodable bytes escaped."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def styled(text: str, style: str) -> str:
    """Return the text in a style, if the output shows styles."""
    return f"\x1b[{style}m{text}\x1b[0m" if on_terminal() and not os.getenv("NO_COLOR") else text


def print_lines(lines: Iterable[str]) -> None:
    """Print each line to standard output."""
    text = "".join([f"{line}\n" for line in lines])
    encoding = sys.stdout.encoding
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


def print_json(**document: Any) -> None:
    """Print one JSON object, with the schema's version.

    A value that is an iterator becomes a list, of which a pipe gets one item at a time.
    """
    import json

    document = {"schema": JSON_SCHEMA, **document}
    if on_terminal():  # indenting is for eyes, and takes json off its fast path
        lists = {key: list(value) for key, value in document.items() if isinstance(value, Iterator)}
        print_lines([json.dumps(document | lists, indent=2)])
        return
    write = sys.stdout.write
    for position, (key, value) in enumerate(document.items()):
        write(f"{', ' if position else '{'}{json.dumps(key)}: ")
        if isinstance(value, Iterator):
            write("[")
            sys.stdout.writelines(", " * bool(n) + json.dumps(item) for n, item in enumerate(value))
            write("]")
        else:
            write(json.dumps(value))
    write("}\n")


def print_table(
    titles: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[str] = ()
) -> None:
    """Print aligned columns on a terminal; in a pipe, no titles and a tab between cells."""
    if not on_terminal():
        safe_once = cache(safe)  # long names come again for each target
        unprinted = ("\t".join(map(safe_once, row)) for row in rows)
        while some := list(islice(unprinted, _ROWS_AT_A_TIME)):
            print_lines(some)
        return
    cells = [list(map(safe, row)) for row in rows]
    widths = [
        min(max(map(len, column)), _MAX_PADDING) for column in zip(titles, *cells, strict=True)
    ]
    fields = (f"{{:{'>' if t in right else '<'}{w}}}" for t, w in zip(titles, widths, strict=True))
    template = "  ".join(fields)
    header, *lines = (template.format(*row).rstrip() for row in [titles, *cells])
    print_lines([styled(header, BOLD), *lines])


def rounded_size(size: int) -> str:
    """Return a number of bytes for people, such as `35.2 kB`."""
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"


def count(number: int, noun: str) -> str:
    """Return a number with its noun, such as "2 images"."""
    return f"{number} {noun}{'s' * (number != 1)}"


def progress(items: Iterable[_Item], total: int) -> Iterator[_Item]:
    """Yield the items, and show a bar on a terminal if they take long."""
    remaining, started = iter(items), time.monotonic()
    for done, item in enumerate(remaining, 1):
        yield item
        if time.monotonic() - started > _QUIET_SECONDS and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import track

            console = Console(stderr=True)
            yield from track(remaining, "", total, done, console=console, transient=True)


shown_progress.set(progress)


def report(message: str) -> None:
    """Print one line to standard error."""
    print(f"offbin: {safe(message)}", file=sys.stderr, flush=True)


@contextmanager
def reporting_warnings(say: Callable[[str], None] = report) -> Iterator[None]:
    """Hand each warning of the block to `say`, as one line."""
    with warnings.catch_warnings(action="always", category=OffbinWarning):
        warnings.showwarning = lambda message, *_: say(f"warning: {message}")
        yield


def report_error(error: Exception) -> None:
    """Print an error as one line to standard error."""
    if isinstance(error, OSError) and error.strerror:
        report(f"error: {error.filename or 'output'}: {error.strerror}")
    else:
        report(f"error: {error}")
