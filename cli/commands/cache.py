"""`offbin cache`."""

from typing import Annotated

import typer

from ...bundler.system.cache import cache_usage, clear_cache
from ..options.common import Json
from ..render import terminal


def command(
    clear: Annotated[
        bool, typer.Option("--clear", help="Remove all entries, and reset the counts.")
    ] = False,
    json: Json = False,
) -> None:
    """Show the size and hit counts of the cache of built code, or clear it.

    $OFFBIN_CACHE names its folder, and $OFFBIN_CACHE_MB sets its limit.

    Example: offbin cache --clear
    """
    removed = clear_cache() if clear else None
    usage = cache_usage()
    if json:
        gone = {"removed": {"size": removed.size, "entries": removed.entries}} if removed else {}
        terminal.print_json(**usage._asdict(), **gone)
    elif removed:
        size = terminal.rounded_size(removed.size)
        terminal.print_lines([terminal.safe(f"{usage.folder}: removed {size}")])
    else:
        lookups = usage.hits + usage.misses
        rows = usage._asdict() | {
            "size": terminal.rounded_size(usage.size),
            "limit": terminal.rounded_size(usage.limit),
            "hits": f"{usage.hits} ({usage.hits / lookups:.0%})" if lookups else 0,
        }
        terminal.print_lines(terminal.safe(f"{name:8} {value}") for name, value in rows.items())
