"""The record that an object's images have had their conditional calls settled, and for what.

Settled code shows no trace of the calls, so without this a later link could not tell that it
takes other branches than `--for` asks. The record is a property set, which the runtime ignores.
"""

import re
from typing import TYPE_CHECKING

from ...system.cache import key_of

if TYPE_CHECKING:
    from ...targets.device import Device

_PREFIX = "offbin/settled for "
_TARGET = "its target"


def record(table: str, device: "Device | None") -> None:
    """Add the record to the images of a file table. Without `device`, their target decided."""
    from ....formats.sycl import file_table, properties
    from ...system.files import read_file
    from ...system.output import write_file

    for row in file_table.parse(read_file(table)).rows:
        sets = properties.parse(read_file(path := row.cells["Properties"]))
        sets[_PREFIX + name_of(device)] = {"settled": 1}
        write_file(path, [properties.build(sets)])


def names_in(content: bytes) -> frozenset[str]:
    """Return what the images in an object's bytes are settled for."""
    found = re.findall(re.escape(_PREFIX.encode()) + rb"([ -~]+)\0", content)
    return frozenset(name.decode() for name in found)


def fit(names: frozenset[str], device: "Device") -> bool:
    """Return whether images that are settled for `names` take the branches of `device`."""
    return names <= {name_of(device)}


def name_of(device: "Device | None") -> str:
    """Return a name for all that conditions can ask of a device.

    Its own name would not do: a profile has several, and a device file may be edited.
    """
    if device is None:
        return _TARGET
    lacks = None if device.lacks is None else sorted(device.lacks)
    return key_of(device.architecture, sorted(device.aspects), lacks)
