"""Removing the images that none of the named devices loads."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from ...formats.errors import UsageError
from ..device import Device
from ..files import StrPath
from ..loaded import loaded_images
from ..model import FatBinary, Image
from .apply import Outcome, apply
from .changes import Changes


def prune(
    path: StrPath,
    devices: Device | str | Iterable[Device | str],
    output: StrPath | None = None,
    *,
    in_place: bool = False,
    dry_run: bool = False,
    allow_empty: bool = False,
    pin: bool = False,
) -> Outcome:
    """With `pin`, no container changes its address, which is safer and saves less."""
    chosen = Device.each(devices)
    if not chosen:
        raise UsageError("name the devices to keep code for")
    notes = []

    def decide(fat: FatBinary) -> Changes:
        # A program opens these by name, so they are neither judged nor removed.
        bare = [one for one in fat.containers if one.format == "image"]
        if bare:
            more = f", like {len(bare) - 1} more" if len(bare) > 1 else ""
            notes.append(f"{bare[0].origin}: left as it is{more}: it is a bare image")
        return Changes({image.index: None for image in _surplus(fat, chosen)}, pin=pin)

    outcome = apply(
        path,
        decide,
        output,
        in_place=in_place,
        dry_run=dry_run,
        allow_empty=allow_empty,
        spare_emptied=True,
    )
    return outcome._replace(notes=(*outcome.notes, *notes))


def _surplus(fat: FatBinary, devices: Sequence[Device]) -> Iterator[Image]:
    """File by file, so that the pages of a whole folder are never resident at once."""
    held = (container for container in fat.containers if container.format != "image")
    for name, containers in groupby(held, lambda container: container.origin.file):
        hosts = [(origin, host) for origin, host in fat.hosts if origin.file == name]
        file = FatBinary(list(containers), fat.name, hosts)
        kept = {image for device in devices for image in loaded_images(file, device)}
        yield from (image for image in file.images if image not in kept)
        for _, host in hosts:
            if host.elf:
                host.elf.data.release()
