"""One run of the SYCL compiler over source text, and `split` after it."""

import dataclasses
import os
import re
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec

from ...formats.base.errors import OffbinError
from ...formats.sycl import set_names
from ...formats.sycl.sets import PropertySets
from ..ir.warning import SplitWarning
from ..model.image import Image, Origin
from ..model.payload import Payload
from ..system import toolchain
from ..system.files import read_file
from ..system.isolate import isolated
from ..system.output import write_file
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
            opaque = _optimized_exports(job, read_file(ir)) if os.path.exists(ir) else []
            if opaque:
                printed = toolchain.run_for_log([*command, *_hiding_options(opaque, scratch)])
        except toolchain.ToolError as error:
            log = _log(error.log, folder)
            cause = re.search(r"(?m)^.*\berror\b.*:.*$", log) or re.search(r"\S.*", log)
            raise CompileError(cause[0] if cause else str(error), log) from None
        log = _log(printed, folder)
        if not os.path.exists(ir):
            raise CompileError(f"{os.path.basename(job.compiler)} wrote no device code", log)
        try:
            images, remarks = _split(job, read_file(ir), opaque)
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


def _optimized_exports(job: Job, ir: bytes) -> list[str]:
    """Return the names of the SYCL_EXTERNAL functions that the optimizer has looked into."""
    from ..ir import bind, groups
    from ..ir.module.promises import is_optimized

    def find() -> list[str]:
        module = bind.read([(job.name, ir)])
        found = (one for one in module.functions() if groups.is_exported(module, one))
        # A function whose address is taken has no mark, so any function's counts.
        return [one.name for one in found] if any(map(is_optimized, module.functions())) else []

    return isolated(find)


def _hiding_options(functions: Sequence[str], scratch: str) -> list[str]:
    """Return the options that keep these functions' bodies from affecting their callers.

    Any of them may be a placeholder with a default body. LLVM infers nothing from a definition
    that is `nobuiltin`.
    """
    changes = (
        "attribute={}:noinline",
        "attribute={}:nobuiltin",
        "remove-attribute={}:alwaysinline",
    )
    lines = (f"-mllvm -force-{change.format(name)}\n" for name in functions for change in changes)
    write_file(path := os.path.join(scratch, "hidden.rsp"), ["".join(lines).encode()])
    return [f"@{path}"]


def _inlinable(name: str, ir: bytes) -> bytes:
    """Return the IR without the `noinline` of `_hiding_options`, which would cost speed."""
    from ..ir import bind
    from ..ir.module.promises import allow_inlining_of_opaque

    module = bind.read([(name, ir)])
    allow_inlining_of_opaque(module)
    return bind.printed(module).encode()


def _marked(image: Image, opaque: Sequence[str]) -> Image:
    """Return the image with a record of the hidden functions that it exports."""
    sets = image.properties
    if not (names := {name: 1 for name in opaque if name in sets.exports}):
        return image
    marked = PropertySets({**sets, set_names.OPAQUE: names}, image.sycl_abi, image.origin)
    return dataclasses.replace(image, properties=marked)


def _split(job: Job, ir: bytes, opaque: Sequence[str]) -> tuple[list[Image], str]:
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
    if opaque:
        ir = isolated(partial(_inlinable, job.name, ir))
    whole = Image(Payload(ir, None, origin), "spir64", origin=origin)
    with _warnings_lock, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SplitWarning)
        options = Options(by, job.emit, imports=imports, libraries=libraries, spares=True)
        images = [_marked(image, opaque) for image in Split(whole, options)]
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
