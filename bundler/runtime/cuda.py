"""The CUDA back end: IR is compiled to PTX by llvmlite; PTX and cubins are loaded as they are."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

from cuda.bindings import driver

from ...formats.base.errors import within
from ...formats.base.region import align, encode_name
from ...formats.code.scalars import Contents
from ...formats.sycl import architectures
from ..model.image import Image
from ..model.names import short_name
from ..system import toolchain
from ..targets import nvidia
from ..targets.device import Device
from . import cuda_declarations
from .backends import Built, Trial, ir_codes, ordinal, probed
from .bindings import Request
from .cuda_driver import DriverError, activated, attribute, call
from .cuda_function import Function
from .cuda_launch import Launches
from .cuda_module import Module
from .fences import WIDTH, Block
from .pipeline import Bound, build_from_ir
from .ptx import libdevice, to_ptx
from .ready import set_constants

_READY = ("ptx", "elf", "fatbin")
_LOG_SIZE = 1 << 16
_LINES_IN_MESSAGE = 3
_WIDEST_ACCESS = 16  # in bytes; built code does not show what it assumes


@cache
def devices() -> list[Device]:
    """Return the CUDA devices; none if there is no driver."""
    try:
        call(driver.cuInit, 0)
    except (DriverError, OSError):  # no driver, or no GPU
        return []
    return list(map(_describe, range(call(driver.cuDeviceGetCount))))


def _sm(number: int) -> int:
    major, minor = (attribute(number, f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
    return major * 10 + minor


def _describe(number: int) -> Device:
    name = call(driver.cuDeviceGetName, 256, call(driver.cuDeviceGet, number))
    model = name.partition(b"\0")[0]
    sm, version = _sm(number), call(driver.cuDriverGetVersion)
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
        sub_group_sizes=(attribute(number, "WARP_SIZE"),),
        max_work_group_size=attribute(number, "MAX_THREADS_PER_BLOCK"),
        max_work_item_sizes=tuple(attribute(number, f"MAX_BLOCK_DIM_{axis}") for axis in "XYZ"),
        source=f"{model.decode()}, sm_{sm}, CUDA driver {version}",
        releases=(("cuda", (version // 1000, version % 1000 // 10)),),
        # This bounds what code declares. Only a launch can ask for more.
        local_memory_size=attribute(number, "MAX_SHARED_MEMORY_PER_BLOCK"),
        loads=("nvptx64", "spir64"),
        codes=(*_READY, *ir_codes()),
    )


def identity() -> object:
    """Return the identity of NVIDIA's maths library, which is linked into the code."""
    library = libdevice()
    return library and toolchain.identity(library)


def build(wanted: Request, device: Device) -> Built:
    """Compile IR to PTX, or take PTX or a cubin as it is."""
    main, number = wanted.images[0], ordinal(device)
    if main.code not in _READY or wanted.edits_ir or len(wanted.images) > 1:
        return Built(*build_from_ir(wanted, partial(to_ptx, wanted.kernel, _sm(number))))
    ready = set_constants(wanted, main)
    with within(main.origin):
        cuda_declarations.check_whole(ready.code)
        parameters = cuda_declarations.parameters(ready.code, wanted.kernel)
    contents = [Contents((), _WIDEST_ACCESS)] * len(parameters)
    bound = Bound(parameters, ready.emulated, {}, has_state=True, absent=[], contents=contents)
    return Built(ready.code, bound)


class _Log:
    """The errors that the driver's compiler writes, if it is given these `options`."""

    def __init__(self) -> None:
        option, self._buffer = driver.CUjit_option, bytearray(_LOG_SIZE)
        keys = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        self.options = (len(keys), keys, [self._buffer, _LOG_SIZE])

    def __str__(self) -> str:
        return self._buffer.partition(b"\0")[0].decode(errors="replace")

    def explaining(self, error: DriverError) -> DriverError:
        """Return the error with the first lines of the log, and all of a longer log as a note."""
        lines = [" ".join(line.split()) for line in str(self).splitlines() if line.strip()]
        explained = DriverError("; ".join([str(error), *lines[:_LINES_IN_MESSAGE]]))
        if len(lines) > _LINES_IN_MESSAGE:
            explained.add_note(str(self))
        return explained


