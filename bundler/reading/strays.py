"""Device code in a host file that no reader reached, as when a section's name is damaged."""

import re
from collections.abc import Iterator, Sequence

from ...formats.base.errors import OffbinError
from ...formats.base.region import Region
from ...formats.code import kinds
from ...formats.elf import structs as elf
from ...formats.elf.file import ElfFile
from ..containers.format import Format
from ..containers.rows import DEVICE_SECTIONS, FORMATS, format_of
from ..model.file import Container, Host, HostSection, State
from ..model.image import Origin

_BY_MAGIC = {magic: row for row in FORMATS for magic in row.magics}  # four bytes each
_ENTRY_SECTIONS = tuple(name for row in FORMATS if row.section_per_target for name in row.sections)
_OTHER_IR = (".llvmbc", ".llvm.")
_REGISTER = (
    b"__hipRegisterFatBinary",
    b"__cudaRegisterFatBinary",
    b"__tgt_register_lib",
    b"GOMP_offload_register_ver",
)
_OPENMP_ENTRIES = ("omp_offloading_entries", "llvm_offload_entries")
_ENTRY_TABLES = ("llvm_offload_entries", "cuda_offloading_entries", "hip_offloading_entries")
_SYMBOL_TABLES = {elf.SHT_SYMTAB: ".symtab", elf.SHT_DYNSYM: ".dynsym"}
_DATA_SECTIONS = (".rodata", ".data", ".rdata", ".lrodata", ".ldata")
_NAME_TABLES = (".shstrtab", ".strtab")
_PADDING = re.compile(rb"\0{0,65536}")


def find(host: Host, origin: Origin, found: Sequence[Container]) -> list[Container]:
    """Return an unopened container for each stray, looking only at the start of each section."""
    if host.elf and not host.sections:
        strays = _without_sections(host.elf.data)
    elif host.elf and not _has_sound_names(host.elf):
        strays = [("", "its section names are damaged, and device code is found by those")]
    else:
        strays = [*_at_section_starts(host, found), *_modules(host, found), *_cut_off(host)]
        if not (strays or found):
            strays = _openmp_images(host)
            if not strays and (remedies := _missing_links(host)):
                reasons = (f"its device link never ran; {remedy}" for remedy in remedies)
                return [Container.broken(State.UNLINKED, origin, why) for why in reasons]
    return [Container.broken(State.STRAY, origin.at(name), why) for name, why in strays]


def _has_sound_names(file: ElfFile) -> bool:
    """Return whether the standard sections have their names, as a shifted table loses them."""
    agree = [
        name == _SYMBOL_TABLES[header.sh_type]
        for name, header, _ in file.sections
        if header.sh_type in _SYMBOL_TABLES
    ]
    return all(agree) if agree else any(section.name in _NAME_TABLES for section in file.sections)


def _cut_off(host: Host) -> Iterator[tuple[str, str]]:
    """Yield the sections of device code that end before their code does, as their size is wrong."""
    for name, data, _ in host.sections:
        if not name.startswith(DEVICE_SECTIONS):
            continue
        padding = _PADDING.match(data.buffer, data.start + data.size)
        start = padding.end() if padding else len(data.buffer)
        rest = Region(data.buffer, start, len(data.buffer) - start)
        if not ((is_module := kinds.is_module(rest)) or rest.head(4) in _BY_MAGIC):
            continue
        owners = (other.data for other in host.sections if other.data.buffer is data.buffer)
        is_covered = any(0 <= start - other.start < other.size for other in owners)
        if not is_covered and (is_module or _sound_container(rest)):
            yield name, "it holds device code past its stated size"


def _starts(host: Host) -> Iterator[tuple[str, Region]]:
    """Yield the sections that begin like a container. An empty one may have lost its size."""
    for number, section in enumerate(host.sections):
        name, data, _ = section
        if not data.size and host.elf:
            whole, offset = host.elf.data, host.elf.sections[number].header.sh_offset
            if offset < whole.size:
                data = whole.slice(offset, whole.size - offset, "section")
        row = _BY_MAGIC.get(data.buffer[data.start : data.start + 4])
        if row and not _is_ordinary(host, section, row):
            yield name, data


