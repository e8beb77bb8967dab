"""The table of formats."""

import re
import subprocess
import sys

import pytest

from offbin.bundler.containers.rows import FORMATS
from offbin.formats.offload import bundle, compressed, cuda_fatbin, offload_binary
from support import FIXTURES

ROWS = {row.name: row for row in FORMATS}
LIST = "import offbin, sys; [offbin.open(p) for p in sys.argv[1:]]; print(*sys.modules)"


@pytest.mark.parametrize(
    ("name", "magic"),
    [
        ("bundle", bundle.MAGIC),
        ("bundle", compressed.MAGIC),
        ("fatbin", cuda_fatbin.MAGIC),
        ("offload-binary", offload_binary.MAGIC),
    ],
)
def test_row_has_the_magic_of_its_codec(name, magic):
    assert re.match(ROWS[name].start, magic)
    assert magic[:4] in ROWS[name].magics


@pytest.mark.parametrize("part", ["labels", "fields", "magics", "sections"])
def test_no_two_rows_claim_the_same(part):
    claimed = [value for row in FORMATS for value in getattr(row, part)]
    assert len(set(claimed)) == len(claimed)


def test_reading_loads_no_writer_or_editor():
    names = ["cuda/axpy.o", "llvm/hip22.o", "llvm/hip22_rdc.o", "llvm/omp14_x86.so"]
    names += ["llvm/omp22_x86.elf", "sycl/vadd.exe", "sycl/freefn.input.syclbin"]
    command = [sys.executable, "-c", LIST, *(FIXTURES / name for name in names)]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert set(re.findall(r"containers\.\w+\.(read|write|edit)\b", loaded)) == {"read"}
