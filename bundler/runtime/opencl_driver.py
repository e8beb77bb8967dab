"""The OpenCL driver's devices, and the calls that pyopencl lacks or makes unsafely.

Its builds warn of any log, add options, and release a program twice if its link fails.
"""

import ctypes
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import pyopencl as cl

from ...formats.base.errors import OffbinError, UnsupportedError
from ...formats.base.region import encode_name

_POINTER, _SIZE = ctypes.c_void_p, ctypes.c_size_t
_LINES_IN_MESSAGE = 3
_PROGRESS = re.compile(r"remark: |Options used by |[\w ]+ (started|done|failed)$|Failed to build ")
_OPENING = threading.RLock()  # `cache` alone lets several threads make the first call


class BuildError(OffbinError):
    """The driver refused some code. `log` is what its compiler wrote."""

    def __init__(self, cause: str, log: str = "") -> None:
        super().__init__(cause)
        self.log = log


class Job(NamedTuple):
    """SPIR-V modules to build into one program. The libraries are compiled without options."""

    modules: Sequence[bytes]
    libraries: Sequence[bytes]
    compile_options: str
    link_options: str


def explained(error: Exception, log: str) -> BuildError:
    """Return a failed build with the log's first causes in its message, and the log as a note."""
    lines = (" ".join(line.split()) for line in log.splitlines())
    causes = [line for line in lines if line and not _PROGRESS.match(line)]
    result = BuildError("; ".join([str(error), *causes[:_LINES_IN_MESSAGE]]), log)
    if log.strip():
        result.add_note(log.strip())
    return result


def one_line(error: Exception) -> OffbinError:
    """Return one of pyopencl's errors as offbin's."""
    return OffbinError(" ".join(str(error).split()))


@contextmanager
def driver_errors() -> Iterator[None]:
    """Turn pyopencl's errors into offbin's."""
    try:
        yield
    except cl.Error as error:
        raise one_line(error) from None


def handles() -> list[Any]:
    """Return pyopencl's devices, of all platforms."""
    with _OPENING:
        return _handles()


@cache
def _handles() -> list[Any]:
    try:
        return [device for one in cl.get_platforms() for device in one.get_devices()]
    except cl.Error:  # no driver is installed
        return []


def own_context(number: int) -> Any:
    """Return offbin's one context on a device."""
    with _OPENING:
        return _context(number)


@cache
def _context(number: int) -> Any:
    return cl.Context([handles()[number]])


def source_of(handle: Any) -> str:
    """Return the names of a device's hardware and of its driver."""
    return f"{handle.name.strip()}, {handle.platform.name}, driver {handle.driver_version}"


def _loader() -> ctypes.CDLL:
    """Return the loader library that pyopencl has opened."""
    return ctypes.CDLL(cl._cl.__file__)


def vendor_query(handle: Any, query: int, word: Any) -> tuple[int, ...]:
    """Return the answer to one of Intel's device queries, or nothing if the device lacks it."""
    ask = _loader().clGetDeviceInfo
    values, size = (word * 64)(), _SIZE()
    device, room = _POINTER(handle.int_ptr), _SIZE(ctypes.sizeof(values))
    failed = ask(device, query, room, values, ctypes.byref(size))
    return () if failed else tuple(values[: size.value // ctypes.sizeof(word)])


def binary(number: int, source: str, job: Job) -> bytes:
    """Return what the driver builds for a device, which another process knows as `source`."""
    if source not in map(source_of, handles()[number : number + 1]):
        raise OffbinError("the OpenCL drivers have changed since this process listed them")
    with driver_errors():
        return bytes(linked(own_context(number), job).binaries[0])


def linked(context: Any, job: Job) -> Any:
    """Build a program in a context of one device, or raise a `BuildError`."""
    (handle,) = context.devices
    if not (job.modules[1:] or job.libraries):
        options = f"{job.compile_options} {job.link_options}".strip()
        return _built(cl.Program(context, job.modules[0]), handle, options)
    parts = [_compiled(context, code, job.compile_options) for code in job.modules]
    parts += [_compiled(context, code, "") for code in job.libraries]
    link, status = _loader().clLinkProgram, ctypes.c_int32()
    link.restype = _POINTER
    inputs = (_POINTER * len(parts))(*(part.int_ptr for part in parts))
    arguments = (encode_name(job.link_options), len(parts), inputs, None, None)
    address = link(_POINTER(context.int_ptr), 0, None, *arguments, ctypes.byref(status))
    program = cl.Program.from_int_ptr(address, retain=False) if address else None
    return _checked("clLinkProgram", status.value, program, handle)


def loaded(context: Any, handle: Any, code: bytes) -> Any:
    """Return the program that a result of `binary` makes on one of a context's devices."""
    return _built(cl.Program(context, [handle], [code]), handle, "")


def _built(program: Any, handle: Any, options: str) -> Any:
    devices = (_POINTER * 1)(handle.int_ptr)
    arguments = (1, devices, encode_name(options), None, None)
    status = _loader().clBuildProgram(_POINTER(program.int_ptr), *arguments)
    return _checked("clBuildProgram", status, program, handle)


def _compiled(context: Any, code: bytes, options: str) -> Any:
    program = cl.Program(context, code)
    arguments = (0, None, encode_name(options), 0, None, None, None, None)
    status = _loader().clCompileProgram(_POINTER(program.int_ptr), *arguments)
    return _checked("clCompileProgram", status, program, context.devices[0])


def _checked(call: str, status: int, program: Any, handle: Any) -> Any:
    if status:
        raise BuildError(_failure(call, status), "" if program is None else log_of(program, handle))
    return program


def _failure(call: str, status: int) -> str:
    names: Any = cl.status_code
    return f"{call} failed: {names.to_string(status, '%d')}"


def log_of(program: Any, handle: Any) -> str:
    """Return what the driver's compiler wrote of a program."""
    return str(program.get_build_info(handle, cl.program_build_info.LOG))


def copy_variable(queue: Any, program: Any, name: str, data: bytearray, reading: bool) -> None:
    """Copy between `data` and the first bytes of a program's variable, and wait for that."""
    call = f"clEnqueue{'Read' if reading else 'Write'}GlobalVariableINTEL"
    find = _loader().clGetExtensionFunctionAddressForPlatform
    find.restype = _POINTER
    if not (address := find(_POINTER(queue.device.platform.int_ptr), call.encode())):
        raise UnsupportedError(f"the driver lacks {call}, so it cannot reach a variable")
    word, blocking = ctypes.c_uint32, 1
    types = (_POINTER, _POINTER, ctypes.c_char_p, word, _SIZE, _SIZE, _POINTER, word)
    copy = ctypes.CFUNCTYPE(ctypes.c_int32, *types, _POINTER, _POINTER)(address)
    memory = (ctypes.c_char * len(data)).from_buffer(data)
    variable = queue.int_ptr, program.int_ptr, encode_name(name)
    if status := copy(*variable, blocking, len(data), 0, memory, 0, None, None):
        raise OffbinError(_failure(call, status))
