"""The CUDA back end: IR is compiled to PTX by llvmlite; PTX and cubins are loaded as they are."""

import ctypes
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from itertools import count
from math import prod
from typing import TYPE_CHECKING, Any

from cuda.bindings import driver

from ...formats.base.errors import OffbinError, UsageError, within
from ...formats.base.region import align, encode_name
from ...formats.code.scalars import UNTYPED, Contents, Slot
from ...formats.sycl import architectures
from ..model.image import Image
from ..system import toolchain
from ..targets import nvidia
from ..targets.device import Device
from .arguments import Argument, Local, distinct_buffers
from .backends import Built, Trial, ir_codes, ordinal, probed
from .bindings import Request
from .fences import WIDTH, Block, Placed
from .pipeline import Bound, build_from_ir
from .ptx import libdevice, to_ptx
from .ranges import Size3
from .ready import set_constants

if TYPE_CHECKING:
    from .backends import Launch

_READY = ("ptx", "elf", "fatbin")
_DEFAULT_GROUP = 256
_LOG_SIZE = 1 << 16
_LOCAL_ALIGNMENT = 128
_WIDEST_ACCESS = 16  # in bytes; built code does not show what it assumes


class DriverError(OffbinError):
    """A function of the driver failed."""


def _call(function: Any, *arguments: Any) -> Any:
    """Call a function of the driver and return its results, or raise if it fails."""
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise DriverError(f"{function.__name__} failed: {status.name}")
    return results[0] if len(results) == 1 else results


@cache
def devices() -> list[Device]:
    """Return the CUDA devices; none if there is no driver."""
    try:
        _call(driver.cuInit, 0)
    except (OffbinError, RuntimeError, OSError):  # no driver, or no GPU
        return []
    return list(map(_describe, range(_call(driver.cuDeviceGetCount))))


def _attribute(number: int, name: str) -> int:
    key = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(_call(driver.cuDeviceGetAttribute, key, _call(driver.cuDeviceGet, number)))


