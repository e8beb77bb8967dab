"""Finding a host machine, and what a listing loads of it."""

import subprocess
import sys

import pytest

from offbin.formats.base.errors import UnsupportedError
from offbin.formats.elf.machines import edit_rules, machine_named, machine_numbered, machines
from support import FIXTURES


@pytest.mark.parametrize(
    ("name", "number"), [("x86_64", 62), ("AMD64", 62), ("aarch64", 183), ("arm64", 183)]
)
def test_a_name_and_a_number_lead_to_one_machine(name, number):
    assert machine_named(name) is machine_numbered(number)
    assert machine_named(name) in machines()


def test_an_unknown_machine_is_none():
    assert (machine_named("riscv64"), machine_numbered(243)) == (None, None)


def test_an_unknown_machine_cannot_be_edited():
    with pytest.raises(UnsupportedError, match="machine 243, and only x86-64 and AArch64 files"):
        edit_rules(243)


def test_reading_pointers_loads_one_machine_and_nothing_for_editing(tmp_path):
    code = "import offbin, sys; offbin.open(sys.argv[1]).images[0].kernels; print(*sys.modules)"
    command = [sys.executable, "-c", code, FIXTURES / "sycl" / "vadd.pie"]
    loaded = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    own = [name for name in loaded if ".elf.machines." in name or ".elf.rewrite" in name]
    assert own == ["offbin.formats.elf.machines.machine", "offbin.formats.elf.machines.x86_64"]
