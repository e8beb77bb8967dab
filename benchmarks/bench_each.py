"""Pruning real wheels, beside unpacking and packing them; and for three devices at once."""

import shutil
import sys

from harness import OFFBIN, compare
from survey import download

WHEELS = [
    "bitsandbytes==0.51.0",
    "cupy-cuda13x==14.3.0",
    "vllm==0.36.0",
    "torch==2.14.1",
]
DEVICES = ["sm_80", "sm_90", "sm_120"]


def run(scratch):
    output = scratch / "out"

    def clear():
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir()

    for requirement in WHEELS:
        wheel = download("PyPI", "x86-64", requirement)
        prune = [OFFBIN, "prune", wheel, "-o", f"{output}/", "--for"]
        zipfile = [sys.executable, "-m", "zipfile"]
        contenders = {
            "zipfile: unpack and pack": [
                [*zipfile, "--extract", wheel, output / "tree"],
                [*zipfile, "--create", output / "again.whl", output / "tree"],
            ],
            "offbin prune, for sm_90": [[*prune, "sm_90"]],
            "offbin prune, three runs": [[*prune, device] for device in DEVICES],
            "offbin prune --each, three devices": [[*prune, ",".join(DEVICES), "--each"]],
        }
        job = f"prune {requirement}, {wheel.stat().st_size / 1e6:,.0f} MB"
        compare(job, contenders, scratch, runs=1, before=clear)
