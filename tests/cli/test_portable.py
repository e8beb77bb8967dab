"""Reading, wrapping and resolving, on a Python that lacks what only Linux or POSIX has."""

import subprocess
import sys

import offbin
from support import FIXTURES
from support.samples import SYCL, digests

BARE = """
import mmap, os, signal, sys
from offbin.cli.main import main
import offbin.bundler.model.survey, tempfile, typer
for name in "fork sched_getaffinity copy_file_range posix_fallocate sendfile uname pread".split():
    vars(os).pop(name, None)
del mmap.MADV_DONTNEED, signal.pthread_sigmask, signal.SIGPIPE
sys.modules.update(fcntl=None, resource=None)
offbin.bundler.model.survey._WORTH_FORKING = 0
main()
"""


def test_main_jobs(tmp_path):
    def bare(*arguments):
        subprocess.run([sys.executable, "-c", BARE, *arguments], cwd=tmp_path, check=True)

    source = SYCL / "features.perkernel"
    bare("extract", source, "-o", "images")
    bare("extract", source, "-o", "images")
    bare("wrap", "images/images.table", "--host=x86_64", "--compress", "-o", "device.o")
    bare("resolve", "device.o", "--device", "x86_64")
    bare("check", FIXTURES / "cuda/two_tus.so", "--for", "sm_90")
    assert digests(offbin.open(tmp_path / "device.o").images) == digests(offbin.open(source).images)
