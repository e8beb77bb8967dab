"""What an opened folder holds in memory for each of its files."""

import gc
import shutil
from pathlib import Path

import pytest

import offbin
from offbin.bundler.system import spool
from offbin.formats.elf.file import ElfFile

OBJECT = Path(__file__).parents[3] / "fixtures/cuda/axpy.o"


@pytest.fixture
def folder(tmp_path):
    for number in range(5):
        shutil.copyfile(OBJECT, tmp_path / f"{number}.o")
    return tmp_path


def parsed_files():
    gc.collect()
    return sum(isinstance(one, ElfFile) for one in gc.get_objects())


def test_section_tables_are_dropped_and_read_again_on_demand(folder):
    before = parsed_files()
    members = offbin.open(folder).root.members
    assert parsed_files() == before
    alone = offbin.open(OBJECT).root.host
    assert [(one.name, one.data.read(), one.loaded) for one in members[0].host.sections] == [
        (one.name, one.data.read(), one.loaded) for one in alone.sections
    ]


def test_small_files_past_the_allowance_share_a_file_and_prune_alike(folder, monkeypatch):
    monkeypatch.setattr(spool, "_SHELF_IN_MEMORY", 2 * OBJECT.stat().st_size)
    members = offbin.open(folder).root.members
    assert len({id(member.data.buffer) for member in members}) == 3
    outcome = offbin.prune(folder, "sm_90", in_place=True)
    assert [one.changed for one in outcome.files] == [True] * 5
    assert len({path.read_bytes() for path in folder.iterdir()}) == 1
