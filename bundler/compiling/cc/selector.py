"""Getting the start-up selector into a link."""

import os
import shlex
from collections.abc import Sequence

from ....formats.base.errors import UnsupportedError
from ...system import cache, toolchain
from ...system.files import read_file
from ...system.output import write_file
from .headers import INCLUDE

WRAP_OPTIONS = ("--wrap=__sycl_register_lib", "--wrap=__sycl_unregister_lib")
_SOURCE = os.path.join(INCLUDE, "offbin", "selector.cpp")
_PREVIEW = "-fpreview-breaking-changes"
# The options that change the runtime's ABI, or where its headers are.
_ABI_OPTIONS = (
    _PREVIEW,
    "-stdlib=",
    "-D_GLIBCXX_USE_CXX11_ABI",
    "--gcc-toolchain=",
    "--gcc-install-dir=",
    "--sysroot=",
    "--target=",
)
# Without -fno-builtin, icpx calls into libirc, which another compiler's link does not have.
_FLAGS = ("-std=c++17", "-O1", "-fPIC", "-fvisibility=hidden", "-fno-builtin", "-w")


def link_selector(compiler: str, arguments: Sequence[str], linker_options: str) -> None:
    """Compile the selector, and write the options that link it into the file `linker_options`.

    That is a response file, which starts out empty and which the link command already names.
    """
    options = _abi_options(arguments)
    path = os.path.join(os.path.dirname(linker_options), "selector.o")
    key = cache.key_of("selector", _sources(), toolchain.identity(compiler), _FLAGS, options)
    scratch = f"{path}.{os.getpid()}.o"
    write_file(path, [cache.cached(key, lambda: _compile(compiler, options, scratch))])
    write_file(linker_options, [os.fsencode(shlex.join([*WRAP_OPTIONS, path]))])


def merge_selector(
    compiler: str, arguments: Sequence[str], linker_options: str, output: str
) -> None:
    """Put the selector into the object `output`, so that any linker can finish the program."""
    from ....formats.elf.structs import MAGIC

    if not read_file(output).startswith(MAGIC):
        raise UnsupportedError(f"{output} is no ELF object, so it cannot take the add-on selector")
    merged = os.path.join(os.path.dirname(linker_options), "merged.o")
    inputs = [f"-Wl,@{linker_options}", "-Xlinker", output]
    toolchain.run([compiler, *_abi_options(arguments), "-r", "-nostdlib", *inputs, "-o", merged])
    write_file(output, [read_file(merged)])


def _sources() -> list[bytes]:
    """Return the digests of the selector's files, so that an upgrade of offbin can keep it."""
    tree = os.walk(os.path.dirname(_SOURCE))
    paths = sorted(os.path.join(folder, name) for folder, _, names in tree for name in names)
    return list(map(cache.digest_of, paths))


def _abi_options(arguments: Sequence[str]) -> list[str]:
    return [argument for argument in arguments if argument.startswith(_ABI_OPTIONS)]


def _compile(compiler: str, options: Sequence[str], output: str) -> bytes:
    """Return the selector's object code.

    It is compiled as plain C++: with -fsycl the object would hold an empty device module too.
    """
    libsycl = os.fsdecode(toolchain.run([compiler, "-print-file-name=libsycl.so"])).strip()
    headers = os.path.join(os.path.dirname(libsycl), os.pardir, "include")
    flags = [*_FLAGS, *options, "-isystem", INCLUDE, "-isystem", headers]
    if _PREVIEW in options:
        flags.append("-D__INTEL_PREVIEW_BREAKING_CHANGES")
    toolchain.run([compiler, *flags, "-c", _SOURCE, "-o", output])
    return read_file(output)
