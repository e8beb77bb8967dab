"""One run of the SYCL compiler over source text, and `split` after it."""

import glob
import os
import re
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from importlib.util import find_spec

from ...formats.base.errors import OffbinError, OffbinWarning, UsageError
from ..model import Image
from ..system import toolchain
from ..system.files import read_file
from . import compile_inputs
from .cc.selector import INCLUDE, INCLUDE_OPTIONS
from .compile import CompileError, Job

_SOURCE = ".offbin-source.cpp"
_REFUSED = {
    "changes what the compiler writes": (
        r"-(c|S|E|M[DFGJMPQTV]?|M[FJQT].+|MMD|o(?!penmp).*|x.*|###|v|emit-.*|-?save-temps.*"
        r"|fsyntax-only|fsycl-link.*|fsyclbin.*|fsycl-device-obj.*|fsycl-host-.*|fno-sycl"
        r"|-output.*|-?help.*|-version|-?print-.*|dump.*|Wp,-M.*|-precompile|-preprocess)"
    ),
    "changes the target, which is always spir64": (
        r"-(fsycl-targets.*|fopenmp-targets.*|-?target(=.*)?|triple|-offload.*|m32|fintelfpga"
        r"|Xs.*)"
    ),
    "reads files that the cache cannot follow": (
        r"@.*|-(-config.*|include-pch|fmodules|fmodule-.*|fplugin.*|fpass-plugin.*|ivfsoverlay.*)"
    ),
}
_TAKES_A_WORD = (
    r"-([DUI]|include|imacros|isystem|iquote|idirafter|isysroot|-sysroot|mllvm|Xclang"
    r"|Xarch_device|Xpreprocessor)"
)
_SPLITS = {"per_kernel": "kernel", "per_source": "source", "auto": "source", "off": "none"}
# What the front end prints for -v.
_SEARCH_REPORT = r"(?ms)^clang -cc1 version .*?^End of search list\.\n"
_SEARCHED = r'(?m)^(?:ignoring \w+ directory "(.*)"| (\S.*))$'
_warnings_lock = threading.Lock()  # catching warnings changes the whole process


