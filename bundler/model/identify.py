"""What an image's own code shows of its target, whatever its container says."""

import re
from typing import NamedTuple

from ...formats.base.errors import FormatError, within
from ...formats.base.region import Region
from ...formats.code import kinds
from ..targets.target import SPIRV, Kind, family_of
from ..targets.vendors import parse_target
from .image import Image
from .names import is_sycl_kernel
from .payload import Payload

_IR = (kinds.BITCODE, kinds.IR_TEXT)
_SPIRV_START = 4096  # enough for what precedes the name of its language
# The targets that only OpenCL's libraries have, such as libclc.
_OPENCL, _OPENCL_TRIPLE = "opencl", r"^(r600|spir)-|-(nvidiacl|mesa3d)\b"


class Identity(NamedTuple):
    """The `kind`, `target` and `triple` of an image, as far as its code shows them."""

    kind: str
    target: str
    triple: str


def family_of_code(payload: Payload) -> str:
    """Return the SYCL target that the code itself shows, or ""."""
    kind = kinds.identify(payload.head(kinds.HEAD_SIZE))
    return family_of(_triple(kind, payload)) if kind in _IR else kind.target


def identify(payload: Payload, is_sycl: bool = False) -> Identity:
    """Return what a file of code is for.

    IR for NVIDIA or AMD, and other code for one of their GPUs, is CUDA or HIP, unless `is_sycl` or
    its compiler marked it otherwise. The SPIR targets get no triple, as one module serves several.
    """
    kind = kinds.identify(payload.head(kinds.HEAD_SIZE))
    if kind is kinds.SPIRV and not is_sycl and _is_opencl_library(payload):
        return Identity(_OPENCL, kind.target, "")
    triple = _triple(kind, payload) if kind in _IR else kinds.TRIPLES.get(kind.target, "")
    name = kind.target or family_of(triple)
    runtime: str = parse_target(name).usual_kind
    if kind in _IR and triple and not (is_sycl or name.startswith(SPIRV)):
        runtime = _language(kind, payload, triple) or runtime
    if runtime != Kind.SYCL and not is_sycl:
        if len(found := _processors(kind, payload)) == 1 and parse_target(found[0]).vendor:
            return Identity(runtime, found[0], triple)
        if kind in _IR:
            return Identity(runtime, name, triple)
    return Identity(Kind.SYCL, name, "" if name.startswith("spir") else triple)


def _is_opencl_library(payload: Payload) -> bool:
    from ...formats.code import spirv

    try:
        return spirv.is_opencl_library(Region(payload.head(_SPIRV_START)))
    except FormatError:  # damage is for those to name who read the whole
        return False


def _language(kind: kinds.Code, payload: Payload, triple: str) -> str:
    """Return the language that IR shows itself to be from, or ""."""
    from ...formats.llvm import bitcode, ir_text

    reader, data = bitcode if kind is kinds.BITCODE else ir_text, payload.region()
    with within(payload.origin):
        if marked := reader.language(data):
            return str(marked)
        kernels = reader.kernels(data)
    if any(map(is_sycl_kernel, kernels)):  # upstream LLVM's SYCL leaves no other mark
        return Kind.SYCL
    return _OPENCL if not kernels and re.search(_OPENCL_TRIPLE, triple) else ""


def is_device_library(image: Image) -> bool:
    """Return whether the image is a file of IR without kernels, such as NVIDIA's libdevice.

    A compiler links that into the code which it makes. No runtime loads it for a device.
    """
    is_bare = image.target_is_inferred and not image.properties
    return is_bare and image.code_type in (*_IR, kinds.SPIRV, kinds.LTO) and not image.kernels


def processors(image: Image) -> tuple[str, ...]:
    """Return the processors that the code itself names. This unpacks it."""
    return _processors(image.code_type, image.payload)


def _triple(kind: kinds.Code, payload: Payload) -> str:
    data = payload.region()
    with within(payload.origin):
        return kinds.triple(kind, data)


def _processors(kind: kinds.Code, payload: Payload) -> tuple[str, ...]:
    data = payload.region()
    with within(payload.origin):
        return kinds.processors(kind, data)
