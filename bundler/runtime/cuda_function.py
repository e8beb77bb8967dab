"""A kernel in a module that NVIDIA's driver has loaded."""

from typing import Any

from cuda.bindings import driver

from ...formats.base.lazy import cached_property
from ...formats.base.region import encode_name
from . import cuda_declarations
from .cuda_driver import call
from .cuda_module import Module


class Function(driver.CUfunction):  # type: ignore[misc]
    """A `CUfunction` that keeps its module loaded. `int(function)` is the driver's handle."""

    _module: Module
    _code: bytes
    _kernel: str

    @classmethod
    def find(cls, module: Module, code: bytes, kernel: str) -> "Function":
        """Look the kernel up in the module that was loaded from `code`."""
        handle = call(driver.cuModuleGetFunction, module.handle, encode_name(kernel))
        function = cls(int(handle))
        function._module, function._code, function._kernel = module, code, kernel
        return function

    @cached_property
    def required_block(self) -> tuple[int, ...] | None:
        """The only block that it may have, as (x, y, z); None if it is free."""
        return cuda_declarations.required_block(self._code, self._kernel)

    @cached_property
    def max_threads(self) -> int:
        """The most threads in a block, as its registers and its launch bounds allow."""
        return int(call(driver.cuFuncGetAttribute, _key("MAX_THREADS_PER_BLOCK"), self))

    @cached_property
    def static_shared_bytes(self) -> int:
        """The shared memory that its code declares."""
        return int(call(driver.cuFuncGetAttribute, _key("SHARED_SIZE_BYTES"), self))

    def allow_dynamic_shared(self, size: int) -> None:
        """Let launches ask for up to `size` bytes of shared memory."""
        call(driver.cuFuncSetAttribute, self, _key("MAX_DYNAMIC_SHARED_SIZE_BYTES"), size)


def _key(name: str) -> Any:
    return getattr(driver.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