def _sm(number: int) -> int:
    major, minor = (_attribute(number, f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
    return major * 10 + minor


def _describe(number: int) -> Device:
    name = _call(driver.cuDeviceGetName, 256, _call(driver.cuDeviceGet, number))
    model = name.partition(b"\0")[0]
    sm, version = _sm(number), _call(driver.cuDriverGetVersion)
    return probed(
        f"cuda:{number}",
        nvidia.VENDOR.architecture(f"sm_{sm}") or architectures.UNKNOWN,
        {
            "gpu": True,
            "cpu": False,
            "accelerator": False,
            "fp64": True,
            "atomic64": True,
            "fp16": sm >= 53,
        },
        sub_group_sizes=(_attribute(number, "WARP_SIZE"),),
        max_work_group_size=_attribute(number, "MAX_THREADS_PER_BLOCK"),
        max_work_item_sizes=tuple(_attribute(number, f"MAX_BLOCK_DIM_{axis}") for axis in "XYZ"),
        source=f"{model.decode()}, sm_{sm}, CUDA driver {version}",
        releases=(("cuda", (version // 1000, version % 1000 // 10)),),
        local_memory_size=_attribute(number, "MAX_SHARED_MEMORY_PER_BLOCK"),
        loads=("nvptx64", "spir64"),
        codes=(*_READY, *ir_codes()),
    )


@cache
def _context(number: int) -> Any:
    _call(driver.cuInit, 0)  # the device may have been described in another process
    return _call(driver.cuDevicePrimaryCtxRetain, _call(driver.cuDeviceGet, number))


def _activated(number: int) -> ExitStack:
    """Make the device's primary context current until the returned stack closes.

    The caller's own context, such as PyTorch's, comes back afterwards.
    """
    _call(driver.cuCtxPushCurrent, _context(number))
    stack = ExitStack()
    stack.callback(driver.cuCtxPopCurrent)
    return stack


def identity() -> object:
    """Return the identity of NVIDIA's maths library, which is linked into the code."""
    library = libdevice()
    return library and toolchain.identity(library)


def build(wanted: Request, device: Device) -> Built:
    """Compile IR to PTX, or take PTX or a cubin as it is and ask the driver for its parameters."""
    main, number = wanted.images[0], ordinal(device)
    if main.code not in _READY or wanted.edits_ir or len(wanted.images) > 1:
        return Built(*build_from_ir(wanted, partial(to_ptx, wanted.kernel, _sm(number))))
    ready = set_constants(wanted, main)
    with within(main.origin), _activated(number) as stack:
        module = _call(driver.cuModuleLoadData, ready.code + b"\0")
        stack.callback(driver.cuModuleUnload, module)
        function = _call(driver.cuModuleGetFunction, module, wanted.kernel.encode())
        parameters = []
        for index in count():
            status, _, size = driver.cuFuncGetParamInfo(function, index)
            if status != driver.CUresult.CUDA_SUCCESS:
                break
            parameters.append(Slot(UNTYPED, size))
    contents = [Contents((), _WIDEST_ACCESS)] * len(parameters)
    bound = Bound(parameters, ready.emulated, {}, has_state=True, absent=[], contents=contents)
    return Built(ready.code, bound)


def trial(wanted: Request, kernels: Sequence[str], device: Device) -> Trial:
    """Have the driver load the images, and look each kernel up. IR is compiled to PTX first."""
    main, log = wanted.images[0], bytearray(_LOG_SIZE)
    option = driver.CUjit_option
    options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    logging = (len(options), options, [log, len(log)])
    failures = {}
    with _activated(ordinal(device)) as stack:
        try:
            if main.before_link:
                code = _relinked(wanted.images, logging, stack)
            elif is_built_whole(wanted.images):
                code = main.payload.read() + b"\0"
            else:
                code = build(wanted, device).code + b"\0"
            module = _call(driver.cuModuleLoadDataEx, code, *logging)
        except DriverError as error:
            said = log.partition(b"\0")[0].decode(errors="replace")
            return Trial(dict.fromkeys(kernels, str(error)), said)
        stack.callback(driver.cuModuleUnload, module)
        # The rest are the variables and functions of a source without kernels.
        held = {name for image in wanted.images for name in image.kernels}
        for kernel in filter(held.__contains__, kernels):
            try:
                _call(driver.cuModuleGetFunction, module, encode_name(kernel))
            except DriverError as error:
                failures[kernel] = str(error)
    return Trial(failures)


def is_built_whole(images: Sequence[Image]) -> bool:
    """Return whether the driver takes the images as they are, with all their kernels."""
    return images[0].code in _READY and (len(images) == 1 or images[0].before_link)


def _relinked(images: Sequence[Image], logging: tuple[Any, ...], stack: ExitStack) -> Any:
    """Link relocatable PTX and cubins, and return the address of a cubin that `stack` frees."""
    state, types = _call(driver.cuLinkCreate, *logging), driver.CUjitInputType
    stack.callback(driver.cuLinkDestroy, state)
    for image in images:
        kind = types.CU_JIT_INPUT_PTX if image.code == "ptx" else types.CU_JIT_INPUT_CUBIN
        code, name = image.payload.read() + b"\0", b"image %d" % image.index
        _call(driver.cuLinkAddData, state, kind, code, len(code), name, 0, [], [])
    return _call(driver.cuLinkComplete, state)[0]


def load(built: Built, kernel: str, device: Device) -> "Launch":
    """Load the code, and return its launch function, which keeps it loaded while it lives."""
    number = ordinal(device)
    with _activated(number):
        module = _call(driver.cuModuleLoadData, built.code + b"\0")
        function = _call(driver.cuModuleGetFunction, module, kernel.encode())
    launch = partial(_launch, number, function)
    weakref.finalize(launch, _unload, number, module).atexit = False
    return launch


def _unload(number: int, module: Any) -> None:
    with _activated(number):
        driver.cuModuleUnload(module)


@contextmanager
def fenced_block(device: Device, least: int) -> Iterator[Block]:
    """Map memory into the middle of a larger range of reserved addresses."""
    kind, access = driver.CUmemAllocationProp(), driver.CUmemAccessDesc()
    kind.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    access.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    for location in (kind.location, access.location):
        location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        location.id = ordinal(device)
    smallest = driver.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
    with _activated(ordinal(device)) as stack:
        size = align(least, _call(driver.cuMemGetAllocationGranularity, kind, smallest))
        reserved = _call(driver.cuMemAddressReserve, size + 2 * WIDTH, 0, 0, 0)
        stack.callback(driver.cuMemAddressFree, reserved, size + 2 * WIDTH)
        memory, start = _call(driver.cuMemCreate, size, kind, 0), int(reserved) + WIDTH
        stack.callback(driver.cuMemRelease, memory)
        _call(driver.cuMemMap, start, size, 0, memory, 0)
        stack.callback(driver.cuMemUnmap, start, size)
        _call(driver.cuMemSetAccess, start, size, [access], 1)

        def read() -> bytes:
            _call(driver.cuMemcpyDtoH, data := bytearray(size), start, size)
            return bytes(data)

        yield Block(
            size,
            lambda data: _call(driver.cuMemcpyHtoD, start, data, size),
            read,
            lambda offset: start + offset,
        )


def _default_group(total: Size3) -> list[int]:
    """Return a work-group size that divides the range.

    x is filled first. CUDA allows few groups in y and z, so those take all the room that is left.
    """
    block: list[int] = []
    for size, limit in zip(total, (_DEFAULT_GROUP, _DEFAULT_GROUP, 64), strict=True):
        room = min(limit, _DEFAULT_GROUP // prod(block))
        block.append(next(each for each in range(room, 0, -1) if size % each == 0))
    return block


def _launch(
    number: int, function: Any, arguments: Sequence[Argument], total: Size3, local: Size3 | None
) -> None:
    block = local or _default_group(total)
    grid = [size // each for size, each in zip(total, block, strict=True)]
    if max(grid) >> 31:
        raise UsageError(f"a grid of {max(grid)} work-groups is too large for CUDA")
    views, places = distinct_buffers(arguments)
    with _activated(number) as stack:
        pointers = []
        for view in views:
            pointers.append(_call(driver.cuMemAlloc, len(view)))
            stack.callback(driver.cuMemFree, pointers[-1])
            _call(driver.cuMemcpyHtoD, pointers[-1], view, len(view))
        values: list[Any] = []
        shared = 0
        for index, argument in enumerate(arguments):
            if isinstance(argument, bytes):
                values.append(ctypes.create_string_buffer(argument))
            elif isinstance(argument, Placed):
                values.append(ctypes.c_uint64(argument.pointer))
            elif isinstance(argument, Local):  # an offset into the one block of shared memory
                values.append(ctypes.c_uint64(shared))
                shared += align(argument.size, _LOCAL_ALIGNMENT)
            else:
                values.append(ctypes.c_uint64(int(pointers[places[index]]) if argument else 0))
        slots = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        _call(driver.cuLaunchKernel, function, *grid, *block, shared, 0, ctypes.addressof(slots), 0)
        _call(driver.cuCtxSynchronize)
        for view, pointer in zip(views, pointers, strict=True):
            if not view.readonly:
                _call(driver.cuMemcpyDtoH, view, pointer, len(view))
