"""What each device tool reads as it runs, beyond its inputs and the libraries it is linked with.

Nothing in a program's file tells that, so a tool that is not listed here is never cached.
"""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from ...system.files import read_file

_VENDORS, _LAYERS = "/etc/OpenCL/vendors", "/etc/OpenCL/layers"
_CPU_SETTINGS = "cl.cfg"  # read from the working folder, and from that of the runtime
# Not the options of a compiler, but requests to write, replace or add to what it builds.
_SIDE_EFFECTS = r"DUMP|REPLACE|OVERRIDE_(?!PRODUCER)|Dump|Override|_LOG|PLUGINS|LAYER"


class UnknownError(Exception):
    """A tool is steered by what no key can hold, or writes more than its outputs."""


class Needs(NamedTuple):
    """What one run of a tool uses.

    Attributes:
        libraries: those that it opens with dlopen, by name or path. They need not exist.
        companions: a pattern for the names of files beside those libraries that it may read.
        programs: other tools that it runs.
        variables: the prefixes of the environment variables that steer it.
        facts: anything else that its output depends on.
    """

    libraries: Sequence[str] = ()
    companions: str = ""
    programs: Sequence[str] = ()
    variables: tuple[str, ...] = ()
    facts: object = None


def needs_of(program: str, arguments: Sequence[str]) -> Needs:
    """Return what a run of the tool at the path `program` uses, or raise `UnknownError`."""
    if not (needs := _TOOLS.get(os.path.basename(program))):
        raise UnknownError
    return needs(program, arguments)


def refuse_side_effects(name: str, value: str) -> None:
    """Raise `UnknownError` if a variable or setting has a tool do more than make its output."""
    if re.search(_SIDE_EFFECTS, name) and value.strip().lower() not in ("", "0", "false"):
        raise UnknownError


def refuse_settings_with_side_effects(path: str) -> None:
    """Raise `UnknownError` if a file is the CPU runtime's, and has such a setting."""
    if os.path.basename(path) == _CPU_SETTINGS:
        for name, value in re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=([^#\n]*)", _text(path)):
            refuse_side_effects(name, value)


def _text(path: str) -> str:
    with suppress(FileNotFoundError):
        return os.fsdecode(read_file(path))
    return ""


def _self_contained(program: str, arguments: Sequence[str]) -> Needs:
    return Needs()


def _spirv_to_ir_wrapper(program: str, arguments: Sequence[str]) -> Needs:
    return Needs(programs=[os.path.join(os.path.dirname(os.path.realpath(program)), "llvm-spirv")])


def _opencl_aot(program: str, arguments: Sequence[str]) -> Needs:
    """The tool only hands its input to the OpenCL runtime for the CPU, which does the work.

    That picks its built-in functions by the processor at hand, so that counts even with `-march`.
    """
    devices = re.findall(r"(?:^| )--?device[= ](\w+)", " ".join(arguments))
    if devices != ["cpu"] or (os.path.isdir(_LAYERS) and os.listdir(_LAYERS)):
        raise UnknownError
    refuse_settings_with_side_effects(_CPU_SETTINGS)
    return Needs(
        libraries=_opencl_drivers(),
        companions=r"(?i)^cl|ocl|opencl|common_clang|cpu_device|\.rtl$",
        variables=(
            *("CL_", "OCL", "OPENCL_", "VOLCANO_", "SYCL_CPU", "DPCPP_CPU_"),
            *("DISABLE_INFER_AS", "INTEL_ISA_DISABLE"),
        ),
        facts=(_processor(), _text(_CPU_SETTINGS)),
    )


def _opencl_drivers() -> list[str]:
    """Return every driver that either OpenCL loader, Khronos's or ocl-icd, may open."""
    drivers = os.getenv("OCL_ICD_FILENAMES", "").split(":")
    folder, vendors = os.getenv("OPENCL_VENDOR_PATH") or _VENDORS, os.getenv("OCL_ICD_VENDORS", "")
    if vendors.endswith(".icd") and not os.path.isdir(vendors):
        lists = [os.path.join(folder, vendors), vendors]
    elif vendors and not os.path.isdir(vendors):
        lists, drivers = [], [*drivers, vendors]
    else:
        folders = filter(os.path.isdir, [vendors] if vendors else [folder, _VENDORS])
        # In the folder's own order, as the first driver that has a CPU device is taken.
        lists = [one.path for f in folders for one in os.scandir(f) if one.name.endswith(".icd")]
    return list(filter(None, [*drivers, *(_text(path).strip() for path in lists)]))


def _processor() -> list[bytes]:
    with open("/proc/cpuinfo", "rb") as file:  # reading it all would wake every core
        first = file.read(1 << 13).partition(b"\n\n")[0]
    return re.findall(rb"(?m)^(?:vendor_id|cpu family|model|stepping|flags)\b.*", first)


def _ocloc(program: str, arguments: Sequence[str]) -> Needs:
    # With debug keys on, variables of any name steer it. Source text may include any file.
    debug_files = ("/tmp/IntelIGC/debugFlags/Options.txt", "igdrcl.config", "neo.config")
    if os.getenv("NEOReadDebugKeys") or any(map(os.path.exists, debug_files)):  # noqa: SIM112
        raise UnknownError
    if "-spirv_input" not in arguments:
        raise UnknownError
    compilers = [f"lib{name}.so.{major}" for name in ("igc", "igdfcl") for major in (1, 2)]
    return Needs(
        libraries=["libocloc.so", "libocloc_legacy1.so", *compilers],
        companions=r"^lib(igc|iga|igdfcl|ocloc|opencl-clang)",
        variables=("IGC_", "NEO", "OCLOC", "CM_"),
    )


_TOOLS: dict[str, Callable[[str, Sequence[str]], Needs]] = {
    "clang-offload-bundler": _self_contained,
    "clang-offload-deps": _self_contained,
    "clang-offload-wrapper": _self_contained,
    "file-table-tform": _self_contained,
    "llc": _self_contained,
    "llvm-link": _self_contained,
    "llvm-spirv": _self_contained,
    "ocloc": _ocloc,
    "opencl-aot": _opencl_aot,
    "spirv-to-ir-wrapper": _spirv_to_ir_wrapper,
    "sycl-post-link": _self_contained,
}
