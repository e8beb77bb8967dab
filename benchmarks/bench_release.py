"""`diff` and `size` on pairs of real releases. Each row's ratio is against `kernels` of both."""

import subprocess
import sys

from harness import OFFBIN, ROOT, compare

PAIRS = [
    ("vllm", "0.35.0", "0.36.0"),
    ("nvidia-cusparse", "12.9.4.2", "12.9.8.2"),
    ("dpnp", "0.19.1", "0.20.0"),
    ("bitsandbytes", "0.50.2", "0.51.0"),
    ("jax-cuda13-pjrt", "0.12.1", "0.12.2"),
    ("jax-rocm7-pjrt", "0.11.2", "0.12.0"),
]


def release(name, version):
    """A wheel as it is published, which is downloaded once."""
    folder = ROOT / "releases" / f"{name}=={version}"
    if not list(folder.glob("*.whl")):
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder]
        subprocess.run([*pip, folder.name], check=True, stderr=subprocess.DEVNULL)
    return next(folder.glob("*.whl"))


def run(scratch):
    for name, *versions in PAIRS:
        old, new = (release(name, version) for version in versions)
        # The status is 1 where they differ, and 2 for an error.
        diff = ["sh", "-c", '"$@"; test $? -le 1', "sh", OFFBIN, "diff", old, new]
        contenders = {
            "offbin kernels, of both": [[OFFBIN, "kernels", old], [OFFBIN, "kernels", new]],
            "offbin diff": [diff],
            "offbin size, of the new": [[OFFBIN, "size", new]],
        }
        compare(f"{name} {' to '.join(versions)}", contenders, scratch, runs=1)
