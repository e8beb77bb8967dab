"""What the SYCL runtime gives an OpenCL driver beside an image: options and device libraries.

The rules are those of intel/llvm's `program_manager.cpp`, and of its OpenCL adapter.
"""

import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from ...formats.base.errors import UnsupportedError
from ...formats.sycl.set_names import DEVICELIB_MASK, MISC
from ..model.image import Image
from ..system import toolchain

VARIABLES = (
    "SYCL_PROGRAM_COMPILE_OPTIONS",
    "SYCL_PROGRAM_LINK_OPTIONS",
    "SYCL_PROGRAM_APPEND_COMPILE_OPTIONS",
    "SYCL_PROGRAM_APPEND_LINK_OPTIONS",
    "SYCL_DEVICELIB_NO_FALLBACK",
    "SYCL_DEVICELIB_INHIBIT_NATIVE",
)
_FRONT_END_OPTION = re.compile(
    r"(?<!\S)(?:(?P<precise>-foffload-fp32-prec-(?:div|sqrt))|(?P<fast>-ftarget-compile-fast)"
    r"|-ftarget-register-alloc-mode=(?P<gpu>[^:\s]*):?(?P<mode>\S*))(?!\S)"
)
_PRECISE = "-cl-fp32-correctly-rounded-divide-sqrt"
_COMPILE_FAST = "-igc_opts 'PartitionUnit=1,SubroutineThreshold=50000'"
# The values of each property that ask for the large register file, and for the driver's choice.
_REGISTER_MODES = {"sycl-register-alloc-mode": (2, 0), "sycl-grf-size": (256, 0)}
# By bit of `DeviceLibReqMask`: the library, and the extension of a driver that has it built in.
_LIBRARIES = (
    ("cassert", "cl_intel_devicelib_assert"),
    ("cmath", "cl_intel_devicelib_math"),
    ("cmath-fp64", "cl_intel_devicelib_math_fp64"),
    ("complex", "cl_intel_devicelib_complex"),
    ("complex-fp64", "cl_intel_devicelib_complex_fp64"),
    ("cstring", "cl_intel_devicelib_cstring"),
    ("imf", "cl_intel_devicelib_imf"),
    ("imf-fp64", "cl_intel_devicelib_imf_fp64"),
    ("imf-bf16", "cl_intel_devicelib_imf_bf16"),
    ("bfloat16", "cl_intel_bfloat16_conversions"),
)


class Options(NamedTuple):
    """The options for the driver's compiler, and for its linker."""

    compile: str
    link: str


def options(
    image: Image, intel_gpu: str, variables: Mapping[str, str], lenient: bool = False
) -> Options:
    """Return the driver's options for an image. `intel_gpu` is the architecture of one, or "".

    The runtime passes a kernel's register mode to any driver, and the build then fails on all but
    Intel's GPUs. With `lenient`, only those get it.
    """
    is_esimd, misc = image.properties.is_esimd, image.properties.decoded(MISC)
    replaced = variables.get("SYCL_PROGRAM_COMPILE_OPTIONS")
    words = [_translated(image.compile_options, intel_gpu) if replaced is None else replaced]
    if is_esimd:
        words += ["-vc-codegen", "-disable-finalizer-msg"]
    if intel_gpu or not lenient:
        words += _register_options(misc, is_esimd)
    if misc.get("optLevel") == 0 and not is_esimd and replaced is None:
        words.append("-cl-opt-disable")
    words.append(variables.get("SYCL_PROGRAM_APPEND_COMPILE_OPTIONS", ""))
    link = variables.get("SYCL_PROGRAM_LINK_OPTIONS", _translated(image.link_options, intel_gpu))
    appended = variables.get("SYCL_PROGRAM_APPEND_LINK_OPTIONS", "")
    return Options(_joined(words), _joined([link, appended]))


def _register_options(misc: Mapping[str, object], is_esimd: bool) -> Iterator[str]:
    for name, (large, automatic) in _REGISTER_MODES.items():
        if misc.get(name) == large:
            yield "-doubleGRF" if is_esimd else "-ze-opt-large-register-file"
        elif misc.get(name) == automatic:
            yield "-ze-intel-enable-auto-large-GRF-mode"


def _joined(pieces: Iterable[str]) -> str:
    return " ".join(filter(None, map(str.strip, pieces)))


def _translated(text: str, intel_gpu: str) -> str:
    """Return options with the front end's names replaced, or removed if for another device."""

    def replacement(option: re.Match[str]) -> str:
        if option["precise"]:
            return _PRECISE
        if option["fast"]:
            return _COMPILE_FAST if intel_gpu else ""
        is_meant = option["gpu"] == "pvc" and intel_gpu.startswith("intel_gpu_pvc")
        return option["mode"] if is_meant else ""

    return _FRONT_END_OPTION.sub(replacement, text)


class Libraries(NamedTuple):
    """The device libraries that some images ask for.

    Attributes:
        paths: the SPIR-V files to link in.
        built_in: whether the driver itself provides others.
    """

    paths: list[str]
    built_in: bool


def libraries(
    images: Iterable[Image], extensions: Collection[str], variables: Mapping[str, str]
) -> Libraries:
    """Return the libraries for a device with these extensions, or raise if one is not found."""
    masks = [mask for one in images for mask in one.properties.decoded(DEVICELIB_MASK).values()]
    inhibited = variables.get("SYCL_DEVICELIB_INHIBIT_NATIVE", "")
    names, built_in = [], False
    for bit, (name, extension) in enumerate(_LIBRARIES):
        is_usable = "cl_khr_fp64" in extensions or not name.endswith("fp64")
        if not (is_usable and any(mask >> bit & 1 for mask in masks)):
            continue
        if "SYCL_DEVICELIB_NO_FALLBACK" in variables:
            built_in = True
        elif extension not in extensions or extension in inhibited:
            names.append(f"libsycl-fallback-{name}.spv")
        elif name == "bfloat16":  # its functions only wrap the device's instructions
            names.append(f"libsycl-native-{name}.spv")
        else:
            built_in = True
    return Libraries(list(map(_path_of, names)), built_in)


def library_identity() -> object:
    """Return a value for cache keys that changes with the device libraries; None without any."""
    path = next(_found("libsycl-fallback-cmath.spv"), None)
    return path and toolchain.identity(path)


def _found(name: str) -> Iterator[str]:
    """Yield the files of this name in the folders that may hold libsycl, which keeps them."""
    folders = os.getenv("LD_LIBRARY_PATH", "").split(os.pathsep)
    folders += [os.path.join(sys.prefix, "lib"), toolchain.dpcpp_path("lib") or ""]
    paths = (os.path.abspath(os.path.join(folder, name)) for folder in folders if folder)
    return filter(os.path.isfile, paths)


def _path_of(name: str) -> str:
    if (path := next(_found(name), None)) is None:
        raise UnsupportedError(
            f"needs the SYCL runtime's {name}; put its folder on LD_LIBRARY_PATH, or icpx on PATH"
        )
    return path
