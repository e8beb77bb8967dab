"""One self-contained HTML page about a fat binary. Its parts are in `page/`."""

import base64
import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Sequence
from importlib import resources
from string import Template
from typing import Any

from ..model.file import FatBinary
from ..system.collector import collecting_rarely
from ..system.output import write_file
from ..targets.device import Device
from .check_library import Options
from .page_data import page_data

# They share one scope, and `main.js` starts the page.
_SCRIPTS = (
    *("dom", "view", "search", "grid", "branches", "treemap"),
    *("verdict", "check", "sizes", "resources", "kernels", "images", "main"),
)


@collecting_rarely
def report(
    fat: FatBinary,
    output: str | os.PathLike[str] | None,
    devices: Device | str | Iterable[Device | str] = (),
    libraries: Sequence[FatBinary] = (),
    *,
    strict: bool = False,
    native_code: bool = False,
    allow: str | Iterable[str] | None = None,
) -> dict[str, Any]:
    """Write a self-contained HTML page about a file's sizes, kernels and properties.

    Args:
        fat: a `FatBinary`, as `open()` returns it.
        output: the path of the page. With None, nothing is written.
        devices: the devices for which the page shows whether each kernel runs, by the rules of
            `check()`: `Device` objects or names, as `Device.each()` takes them.
        libraries: opened files that may export functions which `fat` imports.
        strict: as for `check()`.
        native_code: as for `check()`.
        allow: as for `check()`.

    Returns:
        The data that the page shows, as `offbin report --json` prints it.

    Raises:
        UsageError: a device is not known, or `output` would overwrite an input.
        FormatError: an image is damaged.
    """
    rules = Options(strict, native_code, [allow] if isinstance(allow, str) else list(allow or ()))
    data = page_data(fat, Device.each(devices), libraries, rules)
    if output is not None:
        files = (fat, *libraries)
        inputs = {path for file in files for image in file.images for path in image.sources}
        names = {file.name for file in files if os.path.isfile(file.name)}
        write_file(os.fspath(output), [_page(data).encode()], inputs | names)
    return data


def _page(data: dict[str, Any]) -> str:
    style = _part("page.css")
    script = '"use strict";\n' + "\n".join(_part(f"{name}.js") for name in _SCRIPTS)
    # Template instances deflate some twenty times, and base64 has no character that ends a tag.
    packed = zlib.compress(json.dumps(data, separators=(",", ":")).encode())
    return Template(_part("page.html")).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        data=base64.b64encode(packed).decode(),
    )


def _part(name: str) -> str:
    return (resources.files(__package__) / "page" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    """Return the hash by which the Content-Security-Policy admits our own script or style."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
