"""Calls of NVIDIA's driver, and the context in which they are made."""

from contextlib import ExitStack
from functools import cache
from typing import Any

from cuda.bindings import driver

from ...formats.base.errors import OffbinError, UnsupportedError

# After one of these, every call in the process fails in the same way.
_FAULTS = (
    *("ILLEGAL_ADDRESS", "ILLEGAL_INSTRUCTION", "MISALIGNED_ADDRESS", "INVALID_ADDRESS_SPACE"),
    *("INVALID_PC", "HARDWARE_STACK_ERROR", "ASSERT", "LAUNCH_FAILED", "LAUNCH_TIMEOUT"),
)


class DriverError(OffbinError):
    """A function of the driver failed."""


class ForkedError(UnsupportedError):
    """The process is a fork of one that had started the driver."""


def call(function: Any, *arguments: Any) -> Any:
    """Call a function of the driver and return its results, or raise if it fails."""
    try:
        status, *results = function(*arguments)
    except RuntimeError as error:  # there is no driver, or it lacks the function
        raise DriverError(f"{function.__name__} failed: {error}".splitlines()[0]) from None
    if status != driver.CUresult.CUDA_SUCCESS:
        raise failure(function.__name__, status)
    return results[0] if len(results) == 1 else results


def failure(function: str, status: Any) -> OffbinError:
    """Return the error for a `CUresult` other than success."""
    if status == driver.CUresult.CUDA_ERROR_NOT_INITIALIZED:  # offbin always calls cuInit first
        return ForkedError(
            "CUDA did not start, which it cannot in a fork of a process that has used it; "
            'start processes with the method "spawn"'
        )
    if status.name.removeprefix("CUDA_ERROR_") in _FAULTS:
        return DriverError(
            f"this or an earlier kernel crashed on the GPU ({status.name}); "
            "CUDA cannot be used again in this process"
        )
    return DriverError(f"{function} failed: {status.name}")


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
