"""The files of a wheel or folder that hold only other GPUs' builds, and that can be done without.

A program opens such a file by a name of its own choosing, which no file records. So a file is spare
only if the driver would refuse all its code, and not because another file fits better. One with
host code never is: that code may be called on any machine.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..model.file import FatBinary, File, Packaging
from ..model.image import Image, Origin
from ..model.survey import read_kernels
from ..targets import amd
from ..targets.device import Device
from ..targets.target import Kind
from . import evidence, native, per_gpu
from .index import library_units
from .intent import Component, Intent, components
from .sources import Build


class Spare(NamedTuple):
    """The files that no device loads.

    Attributes:
        files: those that can go.
        witnesses: those that must stay, for `check` to give the verdicts that it gave.
    """

    files: list[File]
    witnesses: list[File]


def spare_files(root: File, devices: Sequence[Device], stays: Callable[[Origin], bool]) -> Spare:
    """Return the files without host code that none of the devices loads, less what `stays`."""
    loaders = with_stand_ins(devices)
    unloaded = {
        file.origin: file
        for file in deletable(root)
        if _is_one_build(file)
        and not any(_may_open(one, file, root) for one in loaders)
        and not stays(file.origin)
    }
    if not unloaded:
        return Spare([], [])
    given = components([FatBinary(root)])
    doubtful = [one for one in given if not _is_plainly_served(one, unloaded, devices)]
    needed = _witnesses(given, doubtful, unloaded, devices) if doubtful else set()
    return Spare(
        [file for origin, file in unloaded.items() if origin not in needed],
        [file for origin, file in unloaded.items() if origin in needed],
    )


def with_stand_ins(devices: Sequence[Device]) -> list[Device]:
    """Return the devices, and those that a library may take one of them for."""
    names = {amd.STAND_INS.get(device.processor) for device in devices}
    return [*devices, *map(Device.named, sorted(filter(None, names)))]


def deletable(root: File) -> Iterator[File]:
    """Yield the single files that lie in a folder or a wheel, and in no other kind of package."""
    for member in root.members if root.packaging in (Packaging.FOLDER, Packaging.WHEEL) else ():
        yield from [member] if member.packaging is Packaging.SINGLE else deletable(member)


def can_load(device: Device, image: Image) -> bool:
    """Return whether the device may take the image, if it is given no other."""
    return bool(native.candidates([image], device, linked=False))


def _is_one_build(file: File) -> bool:
    """Return whether it is all finished CUDA or HIP code. Bitcode can be compiled for any GPU."""
    images = file.images()
    return (
        bool(images)
        and not any(container.unopened for container in file.containers)
        and all(image.kind in (Kind.CUDA, Kind.HIP) for image in images)
        and per_gpu.is_loose(file)
        and all((image.payload.stated_code or image.code) != "bitcode" for image in images)
        and all(image.parsed_target.processor for image in images)
    )


def _may_open(device: Device, file: File, root: File) -> bool:
    """Return whether the code fits, or the file is named for the device in spite of its code."""
    if any(can_load(device, image) for image in file.images()):
        return True
    if device.wants_ptx and any(image.code == "ptx" for image in file.images()):
        return True  # a later GPU may open it
    own = Build(device.processor, False).processor
    path = str(file.origin).removeprefix(root.origin.file.rstrip(os.sep))
    return own in per_gpu.processors_in(path) and all(
        Build.of(image).processor != own for image in file.images()
    )


def _is_plainly_served(
    component: Component, unloaded: dict[Origin, File], devices: Sequence[Device]
) -> bool:
    """Return whether the verdicts on a component stay, by what the devices load alone.

    That spares reading the kernels of all other GPUs, which takes seconds for rocBLAS.
    """
    if not any(file.origin in unloaded for file in component.libraries):
        return True
    return all(
        _has_kernels_for(device, unit)
        for unit in component.sources
        for device in devices
        if any(device.is_served_by(image.parsed_target) for image in unit)
    )


def _has_kernels_for(device: Device, unit: Sequence[Image]) -> bool:
    return any(can_load(device, image) and image.kernels for image in unit)


def _lacking(component: Component, intent: Intent, device: Device) -> Iterator[Sequence[Image]]:
    """Yield the sources on which `check` fails: the device has no build, or an empty one."""
    unserved = intent.unserved(component)
    for unit, source in component.sources.items():
        if unit in unserved:
            is_lacking = not unserved[unit]
        else:
            is_loaded = any(can_load(device, image) for image in unit)
            is_lacking = is_loaded and bool(source.kernels) and not _has_kernels_for(device, unit)
        if is_lacking:
            yield unit


def _witnesses(
    given: Sequence[Component],
    doubtful: Sequence[Component],
    unloaded: dict[Origin, File],
    devices: Sequence[Device],
) -> set[Origin]:
    """Return the files that show a kernel to lack a device, or another to be specialized."""
    # The verdicts need the kernels of every source, and would read them on one core.
    read_kernels(image for one in given for unit in one.sources for image in unit)
    homes = {image: file for file in unloaded.values() for image in file.images()}
    needed: set[Origin] = set()
    for device in devices:
        intent = Intent(given, device)
        for unit in (unit for one in doubtful for unit in _lacking(one, intent, device)):
            staying = [i for i in unit if i not in homes or homes[i].origin in needed]
            shown = {kernel for image in staying for kernel in image.kernels}
            for image in sorted(unit, key=lambda image: image.payload.stored_size):
                if not (staying and shown.issuperset(image.kernels)):
                    needed.add(homes[image].origin)
                    staying.append(image)
                    shown.update(image.kernels)
    for family in (family for one in doubtful for family in one.families if len(family) > 1):
        # Without a file of several sources, the rest would count as the builds of one source.
        several = [file for file in family if len(library_units(file)) > 1]
        goes = {file.origin for file in family if file.origin in unloaded} - needed
        if several and len(family) - len(goes) > 1 and goes >= {file.origin for file in several}:
            needed.add(min(several, key=lambda file: len(file.content)).origin)
    everything = {image for one in given for file in one.libraries for image in file.images()}
    while True:
        kept = {i for i in everything if i not in homes or homes[i].origin in needed}
        if not (more := evidence.needed(given, devices, kept)):
            return needed
        needed.update(homes[image].origin for image in more)
