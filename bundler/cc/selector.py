"""Getting the start-up selector into a link."""

import os
import shlex
from collections.abc import Sequence

from .. import cache, toolchain
from ..files import read_file
from ..output import write_file

INCLUDE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "include")
INCLUDE_OPTIONS = ("-isystem", os.path.join(INCLUDE, "stock"), "-isystem", INCLUDE)
_SOURCES = ("selector.cpp", "selection.hpp", "condition.hpp")
# The options that change the runtime's ABI, or where its headers are.
_ABI_OPTIONS = (
    "-fpreview-breaking-changes",
    "-stdlib=",
    "-D_GLIBCXX_USE_CXX11_ABI",
    "--gcc-toolchain=",
    "--gcc-install-dir=",
    "--sysroot=",
    "--target=",
)


def link_selector(compiler: str, arguments: Sequence[str], linker_options: str) -> None:
    """Fill the response file `linker_options`, which the link reads and which starts out empty."""
    sources = [os.path.join(INCLUDE, "offbin", name) for name in _SOURCES]
    options = [argument for argument in arguments if argument.startswith(_ABI_OPTIONS)]
    path = os.path.join(os.path.dirname(linker_options), "selector.o")

    def compile_selector() -> bytes:
        output = f"{path}.{os.getpid()}.o"
        flags = ["-fsycl", "-O1", "-fPIC", "-fvisibility=hidden", "-w", "-isystem", INCLUDE]
        toolchain.run([compiler, *flags, *options, "-c", sources[0], "-o", output])
        return read_file(output)

    key = cache.key_of("selector", toolchain.identity(compiler), options, *map(read_file, sources))
    write_file(path, [cache.cached(key, compile_selector)])
    words = ["--wrap=__sycl_register_lib", "--wrap=__sycl_unregister_lib", path]
    write_file(linker_options, [os.fsencode(shlex.join(words))])
