"""The releases of the runtimes, as users name them."""

import re
from collections.abc import Mapping

from ...formats.base.errors import UsageError

RUNTIMES = ("cuda", "dpcpp", "rocm")


def versions(runtimes: Mapping[str, str]) -> dict[str, tuple[int, ...]]:
    """Parse each runtime's version: {"rocm": "6.4"} gives {"rocm": (6, 4)}."""
    for name, version in runtimes.items():
        if name not in RUNTIMES:
            raise UsageError(f"unknown runtime {name!r}; choose from {', '.join(RUNTIMES)}")
        if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,6}){0,3}", version):
            raise UsageError(f"{name}={version} is no runtime and version, such as rocm=6.4")
    # 7 is 7.0, which as a tuple it would precede.
    whole = {name: text if "." in text else f"{text}.0" for name, text in runtimes.items()}
    return {name: tuple(map(int, text.split("."))) for name, text in whole.items()}
