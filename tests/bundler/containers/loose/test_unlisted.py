"""A kernel that no list names is found, however far into its file it is named."""

import struct

import pytest

import offbin
from offbin.formats.base.region import Region
from offbin.formats.code import spirv
from support.samples import POSTLINK


def module(names):
    """SPIR-V with an entry point for each name of 15 letters, and then an `OpNop`."""
    entries = [struct.pack("<HHII16s", 15, 7, 6, 1, name.encode()) for name in names]
    return b"\x03\x02\x23\x07" + bytes(16) + b"".join(entries) + struct.pack("<HH", 0, 1)


@pytest.mark.parametrize("count", [2, 100, 3000])
def test_the_last_of_many_kernels_is_missed(tmp_path, count):
    names = [f"kernel_{number:08}" for number in range(count)]
    (tmp_path / "k.spv").write_bytes(module(names))
    (tmp_path / "k.sym").write_text("\n".join(names[:-1]))
    with pytest.warns(offbin.OffbinWarning, match=f"lacks the kernel {names[-1]}") as caught:
        offbin.wrap(tmp_path / "k.spv", tmp_path / "k.o", sycl_abi=8)
    assert caught[0].filename == __file__


def test_a_start_gives_all_kernels_or_none():
    code = (POSTLINK / "f_4.spv").read_bytes()
    answers = [spirv.kernels_by_start(code[:size]) for size in range(1000)]
    assert answers[-1] == spirv.kernels(Region(code))
    assert len(answers[-1]) == 3
    assert all(answer in (None, answers[-1]) for answer in answers)
