"""Where a build system finds offbin's headers and its CMake package."""

import os
from typing import NamedTuple

from .cc.headers import INCLUDE, MARK, OVERRIDES


class Config(NamedTuple):
    """The version of this installation, and the paths that a build needs.

    Attributes:
        version: offbin's version.
        include_dir: the folder that holds `offbin/if_device_has.hpp`.
        override_dir: the folder of the headers that are searched before the compiler's own.
        forced_header: the header that `offbin cc` includes in every source.
        cmake_dir: the folder for `offbin_DIR`, which holds `offbinConfig.cmake`.
    """

    version: str
    include_dir: str
    override_dir: str
    forced_header: str
    cmake_dir: str


def config() -> Config:
    """Return offbin's version, and where its headers and its CMake package are."""
    from importlib.metadata import version

    return Config(
        version("offbin"),
        INCLUDE,
        OVERRIDES,
        MARK,
        os.path.join(os.path.dirname(__file__), "cmake"),
    )
