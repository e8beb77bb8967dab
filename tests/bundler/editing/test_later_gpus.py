"""PTX for the GPUs that come after the named ones."""

import pytest

import offbin
from support import FIXTURES


@pytest.mark.parametrize(
    ("device", "keeps_ptx"),
    [
        ("sm_90", False),
        ("sm_90+PTX", True),
        ("sm_120", True),
        ("sm_75", False),
        ("sm_75+PTX", True),
    ],
)
def test_the_note_comes_exactly_if_the_ptx_goes(tmp_path, device, keeps_ptx):
    """The PTX is for sm_90, so sm_75 keeps it for the later GPUs alone."""
    outcome = offbin.prune(FIXTURES / "cuda/plain.fatbin", device, output := tmp_path / "out")
    assert any(image.code == "ptx" for image in offbin.open(output).images) == keeps_ptx
    assert any("later GPUs are no longer served" in note for note in outcome.notes) != keeps_ptx
