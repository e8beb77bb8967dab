"""Kernels, sizes and the release gate on cuSPARSE, beside cuobjdump and cubloaty."""

import os
import sys

from harness import OFFBIN, compare, python, wheel


def run(scratch):
    library = wheel("nvidia-cusparse==12.9.8.2", "libcusparse.so.*")
    cuobjdump = wheel("nvidia-cuda-cuobjdump==13.5.76", "bin/cuobjdump")
    cuobjdump.chmod(0o755)
    cubloaty = wheel("cubloaty==0.2.0b1", "cubloaty/cli.py").parents[1]
    env = {**os.environ, "PYTHONPATH": str(cubloaty)}
    opened = f"import offbin; fat = offbin.open({str(library)!r})"
    contenders = {
        "cuobjdump -symbols": [[cuobjdump, "-symbols", library]],
        "cubloaty": [[sys.executable, "-m", "cubloaty", library]],
        "offbin kernels": [[OFFBIN, "kernels", library]],
        "offbin.kernels()": [python(f"{opened}; offbin.kernels(fat.images)")],
        "offbin check": [[OFFBIN, "check", library, "--for", "sm_90", "--allow", "*cutlass*"]],
        "offbin size": [[OFFBIN, "size", library]],
        "offbin verify": [[OFFBIN, "verify", library]],
    }
    compare("read all kernels of cuSPARSE", contenders, scratch, runs=3, env=env)
