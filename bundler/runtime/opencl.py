"""The OpenCL back end: SPIR-V images are compiled one by one, and linked on the device."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

import pyopencl as cl

from ...formats.base.errors import OffbinError, within
from ...formats.base.region import align, encode_name
from ...formats.code.scalars import Contents
from ...formats.code.spirv_module import SpirvModule
from ...formats.sycl import architectures
from ..model.image import Image
from ..model.names import demangle, short_name
from ..targets.device import Device
from .backends import Built, Trial, host_architecture, ordinal, probed
from .bindings import Request, refuse_undefined
from .fences import Block, host_block
from .opencl_launch import Kernel, driver_errors
from .pipeline import Bound, build_from_ir, portable_code
from .ready import refuse_device_globals, set_constants

# The prefixes of built-ins that SPIR-V has no instruction for, and that the driver may define.
_BUILT_INS = ("__spirv_", "__builtin_", "intel_", "llvm.")
_DRIVER_OPTIONS = dict.fromkeys(
    ("-foffload-fp32-prec-div", "-foffload-fp32-prec-sqrt"),
    "-cl-fp32-correctly-rounded-divide-sqrt",
)
_MARGIN = 1 << 16  # a multiple of any device's alignment for sub-buffers
_INTEL = 0x8086
_IP_VERSION = 0x4250  # CL_DEVICE_IP_VERSION_INTEL
_SUB_GROUP_SIZES = 0x4108  # CL_DEVICE_SUB_GROUP_SIZES_INTEL


class BuildError(OffbinError):
    """The driver refused some code. `log` is what its compiler wrote."""

    def __init__(self, cause: str, log: str = "") -> None:
        super().__init__(cause)
        self.log = log


@cache
def _handles() -> list[Any]:
    try:
        return [device for one in cl.get_platforms() for device in one.get_devices()]
    except cl.Error:  # no driver is installed
        return []


@cache
def devices() -> list[Device]:
    """Return the devices of all OpenCL platforms; none if there is no driver."""
    return [_describe(f"opencl:{index}", handle) for index, handle in enumerate(_handles())]


def _loader() -> ctypes.CDLL:
    """Return the loader library that pyopencl has opened, for the calls that it lacks."""
    return ctypes.CDLL(cl._cl.__file__)


def _vendor_query(handle: Any, query: int, word: Any) -> tuple[int, ...]:
    """Return the answer to one of Intel's device queries, or nothing if the device lacks it."""
    ask = _loader().clGetDeviceInfo
    values, size = (word * 64)(), ctypes.c_size_t()
    device, room = ctypes.c_void_p(handle.int_ptr), ctypes.c_size_t(ctypes.sizeof(values))
    failed = ask(device, query, room, values, ctypes.byref(size))
    return () if failed else tuple(values[: size.value // ctypes.sizeof(word)])


def _describe(name: str, handle: Any) -> Device:
    extensions = handle.extensions.split()
    answers = {
        "cpu": bool(handle.type & cl.device_type.CPU),
        "gpu": bool(handle.type & cl.device_type.GPU),
        "accelerator": bool(handle.type & cl.device_type.ACCELERATOR),
        "fp16": "cl_khr_fp16" in extensions,
        "fp64": "cl_khr_fp64" in extensions,
        "atomic64": {"cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"} <= {*extensions},
    }
    (version,) = _vendor_query(handle, _IP_VERSION, ctypes.c_uint32) or (0,)
    architecture = architectures.UNKNOWN
    if answers["cpu"] and host_architecture() == "x86_64":
        architecture = architectures.of_x86_cpu(version)
    elif answers["gpu"] and handle.vendor_id == _INTEL:
        architecture = architectures.of_intel_gpu(version)
    return probed(
        name,
        architecture,
        answers,
        sub_group_sizes=_vendor_query(handle, _SUB_GROUP_SIZES, ctypes.c_size_t) or None,
        max_work_group_size=handle.max_work_group_size,
        max_work_item_sizes=tuple(handle.max_work_item_sizes),
        source=f"{handle.name.strip()}, {handle.platform.name}, driver {handle.driver_version}",
        loads=("spir64",),
        codes=("spirv", "bitcode", "ir") if _takes_spirv(handle) else ("only OpenCL C",),
        local_memory_size=handle.local_mem_size,
    )


def _takes_spirv(handle: Any) -> bool:
    """Return whether the device lists SPIR-V among its intermediate languages."""
    try:
        return "SPIR-V" in handle.il_version
    except cl.Error:  # the query is new in OpenCL 2.1
        return False


@cache
def _context(number: int) -> Any:
    """Return the device's context, and keep it: Intel's runtime frees one that only queues hold."""
    return cl.Context([_handles()[number]])


@cache
def _queue(number: int) -> Any:
    return cl.CommandQueue(_context(number))


def _options(text: str) -> list[str]:
    """Return an image's build options as the SYCL runtime hands them to a driver.

    It translates the front end's names, and itself handles `-ftarget-*`.
    """
    words = (word for word in text.split() if not word.startswith("-ftarget-"))
    return [_DRIVER_OPTIONS.get(word, word) for word in words]


def identity() -> object:
    """Return None, as the device's `source` already names the driver."""
    return None


def build(wanted: Request, device: Device) -> Built:
    """Bind the kernel as SPIR-V, and have the driver compile and link it into a binary."""
    main, kernel = wanted.images[0], wanted.kernel
    if wanted.edits_ir or any(image.code != "spirv" for image in wanted.images):
        code, bound = build_from_ir(wanted, partial(portable_code, kernel, "spirv"))
        with within(short_name(kernel)):
            _refuse_unlinkable([SpirvModule(code)])
            return Built(_binary([code], main, device), bound)
    parts = [set_constants(wanted, image, freeze=True) for image in wanted.images]
    with within(short_name(kernel)):
        modules = [SpirvModule(part.code) for part in parts]
        refuse_device_globals(wanted, modules)
        _refuse_unlinkable(modules)
        has_state = any(module.has_variables() for module in modules)
        parameters, contents = modules[0].parameters(kernel), _contents(wanted, modules[0])
        bound = Bound(parameters, parts[0].emulated, {}, has_state, [], contents)
        return Built(_binary([part.code for part in parts], main, device), bound)


def _contents(wanted: Request, main: SpirvModule) -> list[Contents]:
    """Return what the kernel takes each of its buffers to hold.

    Unoptimized SPIR-V hides that, so it is translated to IR and inlined. If the translation fails,
    the driver may still run the code.
    """
    found = main.contents(wanted.kernel)
    if any(contents.is_hidden for contents in found):
        with suppress(OffbinError):
            return build_from_ir(wanted, len)[1].contents
    return found


def _refuse_unlinkable(modules: Sequence[SpirvModule]) -> None:
    """Raise if the modules import a function that nothing defines.

    The driver's own error would not name them.
    """
    defined = {name for module in modules for name in module.exports()}
    missing = {name: None for module in modules for name in module.imports() if name not in defined}
    refuse_undefined([n for n in missing if not demangle(n).startswith(_BUILT_INS)], "opencl")


def _binary(codes: Sequence[bytes], main: Image, device: Device) -> bytes:
    with driver_errors():
        return bytes(_linked(codes, main, _context(ordinal(device))).binaries[0])


def _linked(codes: Sequence[bytes], main: Image, context: Any) -> Any:
    """Compile and link SPIR-V modules, or raise a `BuildError`."""
    parts = [cl.Program(context, code) for code in codes]
    esimd = ["-vc-codegen"] if main.properties.is_esimd else []
    for part in parts:
        try:
            part.compile(_options(main.compile_options) + esimd)
        except cl.Error as error:
            raise BuildError(str(error), _log(part, context)) from None
    # pyopencl's own link releases a failed program twice, and loses its log.
    link, pointer, status = _loader().clLinkProgram, ctypes.c_void_p, ctypes.c_int32()
    link.restype = pointer
    inputs = (pointer * len(parts))(*(part.int_ptr for part in parts))
    options = encode_name(" ".join(_options(main.link_options)))
    arguments = (options, len(parts), inputs, None, None, ctypes.byref(status))
    address = link(pointer(context.int_ptr), 0, None, *arguments)
    program = address and cl.Program.from_int_ptr(address, retain=False)
    if status.value:
        names: Any = cl.status_code
        cause = f"clLinkProgram failed: {names.to_string(status.value, '%d')}"
        raise BuildError(cause, _log(program, context) if address else "")
    return program


def _log(program: Any, context: Any) -> str:
    return str(program.get_build_info(context.devices[0], cl.program_build_info.LOG))


def is_built_whole(images: Sequence[Image]) -> bool:
    """Return whether the images are SPIR-V, which the driver takes as it is."""
    return all(image.code == "spirv" for image in images)


def trial(wanted: Request, kernels: Sequence[str], device: Device) -> Trial:
    """Have the driver build the images, and look each kernel up. IR becomes SPIR-V first."""
    main, context = wanted.images[0], _context(ordinal(device))
    if is_built_whole(wanted.images):
        codes = [set_constants(wanted, image, freeze=True).code for image in wanted.images]
    else:
        codes = [build_from_ir(wanted, partial(portable_code, wanted.kernel, "spirv"))[0]]
    try:
        with driver_errors():
            program = _linked(codes, main, context)
            built, log = set(program.kernel_names.split(";")), _log(program, context)
    except BuildError as error:
        return Trial(dict.fromkeys(kernels, str(error)), error.log)
    failures = {kernel: "the built program lacks it" for kernel in kernels if kernel not in built}
    return Trial(failures, log)


def load(built: Built, kernel: str, device: Device) -> Kernel:
    """Load the driver's binary."""
    queue = _queue(ordinal(device))
    with driver_errors():
        program = cl.Program(queue.context, [queue.device], [built.code]).build()
        return Kernel(queue, cl.Kernel(program, kernel), built.code)


@contextmanager
def fenced_block(device: Device, least: int) -> Iterator[Block]:
    """Lend a block with fences on a CPU that takes any pointer, and else one with a margin.

    A margin shows stray writes, but not stray reads.
    """
    queue = _queue(ordinal(device))
    if device.has("cpu") and _takes_any_pointer(queue.device):
        with host_block(least) as block:
            first_byte = ctypes.c_char * 1
            yield block._replace(
                pointer=lambda offset: cl.SVM(first_byte.from_address(block.pointer(offset)))
            )
        return
    size = align(least, _MARGIN) + _MARGIN

    def read() -> bytes:
        cl.enqueue_copy(queue, data := bytearray(size), buffer)
        return bytes(data)

    with driver_errors():
        buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)
        yield Block(
            size,
            lambda data: cl.enqueue_copy(queue, buffer, data),
            read,
            lambda offset: buffer.get_sub_region(offset, size - offset),
            _MARGIN,
        )


def _takes_any_pointer(handle: Any) -> bool:
    try:
        return bool(handle.svm_capabilities & cl.device_svm_capabilities.FINE_GRAIN_SYSTEM)
    except cl.Error:  # the query is new in OpenCL 2
        return False
