"""The libraries that a linked file asks the loader for (the gABI's "Dynamic Section")."""

from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile

from ..base.errors import FormatError
from ..base.region import Region


def needed_libraries(data: Region) -> list[str]:
    """Return the names in the file's `DT_NEEDED` entries."""
    try:
        file = ELFFile(data.stream())
        return [
            tag.needed  # type: ignore[attr-defined]
            for segment in file.iter_segments()
            if isinstance(segment, DynamicSegment)
            for tag in segment.iter_tags("DT_NEEDED")
        ]
    except Exception as error:  # on damaged input pyelftools raises far more than its own errors
        raise FormatError(f"dynamic section: {error}") from None
