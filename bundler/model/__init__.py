"""Fat binaries, files, containers and images. All are immutable."""

from .details import Description
from .file import Container, FatBinary, File, Host, HostSection, Packaging, State
from .image import Image, LazyNames, Origin

__all__ = [
    "Container",
    "Description",
    "FatBinary",
    "File",
    "Host",
    "HostSection",
    "Image",
    "LazyNames",
    "Origin",
    "Packaging",
    "State",
]
