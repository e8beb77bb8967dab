"""Runs the examples of a page of the manual, in order, in the current folder.

A `console` block is commands and their output on a terminal, where `...` stands for any text.
A `pycon` block is a doctest. A block with `title="name"` is a file that later examples use.
"""

import doctest
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from support import ROOT

TUTORIAL = ROOT / "docs/tutorial.md"  # the one page whose examples need a compiler
BLOCK = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def on_terminal(command, env):
    path = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    env = {**env, "NO_COLOR": "1", "PATH": path}
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, shell=True, env=env, stdout=theirs, stderr=theirs):
        os.close(theirs)
        output = b""
        with suppress(OSError):  # Linux reports the end of a terminal's output as an error
            while chunk := os.read(ours, 65536):
                output += chunk
    os.close(ours)
    return output.decode().replace("\r\n", "\n")


def check_examples(page, env):
    names = {}
    for language, title, body in BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(body)
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body, re.MULTILINE):
                output = on_terminal(command, env)
                assert doctest.OutputChecker().check_output(shown, output, FLAGS), (
                    f"$ {command}\n{output}"
                )
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(body, names, page.name, str(page), 0)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed
            names = test.globs
