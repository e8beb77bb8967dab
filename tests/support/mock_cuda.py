"""A stand-in for NVIDIA's driver, which records what it is asked. See fixtures/mock_cuda.

A process finds its driver once, so tests/interop/test_mock_cuda.py runs each `on_mock_cuda*.py`
in another. Those files use the fixture `mock`.
"""

import gc
import json
import os
import subprocess

import pytest

from . import FIXTURES
from .toolchains import find


def environment(folder):
    """Build the driver in `folder`, and return the environment of a process that uses it."""
    source, name = FIXTURES / "mock_cuda/libcuda.c", "libcuda.so.1"
    options = ["-shared", "-fPIC", f"-Wl,-soname,{name}", "-o", folder / name]
    subprocess.run([find("gcc"), source, *options, "-ldl"], check=True)
    paths = filter(None, [str(folder), os.getenv("LD_LIBRARY_PATH")])
    return {**os.environ, "LD_LIBRARY_PATH": ":".join(paths), "OFFBIN_TEST_DEVICE": "cuda:0"}


class Mock:
    def __init__(self, monkeypatch, log):
        self._monkeypatch, self._log = monkeypatch, log
        log.touch()
        self.set(log=log)

    def set(self, **settings):
        """Change settings, such as `sm=88`, and have offbin forget its devices and programs."""
        from offbin.bundler.runtime import cuda
        from offbin.bundler.runtime.load import _recent

        for name, value in settings.items():
            self._monkeypatch.setenv(f"MOCK_CUDA_{name.upper()}", str(value))
        cuda.devices.cache_clear()
        _recent.clear()

    def calls(self, prefix=""):
        """Return and forget the calls so far, as dictionaries; only those that start so."""
        calls = list(map(json.loads, self._log.read_text().splitlines()))
        self._log.write_text("")
        return [call for call in calls if call["call"].startswith(prefix)]

    def names(self):
        """Return and forget the names of the calls so far."""
        return [call["call"] for call in self.calls()]

    def launch(self):
        """Return the last launch, with its parameters as bytes, and forget the calls so far."""
        last = self.calls("cuLaunchKernel")[-1]
        return {**last, "parameters": list(map(bytes.fromhex, last["parameters"]))}


@pytest.fixture
def mock(monkeypatch, tmp_path):
    made = Mock(monkeypatch, tmp_path / "calls.jsonl")
    gc.collect()  # earlier tests' modules are unloaded now, and not in the middle of this one
    made.calls()
    return made
