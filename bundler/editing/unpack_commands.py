"""The shell command that unpacks each kind of package."""

import os
import shlex

from ...formats.hosts import compression_of
from ..model.file import File, Package

# Some read standard input, since in a name skopeo takes a colon for a tag, and unzip a bracket for
# a pattern.
_IMAGE = "oci:unpacked.oci:image{} && umoci unpack --rootless --image unpacked.oci:image unpacked"
_IMAGES = (Package.DOCKER, Package.OCI)
_HEAD_SIZE = 16
_COMMANDS = {
    Package.TAR: "mkdir unpacked && tar --force-local -xf {} -C unpacked",
    Package.CONDA: (
        "mkdir unpacked && unzip -p /dev/stdin '*.tar.zst' < {} | tar --zstd -xi -C unpacked"
    ),
    Package.DEB: "dpkg-deb -R {} unpacked",
    Package.RPM: "mkdir unpacked && rpm2cpio {} | cpio -idm --no-absolute-filenames -D unpacked",
    Package.GZIP: "gzip -dc {} > unpacked",
    Package.BZIP2: "bzip2 -dc {} > unpacked",
    Package.XZ: "xz -dc {} > unpacked",
    Package.ZSTD: "zstd -dc {} > unpacked",
    Package.DOCKER: "skopeo copy docker-archive:/dev/stdin " + _IMAGE.format(" < {}"),
    Package.OCI: "skopeo copy oci-archive:/dev/stdin " + _IMAGE.format(" < {}"),
}


def command(file: File, kind: Package) -> str:
    """Return a command that leaves the content of a package on disk under the name `unpacked`."""
    path = _quoted(file.origin.file)
    # skopeo needs a saved image as a plain tar file.
    if file.data is None:
        prepare = f"tar -C {path} -cf unpacked.tar ."
    elif kind in _IMAGES and (tool := compression_of(file.data.head(_HEAD_SIZE))):
        prepare = f"{tool} -dc {path} > unpacked.tar"
    else:
        return _COMMANDS[kind].format(path)
    return f"{prepare} && {_COMMANDS[kind].format('unpacked.tar')}"


def _quoted(path: str) -> str:
    """Return a path as one word of a shell, which no program takes for an option."""
    path = f"./{path}" if path.startswith("-") else path
    if path.isprintable():
        return shlex.quote(path)
    # A terminal is shown escapes for such characters, so the shell must read them as escapes too.
    plain = (chr(byte) for byte in os.fsencode(path))
    escaped = (c if " " <= c <= "~" and c not in "\\'" else f"\\x{ord(c):02x}" for c in plain)
    return f"$'{''.join(escaped)}'"
