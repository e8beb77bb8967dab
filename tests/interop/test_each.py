"""The wheels of `prune_each`, judged by pip."""

import subprocess
import sys

import pytest

import offbin
from support import FIXTURES
from support.releases import release

LIBRARY = FIXTURES / "cuda/two_tus.so"


@pytest.mark.parametrize(
    ("version", "labelled"), [("1.0", "1.0+sm80"), ("1!2.11.0+cu130", "1!2.11.0+cu130.sm80")]
)
def test_pip_takes_the_named_device_and_the_sibling_for_it(version, labelled, tmp_path):
    """Left to itself pip would take the core for sm90, whose label sorts last."""
    files = {f"core-{version}.data/purelib/core/lib.so": LIBRARY.read_bytes()}
    wheels = [
        release(tmp_path, "core", version, files, tags="3-py3-none-any"),
        release(tmp_path, "front", "1.0", {"front.py": b""}, requires=[f"core=={version}"]),
    ]
    offbin.prune_each(wheels, "sm_80,sm_90", tmp_path / "out")
    site = tmp_path / "site"
    options = ["--isolated", "--no-index", "--find-links", tmp_path / "out", "--target", site]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, "front==1.0+sm80"],
        check=True,
        timeout=120,
    )
    assert sorted(path.name for path in site.glob("*.dist-info")) == [
        f"core-{labelled}.dist-info",
        "front-1.0+sm80.dist-info",
    ]
    offbin.prune(LIBRARY, "sm_80", tmp_path / "alone.so")
    assert (site / "core/lib.so").read_bytes() == (tmp_path / "alone.so").read_bytes()
