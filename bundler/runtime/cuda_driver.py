"""Calls of NVIDIA's driver, and the context in which they are made."""

from contextlib import ExitStack
from functools import cache
from typing import Any

from cuda.bindings import driver

from ...formats.base.errors import OffbinError


class DriverError(OffbinError):
    """A function of the driver failed."""


def call(function: Any, *arguments: Any) -> Any:
    """Call a function of the driver and return its results, or raise if it fails."""
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise DriverError(f"{function.__name__} failed: {status.name}")
    return results[0] if len(results) == 1 else results


def attribute(number: int, name: str) -> int:
    """Return an attribute of a device, such as WARP_SIZE."""
    key = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(call(driver.cuDeviceGetAttribute, key, call(driver.cuDeviceGet, number)))


@cache
def primary_context(number: int) -> Any:
    """Return the context that a device's libraries share."""
    call(driver.cuInit, 0)  # the device may have been described in another process
    return call(driver.cuDevicePrimaryCtxRetain, call(driver.cuDeviceGet, number))


def activated(number: int) -> ExitStack:
    """Make the device's primary context current until the returned stack closes.

    The caller's own context, such as PyTorch's, comes back afterwards.
    """
    call(driver.cuCtxPushCurrent, primary_context(number))
    stack = ExitStack()
    stack.callback(driver.cuCtxPopCurrent)
    return stack
