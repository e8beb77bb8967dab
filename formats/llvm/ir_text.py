"""The triple, processor and kernels of printed LLVM IR (llvm/docs/LangRef.rst), without LLVM."""

import re

from ..base.region import Region, decode_name

_NAME = rb'@("[^"\n]*"|[\w.$-]+)'
_DEFINITION = rb"(?m)^[ \t]*define ([^@\n]*)" + _NAME
_KERNEL_CONVENTION = rb"\b(spir|ptx|amdgpu)_kernel\b"
# Before LLVM 20, metadata marked the kernels for NVIDIA.
_ANNOTATION = _NAME + rb', !"kernel", i32 1\b'


def triple(code: Region) -> str:
    """Return the module's triple, or ""."""
    match = re.search(rb'(?m)^[ \t]*target triple = "([^"\n]*)"', code.view())
    return decode_name(match[1]) if match else ""


def processor(code: Region) -> str:
    """Return the first `target-cpu` attribute, or ""."""
    match = re.search(rb'"target-cpu"="([\w-]+)"', code.view())
    return decode_name(match[1]) if match else ""


def language(code: Region) -> str:
    """Return `sycl` or `openmp` if that language's compiler marked it as device code, or ""."""
    match = re.search(rb'"(sycl)-module-id"=|!"(sycl|openmp)-device"', code.view())
    return decode_name(match[1] or match[2]) if match else ""


def kernels(code: Region) -> list[str]:
    """Return the defined functions that are kernels by calling convention, metadata or name."""
    annotated = set(re.findall(_ANNOTATION, code.view()))
    return [
        decode_name(unescape(name.strip(b'"')))
        for before, name in re.findall(_DEFINITION, code.view())
        if re.search(_KERNEL_CONVENTION, before)
        or name in annotated
        or (name.startswith(b"__omp_offloading_") and not re.match(b"internal|private", before))
    ]


def unescape(text: bytes) -> bytes:
    """Return the bytes that the text between the quotes of a string or a name stands for."""
    if b"\\" not in text:
        return text
    return re.sub(rb"\\([0-9A-Fa-f]{2}|\\)", _escaped_byte, text)


def _escaped_byte(match: re.Match[bytes]) -> bytes:
    return match[1] if match[1] == b"\\" else bytes([int(match[1], 16)])
