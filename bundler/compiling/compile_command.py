"""One run of the SYCL compiler over source text, and `split` after it."""

import os
import re
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator
from importlib.util import find_spec

from ...formats.base.errors import OffbinError
from ..ir.warning import SplitWarning
from ..model.image import Image, Origin
from ..model.payload import Payload
from ..system import toolchain
from ..system.files import read_file
from . import compile_inputs
from .cc.headers import INCLUDE_OPTIONS
from .compile_job import CompileError, Job
from .compile_options import check_options
from .compile_sources import write_sources

_SPLITS = {"per_kernel": "kernel", "per_source": "source", "auto": "source", "off": "none"}
# What the front end prints for -v.
_SEARCH_REPORT = r"(?ms)^clang -cc1 version .*?^End of search list\.\n"
_SEARCHED = r'(?m)^(?:ignoring \w+ directory "(.*)"| (\S.*))$'
_warnings_lock = threading.Lock()  # catching warnings changes the whole process


def build(job: Job) -> tuple[list[Image], str, bytes | None]:
    """Run the compiler, and return the images, the log and the record of the build's inputs.

    The record is None if the result must not be cached.
    """
    check_options(job.options)
    started = time.time_ns()
    with tempfile.TemporaryDirectory(prefix="offbin-compile-") as scratch:
        folder, ir, rule = (os.path.join(scratch, name) for name in ("src", "out.bc", "out.d"))
        source = write_sources(job, folder)
        command = [
            *(job.compiler, "-fsycl", "-fsycl-device-only", f"-I{folder}"),
            *INCLUDE_OPTIONS,
            "-fno-discard-value-names",  # so that a launch can give arguments by name
            *(f"-ffile-prefix-map={folder}/=", *job.options),
            *("-Xclang", "-v", "-MD", "-MF", rule, "-o", ir, source),
        ]
        try:
            printed = toolchain.run_for_log(command)
        except toolchain.ToolError as error:
            log = _log(error.log, folder)
            cause = re.search(r"(?m)^.*\berror\b.*:.*$", log) or re.search(r"\S.*", log)
            raise CompileError(cause[0] if cause else str(error), log) from None
        log = _log(printed, folder)
        if not os.path.exists(ir):
            raise CompileError(f"{os.path.basename(job.compiler)} wrote no device code", log)
        try:
            images, remarks = _split(job, read_file(ir))
        except OffbinError as error:
            raise CompileError(str(error), f"{log}{error}\n") from None
        report, record = re.search(_SEARCH_REPORT, printed), None
        if report and os.path.exists(rule):
            search_path = [a or b for a, b in re.findall(_SEARCHED, report[0])]
            if any(option.startswith(("-include", "-imacros")) for option in job.options):
                search_path.append(os.curdir)
            headers = _prerequisites(os.fsdecode(read_file(rule)))
            tools = [*images[0].sources, *_tool_files(job.compiler)]
            record = compile_inputs.record(headers, search_path, tools, scratch, started)
    return images, log + remarks, record


def _log(printed: str, folder: str) -> str:
    """Return what the compiler printed, without its search path and our temporary folder's name."""
    return re.sub(_SEARCH_REPORT, "", printed).replace(folder + os.sep, "")


def _prerequisites(rule: str) -> list[str]:
    """Return the files that the Make rule from `-MD` depends on."""
    words = re.findall(r"(?:\\[ #]|\S)+", rule.replace("\\\n", " ").partition(": ")[2])
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


def _split(job: Job, ir: bytes) -> tuple[list[Image], str]:
    """Return the images, and the warnings as lines of the log, so that a cached build has them."""
    from ..ir.split import Options, Split

    by = "source"
    for option in job.options:
        if option.startswith("-fsycl-device-code-split="):
            by = _SPLITS.get(option.partition("=")[2], by)
    imports = "-fsycl-allow-device-image-dependencies" in job.options
    # The compiler is in bin or in bin/compiler. It need not be the one on PATH.
    home = os.path.dirname(os.path.realpath(job.compiler))
    near = (os.path.normpath(os.path.join(home, lib)) for lib in ("../lib", "../../lib"))
    libraries = [lib for lib in near if os.path.exists(os.path.join(lib, "libsycl-crt.bc"))][:1]
    origin = Origin(job.name)
    whole = Image(Payload(ir, None, origin), "spir64", origin=origin)
    with _warnings_lock, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SplitWarning)
        options = Options(by, job.emit, imports=imports, libraries=libraries, spares=True)
        images = list(Split(whole, options))
    # Their advice is left out, as it is about the options of `split`.
    causes = [one.message.cause for one in caught if isinstance(one.message, SplitWarning)]
    if not any(image.kernels for image in images):
        causes.append("defines no kernel; a template is only instantiated if it is registered")
    return images, "".join(f"{job.name}: warning: {cause}\n" for cause in causes)


def _tool_files(compiler: str) -> Iterator[str]:
    """Yield the files that stand for the compiler's settings and for llvmlite's version."""
    real = os.path.realpath(compiler)
    yield from filter(None, [f"{real}.cfg", os.getenv("ICPXCFG")])
    # Asking for an installed package's version would take 30 ms.
    if (llvmlite := find_spec("llvmlite")) and llvmlite.origin:
        yield os.path.join(os.path.dirname(llvmlite.origin), "_version.py")