def trial(wanted: Request, kernels: Sequence[str], device: Device) -> Trial:
    """Have the driver load the images, and look each kernel up. IR is compiled to PTX first."""
    main, log = wanted.images[0], _Log()
    failures = {}
    with activated(ordinal(device)) as stack:
        try:
            if main.before_link:
                code = _relinked(wanted.images, log.options, stack)
            elif is_built_whole(wanted.images):
                code = main.payload.read() + b"\0"
            else:
                code = build(wanted, device).code + b"\0"
            module = call(driver.cuModuleLoadDataEx, code, *log.options)
        except DriverError as error:
            return Trial(dict.fromkeys(kernels, str(error)), str(log))
        stack.callback(driver.cuModuleUnload, module)
        # The rest are the variables and functions of a source without kernels.
        held = {name for image in wanted.images for name in image.kernels}
        for kernel in filter(held.__contains__, kernels):
            try:
                call(driver.cuModuleGetFunction, module, encode_name(kernel))
            except DriverError as error:
                failures[kernel] = str(error)
    return Trial(failures)


def is_built_whole(images: Sequence[Image]) -> bool:
    """Return whether the driver takes the images as they are, with all their kernels."""
    return images[0].code in _READY and (len(images) == 1 or images[0].before_link)


def _relinked(images: Sequence[Image], logging: tuple[Any, ...], stack: ExitStack) -> Any:
    """Link relocatable PTX and cubins, and return the address of a cubin that `stack` frees."""
    state, types = call(driver.cuLinkCreate, *logging), driver.CUjitInputType
    stack.callback(driver.cuLinkDestroy, state)
    for image in images:
        kind = types.CU_JIT_INPUT_PTX if image.code == "ptx" else types.CU_JIT_INPUT_CUBIN
        code, name = image.payload.read() + b"\0", b"image %d" % image.index
        call(driver.cuLinkAddData, state, kind, code, len(code), name, 0, [], [])
    return call(driver.cuLinkComplete, state)[0]


class Kernel(Launches):
    """A kernel that the driver has loaded."""

    def __init__(self, module: Module, function: Any, code: bytes) -> None:
        super().__init__(module, function)
        self.function, self.code = function, code

    def read_variable(self, name: str, size: int) -> bytes:
        """Return the first bytes of a variable in the code, after all launches so far."""
        with activated(self._module.number):
            call(driver.cuMemcpyDtoH, data := bytearray(size), self._variable(name), size)
        return bytes(data)

    def write_variable(self, name: str, data: bytes) -> None:
        """Set the first bytes of a variable in the code, after all launches so far."""
        with activated(self._module.number):
            call(driver.cuMemcpyHtoD, self._variable(name), data, len(data))
            call(driver.cuCtxSynchronize)  # the copy may still be under way

    def _variable(self, name: str) -> Any:
        call(driver.cuCtxSynchronize)
        return call(driver.cuModuleGetGlobal, self._module.handle, encode_name(name))[0]


def load(built: Built, kernel: str, device: Device) -> Kernel:
    """Load the code into the device's primary context."""
    number, log = ordinal(device), _Log()
    with within(short_name(kernel)), activated(number):
        try:
            handle = call(driver.cuModuleLoadDataEx, built.code + b"\0", *log.options)
        except DriverError as error:
            raise log.explaining(error) from None
        module = Module(number, handle)
        function = Function.find(module, built.code, kernel)
    return Kernel(module, function, built.code)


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
    with activated(ordinal(device)) as stack:
        size = align(least, call(driver.cuMemGetAllocationGranularity, kind, smallest))
        reserved = call(driver.cuMemAddressReserve, size + 2 * WIDTH, 0, 0, 0)
        stack.callback(driver.cuMemAddressFree, reserved, size + 2 * WIDTH)
        memory, start = call(driver.cuMemCreate, size, kind, 0), int(reserved) + WIDTH
        stack.callback(driver.cuMemRelease, memory)
        call(driver.cuMemMap, start, size, 0, memory, 0)
        stack.callback(driver.cuMemUnmap, start, size)
        call(driver.cuMemSetAccess, start, size, [access], 1)

        def read() -> bytes:
            call(driver.cuMemcpyDtoH, data := bytearray(size), start, size)
            return bytes(data)

        yield Block(
            size,
            lambda data: call(driver.cuMemcpyHtoD, start, data, size),
            read,
            lambda offset: start + offset,
        )
