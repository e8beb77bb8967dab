import pytest

from offbin.bundler import hosts
from offbin.bundler.editing import packing
from offbin.formats.elf.edits import Edit, Place, Reference
from offbin.formats.errors import UnsupportedError
from offbin.formats.region import Region
from offbin.formats.registration import CUDA
from support import FIXTURES

HOST = hosts.open_host(Region((FIXTURES / "cuda/two_tus.so").read_bytes()))
INDEX = [section.name for section in HOST.sections].index(".nv_fatbin")
DATA = HOST.sections[INDEX].data
STARTS = (0, 64, 128)
USERS = [Reference("pointer", 0x1000 + start, start) for start in STARTS]


@pytest.fixture
def plan(monkeypatch):
    def run(users, sizes=(12, 12, 12), pin=False):
        """Each of three containers of 64 bytes keeps so many of its first."""
        monkeypatch.setattr(packing, "references", lambda *_: users)
        items = [
            packing.Item(DATA.slice(start, 64, ""), [DATA.slice(start, size, "")])
            for start, size in zip(STARTS, sizes, strict=True)
        ]
        packing.in_host(HOST, items, CUDA, pin, edit := Edit())
        return [move.new_offset for move in edit.sections[INDEX].moves], edit

    return run


def test_users_follow_their_containers(plan):
    offsets, edit = plan(USERS)
    assert offsets == [0, 16, 32]
    assert list(edit.pointers.values()) == [Place(INDEX, offset) for offset in offsets]
    assert (edit.notes, edit.sections[INDEX].pinned) == ([], False)


@pytest.mark.parametrize(
    ("users", "reason"),
    [
        ([*USERS, Reference("code", 0x500, 64)], "named from code"),
        ([*USERS, Reference("symbol", 0x500, 64)], "exported symbol"),
        ([*USERS, Reference("pointer", 0x500, 72)], "past the start"),
        (USERS[::2], "without a known user"),
    ],
)
def test_others_pack_around_a_pinned_one(plan, users, reason):
    offsets, edit = plan(users)
    assert (offsets, edit.sections[INDEX].pinned) == ([0, 64, 80], True)
    assert sorted(edit.pointers) == [0x1000, 0x1080]
    assert reason in edit.notes[0]


def test_pin_pins_all(plan):
    offsets, edit = plan(USERS, pin=True)
    assert (tuple(offsets), edit.pointers) == (STARTS, {})


def test_growth_into_a_pinned_one_is_refused(plan):
    with pytest.raises(UnsupportedError, match=r"0x40 cannot move .* need 6 more bytes"):
        plan(USERS[::2], sizes=(70, 12, 12))


def test_bytes_behind_an_inner_pointer_cannot_change(plan):
    with pytest.raises(UnsupportedError, match="leads to its byte 0x20"):
        plan([*USERS, Reference("pointer", 0x500, 96)])
