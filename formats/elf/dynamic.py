"""The libraries that a linked file asks the loader for (the gABI's "Dynamic Section")."""

from ..base.errors import FormatError
from ..base.region import Region


def needed_libraries(data: Region) -> list[str]:
    """Return the names in the file's `DT_NEEDED` entries."""
    return _strings(data, "DT_NEEDED", "needed")


def own_names(data: Region) -> list[str]:
    """Return the name in the file's `DT_SONAME` entry, if it has one."""
    return _strings(data, "DT_SONAME", "soname")


def _strings(data: Region, kind: str, field: str) -> list[str]:
    # Importing these takes longer than many a job that never asks for an entry.
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile

    try:
        file = ELFFile(data.stream())
        return [
            getattr(tag, field)
            for segment in file.iter_segments()
            if isinstance(segment, DynamicSegment)
            for tag in segment.iter_tags(kind)
        ]
    except Exception as error:  # on damaged input pyelftools raises far more than its own errors
        raise FormatError(f"dynamic section: {error}") from None
