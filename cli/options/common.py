"""The arguments and options that several commands share."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from ...bundler.model.file import FatBinary, State
from ...bundler.model.filters import select_some
from ...bundler.model.image import Image
from ...bundler.model.salvage import UNREADABLE, salvaging, without_damaged
from ...bundler.reading import scan
from ...formats.base.errors import OffbinError, UsageError
from ..process import ERROR
from ..render.terminal import report, report_error

if TYPE_CHECKING:
    from ...bundler.targets.device import Device

Paths = Annotated[
    list[str], typer.Argument(metavar="PATH", help="The files, packages or folders to read.")
]
File = Annotated[str, typer.Argument(metavar="FILE", help="The file to read.")]
Verbose = Annotated[
    bool, typer.Option("-v", "--verbose", help="List every file and note, not only a summary.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Mangled = Annotated[
    bool, typer.Option("--mangled", help="Print mangled names, as the file stores them.")
]
ImageFilter = Annotated[
    list[int] | None,
    typer.Option(
        "--image",
        metavar="N",
        help="Use only the image with this number, as `ls` shows it. Repeatable.",
    ),
]
TargetFilter = Annotated[
    list[str] | None,
    typer.Option(
        "--target",
        metavar="GLOB",
        help="Use only the images for this target, such as sm_90 or 'spir64*'. Repeatable.",
    ),
]
KernelFilter = Annotated[
    list[str] | None,
    typer.Option(
        "--kernel",
        metavar="K",
        help="Use only this kernel. Give its mangled or source name, the last part of that name, "
        "or a glob. Repeatable.",
    ),
]

DEVICES_HELP = (
    "The devices that the code must run on, such as sm_90, 9.0+PTX, MI300X, cuda:0 or a "
    "TOML device file. Repeatable."
)
Devices = Annotated[list[str], typer.Option("--for", metavar="D,D", help=DEVICES_HELP)]
DeviceName = Annotated[
    str,
    typer.Option(
        "-d",
        "--device",
        metavar="D",
        help="The device: a name from `offbin devices`, or a TOML device file.",
    ),
]
Libraries = Annotated[
    list[str] | None,
    typer.Option(
        "--library",
        metavar="FILE",
        help="A library that is loaded with the input, and may export functions that it imports. "
        "Repeatable, in link order.",
    ),
]
Exporters = Annotated[
    list[str] | None,
    typer.Option(
        "--library",
        metavar="FILE",
        help="A library that may export functions which the inputs import. It is not checked "
        "itself. Repeatable.",
    ),
]
Runtimes = Annotated[
    list[str] | None,
    typer.Option(
        "--runtime",
        metavar="NAME=VERSION",
        help="The oldest driver or runtime that must load the code, such as cuda=12.8. Repeatable.",
    ),
]
OutputFolder = Annotated[
    str,
    typer.Option(
        "-o",
        "--output",
        metavar="DIR",
        help="The folder for the images and their list, images.table.",
    ),
]

_Result = TypeVar("_Result")


def named_devices(lists: Iterable[str], runtimes: Iterable[str] | None = None) -> "list[Device]":
    """Return the devices of an option that may be repeated and may list several."""
    from ...bundler.targets.device import Device
    from ...bundler.targets.releases import named_runtimes

    return [device.with_runtimes(named_runtimes(runtimes)) for device in Device.each(lists)]


def open_all(paths: Iterable[str] | None) -> list[FatBinary]:
    """Open each of the paths."""
    return [scan.open(path) for path in paths or ()]


def read_one(
    path: str,
    read: Callable[[FatBinary], _Result],
    trial: Callable[[FatBinary], object] | None = None,
) -> tuple[_Result, int]:
    """Return what `read` gives for a path, and the exit status. A bad member stops no other.

    `trial` finds the bad members, where `read` itself must not be repeated on each.
    """
    fat, result = salvaging(scan.open(path), read, trial)
    return result, report_unopened(fat)


def read_each(
    paths: Iterable[str], read: Callable[[FatBinary], _Result]
) -> tuple[list[_Result], int]:
    """Return what `read` gives for each path, and the exit status. A bad file stops no other."""
    return _each(paths, lambda path: read_one(path, read))


def open_each(paths: Iterable[str]) -> tuple[list[FatBinary], int]:
    """Open each path, and return the exit status too. One that fails is reported, and left out."""
    return _each(paths, lambda path: (scan.open(path), 0))


def read_together(
    paths: Iterable[str], read: Callable[[list[FatBinary]], _Result]
) -> tuple[_Result, int]:
    """Return what `read` gives for all the paths at once, less what is bad, and the exit status."""
    fats, status = open_each(paths)
    try:
        result = read(fats)
    except UNREADABLE:
        fats = [without_damaged(fat, lambda member: read([member])) for fat in fats]
        result = read(fats)
    return result, max(status, *map(report_unopened, fats))


def _each(
    paths: Iterable[str], attempt: Callable[[str], tuple[_Result, int]]
) -> tuple[list[_Result], int]:
    results, status = [], 0
    for path in paths:
        try:
            result, own_status = attempt(path)
            results.append(result)
            status = max(status, own_status)
        except (OffbinError, OSError) as error:
            report_error(error)
            status = ERROR
    if not results:
        raise typer.Exit(status)
    return results, status


def report_unopened(fat: FatBinary, but: State | None = None) -> int:
    """Report device code that was seen but not read, `but` in one state; return the exit status."""
    unread = [container for container in fat.unopened if container.state is not but]
    for container in unread:
        report(f"error: {container.origin}: {container.unopened}")
    return ERROR if unread else 0


def chosen_images(
    fat: FatBinary, index: list[int] | None, target: list[str] | None, kernel: list[str] | None
) -> list[Image]:
    """Return the images that pass the filters, and raise if there are none."""
    if not fat.images:
        for container in fat.unopened[1:]:
            report(f"error: {container.origin}: {container.unopened}")
        first = next((f"{one.origin}: {one.unopened}" for one in fat.unopened), None)
        raise UsageError(first or f"{fat.name}: holds no images")
    return select_some(fat, index, target, kernel)
