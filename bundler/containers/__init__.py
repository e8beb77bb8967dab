"""One reader a container format. Each turns a codec's values into `Image`s."""

from collections.abc import Iterator
from typing import NamedTuple

from ...formats.region import Region
from ..model import Origin


class Source(NamedTuple):
    """Bytes to read containers from."""

    data: Region
    origin: Origin
    numbers: Iterator[int]  # for images, counted through the whole file
    paths: tuple[str, ...]  # the files on disk that hold the bytes, outermost first
