"""The real toolchains, where `.ci/toolchains` puts them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(os.environ.get("OFFBIN_TOOLCHAINS", Path.home() / ".cache/offbin/toolchains"))


class MissingToolchainError(Exception):
    pass


class Toolchain:
    """Runs programs with one installation's libraries and its OpenCL CPU device."""

    def __init__(self, name):
        self.prefix = ROOT / name
        if not (self.prefix / ".complete").exists():
            raise MissingToolchainError(f"{self.prefix} is missing; .ci/toolchains installs it")
        self.lib = self.prefix / "lib"
        self.env = {
            **os.environ,
            "LD_LIBRARY_PATH": f"{self.lib}:.",
            "OCL_ICD_VENDORS": str(self.prefix / "etc/OpenCL/vendors"),
            "SYCL_CACHE_PERSISTENT": "0",
        }

    def run(self, *command, check=True, env=None, **options):
        result = subprocess.run(
            list(map(str, command)),
            env={**self.env, **(env or {})},
            capture_output=True,
            text=True,
            timeout=300,
            **options,
        )
        assert not check or result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
        return result


class Dpcpp(Toolchain):
    def __init__(self):
        super().__init__("dpcpp")
        self.env["PATH"] = f"{self.prefix}/bin:{os.environ['PATH']}"
        self.env["ICPXCFG"] = str(self.prefix / "bin/x86_64-conda-linux-gnu-icpx.cfg")

    def tool(self, name):
        return self.prefix / "bin/compiler" / name

    def cc(self, *arguments, **options):
        """`offbin cc icpx -fsycl`."""
        launcher = [sys.executable, "-m", "offbin", "cc"]
        return self.run(*launcher, "icpx", "-fsycl", *arguments, **options)

    def add_emulator(self, folder):
        """Give programs a second device, after the CPU. `folder` is for the drivers' list."""
        emulator = Toolchain("fpga-emulator")
        for driver in Path(self.env["OCL_ICD_VENDORS"]).glob("*.icd"):
            shutil.copy(driver, folder)
        (folder / "emulator.icd").write_text(f"{emulator.lib}/libintelocl_emu.so\n")
        self.env["OCL_ICD_VENDORS"] = str(folder)
        self.env["ONEAPI_DEVICE_SELECTOR"] = "opencl:*"

    def link(self, output, *inputs, linker="bfd"):
        """With the system's g++, so that nothing of the vendor's touches the objects."""
        folder = Path(output).parent / f"ld-{linker}"
        folder.mkdir(exist_ok=True)
        if not (folder / "ld").exists():
            (folder / "ld").symlink_to(find_linker(linker))
        libraries = [self.lib / "libsycl.so", self.lib / "libirc.so"]
        flags = [f"-B{folder}", "-Wl,--allow-shlib-undefined", "-Wl,--fatal-warnings"]
        if linker == "lld":
            flags.append("-Wl,--no-dependent-libraries")
        self.run(find("g++"), *flags, *inputs, *libraries, "-o", output)
        return output


def find(name):
    path = shutil.which(name)
    if path is None:
        raise MissingToolchainError(f"{name} is not on PATH")
    return path


def find_nvdisasm():
    """The copy that `dump` tries first, which need not be on PATH."""
    from offbin import UnsupportedError
    from offbin.bundler.system.disassemblers import NVDISASM

    try:
        return NVDISASM.copies()[0]
    except UnsupportedError as error:
        raise MissingToolchainError(error) from None


def find_linker(name):
    return find("ld.lld-22" if name == "lld" else f"ld.{name}")
