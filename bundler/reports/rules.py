"""The settings of a release gate, as options give them or `[tool.offbin]` in a pyproject.toml."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...formats.base import text
from ...formats.base.errors import FormatError, UsageError, suggestion, within
from ..system.files import StrPath, read_file

FORMATS = ("text", "markdown", "junit")
_PROJECT_FILE = "pyproject.toml"
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}


class FileRule(NamedTuple):
    """What holds for some of the files only.

    Attributes:
        match: a glob for a file's name or path.
        devices: the devices that they are judged for, in place of the gate's.
        allow: names or globs of their kernels that are meant for only some devices.
        max_size: the most bytes that each may have.
    """

    match: str
    devices: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    max_size: int | None = None


class Rules(NamedTuple):
    """What a release must meet.

    Attributes:
        devices: names of devices, or lists of names.
        runtimes: the oldest drivers or runtimes that must load it, such as `cuda=12.8`.
        native: also fail where only PTX, SPIR-V or IR fits.
        no_surplus: also fail on a target that no device loads.
        strict: also fail on code that is specialized for other GPUs.
        allow: names or globs of the kernels that are meant for only some devices.
        exclude: globs for the names or paths of files that are not judged.
        libraries: paths of files that may export what the others import.
        baseline: the path of an earlier release, or of a saved `check --json`; or "".
        max_size: the most bytes that each named file or package may have.
        files: the rules for some of the files. All that match a file hold.
        format: how the command prints the result: `text`, `markdown` or `junit`.
    """

    devices: tuple[str, ...] = ()
    runtimes: tuple[str, ...] = ()
    native: bool = False
    no_surplus: bool = False
    strict: bool = False
    allow: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    baseline: str = ""
    max_size: int | None = None
    files: tuple[FileRule, ...] = ()
    format: str = FORMATS[0]

    @staticmethod
    def from_file(path: StrPath) -> "Rules":
        """Read `[tool.offbin]` of a TOML file. Its paths start at that file's folder.

        Raises:
            FormatError: the file has no such table, or a setting is malformed.
        """
        rules = _read(os.fspath(path))
        if rules is None:
            raise FormatError("has no table [tool.offbin]").at(os.fspath(path))
        return rules

    @staticmethod
    def of_project(folder: StrPath = os.curdir) -> "Rules":
        """Return the settings of the nearest pyproject.toml, in the folder or above it, if any."""
        place = os.path.abspath(folder)
        while not os.path.isfile(path := os.path.join(place, _PROJECT_FILE)):
            if place == (place := os.path.dirname(place)):
                return Rules()
        return _read(path) or Rules()


def parse_size(size: str) -> int:
    """Return the bytes of a size such as `500MB` or `1.5 GiB`."""
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?((?:[kmg]i?)?)b?", size.strip().lower())
    if not match:
        raise UsageError(f"{size} is no size, such as 500MB or 2GiB")
    return int(float(match[1]) * _UNITS[match[2]])


def checked_format(name: str) -> str:
    """Return the name of a format, or raise a `UsageError` if there is no such format."""
    if name not in FORMATS:
        raise UsageError(f"there is no format {name}; choose from {', '.join(FORMATS)}")
    return name


def _read(path: str) -> Rules | None:
    with within(path):
        content = read_file(path)
        if b"offbin" not in content:  # so that another project's broken file is not our error
            return None
        tools = text.toml(content).get("tool")
        if not isinstance(tools, dict) or "offbin" not in tools:
            return None
        with within("[tool.offbin]"):
            return Rules(**_values(tools["offbin"], _KEYS, os.path.dirname(path)))


# Each key is an option of `check`. It has the name of its field, and the kind of its value.
_SHARED_KEYS = {"for": ("devices", "devices"), "allow": ("allow", "list")}
_SHARED_KEYS["max-size"] = ("max_size", "size")
_FILE_KEYS = {"match": ("match", "text"), **_SHARED_KEYS}
_KEYS = {
    **_SHARED_KEYS,
    "runtime": ("runtimes", "list"),
    "native": ("native", "flag"),
    "no-surplus": ("no_surplus", "flag"),
    "strict": ("strict", "flag"),
    "exclude": ("exclude", "list"),
    "library": ("libraries", "paths"),
    "baseline": ("baseline", "path"),
    "format": ("format", "format"),
    "files": ("files", "rules"),
}


def _values(table: object, keys: Mapping[str, tuple[str, str]], folder: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise FormatError("must be a table")
    values = {}
    for key, value in table.items():
        if (known := keys.get(key.replace("_", "-"))) is None:
            hint = suggestion(key, list(keys)) or f"; the keys are {', '.join(keys)}"
            raise FormatError(f"unknown key {key!r}{hint}")
        with within(key):
            values[known[0]] = _value(value, known[1], folder)
    return values


def _value(value: object, kind: str, folder: str) -> object:
    if kind == "flag":
        if not isinstance(value, bool):
            raise FormatError("must be true or false")
        return value
    if kind == "size":
        return parse_size(str(value))
    if kind == "rules":
        if not isinstance(value, list):
            raise FormatError("must be a list of tables, each written [[tool.offbin.files]]")
        return tuple(_file_rule(table, folder) for table in value)
    if kind in ("list", "paths", "devices"):
        items = value if isinstance(value, list) else [value]
        each = {"list": "text", "paths": "path", "devices": "device"}[kind]
        return tuple(_value(item, each, folder) for item in items)
    if not isinstance(value, str):
        raise FormatError(f"must be text in quotes, not {value!r}")
    if kind == "format":
        return checked_format(value)
    is_path = kind == "path" or (kind == "device" and value.endswith(".toml"))
    return os.path.join(folder, value) if is_path else value


def _file_rule(table: object, folder: str) -> FileRule:
    values = _values(table, _FILE_KEYS, folder)
    if "match" not in values:
        raise FormatError("each rule needs the key match, a glob for its files")
    return FileRule(**values)
