"""Kernels in tables and in JSON."""

from collections.abc import Iterable
from typing import Any

from ...bundler.model.describe import plain
from ...bundler.model.kernels import Kernel
from ...bundler.model.names import demangle, shortened
from .terminal import on_terminal


def kernel_labels(names: Iterable[str], mangled: bool) -> dict[str, str]:
    """Return what a table shows for each mangled name. Only a terminal gets long names cut."""
    if on_terminal() and not mangled:
        return shortened(names)
    return {name: name if mangled else demangle(name) for name in dict.fromkeys(names)}


def kernel_document(path: str, kernel: Kernel) -> dict[str, Any]:
    """Return one entry of `kernels --json`."""
    return {
        "file": path,
        "name": kernel.name,
        "demangled": kernel.demangled,
        "images": [image.index for image in kernel.images],
        "targets": list(dict.fromkeys(image.target for image in kernel.images)),
        "requirements": [plain(image.properties.requirements) for image in kernel.images],
    }
