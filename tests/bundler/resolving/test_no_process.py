"""`resolve` on a named profile starts no process, whatever the file."""

import subprocess
import sys

from support import FIXTURES

WATCHED = """
import sys
import offbin
from offbin.bundler.model import survey

started = []
STARTS = ("os.fork", "os.exec", "os.posix_spawn", "os.spawn", "os.system", "subprocess.Popen")
sys.addaudithook(lambda event, _: event.startswith(STARTS) and started.append(event))
survey._WORTH_FORKING = 0  # every file counts as large
cuda, sycl = sys.argv[1:]

library = offbin.open(cuda)
first, *_ = offbin.resolve_all(offbin.open(cuda), "sm_90", "*", libraries=[library])
assert offbin.resolve(offbin.open(cuda), "sm_90", first.kernel).ok
assert offbin.resolve_all(offbin.open(sycl), "intel_gpu_pvc", "*")

long = "_Z1f1A" + "S_" * 40
huge = "_Z1g1PIiiE" + "".join(f"S_IS{d}_S{d}_E" for d in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
payload = offbin.open(sycl).images[0].payload
named = offbin.FatBinary.of([offbin.Image(payload, "spir64", [long, huge])])
assert offbin.resolve(named, "x86_64", "f").kernel == long
assert [answer.kernel for answer in offbin.resolve_all(named, "x86_64", "*")] == [long, huge]
assert not started, started

offbin.kernels(offbin.open(cuda).images)
assert "os.fork" in started  # so the hook would have seen one
"""


def test_resolve_starts_no_process():
    files = [FIXTURES / "cuda/two_tus.so", FIXTURES / "sycl/features.perkernel"]
    subprocess.run([sys.executable, "-c", WATCHED, *files], check=True)
