"""The .prop and .sym files that go with an image."""

import os
import re
from functools import partial

from ....formats.base.errors import within
from ....formats.sycl import properties, symbol_list
from ....formats.sycl.sets import PropertySets
from ...system.files import StrPath, WholeFile, read_file

PROPERTIES, SYMBOLS = ".prop", ".sym"
_PROPERTIES_START = rb"(\xef\xbb\xbf)?\s*\[SYCL"


def read_properties(path: StrPath, sycl_abi: int | None = None) -> PropertySets:
    """Read the SYCL property sets in a `.prop` file.

    Args:
        path: the file to read.
        sycl_abi: 8 or 9. The two SYCL ABIs number some aspects differently, and a `.prop` file does
            not record which numbers it uses.

    Returns:
        The property sets. The text is parsed on first use, so a bad line raises its `FormatError`
        then.

    Raises:
        OSError: the file cannot be read.
    """
    path = os.fspath(path)
    return PropertySets(partial(properties.parse, read_file(path)), sycl_abi, path)


def read_symbols(path: str) -> list[str]:
    """Return the names in a .sym file."""
    with within(path):
        return symbol_list.parse(read_file(path))


def beside(path: str) -> dict[str, str]:
    """Return the paths of the sidecars that share an image file's name, by suffix."""
    candidates = {suffix: os.path.splitext(path)[0] + suffix for suffix in (PROPERTIES, SYMBOLS)}
    return {s: name for s, name in candidates.items() if name != path and os.path.exists(name)}


def is_properties(path: str) -> bool:
    """Return whether a path names a .prop file, by its suffix or its first line."""
    if path.endswith(PROPERTIES):
        return True
    return os.path.isfile(path) and bool(re.match(_PROPERTIES_START, WholeFile(path).head(64)))
