"""Where a build system finds offbin's headers and its CMake package."""

import os
from typing import NamedTuple

from .cc.headers import INCLUDE, MARK, OVERRIDES


class Config(NamedTuple):
    """The result of `config()`: offbin's version, and the paths that a build system needs.

    Attributes:
        version: offbin's version.
        include_dir: the folder that holds `offbin/if_device_has.hpp`.
        override_dir: the folder of headers that must be searched before the compiler's own.
        forced_header: the header that `offbin cc` includes in every source file.
        cmake_dir: the folder that holds `offbinConfig.cmake`. Set CMake's `offbin_DIR` to it.
    """

    version: str
    include_dir: str
    override_dir: str
    forced_header: str
    cmake_dir: str


def config() -> Config:
    """Return offbin's version, and the folders of its headers and its CMake package."""
    from importlib.metadata import version

    return Config(
        version("offbin"),
        INCLUDE,
        OVERRIDES,
        MARK,
        os.path.join(os.path.dirname(__file__), "cmake"),
    )
