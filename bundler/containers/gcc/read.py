"""GCC's OpenMP and OpenACC images. Nothing in a file tells the two apart, so both are `openmp`."""

from collections.abc import Sequence

from ....formats.base.errors import FormatError, within
from ....formats.code import amdgpu, kinds, ptx
from ....formats.elf.file import ElfFile
from ....formats.elf.memory import memory_of, pointer_areas
from ....formats.offload import gcc
from ...model.details import Description
from ...model.file import Container, Host, State
from ...model.image import Image
from ...model.payload import Payload
from ...targets import nvidia
from ...targets.target import Kind
from ..format import Source
from ..rows import DEVICE_SECTIONS
from ..shared.wrapping import GCC

_IR_SECTIONS = ".gnu.offload_lto_"
_TABLES = (".gnu.offload_funcs", ".gnu.offload_vars")
_REGISTER = b"GOMP_offload_register"


def read_file(source: Source) -> None:
    """Return None, since GCC's records are always inside a host file."""


def read_host(host: Host, source: Source) -> list[Container]:
    """Return a container for each kind of GPU, and a mark for code that cannot be read.

    A file that was linked without an offload compiler has the tables, but no code and no mark.
    """
    if (file := host.elf) is None:
        return []
    programs = list(gcc.find(memory_of(file), pointer_areas(file, DEVICE_SECTIONS)))
    containers = [_container(program, file, source) for program in programs]
    if file.is_object and any(one.name.startswith(_IR_SECTIONS) for one in host.sections):
        reason = "its device code is GCC's own IR, which cannot be read before the link"
        containers.append(Container.unsupported("gcc", source.origin, reason))
    if host.named(*_TABLES) and _has_lost_code(host, programs):
        reason = "it has device code for libgomp that no sound record of GCC's leads to"
        containers.append(Container.broken(State.STRAY, source.origin, reason))
    return containers


def _has_lost_code(host: Host, programs: Sequence[gcc.Program]) -> bool:
    """Return whether the file shows signs of a program that was not found."""
    registers = any(names.data.find(_REGISTER) >= 0 for names in host.named(".dynstr"))
    absent = gcc.SIGNS.keys() - {program.is_ptx for program in programs}
    signs = [sign for is_ptx in absent for sign in gcc.SIGNS[is_ptx]]
    is_left = any(one.data.find(sign) >= 0 for one in host.named(".rodata") for sign in signs)
    return is_left or (registers and not programs)


def _container(program: gcc.Program, file: ElfFile, source: Source) -> Container:
    origin = source.origin.at(*file.locate(program.stored))
    code, stated = (kinds.PTX, "ptx") if program.is_ptx else (kinds.AMDGPU, "amdgpu")
    with within(f"section {origin.section}"):
        target = _target(program) or code.target
    images, group, launched = [], object(), set(program.kernels)
    for module in program.modules:
        place = source.origin.at(*file.locate(module))
        payload = Payload(module, None, place, stated_code=stated)
        # The code also has the kernels by which libgomp runs constructors.
        symbols = [name for name in payload.kernels() if name in launched]
        images.append(
            Image(
                payload,
                target,
                symbols if len(symbols) < len(payload.kernels()) else None,
                kind=Kind.OPENMP,
                origin=place,
                index=next(source.numbers),
                group=group,
                description=Description(payload, GCC),
                sources=source.paths,
                triple=kinds.TRIPLES[code.target],
            )
        )
    if missing := launched.difference(*(image.kernels for image in images)):
        raise FormatError(f"GCC's record lists the kernel {min(missing)}, which its code lacks")
    return Container("gcc", None, origin, tuple(images))


def _target(program: gcc.Program) -> str:
    """Return the processor that a program needs. PTX modules load together: the newest counts."""
    if not program.is_ptx:
        return amdgpu.processor(program.modules[0])
    names = set(map(ptx.processor, program.modules))
    if not all(map(nvidia.number_and_suffix, names)):
        raise FormatError("one of GCC's PTX modules names no processor")
    return max(names, key=lambda name: nvidia.number_and_suffix(name) or ())
