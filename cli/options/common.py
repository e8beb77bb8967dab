"""The arguments and options that several commands share."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from ...bundler.model import survey
from ...bundler.model.file import FatBinary, State
from ...bundler.model.filters import select_some
from ...bundler.model.image import Image
from ...bundler.reading import scan
from ...formats.base.errors import FormatError, OffbinError, UsageError
from ..render.terminal import progress, report, report_error

if TYPE_CHECKING:
    from ...bundler.targets.device import Device

Paths = Annotated[list[str], typer.Argument(metavar="PATH", help="Files, wheels or folders.")]
File = Annotated[str, typer.Argument(metavar="FILE", help="The file to read.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Mangled = Annotated[bool, typer.Option("--mangled", help="Print names as they are stored.")]
ImageFilter = Annotated[
    list[int] | None, typer.Option("--image", metavar="N", help="Only this image. Repeatable.")
]
TargetFilter = Annotated[
    list[str] | None,
    typer.Option("--target", metavar="GLOB", help="Only images for this target. Repeatable."),
]
KernelFilter = Annotated[
    list[str] | None,
    typer.Option(
        "--kernel", metavar="K", help="Only this kernel: a name, last name or glob. Repeatable."
    ),
]

Devices = Annotated[
    list[str],
    typer.Option("--for", metavar="D,D", help="Profiles, live devices or TOML files. Repeatable."),
]
DeviceName = Annotated[
    str,
    typer.Option("-d", "--device", metavar="D", help="One from `offbin devices`, or a TOML file."),
]
Libraries = Annotated[
    list[str] | None,
    typer.Option(
        "--library", metavar="FILE", help="A library that FILE is loaded with. Repeatable."
    ),
]
Exporters = Annotated[
    list[str] | None,
    typer.Option(
        "--library", metavar="FILE", help="A library that may export what they import. Repeatable."
    ),
]
OutputFolder = Annotated[str, typer.Option("-o", "--output", metavar="DIR", help="Where to write.")]

_Result = TypeVar("_Result")
survey.progress.set(progress)


def named_devices(lists: Iterable[str]) -> "list[Device]":
    """Return the devices of an option that may be repeated and may list several."""
    from ...bundler.targets.device import Device

    return [Device.named(name.strip()) for text in lists for name in text.split(",")]


def open_all(paths: Iterable[str] | None) -> list[FatBinary]:
    """Open each of the paths."""
    return [scan.open(path) for path in paths or ()]


def read_each(
    paths: Iterable[str], read: Callable[[FatBinary], _Result]
) -> tuple[list[_Result], int]:
    """Return what `read` gives for each file, and the exit status. A bad file stops no other."""
    results, status = [], 0
    for path in paths:
        try:
            fat = scan.open(path)
            results.append(read(fat))
            status = max(status, report_unopened(fat))
        except (OffbinError, OSError) as error:
            report_error(error)
            status = 2
    if not results:
        raise typer.Exit(status)
    return results, status


def report_unopened(fat: FatBinary) -> int:
    """Report device code that was seen but not read. Return 2 if that is damage, else 0."""
    for container in fat.unopened:
        kind = "error" if container.state is State.DAMAGED else "warning"
        report(f"{kind}: {container.origin}: {container.unopened}")
    return 2 if any(container.state is State.DAMAGED for container in fat.unopened) else 0


def chosen_images(
    fat: FatBinary, index: list[int] | None, target: list[str] | None, kernel: list[str] | None
) -> list[Image]:
    """Return the images that pass the filters, and raise if there are none."""
    for container in fat.unopened:
        if container.state is State.DAMAGED or not fat.images:
            raise FormatError(f"{container.origin}: {container.unopened}")
    report_unopened(fat)
    if not fat.images:
        raise UsageError(f"{fat.name}: holds no images")
    return select_some(fat, index, target, kernel)
