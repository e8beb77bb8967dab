"""`offbin devices`."""

from dataclasses import asdict
from fnmatch import fnmatchcase
from typing import Annotated, Any

import typer

from ...bundler.targets.device import Device
from ...bundler.targets.releases import version_text
from ...formats.base.errors import UsageError
from ..options.common import Json
from ..render import terminal

_ASPECT_COLUMNS = ("fp16", "fp64", "atomic64")
_ANSWERS = {True: "yes", False: "no", None: "?"}


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DEVICE", help="Names of devices to show in full, or globs to narrow the list."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """List this machine's devices and offbin's built-in device profiles.

    Example: offbin devices 'intel_gpu_*'
    """
    if names:
        devices = [device for name in names for device in _matching(name)]
    else:
        from ...bundler.runtime.backends import live_devices

        devices = [*live_devices(), *Device.profiles()]
    if json:
        terminal.print_json(devices=list(map(_document, devices)))
    elif names and not any("*" in name for name in names):
        for device in devices:
            values = _document(device).items()
            terminal.print_lines(terminal.safe(f"{key:20} {_text(key, v)}") for key, v in values)
    else:
        titles = ("DEVICE", "TARGETS", *map(str.upper, _ASPECT_COLUMNS), "SUB-GROUPS", "WORK-GROUP")
        terminal.print_table(titles, map(_row, devices))


def _matching(name: str) -> list[Device]:
    if "*" not in name:
        return [Device.named(name)]
    devices = [device for device in Device.profiles() if fnmatchcase(device.name, name)]
    if not devices:
        raise UsageError(f"no device profile matches {name}")
    return devices


def _document(device: Device) -> dict[str, Any]:
    releases = [f"{name}={version_text(version)}" for name, version in device.releases]
    values = {**asdict(device), "releases": releases, "targets": device.targets}
    del values["wants_ptx"]  # that is of the request, not of the device
    return {k: sorted(v) if isinstance(v, frozenset) else v for k, v in values.items()}


def _text(key: str, value: Any) -> str:
    if value is None:
        return "all other aspects" if key == "lacks" else "unknown"
    return (", ".join(map(str, value)) or "none") if isinstance(value, list | tuple) else str(value)


def _row(device: Device) -> list[str]:
    return [
        device.name,
        ",".join(device.targets),
        *(_ANSWERS[device.has(aspect)] for aspect in _ASPECT_COLUMNS),
        ",".join(map(str, device.sub_group_sizes or "?")),
        str(device.max_work_group_size or "?"),
    ]
