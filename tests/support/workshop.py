"""Building and running programs with `offbin cc`, on the CPU device and the emulator."""

import fcntl
import hashlib
import json

from offbin.bundler.compiling.cc.headers import INCLUDE

from . import FIXTURES
from .toolchains import Dpcpp, find

CORPUS, OWN = FIXTURES / "conditional", FIXTURES / "cc"
EXPECTED = json.loads((CORPUS / "expected.json").read_text())
SELECTORS = {"cpu": "opencl:cpu", "fpga_emu": "opencl:fpga", "cpu+fpga_emu": "opencl:*"}


class Workshop(Dpcpp):
    """Compiling is slow, so all tests and all workers share the objects in `folder`."""

    def __init__(self, folder, drivers):
        super().__init__()
        self.add_emulator(drivers)
        self.folder = folder
        self.env["OFFBIN_CACHE"] = str(folder / "cache")

    def once(self, source, *flags, make):
        digest = hashlib.sha256(repr((source, flags, make.__name__)).encode()).hexdigest()[:8]
        path = self.folder / f"{source.stem}-{digest}.o"
        with open(path.with_suffix(".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                make(*flags, "-c", source, "-o", path)
        return path

    def compiled(self, name, *flags):
        source = (OWN if (OWN / f"{name}.cpp").exists() else CORPUS) / f"{name}.cpp"
        return self.once(source, *flags, make=self.cc)

    def linked(self, output, *arguments):
        assert self.cc(*arguments, "-Rno-debug-disables-optimization", "-o", output).stderr == ""
        return output

    def lines(self, *command, on="cpu+fpga_emu", **env):
        env["ONEAPI_DEVICE_SELECTOR"] = SELECTORS[on]
        return self.run(*command, env=env).stdout.splitlines()

    def check(self, app, name, **env):
        for devices in SELECTORS.keys() & EXPECTED[name].keys():
            expected = EXPECTED[name][devices].splitlines()
            assert self.lines(app, on=devices, **env) == expected, devices

    def refusal(self, *arguments):
        result = self.cc(*arguments, "-o", self.folder / "refused", check=False)
        assert result.returncode
        assert "Traceback" not in result.stderr
        return result.stderr


def host_only(shop, runtime, source):
    """Return the shared object of a source, compiled by g++ with the runtime's headers."""

    def make(*arguments):
        runtime.run(find("g++"), "-w", "-fPIC", *arguments)

    return shop.once(source, f"-I{runtime.prefix}/include", f"-I{INCLUDE}", make=make)
