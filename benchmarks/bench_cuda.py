"""Listing and extracting cuSPARSE, beside cuobjdump."""

import shutil

from harness import OFFBIN, compare, wheel


def run(scratch):
    library = wheel("nvidia-cusparse==12.9.8.2", "libcusparse.so.*")
    cuobjdump = wheel("nvidia-cuda-cuobjdump==13.5.76", "bin/cuobjdump")
    cuobjdump.chmod(0o755)
    contenders = {
        "cuobjdump": [[cuobjdump, "-lelf", "-lptx", library]],
        "offbin ls": [[OFFBIN, "ls", library]],
    }
    compare("list cuSPARSE", contenders, scratch)

    out = scratch / "out"
    out.mkdir()
    contenders = {
        "cuobjdump": [[cuobjdump, "-xelf", "all", "-xptx", "all", library]],
        "offbin extract": [[OFFBIN, "extract", library, "-o", "images"]],
    }

    def empty_folder():
        shutil.rmtree(out)
        out.mkdir()

    compare("extract them, 1.2 GB", contenders, out, runs=3, before=empty_folder)
