"""CuPy's AArch64 wheel, judged by what its modules register under QEMU before and after pruning."""

import re
import subprocess
import zipfile

import offbin
from support import FIXTURES
from support.hosts import AARCH64, registered
from support.native import content
from support.toolchains import Toolchain, find

MODULES = ["cupy/cuda/thrust", "cupy/cuda/cub", "cupy/random/_generator_api"]
RUNTIME = r"^(\w+) t (__cuda(?:Unr|R)egister(?:FatBinary|FatBinaryEnd|Function|Var))$"


def stand_in(module, folder):
    """Build a library that plays Python and the CUDA runtime for `module`."""
    symbols = subprocess.check_output([find("llvm-nm-22"), module], text=True)
    diverted = [f"DIVERT(0x{at}, {name})" for at, name in re.findall(RUNTIME, symbols, re.M)]
    lines = [f'#define MODULE "{module.name}"', f"#define DIVERTED {' '.join(diverted)}"]
    lines += [f"char {name}[8];" for name in re.findall(r" U (_?Py\w+)", symbols)]
    (folder / "module.h").write_text("\n".join(lines))
    flags = ["-shared", "-fPIC", f"-I{folder}", "-o", folder / "stand_in.so"]
    subprocess.run([AARCH64.tool("gcc"), *flags, FIXTURES / "pruning/divert.c"], check=True)
    return folder / "stand_in.so"


def unpacked(wheel, module, folder):
    with zipfile.ZipFile(wheel) as archive:
        name = f"{module}.cpython-312-aarch64-linux-gnu.so"
        archive.extract(name, folder)
    return folder / name


def test_pruned_modules_register_the_kept_code(tmp_path):
    (wheel,) = Toolchain("cupy-aarch64").prefix.glob("*.whl")
    offbin.prune(wheel, "sm_90", pruned := tmp_path / wheel.name)
    assert pruned.stat().st_size < wheel.stat().st_size - 40_000_000
    for module in MODULES:
        old, new = unpacked(wheel, module, tmp_path / "old"), unpacked(pruned, module, tmp_path)
        library = stand_in(old, tmp_path)
        expected = [content(file, "sm_90") for file in registered(library, old)]
        assert any(expected)
        assert [content(file) for file in registered(library, new)] == expected
