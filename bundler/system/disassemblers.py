"""Finding and running the vendors' disassemblers."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from glob import escape, glob
from typing import NamedTuple

from ...formats.base.errors import OffbinError, UnsupportedError
from ...formats.base.region import Region, decode_name
from . import toolchain

INPUT = "image"  # the name of the file that a tool reads; nothing from an input goes into a path
_SECONDS = 120


class Disassembler(NamedTuple):
    """A vendor's program.

    Attributes:
        name: the name of its file.
        package: what to install in order to get it.
        homes: globs for the folders that may hold it, other than those on PATH. Each starts at
            the folder in an environment variable, at `{site}` for Python's packages, or at `/`.
    """

    name: str
    package: str
    homes: tuple[str, ...] = ()

    def copies(self) -> list[str]:
        """Return the path of each installed copy, or raise `UnsupportedError` if there is none."""
        on_path = os.get_exec_path()
        folders = [found for home in self.homes for found in _expanded(home)]
        paths = [shutil.which(self.name, path=folder) for folder in (*on_path, *folders)]
        numbered = [p for folder in on_path for p in glob(f"{escape(folder)}/{self.name}-[0-9]*")]
        paths += map(shutil.which, sorted(numbered, key=lambda p: (len(p), p), reverse=True))
        copies = {os.path.realpath(path): os.path.abspath(path) for path in filter(None, paths)}
        if not copies:
            raise UnsupportedError(f"{self.name} is not installed; it comes with {self.package}")
        return list(copies.values())

    def run(self, arguments: Sequence[str], folder: str) -> str:
        """Run it in a folder, and return its output.

        A copy may be too old for the code, so each is tried until one succeeds.
        """
        failures = []
        for program in self.copies():
            try:
                output = toolchain.run([program, *arguments], seconds=_SECONDS, folder=folder)
            except toolchain.ToolError as error:
                failures.append(error)
            else:
                return decode_name(output)
        raise OffbinError(
            f"{failures[0]}; if the code is sound, try another release of {self.name}"
        )


NVDISASM = Disassembler(
    "nvdisasm",
    "the CUDA toolkit, or `pip install nvidia-cuda-nvdisasm`",
    ("{site}/nvidia/*/bin", "$CUDA_HOME/bin", "$CUDA_PATH/bin", "/usr/local/cuda/bin"),
)
LLVM_OBJDUMP = Disassembler(
    "llvm-objdump",
    "ROCm, or the package llvm",
    ("$ROCM_PATH/llvm/bin", "/opt/rocm/llvm/bin", "{site}/_rocm_sdk_core/lib/llvm/bin"),
)
SPIRV_DIS = Disassembler("spirv-dis", "the package spirv-tools", ("$VULKAN_SDK/bin",))
# ocloc holds the same disassembler, but writes files whose paths it makes from the kernels' names.
IGA = Disassembler("iga64", "the package libigc-tools, or conda-forge's intel-graphics-compiler")


@contextmanager
def holding(code: Region) -> Iterator[str]:
    """Give a temporary folder that holds the code, in a file called `INPUT`."""
    with tempfile.TemporaryDirectory(prefix="offbin-") as folder:
        with open(os.path.join(folder, INPUT), "wb") as file:
            file.writelines(code.chunks())
        yield folder


def _expanded(home: str) -> list[str]:
    start, _, rest = home.partition("/")
    if start == "{site}":
        roots = list(filter(os.path.isabs, sys.path))  # not the current folder
    else:
        roots = list(filter(None, [os.getenv(start[1:])])) if start else [""]
    return [found for root in roots for found in sorted(glob(f"{escape(root)}/{rest}"))]
