"""A small sample of the sweep. It forks, so it runs in a process of its own."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space of forked children")
def test_damaged_files_give_no_fault():
    command = [sys.executable, Path(__file__).with_name("sweep.py"), "--cases", "120"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert " 120 cases" in done.stdout
