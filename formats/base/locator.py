"""Finding the section in which some bytes of a host file lie."""

from bisect import bisect_right
from collections.abc import Iterable

from .region import Region


class Locator:
    """A file's sections, given by name and bytes, in the order in which they are stored."""

    def __init__(self, file: Region, sections: Iterable[tuple[str, Region]]) -> None:
        self._file = file
        self._sections = sorted((s for s in sections if s[1]), key=lambda s: s[1].start)
        self._starts = [data.start for _, data in self._sections]

    def __call__(self, region: Region) -> tuple[str, int]:
        """Return the name of the section in which `region` starts, and the offset there.

        Outside all sections, return "" and the offset in the file.
        """
        index = bisect_right(self._starts, region.start) - 1
        if index >= 0:
            name, data = self._sections[index]
            if region.start - data.start < data.size:
                return name, region.start - data.start
        return "", max(region.start - self._file.start, 0)
