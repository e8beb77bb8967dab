"""Fat binaries, files, containers and images. All are immutable."""

from .file import Container, FatBinary, File, Host, HostSection, Packaging, State
from .image import NO_FIELDS, Image, LazyNames, Origin

__all__ = [
    "NO_FIELDS",
    "Container",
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
