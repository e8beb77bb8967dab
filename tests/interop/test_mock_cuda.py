"""What offbin asks of NVIDIA's driver, as a stand-in for it records. This needs no GPU."""

import subprocess
import sys

from support import ROOT, mock_cuda


def test_with_the_mock_driver(tmp_path):
    files = sorted(ROOT.glob("tests/interop/on_mock_cuda*.py"))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files]
    env = mock_cuda.environment(tmp_path)
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
