"""Runs the benchmarks, all or those named, and prints a Markdown table."""

import compileall
import importlib
import sys
import tempfile
from pathlib import Path

# As an installed package has it, also where Python is told to write no bytecode.
for layer in ("formats", "bundler", "cli"):
    compileall.compile_dir(Path(__file__).parents[1] / layer, quiet=1)

available = [path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")]
print("| Job | Tool | Seconds | Speed | Peak MB |\n|---|---|--:|--:|--:|")
for name in sys.argv[1:] or sorted(available, key=lambda name: (name == "scale", name)):
    with tempfile.TemporaryDirectory() as scratch:
        importlib.import_module(f"bench_{name}").run(Path(scratch))
