"""Tar files that are spelled out entry by entry."""

import io
import tarfile

from . import FIXTURES

LIBRARY = (FIXTURES / "cuda/two_tus.so").read_bytes()  # five images
CUBIN = (FIXTURES / "cuda/axpy_sm80.cubin").read_bytes()


class Hard(str):
    type = tarfile.LNKTYPE


class Soft(str):
    type = tarfile.SYMTYPE


def tar(entries=(), **more):
    """Each content is bytes, the target of a `Hard` or `Soft` link, or None for a folder."""
    entries = [*(entries.items() if isinstance(entries, dict) else entries), *more.items()]
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as packed:
        for name, content in entries:
            info = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                info.size = len(content)
            elif content is None:
                info.type = tarfile.DIRTYPE
            else:
                info.type, info.linkname = content.type, content
            packed.addfile(info, io.BytesIO(content) if info.size else None)
    return file.getvalue()


def names(fat):
    """The way down to each file that has images."""
    return ["|".join(leaf.origin.members) for leaf in fat.root.leaves() if leaf.images()]


def marks(fat):
    return [": ".join((*mark.origin.members, mark.unopened)) for mark in fat.unopened]
