"""`check` on the images that the host's own code loads."""

import offbin
from support import FIXTURES

FAT = offbin.open(FIXTURES / "embedded/data.so")


def test_a_kernel_for_another_processor_is_a_note():
    result = offbin.check(FAT, "sm_90")
    assert result.ok
    (note,) = result.notes
    assert note.endswith("not judged, as the host's own code picks images: 2 kernels on sm_90")


def test_a_file_in_which_nothing_fits_fails_once():
    (finding,) = offbin.check(FAT, "gfx1200").findings
    assert "the file has" in finding.cause
    assert finding.kernels
    assert offbin.check(FAT, "gfx1200", allow="*").ok


def test_only_native_code_counts_if_that_is_asked_for():
    assert offbin.check(FAT, "intel_gpu_pvc").ok
    assert [f.kind for f in offbin.check(FAT, "intel_gpu_pvc", native_code=True).findings] == [
        "jit"
    ]


def test_only_registered_code_is_surplus():
    assert offbin.check(FAT, ["sm_75", "sm_90"], no_surplus=True).ok
    (finding,) = offbin.check(FAT, "sm_90", no_surplus=True).findings
    assert "sm_75" in finding.cause
