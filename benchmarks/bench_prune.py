"""Pruning real libraries, beside a plain copy."""

from bench_bundle import rocsparse
from harness import OFFBIN, compare, wheel


def run(scratch):
    output = scratch / "out.so"
    libraries = {
        "rocSPARSE": (rocsparse(), "gfx1030"),
        "cuSPARSE": (wheel("nvidia-cusparse==12.9.8.2", "libcusparse.so.*"), "sm_90"),
    }
    for name, (library, device) in libraries.items():
        contenders = {
            "cp": [["cp", "--reflink=never", library, output]],
            "offbin prune": [[OFFBIN, "prune", library, "--for", device, "-o", output]],
        }
        job = f"prune {name}, {library.stat().st_size / 1e6:,.0f} MB, for {device}"
        compare(job, contenders, scratch, runs=3, before=lambda: output.unlink(missing_ok=True))
        print(f"| | the result has {output.stat().st_size / 1e6:.1f} MB | | | |")
