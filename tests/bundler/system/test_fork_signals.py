"""A signal that arrives just as a worker is forked."""

import subprocess
import sys

import pytest

PROGRAM = """
import os, signal
from offbin.bundler.system.isolate import CrashError, isolated

signal.signal(signal.SIGINT, signal.default_int_handler)
os.register_at_fork({hook}=lambda: signal.raise_signal(signal.SIGINT))
try:
    isolated(int)
except (KeyboardInterrupt, CrashError) as error:
    print(type(error).__name__)
"""


@pytest.mark.parametrize(
    ("hook", "error"), [("after_in_parent", "KeyboardInterrupt"), ("after_in_child", "CrashError")]
)
def test_it_is_not_lost(hook, error):
    command = [sys.executable, "-c", PROGRAM.format(hook=hook)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    assert (done.stdout.strip(), done.stderr) == (error, "")
