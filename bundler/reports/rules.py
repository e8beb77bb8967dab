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
    """A part of `Rules` that applies only to some files.

    Attributes:
        match: a glob for the names or paths of those files.
        devices: the devices to check them for, instead of `Rules.devices`.
        allow: names or globs of further kernels in them that need not run on every device.
        max_size: the largest size that each may have, in bytes.
    """

    match: str
    devices: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    max_size: int | None = None


class Rules(NamedTuple):
    """The conditions that `gate()` requires a release to meet.

    Make them directly, or read them from `[tool.offbin]` with `Rules.of_project()` or
    `Rules.from_file()`.

    Attributes:
        devices: the names of the devices to check for. One string may hold a list, such as
            "8.0;9.0".
        runtimes: the oldest drivers or runtimes that must load the release, each written as
            `cuda=12.8`.
        native: also fail if a device would have to compile a kernel from PTX, SPIR-V or other IR.
        no_surplus: also fail if there is code for a target that none of the devices loads.
        strict: also fail on kernels that are specialized for other GPUs.
        allow: names or globs of the kernels that need not run on every device.
        exclude: globs for the names or paths of files to leave unchecked.
        libraries: the paths of files that may export functions which the others import.
        baseline: the path of an earlier release, or of the saved output of `offbin check --json`.
            Findings that it has too are accepted. "" means no baseline.
        max_size: the largest size that each file or package given to `gate()` may have, in bytes.
        files: rules for particular files. Every rule that matches a file applies to it.
        format: how `offbin check` prints the result: `text`, `markdown` or `junit`.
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
        """Read the rules from the table `[tool.offbin]` of a TOML file.

        Args:
            path: the TOML file. Relative paths in the table start at its folder.

        Raises:
            FormatError: the file has no such table, or a setting is malformed.
        """
        rules = _read(os.fspath(path))
        if rules is None:
            raise FormatError("has no table [tool.offbin]").at(os.fspath(path))
        return rules

    @staticmethod
    def of_project(folder: StrPath = os.curdir) -> "Rules":
        """Read the rules from the nearest `pyproject.toml`, or return empty rules if it has none.

        Args:
            folder: where the search starts. It goes on through the parent folders.
        """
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
