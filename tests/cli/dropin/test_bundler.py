"""Where `offbin-bundler` departs from the native tools, and bad input. See also tests/interop."""

import random
import subprocess
import sys
from pathlib import Path

import pytest

from support import FIXTURES
from support.bundler import bundler

LLVM = FIXTURES / "llvm"
GPU, HOST = "hip-amdgcn-amd-amdhsa--", "host-x86_64-pc-linux-gnu"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a").write_bytes(b"code")


def test_an_unknown_processor_is_kept_and_zero_alignment_is_none():
    bundler("-type=bc", f"-targets={GPU}gfx9999", "-input=a", "-output=x", "-bundle-align=0")
    assert bundler("-type=bc", "-list", "-input=x") == (0, f"{GPU}gfx9999\n".encode(), "")


@pytest.mark.parametrize(
    ("target", "status"), [(f"{GPU}gfx906", 0), ("hip-amdgcn-amd-amdhsa-gfx1030", 1)]
)
def test_an_old_id_serves_only_its_processor(target, status):
    flags = ["-type=o", "-unbundle", f"-input={LLVM}/hip14_rdc.o", "-output=x"]
    assert bundler(*flags, f"-targets={target}")[0] == status


def test_bundles_in_a_row_are_all_seen():
    names = ("hip22_ccob3.hipfb", "hip18_ccob1.hipfb", "hip22_ccob3.hipfb")
    Path("row").write_bytes(b"".join((LLVM / name).read_bytes() for name in names))
    assert b"gfx90a" in bundler("-type=o", "-list", "-input=row")[1]
    status, _, err = bundler(
        "-type=o", "-unbundle", "-input=row", "-output=x", f"-targets={GPU}gfx906"
    )
    assert (status, "only the first is written" in err) == (0, True)


def test_text_may_hold_another_bundle():
    bundler("-type=s", f"-targets={GPU}gfx906", "-input=a", "-output=inner")
    bundler("-type=s", f"-targets={GPU}gfx908", "-input=inner", "-output=outer")
    _, out, _ = bundler(
        "-type=s", f"-targets={GPU}gfx908", "-input=outer", "-output=-", "-unbundle"
    )
    assert out == Path("inner").read_bytes()


def test_bundling_an_object_again_replaces_its_entries():
    targets = f"-targets={HOST},{GPU}gfx908"
    bundler("-type=o", targets, f"-input={LLVM}/hip22_rdc.o", "-input=a", "-output=x")
    assert bundler("-type=o", "-list", "-input=x")[1].split() == [
        f"{HOST}-".encode(),
        f"{GPU}gfx908".encode(),
    ]


def test_the_program_reads_a_response_file_and_stdin():
    Path("flags").write_text(f"-type=d -targets={GPU}gfx906 -input=- -output=-")
    program = Path(sys.executable).with_name("offbin-bundler")
    result = subprocess.run([program, "@flags"], input=b"rule", capture_output=True, check=True)
    assert b"gfx906\nrule\n# " in result.stdout


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("o", "hip22_rdc.o"),
        ("o", "hip22_rdc_coff.obj"),
        ("a", "hip22_rdc.a"),
        ("bc", "hip22_bundle.bc"),
        ("hipi", "hip22_bundle.hipi"),
        ("o", "hip22_ccob3.hipfb"),
    ],
)
def test_damage_ends_in_one_line_at_most(kind, name):
    generator, data = random.Random(name), (LLVM / name).read_bytes()
    host = "host-x86_64-pc-windows-msvc" if "coff" in name else HOST
    common = [f"-type={kind}", f"-targets={host},{GPU}gfx906", "-input=bad", "-output=x"]
    for _ in range(60):
        changed = bytearray(data)
        for _ in range(3):  # the tables are at both ends
            changed[generator.randrange(-2000, 800)] = generator.choice([0, 1, 0x7F, 0xFF])
        Path("bad").write_bytes(changed[: generator.choice([None, generator.randrange(len(data))])])
        for job in (
            ["-unbundle", "-allow-missing-bundles", "-output=y"],
            ["-input=bad", "-add-target-symbols-to-bundled-object"],
        ):
            status, _, err = bundler(*common, *job)
            assert err.count("\n") == status
