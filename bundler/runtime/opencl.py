"""The OpenCL back end: its devices, and SPIR-V built as the SYCL runtime would have it built."""

import ctypes
import marshal
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

import pyopencl as cl

from ...formats.base.errors import OffbinError, UnsupportedError, within
from ...formats.base.region import align
from ...formats.code.scalars import Contents
from ...formats.code.spirv_module import SpirvModule
from ...formats.sycl import architectures
from ..ir import bind
from ..model.image import Image
from ..model.names import demangle, short_name
from ..system import toolchain
from ..system.files import read_file
from ..system.isolate import isolated
from ..system.resident import Resident, ResidentCrashError
from ..targets.device import Device
from . import opencl_driver as driver
from . import opencl_options
from .backends import Built, Trial, host_architecture, ordinal, probed
from .bindings import Request, refuse_undefined
from .fences import Block, host_block
from .opencl_arrays import shared_pointer
from .opencl_launch import Kernel
from .pipeline import Bound, build_from_ir, portable_code
from .ready import set_constants, translated
from .spirv_kernel import lacks_storage, spirv_bound

# The prefixes of built-ins that SPIR-V has no instruction for, and that the driver may define.
_BUILT_INS = ("__spirv_", "__builtin_", "intel_", "llvm.")
_LIBRARY_FUNCTION = "__devicelib_"
_MARGIN = 1 << 16  # a multiple of any device's alignment for sub-buffers
_INTEL = 0x8086
_IP_VERSION = 0x4250  # CL_DEVICE_IP_VERSION_INTEL
_SUB_GROUP_SIZES = 0x4108  # CL_DEVICE_SUB_GROUP_SIZES_INTEL
_COMPILER = Resident("the driver")  # its compiler aborts on some code


@cache
def devices() -> list[Device]:
    """Return the devices of all OpenCL platforms; none if there is no driver."""
    return [_describe(f"opencl:{index}", handle) for index, handle in enumerate(driver.handles())]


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
    (version,) = driver.vendor_query(handle, _IP_VERSION, ctypes.c_uint32) or (0,)
    architecture = architectures.UNKNOWN
    if answers["cpu"] and host_architecture() == "x86_64":
        architecture = architectures.of_x86_cpu(version)
    elif _is_intel_gpu(handle):
        architecture = architectures.of_intel_gpu(version)
    return probed(
        name,
        architecture,
        answers,
        sub_group_sizes=driver.vendor_query(handle, _SUB_GROUP_SIZES, ctypes.c_size_t) or None,
        max_work_group_size=handle.max_work_group_size,
        max_work_item_sizes=tuple(handle.max_work_item_sizes),
        source=driver.source_of(handle),
        loads=("spir64",),
        codes=("spirv", "bitcode", "ir") if _takes_spirv(handle) else ("only OpenCL C",),
        local_memory_size=handle.local_mem_size,
    )


def _is_intel_gpu(handle: Any) -> bool:
    return bool(handle.type & cl.device_type.GPU) and handle.vendor_id == _INTEL


def _takes_spirv(handle: Any) -> bool:
    """Return whether the device lists SPIR-V among its intermediate languages."""
    try:
        return "SPIR-V" in handle.il_version
    except cl.Error:  # the query is new in OpenCL 2.1
        return False


@cache
def _variables() -> Mapping[str, str]:
    """Return the SYCL runtime's environment variables, which it also reads only once."""
    return {name: os.environ[name] for name in opencl_options.VARIABLES if name in os.environ}


def identity() -> object:
    """Return what decides the code beside the driver, which the device's `source` names."""
    return _variables(), opencl_options.library_identity()


def build(wanted: Request, device: Device) -> Built:
    """Bind the kernel as SPIR-V, and have the driver build a binary in another process."""
    _COMPILER.start()
    kernel = wanted.kernel
    if wanted.edits_ir or not is_built_whole(wanted.images) or lacks_storage(wanted):
        code, bound = build_from_ir(wanted, partial(portable_code, kernel, "spirv"))
        modules = [SpirvModule(code)]
    else:
        modules, bound = _bound_spirv(wanted)
    with within(short_name(kernel)):
        libraries = _libraries(wanted, device)
        job = _job(wanted, modules, libraries, device, lenient=True)
        _refuse_unlinkable([*modules, *map(SpirvModule, job.libraries)], libraries.built_in)
        try:
            binary = _COMPILER.call(driver.binary, ordinal(device), device.source, job)
        except (driver.BuildError, ResidentCrashError) as error:
            raise driver.explained(error, error.log) from None
    return Built(marshal.dumps([binary, *job.modules, *job.libraries]), bound)