def build(job: Job) -> tuple[list[Image], str, bytes | None]:
    """The images, the log, and the record of the inputs if the result may be cached."""
    _check_options(job.options)
    started = time.time_ns()
    with tempfile.TemporaryDirectory(prefix="offbin-compile-") as scratch:
        folder, ir, rule = (os.path.join(scratch, name) for name in ("src", "out.bc", "out.d"))
        _write_sources(job, folder)
        command = [
            *(job.compiler, "-fsycl", "-fsycl-device-only", f"-I{folder}"),
            *INCLUDE_OPTIONS,
            *(f"-ffile-prefix-map={folder}/=", *job.options),
            *("-Xclang", "-v", "-MD", "-MF", rule, "-o", ir, os.path.join(folder, _SOURCE)),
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
            message = str(error).replace("<bytes>", job.name)
            raise CompileError(message, f"{log}{message}\n") from None
        report, record = re.search(_SEARCH_REPORT, printed), None
        if report and os.path.exists(rule):
            search_path = [a or b for a, b in re.findall(_SEARCHED, report[0])]
            if any(option.startswith(("-include", "-imacros")) for option in job.options):
                search_path.append(os.curdir)
            headers = _prerequisites(os.fsdecode(read_file(rule)))
            tools = [*images[0].sources, *_tool_files(job.compiler)]
            record = compile_inputs.record(headers, search_path, tools, scratch, started)
    return images, log + remarks, record


def _check_options(options: Sequence[str]) -> None:
    previous = ""
    for option in options:
        is_value = re.fullmatch(_TAKES_A_WORD, previous)
        if not is_value or previous.startswith("-X") or option.startswith("@"):
            for reason, pattern in _REFUSED.items():
                if re.fullmatch(pattern, option):
                    raise UsageError(f"build option {option} is refused: it {reason}")
        if "\0" in option or not (is_value or re.match(r"--?[^-]", option)):
            raise UsageError(f"{option!r} is no build option; the source is the only input")
        previous = "" if is_value else option
    if re.fullmatch(_TAKES_A_WORD, previous):
        raise UsageError(f"build option {previous} needs a value")


def _literal(text: str) -> bytes:
    """Octal escapes end by themselves, unlike hexadecimal ones. `?` could start a trigraph."""
    escaped = re.sub(rb'[\0-\x1f"?\\\x7f]', lambda m: b"\\%03o" % ord(m[0]), os.fsencode(text))
    return b'"' + escaped + b'"'


def _registration(expressions: Sequence[str]) -> bytes:
    """The attribute by which the compiler instantiates kernels and reports their raw names."""
    for text in expressions:
        # Each becomes a key in a property file, which has a line for each.
        if not text.strip() or not text.isprintable():
            raise UsageError(f"registered name {text!r} is not a C++ expression on one line")
    pairs = b",\n".join(b"{%s, %s}" % (_literal(text), text.encode()) for text in expressions)
    return b'[[__sycl_detail__::__registered_kernels__(\n#line 1 "<registered>"\n%s\n)]];\n' % pairs


def _write_sources(job: Job, folder: str) -> None:
    """Side by side, so that the given headers come before all others for both kinds of #include."""
    if _SOURCE in dict(job.includes):
        raise UsageError(f"include name {_SOURCE!r} is reserved")
    # Two line ends, as the source may end in a backslash.
    source = b"#line 1 %s\n%s\n\n" % (_literal(job.name), job.source)
    if job.registered:
        source += _registration(job.registered)
    for name, content in [(_SOURCE, source), *job.includes]:
        path = os.path.join(folder, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "xb") as file:
            file.write(content)


def _log(printed: str, folder: str) -> str:
    return re.sub(_SEARCH_REPORT, "", printed).replace(folder + os.sep, "")


def _prerequisites(rule: str) -> list[str]:
    words = re.findall(r"(?:\\[ #]|\S)+", rule.replace("\\\n", " ").partition(": ")[2])
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


def _split(job: Job, ir: bytes) -> tuple[list[Image], str]:
    """The images, and the warnings as lines of the log, so that a cached build has them too."""
    from ..ir.split import split

    by = "source"
    for option in job.options:
        if option.startswith("-fsycl-device-code-split="):
            by = _SPLITS.get(option.partition("=")[2], by)
    imports = "-fsycl-allow-device-image-dependencies" in job.options
    # The compiler is in bin or in bin/compiler. It need not be the one on PATH.
    home = os.path.dirname(os.path.realpath(job.compiler))
    near = (os.path.normpath(os.path.join(home, lib)) for lib in ("../lib", "../../lib"))
    libraries = [lib for lib in near if os.path.exists(os.path.join(lib, "libsycl-crt.bc"))][:1]
    with _warnings_lock, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", OffbinWarning)
        images = split(ir, by, emit=job.emit, imports=imports, libraries=libraries)
    ours = (str(w.message) for w in caught if w.category is OffbinWarning)
    # The advice after the semicolon is about the options of `split`.
    causes = [text.removeprefix("<bytes>: ").partition(";")[0] for text in ours]
    if not any(image.entries for image in images):
        causes.append("defines no kernel; a template is only instantiated if it is registered")
    return images, "".join(f"{job.name}: warning: {cause}\n" for cause in causes)


def _tool_files(compiler: str) -> Iterator[str]:
    """What stands for the tools' versions: asking for an installed package's takes 30 ms."""
    real = os.path.realpath(compiler)
    yield from filter(None, [f"{real}.cfg", os.getenv("ICPXCFG")])
    bundler = os.path.dirname(INCLUDE)
    for pattern in ("ir/**/*.py", "runtime/compile*.py", "../formats/sycl/*.py"):
        yield from glob.glob(os.path.join(glob.escape(bundler), pattern), recursive=True)
    if (llvmlite := find_spec("llvmlite")) and llvmlite.origin:
        yield os.path.join(os.path.dirname(llvmlite.origin), "_version.py")
