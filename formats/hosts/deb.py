"""Debian packages (deb(5)): an `ar` archive whose member `data.tar` has the installed files."""

from ..base.errors import FormatError
from ..base.region import Region, align
from . import archive

_DATA = "data.tar"


def payload(data: Region) -> Region:
    """Return the tar file, as it is compressed. Of a truncated package, return what is left."""
    offset = len(archive.MAGIC)
    try:
        for name, content in archive.parse(data):
            assert content is not None  # only a thin archive has none
            if name.startswith(_DATA):
                return content
            offset = align(content.start + len(content) - data.start, 2)
    except FormatError:
        if not archive.HEADER.parse(data, offset).ar_name.startswith(_DATA.encode()):
            raise
        offset += archive.HEADER.size
        return data.slice(offset, len(data) - offset, _DATA)
    raise FormatError(f"the Debian package has no {_DATA}: truncated or damaged")