def _bound_spirv(wanted: Request) -> tuple[list[SpirvModule], Bound]:
    """Return the images, which are all SPIR-V, with their constants set."""
    parts = [set_constants(wanted, image, freeze=True) for image in wanted.images]
    with within(short_name(wanted.kernel)):
        modules = [SpirvModule(part.code) for part in parts]
        contents = _contents(wanted, modules[0])
        return modules, spirv_bound(wanted, modules, parts[0].emulated, contents)


def _libraries(wanted: Request, device: Device) -> opencl_options.Libraries:
    extensions = driver.handles()[ordinal(device)].extensions.split()
    return opencl_options.libraries(wanted.images, extensions, _variables())


def _job(
    wanted: Request,
    modules: Sequence[SpirvModule],
    libraries: opencl_options.Libraries,
    device: Device,
    lenient: bool = False,
) -> driver.Job:
    intel_gpu = device.architecture if _is_intel_gpu(driver.handles()[ordinal(device)]) else ""
    options = opencl_options.options(wanted.images[0], intel_gpu, _variables(), lenient)
    # For OpFRem, Intel's CPU compiler calls libsvml, which only a SYCL program has loaded.
    codes = [module.with_remainders_as_calls() for module in modules]
    return driver.Job(codes, list(map(read_file, libraries.paths)), *options)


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


def _refuse_unlinkable(modules: Sequence[SpirvModule], has_libraries: bool) -> None:
    """Raise if the modules import a function that nothing defines.

    The driver's own error would not name them. `has_libraries` says that it has device libraries.
    """
    defined = {name for module in modules for name in module.exports()}
    missing = {name: None for module in modules for name in module.imports() if name not in defined}
    provided = (*_BUILT_INS, _LIBRARY_FUNCTION) if has_libraries else _BUILT_INS
    refuse_undefined([n for n in missing if not demangle(n).startswith(provided)], "opencl")


def is_built_whole(images: Sequence[Image]) -> bool:
    """Return whether the images are SPIR-V, which the driver takes as it is."""
    return all(image.code == "spirv" for image in images)


def trial(wanted: Request, kernels: Sequence[str], device: Device) -> Trial:
    """Have the driver build the images, and look each kernel up. IR becomes SPIR-V first."""
    if is_built_whole(wanted.images):
        codes = [set_constants(wanted, image, freeze=True).code for image in wanted.images]
    else:
        codes = [build_from_ir(wanted, partial(portable_code, wanted.kernel, "spirv"))[0]]
    job = _job(wanted, list(map(SpirvModule, codes)), _libraries(wanted, device), device)
    try:
        with driver.driver_errors():
            program = driver.linked(driver.own_context(ordinal(device)), job)
            built = set(program.kernel_names.split(";"))
            log = driver.log_of(program, program.devices[0])
    except driver.BuildError as error:
        return Trial(dict.fromkeys(kernels, str(error)), error.log)
    failures = {kernel: "the built program lacks it" for kernel in kernels if kernel not in built}
    return Trial(failures, log)


def load(built: Built, kernel: str, device: Device, context: Any = None) -> Kernel:
    """Return the kernel, loaded into `context`, or else into each that its launches bring."""
    binary, *modules = marshal.loads(built.code)
    spirv = partial(_joined, kernel, modules)
    return Kernel(kernel, binary, spirv, ordinal(device), built.bound.has_state, context)


def _joined(kernel: str, modules: Sequence[bytes]) -> bytes:
    """Return SPIR-V modules as one. Several are linked by way of LLVM IR."""
    if not modules[1:]:
        return modules[0]
    if (translator := toolchain.find("llvm-spirv")) is None:
        cause = f"its {len(modules)} SPIR-V modules become one only with llvm-spirv on PATH"
        raise UnsupportedError(cause).at(short_name(kernel))

    def link() -> bytes:
        bitcodes = [(f"module {n}", translated(translator, one)) for n, one in enumerate(modules)]
        module = bind.joined([(name, bind.read([(name, one)])) for name, one in bitcodes])
        text = bind.printed(module, [bind.kernel_of(module, kernel).key])
        return portable_code(kernel, "spirv", text)

    with within(short_name(kernel)):
        return isolated(link)


@contextmanager
def fenced_block(device: Device, least: int) -> Iterator[Block]:
    """Lend a block with fences on a CPU that takes any pointer, and else one with a margin.

    A margin shows stray writes, but not stray reads.
    """
    if device.has("cpu") and _takes_any_pointer(driver.handles()[ordinal(device)]):
        with host_block(least) as block:
            yield block._replace(pointer=lambda offset: shared_pointer(block.pointer(offset)))
        return
    size = align(least, _MARGIN) + _MARGIN

    def read() -> bytes:
        cl.enqueue_copy(queue, data := bytearray(size), buffer)
        return bytes(data)

    with driver.driver_errors():
        queue = cl.CommandQueue(driver.own_context(ordinal(device)))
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
