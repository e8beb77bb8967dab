"""Building and running programs for this machine, or for AArch64 under QEMU."""

import atexit
import shutil
import subprocess
import tempfile
from functools import cached_property
from pathlib import Path

from support import FIXTURES
from support.toolchains import find, find_linker


class Host:
    launchers = ((),)

    def __str__(self):
        return type(self).__name__

    def tool(self, name):
        return find(name)

    def linker(self, name):
        return find_linker(name)

    @cached_property
    def loader(self):
        folder = Path(tempfile.mkdtemp())
        atexit.register(shutil.rmtree, folder)
        source = FIXTURES / "pruning/load.c"
        subprocess.run([self.tool("gcc"), source, "-o", folder / "load"], check=True)
        return folder / "load"

    def commands(self, *paths):
        """Each way to run a program, or to open libraries."""
        loader = [self.loader] if paths[0].suffix == ".so" else []
        return [[*launcher, *loader, *paths] for launcher in self.launchers]


class AArch64(Host):
    TRIPLE = "aarch64-linux-gnu"
    clang_flags = (f"--target={TRIPLE}",)

    def tool(self, name):
        return find(f"{self.TRIPLE}-{name}" if name in ("gcc", "g++", "strip") else name)

    def linker(self, name):
        return find(f"{self.TRIPLE}-ld.{name}") if name in ("bfd", "gold") else find_linker(name)

    @property
    def launchers(self):
        qemu = [find("qemu-aarch64"), "-L", f"/usr/{self.TRIPLE}"]
        return [[*qemu, "-p", page_size] for page_size in ("4096", "65536")]


NATIVE, AARCH64 = Host(), AArch64()


def host_of(path):
    with path.open("rb") as file:
        return AARCH64 if file.read(20)[18:] == b"\xb7\0" else NATIVE


def registered(*paths):
    """The containers that the stand-in runtime is handed, as files."""
    folder, saved = paths[-1].with_name(f"{paths[-1].name}.run"), []
    for command in host_of(paths[-1]).commands(*paths):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        subprocess.run(command, cwd=folder, check=True, timeout=120)
        saved.append({file: file.read_bytes() for file in folder.iterdir()})
    assert saved[0] == saved[-1]
    return sorted(saved[0])
