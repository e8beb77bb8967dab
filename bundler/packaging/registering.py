"""Images into an ELF object that registers them with the HIP, CUDA or OpenMP runtime."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from ...formats.base.block import Block
from ...formats.base.errors import UsageError, within
from ...formats.base.memory import WORD
from ...formats.base.pieces import Piece
from ...formats.base.region import Region
from ...formats.elf import structs as elf
from ...formats.offload import openmp, registration
from ...formats.offload.runtimes import CUDA, HIP, OPENMP, Runtime
from ..containers.format import Settings, Writer
from ..model.image import Image
from ..system.isolate import isolated
from . import host_objects

_LOADABLE = {HIP.name: ("elf", "spirv"), CUDA.name: ("elf", "ptx")}
_MACHINES = {HIP.name: elf.EM_AMDGPU, CUDA.name: elf.EM_CUDA}


class ObjectWriter(NamedTuple):
    """The `Writer` of objects for one runtime."""

    runtime: Runtime
    container: Writer  # of the format that this runtime loads

    def write(self, images: Sequence[Image], settings: Settings) -> list[Piece]:
        """Return an object that holds the images and registers them with the runtime."""
        checked = _checked(images, self.runtime)
        if self.runtime is OPENMP:
            pieces, record = _openmp_parts(checked, self.container, settings)
        else:
            pieces = self.container.write(checked, settings)
            record = registration.fatbin_record(self.runtime)
        return _object(self.runtime, images, pieces, record, settings)


def _openmp_parts(
    images: Sequence[Image], writer: Writer, settings: Settings
) -> tuple[list[Piece], Block]:
    """Return a row of offload binaries, and the tables that point at the image inside each."""
    binaries, places = Block(OPENMP.code_section), []
    for image in images:
        binaries.add(b"", WORD)
        for piece in writer.write([image], settings):
            start = binaries.add(piece, 1)
            if not isinstance(piece, bytes):  # all but the payload is made in memory
                places.append(registration.Place(binaries.name, start, len(piece)))
    return binaries.pieces, registration.openmp_tables(places, openmp.LONG_ENTRY_SECTION)


def _object(
    runtime: Runtime,
    images: Sequence[Image],
    container: Sequence[Piece],
    record: Block,
    settings: Settings,
) -> list[Piece]:
    machine = settings.machine
    if settings.host_objects:
        needs = host_objects.needs_of(settings.host_objects, runtime, images, machine)
    else:
        needs = registration.Needs(entries_optional=not any(image.kernels for image in images))
    code = isolated(partial(_constructor, runtime, machine.triple)) if needs.entries else None
    return registration.build(runtime, container, record, code, machine, needs)


def _constructor(runtime: Runtime, triple: str) -> bytes:
    from ..ir.module.constructor import object_code

    return object_code(runtime, triple)


def _checked(images: Sequence[Image], runtime: Runtime) -> list[Image]:
    """Return the images as one container, as all of the program's entries register with it."""
    seen: dict[tuple[str, str], Image] = {}
    for image in images:
        with within(image.origin):
            _check(image, runtime.name)
        other = seen.setdefault((image.target, image.code if runtime is CUDA else ""), image)
        if other is not image:
            raise UsageError(
                f"the runtime loads one image for {image.target}, and "
                f"{other.origin} is for it too; link their device code into one image first"
            ).at(image.origin)
    _check_one_program(images)
    return [dataclasses.replace(image, kind=runtime.name, group=None) for image in images]


def _check_one_program(images: Sequence[Image]) -> None:
    """Refuse to merge containers unless they are builds of the same kernels."""
    runs = [list(run) for _, run in groupby(images, lambda image: image.group)]
    if len(runs) == 1:
        return
    kernels = [{name for image in run for name in image.kernels} for run in runs]
    everything = set().union(*kernels)
    for run, own in zip(runs, kernels, strict=True):
        if own != everything:
            raise UsageError(
                f"lacks the kernel {min(everything - own)} of another container, "
                "and the runtime loads only one image; link their device code into one first"
            ).at(run[0].origin)


def _check(image: Image, kind: str) -> None:
    if image.kind != kind and not image.target_is_inferred:
        raise UsageError(f"a {kind} object cannot hold a {image.kind} image; choose a --format")
    relocatable = image.before_link or image.code == "lto"
    if image.code == "elf":
        header = elf.EHDR.parse(Region(image.payload.head(elf.EHDR.size)))
        relocatable = header.e_type == elf.ET_REL
        if _MACHINES.get(kind, header.e_machine) != header.e_machine:
            raise UsageError(f"the {kind} runtime cannot load code for machine {header.e_machine}")
    if relocatable:
        raise UsageError(
            "is code from before the device link, which no runtime can load; "
            "link it for its device first"
        )
    if image.code not in _LOADABLE.get(kind, [image.code]):
        loadable = " or ".join(_LOADABLE[kind])
        raise UsageError(f"the {kind} runtime loads {loadable} code, and this is {image.code}")
