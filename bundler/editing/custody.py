"""Which containers of a host file may change: those that only their runtime uses.

A runtime is handed a record, and learns every size from the record or from the container. Any
other user may have the container's length, the place of a part, or a checksum compiled in. So a
container may change only if a compiler's record leads to it and nothing else does. The others are
*held*, and keep their address and every byte.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ...formats.base.errors import within
from ...formats.base.region import Region
from ...formats.elf import structs as elf
from ...formats.elf.file import ElfFile
from ...formats.elf.rewrite.distances import distances
from ...formats.elf.rewrite.edits import Reference
from ...formats.elf.rewrite.references import references, symbol_name
from ..containers.format import Compression
from ..containers.rows import DEVICE_SECTIONS, format_of
from ..containers.shared import records
from ..model.changes import Changes
from ..model.file import Container, File
from ..model.image import Image
from ..model.notes import Note, stored_size
from ..targets.target import Kind
from .provenance import by_hand

# The surest come first.
_REASONS = {
    "code": "code names it",
    "load": "code reads it",
    "immediate": "code names it",
    "symbol": "an exported symbol names it",
    "pointer": "a pointer outside the runtime's records leads to it",
    "number": "a number in the code may be its address",
    "distance": "a number in a table may be the distance to it",
}
_UNREGISTERED = "no record registers it with a runtime"
_BY_HAND = "it is not registered as a compiler does it, so the program may read it too"
_NEIGHBOUR = "the program reaches into its section by itself"
_NO_ROOM = "it would get shorter, which --pin forbids"
_HIP_SYMBOL = "__hip_fatbin"  # by this name, the records of -fgpu-rdc code find their bundle
_BIAS = 256  # for `array[i - n]`, a compiler names an address that lies before the array


class _Unit(NamedTuple):
    """What one record leads to: a container, or the payload of a SYCL image."""

    offset: int  # in its section
    size: int
    images: Sequence[Image]


class Held(NamedTuple):
    """What must stay as it is in one file."""

    images: dict[Image, str]  # each with the reason
    starts: set[int]  # of the containers, by `Region.start`, since one may have no images


# By section and by offset. Pruning asks twice, first to choose the images and then to write.
_surveys: WeakKeyDictionary[ElfFile, dict[int, dict[int, str]]] = WeakKeyDictionary()


def find_held(source: File, containers: Sequence[Container], changes: Changes) -> Held:
    """Return which of a file's `containers` are held, in the sections that `changes` concerns."""
    held, loaded = Held({}, set()), set[Image]()
    if source.host and (file := source.host.elf):
        for index, units in _units(file, containers).items():
            images = [image for unit in units for image in unit.images]
            loaded.update(images)
            if changes.compress is None and all(changes.result(i) is i for i in images):
                continue
            if index not in (surveys := _surveys.setdefault(file, {})):
                with within(f"section {file.sections[index].name}"):
                    surveys[index] = _survey(file, index, units)
            for unit in units:
                if reason := surveys[index].get(unit.offset):
                    held.images.update(dict.fromkeys(unit.images, reason))
                    held.starts.add(file.sections[index].data.start + unit.offset)
    for container in containers if changes.pin else ():
        if not _takes_zeros(container, changes):
            held.images.update((i, _NO_ROOM) for i in container.images if i not in loaded)
    return held


def sparing_held(files: Sequence[File], changes: Changes, notes: list[str]) -> Changes:
    """Return `changes` without those to held images, and say in `notes` what stays."""
    spared: set[int] = set()
    for file in (leaf for one in files for leaf in one.leaves()):
        with within(file.origin):
            held = find_held(file, file.containers, changes)
        own = {image: why for image, why in held.images.items() if image.index in changes.images}
        notes += (note.at(file.origin) for note in held_notes(own))
        spared.update(image.index for image in own)
    return changes._replace(images={n: i for n, i in changes.images.items() if n not in spared})


def held_notes(reasons: Mapping[Image, str]) -> Iterator[Note]:
    """Yield a sentence for the held images of each section and reason."""
    groups: dict[tuple[str, str], list[Image]] = {}
    for image, reason in reasons.items():
        groups.setdefault((image.origin.section, reason), []).append(image)
    for (section, reason), own in groups.items():
        images = "1 image" if len(own) == 1 else f"{len(own)} images"
        place = f" in {section}" if section else ""
        why = f"the container of {images}{place}: {reason}"
        yield Note.left(why, stored_size(own), f"a container, as {reason}")


