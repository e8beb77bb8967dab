"""Removing the images that none of the named devices loads."""

from collections.abc import Iterable

from ...formats.errors import UsageError
from ..device import Device
from ..files import StrPath
from ..model import FatBinary
from ..resolve import loaded_images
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
        held = FatBinary([c for c in fat.containers if c.format != "image"], fat.name, fat.hosts)
        kept = {image for device in chosen for image in loaded_images(held, device)}
        return Changes({image.index: None for image in held.images if image not in kept}, pin=pin)

    outcome = apply(
        path, decide, output, in_place=in_place, dry_run=dry_run, allow_empty=allow_empty
    )
    return outcome._replace(notes=(*outcome.notes, *notes))
