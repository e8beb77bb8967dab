"""`check` and `size` on ROCm's split libraries, and on archives without their library."""

import offbin
from support import FIXTURES
from support.kpack import STUB
from support.samples import wheel

ARCHIVES = sorted(FIXTURES.glob("kpack/*.kpack"))


def test_an_archive_is_judged_only_for_its_own_gpu():
    fats = list(map(offbin.open, ARCHIVES))
    assert offbin.check(fats, ["gfx906", "gfx1100"]).judged == {"gfx906": 4, "gfx1100": 4}
    assert offbin.check(fats, ["gfx906", "gfx1100"]).ok
    assert [one.cause for one in offbin.check(fats, "gfx942").findings] == [
        "2 sources have gfx1100, gfx906: nothing for gfx942"
    ]


def test_a_librarys_size_leaves_out_its_archives(tmp_path):
    members = {"lib/libtwo.so": STUB} | {f".kpack/{path.name}": path for path in ARCHIVES}
    path = wheel(tmp_path / "two.whl", {name: one.read_bytes() for name, one in members.items()})
    fat = offbin.open(path)
    library, *archives = offbin.size(fat).files
    assert (library.total, library.host) == (STUB.stat().st_size,) * 2
    assert sum(one.device for one in archives) == sum(i.payload.stored_size for i in fat.images)