def _takes_zeros(container: Container, changes: Changes) -> bool:
    """Return whether other tools still read the container if zeros make up its length."""
    row = format_of(container)
    if not row.padded_magic or (changes.compress and row.compression is Compression.CONTAINER):
        return False
    stored = container.stored
    return stored is None or stored.head(len(row.padded_magic)) == row.padded_magic


def _units(file: ElfFile, containers: Sequence[Container]) -> dict[int, list[_Unit]]:
    """Return the units of each loaded section that is meant for device code, in order."""
    parts: dict[int, tuple[Region, list[Image]]] = {}
    for container in containers:
        if format_of(container).records_payloads:
            for image in container.images:
                if isinstance(stored := image.payload.stored, Region) and stored:
                    parts.setdefault(stored.start, (stored, []))[1].append(image)
        elif container.stored and container.origin.section.startswith(DEVICE_SECTIONS):
            parts[container.stored.start] = container.stored, list(container.images)
    starts, units = sorted(parts), {}
    for index, (_, header, data) in enumerate(file.sections):
        first, last = (bisect_left(starts, data.start + n) for n in (0, len(data)))
        if header.sh_flags & elf.SHF_ALLOC and first < last:
            units[index] = [
                _Unit(at - data.start, len(parts[at][0]), parts[at][1]) for at in starts[first:last]
            ]
    return units


def _survey(file: ElfFile, index: int, units: Sequence[_Unit]) -> dict[int, str]:
    """Return the reason for each held unit of a section, by its offset."""
    data = file.sections[index].data
    starts = [unit.offset for unit in units]
    parts = {
        stored.start - data.start
        for unit in units
        for image in unit.images
        if isinstance(stored := image.payload.stored, Region) and stored.buffer is data.buffer
    }
    slots = records.of_section(file, index)
    harmless = slots.known.difference(slots.registering, slots.read)
    found = references(file, index, {*starts, *parts}, harmless)
    if not file.is_object:
        found += [one for one in distances(file, index, starts) if one.address not in slots.known]
    registered: set[int] = set()
    strangers: dict[int, list[Reference]] = {}
    for user in found:
        start, size, images = units[max(bisect_right(starts, user.offset) - 1, 0)]
        if user.kind == "pointer" and user.address in slots.known:
            if user.address in slots.registering:
                registered.add(start)
            if user.address in slots.read:
                strangers.setdefault(start, []).append(user._replace(kind="load"))
        elif user.kind == "symbol" and symbol_name(file, user).startswith(_HIP_SYMBOL):
            registered.add(start)
        elif user.kind == "pointer" and not 0 <= user.offset - start < size and _is_sycl(images):
            continue  # earlier edits keep properties there, which the SYCL editor accounts for
        elif user.offset < len(data):  # the end is also the start of whatever comes next
            strangers.setdefault(start, []).append(user)
            if user.kind in ("code", "immediate", "number") and user.offset != start:
                first, last = (bisect_right(starts, user.offset + n) for n in (0, _BIAS))
                for later in starts[first:last]:
                    strangers.setdefault(later, []).append(user)
    own = (starts[max(bisect_right(starts, offset) - 1, 0)] for offset in by_hand(file, index))
    held = dict.fromkeys(own, _BY_HAND) | dict.fromkeys(set(starts) - registered, _UNREGISTERED)
    for start, users in strangers.items():
        kinds = {user.kind for user in users}
        held[start] = next(reason for kind, reason in _REASONS.items() if kind in kinds)
    # No compiler gives a registered container a second user. Whoever wrote that one may count
    # from it to its neighbours, as does a program that walks from the section's start to its end.
    guesses = ["number", "distance"]
    if file.header.e_type == elf.ET_EXEC and _is_sycl(units[0].images):
        guesses.append("pointer")  # with thousands of payloads, a word may equal one by chance
    is_shared = any(
        user.offset == start and user.kind not in guesses
        for start in registered
        for user in strangers.get(start, ())
    )
    bounds = {user.offset for user in found if user.kind == "code"}
    if is_shared or (0 in bounds and len(data) in bounds):
        held = dict.fromkeys(starts, _NEIGHBOUR) | held
    return held


def _is_sycl(images: Sequence[Image]) -> bool:
    return any(image.kind == Kind.SYCL for image in images)
