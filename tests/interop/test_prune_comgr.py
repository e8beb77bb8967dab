"""AMD's comgr takes the same code from each bundle after `prune` as before."""

import pytest

import offbin
from support import FIXTURES
from support.comgr import Comgr
from support.toolchains import MissingToolchainError

LIBRARY = FIXTURES / "llvm/hip22_three_tus.so"
VEGA, NAVI = "gfx906:sramecc+:xnack-", "gfx1100"


@pytest.fixture(scope="module")
def comgr():
    try:
        return Comgr()
    except MissingToolchainError as missing:
        pytest.skip(str(missing))


@pytest.mark.parametrize("form", ["plain", "pinned", "compressed"])
@pytest.mark.parametrize(("kept", "other"), [(VEGA, NAVI), (NAVI, VEGA)])
def test_comgr_finds_the_same_entry_in_every_pruned_bundle(comgr, tmp_path, form, kept, other):
    given, pruned = LIBRARY, tmp_path / "pruned.so"
    if form == "compressed":
        offbin.compress(LIBRARY, given := tmp_path / "packed.so", runtimes={"rocm": "6.3"})
    offbin.prune(given, kept, pruned, pin=form == "pinned")
    before = comgr.choices(LIBRARY, kept)
    assert len(set(filter(None, before))) == 3
    assert comgr.choices(pruned, kept) == before
    assert not any(comgr.choices(pruned, other))