def _is_ordinary(host: Host, section: HostSection, row: Format) -> bool:
    """Return whether a section that starts with a container is data for the host's own code.

    If the format's records are there and its section is not, this is that under a damaged name.
    """
    if not (section.loaded and section.data and row.signs):
        return False
    is_missed = host.named(*row.signs) and not host.named(row.sections[0])
    return section.name.startswith(_DATA_SECTIONS) or not is_missed


def _at_section_starts(host: Host, found: Sequence[Container]) -> Iterator[tuple[str, str]]:
    if not (starts := list(_starts(host))):
        return
    images = [image for container in found for image in container.images]
    names = {one.origin.section for one in found} | {image.origin.section for image in images}
    seen = {(id(data.buffer), data.start) for name, data, _ in host.sections if name in names}
    marked = {one.origin.section for one in found if one.unopened}
    for name, data in starts:
        place = (id(data.buffer), data.start)
        if place not in seen and name not in marked and (kind := _sound_container(data)):
            yield name, f"it holds device code ({kind}), but is no section for that"
        seen.add(place)


def _sound_container(data: Region) -> str:
    """Return the format of the container that `data` starts with, or "".

    The magic alone is not enough, as a program that reads these formats has it among its strings.
    """
    row = _BY_MAGIC.get(data.head(4))
    if row is None or row.probe is None:
        return ""
    try:
        row.probe(data)
    except OffbinError:
        return ""
    return row.labels[0]


def _modules(host: Host, found: Sequence[Container]) -> Iterator[tuple[str, str]]:
    """Yield the sections of IR that no reader took. Other tools use names with a leading dot."""
    is_bundle = any(format_of(container).section_per_target for container in found)
    expected = (*_ENTRY_SECTIONS, *(_OTHER_IR if is_bundle else ["."]))
    for name, data, loaded in host.sections:
        if not (loaded or name.startswith(expected)) and kinds.is_module(data):
            yield name, "it holds IR, but is not named as an entry of a bundle"
        elif is_bundle and loaded and name.startswith(_ENTRY_SECTIONS):
            is_read = any(image.origin.section == name for one in found for image in one.images)
            if not is_read and kinds.identify(data.head(kinds.HEAD_SIZE)) is not kinds.UNKNOWN:
                yield name, "it holds an entry of a bundle, but is marked as loaded"


def _missing_links(host: Host) -> list[str]:
    """Return a remedy for each runtime that a linked file has kernels, but no image, for."""
    if not (host.is_linked and host.named(*_ENTRY_TABLES, *_OPENMP_ENTRIES)):
        return []
    from .registered import runtimes_with_entries

    runtimes = runtimes_with_entries(host)
    return [f"link its {name.upper()} code with clang --offload-link" for name in runtimes] or [
        "link with the OpenMP compiler and its offload targets"
        for section in (host.named(".dynstr") if host.named(*_OPENMP_ENTRIES) else ())
        # A CPU's device image has entries too, but launches nothing.
        if section.data.find(b"__tgt_target") >= 0 and section.data.find(b"__tgt_register_lib") < 0
    ]


def _openmp_images(host: Host) -> list[tuple[str, str]]:
    if not host.elf or host.elf.is_object or not host.named(*_OPENMP_ENTRIES):
        return []
    head = host.elf.data.head(elf.EHDR.offsets["ei_osabi"])
    return [
        (name, "it holds an ELF image that no OpenMP descriptor leads to")
        for name, data, _ in host.named(".rodata")
        if data.find(head) >= 0
    ]


def _without_sections(data: Region) -> list[tuple[str, str]]:
    """Return a stray if a file without sections registers code other than SYCL's."""
    if any(data.find(name + b"\0") >= 0 for name in _REGISTER):
        return [("", "it registers device code, but has no section table to find that by")]
    return []
