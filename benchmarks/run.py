"""Runs the benchmarks, all or those named, and prints a Markdown table."""

import importlib
import sys
import tempfile
from pathlib import Path

available = [path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")]
print("| Job | Tool | Seconds | Speed | Peak MB |\n|---|---|--:|--:|--:|")
for name in sys.argv[1:] or sorted(available):
    with tempfile.TemporaryDirectory() as scratch:
        importlib.import_module(f"bench_{name}").run(Path(scratch))
