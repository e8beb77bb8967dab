"""The life of a module that NVIDIA's driver has loaded."""

import weakref
from typing import Any

from cuda.bindings import driver

from .cuda_driver import activated


class Module:
    """A loaded module, which is unloaded when nothing refers to this object."""

    def __init__(self, number: int, handle: Any) -> None:
        self.number, self.handle = number, handle
        weakref.finalize(self, _unload, number, handle).atexit = False


def _unload(number: int, handle: Any) -> None:
    with activated(number):
        driver.cuModuleUnload(handle)
