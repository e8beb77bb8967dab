"""The shell command that unpacks each kind of package."""

import os
import shlex

from ..model.file import Package

# skopeo would take a colon in a file's name for the start of a tag, so it reads standard input.
_IMAGE = "oci:unpacked.oci:image{} && umoci unpack --rootless --image unpacked.oci:image unpacked"
_COMMANDS = {
    Package.TAR: "mkdir unpacked && tar --force-local -xf {} -C unpacked",
    Package.CONDA: "cph extract {} --dest unpacked",
    Package.DEB: "dpkg-deb -R {} unpacked",
    Package.RPM: "rpm2cpio {} | cpio -idm --no-absolute-filenames -D unpacked",
    Package.GZIP: "gzip -dc {} > unpacked",
    Package.BZIP2: "bzip2 -dc {} > unpacked",
    Package.XZ: "xz -dc {} > unpacked",
    Package.ZSTD: "zstd -dc {} > unpacked",
    Package.DOCKER: "skopeo copy docker-archive:/dev/stdin " + _IMAGE.format(" < {}"),
    Package.OCI: "skopeo copy oci-archive:/dev/stdin " + _IMAGE.format(" < {}"),
}


def command(kind: Package, path: str) -> str:
    """Return a command that leaves the package's content under the name `unpacked`."""
    if os.path.isdir(path):  # a saved image that is no tar file yet
        return f"tar -C {_quoted(path)} -cf unpacked.tar . && " + _COMMANDS[kind].format(
            "unpacked.tar"
        )
    return _COMMANDS[kind].format(_quoted(path))


def _quoted(path: str) -> str:
    """Return a path as one word of a shell, which no program takes for an option."""
    path = f"./{path}" if path.startswith("-") else path
    if path.isprintable():
        return shlex.quote(path)
    # A terminal is shown escapes for such characters, so the shell must read them as escapes too.
    plain = (chr(byte) for byte in os.fsencode(path))
    escaped = (c if " " <= c <= "~" and c not in "\\'" else f"\\x{ord(c):02x}" for c in plain)
    return f"$'{''.join(escaped)}'"
