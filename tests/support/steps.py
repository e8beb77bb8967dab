"""A shell under the name of a device tool, for steps whose work is a line of script."""

import os
import shutil

from offbin.bundler.compiling.cc.steps import Step

COPY = 'cat "$1" > "$2"'


class Bench:
    """A folder with the stand-in. Scripts get an input and an output, and may write in `$RUNS`."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.tool = self.stand_in("llvm-spirv")
        self._runs = folder / "runs"
        self._runs.touch()
        monkeypatch.chdir(folder)
        monkeypatch.setenv("OFFBIN_CACHE", str(folder / "cache"))
        monkeypatch.setenv("RUNS", str(self._runs))
        for name in ("MAKEFLAGS", "OFFBIN_JOBS", "OFFBIN_NO_CACHE"):
            monkeypatch.delenv(name, raising=False)

    def stand_in(self, name):
        return shutil.copy(os.path.realpath("/bin/sh"), str(self.folder / name))

    def step(self, name, content, script=COPY, *options, tool=None):
        """A step that notes its input's content as a run."""
        source, output = self.folder / f"{name}.in", self.folder / f"{name}.out"
        source.write_text(content)
        noted = f'echo $(cat "$1") >> "$RUNS"; {script}'
        command = [tool or self.tool, "-c", noted, "sh", str(source), str(output), *options]
        return Step(command, [str(source)], [str(output)])

    def output(self, name):
        return (self.folder / f"{name}.out").read_text()

    @property
    def runs(self):
        return self._runs.read_text().splitlines()
