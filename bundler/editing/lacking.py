"""What `prune` says of the kernels that have no code for one of the devices."""

from collections.abc import Sequence
from typing import NamedTuple

from ..model.file import FatBinary
from ..model.image import Image, Origin
from ..model.names import some_names
from ..model.notes import Note
from ..resolving.coverage import Witness
from ..resolving.intent import Intent, components
from ..targets.device import Device
from .outcome import Uncovered

_Names = dict[tuple[Origin, str], dict[str, None]]  # by file and device


class Lack(NamedTuple):
    """Kernels or variables of one file that have no code for one device."""

    file: FatBinary
    witness: Witness


def reported(fat: FatBinary, lacks: Sequence[Lack]) -> tuple[list[Note], list[Uncovered]]:
    """Return a note for each file and device, unless that code is specialized; and all as data."""
    specialized, in_other_file = _excused(fat, lacks)
    noted: _Names = {}
    uncovered: _Names = {}
    for file, (image, device, names) in lacks:
        if (device, image) not in in_other_file:
            for found in [uncovered] if (device, image) in specialized else [uncovered, noted]:
                found.setdefault((file.root.origin, device.name), {}).update(dict.fromkeys(names))
    return (
        [_note(device, list(names)).at(origin) for (origin, device), names in noted.items()],
        [Uncovered(str(at), device, tuple(names)) for (at, device), names in uncovered.items()],
    )


def _excused(
    fat: FatBinary, lacks: Sequence[Lack]
) -> tuple[set[tuple[Device, Image]], set[tuple[Device, Image]]]:
    """Return the images that are specialized, and those for which a device has its own file."""
    given = components([fat]) if lacks else []
    origins = {lack.file.root.origin for lack in lacks}
    concerned = [
        one
        for one in given
        if any(leaf.origin in origins for file in one.libraries for leaf in file.leaves())
    ]
    specialized: set[tuple[Device, Image]] = set()
    in_other_file: set[tuple[Device, Image]] = set()
    for device in dict.fromkeys(lack.witness.device for lack in lacks):
        intent = Intent(given, device)
        for component in concerned:
            unserved = intent.unserved(component)
            specialized.update((device, i) for unit, why in unserved.items() if why for i in unit)
            if any(len(family) > 1 for family in component.families):
                served = (unit for unit in component.sources if unit not in unserved)
                in_other_file.update((device, image) for unit in served for image in unit)
    return specialized, in_other_file


def _note(device: str, names: Sequence[str]) -> Note:
    what = some_names(names) or "a source without kernels"
    lack, hint = f"{device} has no code for", "`offbin check` gives the cause"
    return Note(f"{lack} {what}; {hint}", f"{lack} some kernels; {hint}")
