"""`prune` on files that hold one GPU's build each, and on kpack archives."""

import json
import zipfile

import msgpack
import pytest

import offbin
from offbin.cli.render.outcome import print_outcome
from support import FIXTURES
from support.kpack import STUB, UNSPLIT, archive, code
from support.samples import digests, wheel

FIRST, SECOND = "lib/libtwo.so#0", "lib/libtwo.so#1"
MACHINES = {"gfx900": 0x2C, "gfx906": 0x2F, "gfx908": 0x30, "gfx1030": 0x36, "gfx1100": 0x41}
MACHINES |= {"gfx1031": 0x37, "gfx11-generic": 0x54, "gfx90a": 0x3F}
XNACK = {"": 0x100, "-": 0x200, "+": 0x300}


def hsaco(processor, xnack="", unit=FIRST):
    """One of our code objects, with the header of another processor's."""
    data = bytearray(code("gfx906")[unit]["gfx906"])
    flags = MACHINES[processor] | (XNACK[xnack] if processor.startswith("gfx9") else 0)
    data[48:52] = flags.to_bytes(4, "little")
    return bytes(data)


def folder(path, files):
    for name, data in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)
    return path


def names(path):
    if path.is_file():
        return {name for name in zipfile.ZipFile(path).namelist() if ".dist-info/" not in name}
    return {str(one.relative_to(path)) for one in path.rglob("*") if one.is_file()}


def failing(path, device):
    findings = offbin.check(offbin.open(path), device).findings
    return {kernel for finding in findings for kernel in finding.kernels or [finding.kind]}


@pytest.fixture(params=["folder", "wheel"])
def pruned(request, tmp_path):
    """Prune some files with the option, require the same verdicts, and return the result."""

    def run(files, devices, **options):
        if request.param == "folder":
            given, out = folder(tmp_path / "in", files), tmp_path / "out"
        else:
            given, out = wheel(tmp_path / "in.whl", files), tmp_path / "out.whl"
        offbin.prune(given, devices, out, **{"remove_files": True, **options})
        for device in devices.split(","):
            assert failing(out, device) == failing(given, device)
        return out

    return run


KERNELS = {f"k-{gpu}.hsaco": hsaco(gpu) for gpu in MACHINES if gpu not in ("gfx90a", "gfx1031")}
KERNELS |= {f"k-gfx90a-xnack{sign}.hsaco": hsaco("gfx90a", sign) for sign in "+-"}


@pytest.mark.parametrize(
    ("devices", "expected"),
    [
        ("gfx906", "gfx906"),
        ("gfx906,gfx1030", "gfx906 gfx1030"),
        ("gfx90a", "gfx90a-xnack+ gfx90a-xnack-"),
        ("gfx90a:xnack-", "gfx90a-xnack-"),
        ("gfx1100", "gfx1100 gfx11-generic"),
        ("gfx1102", "gfx11-generic"),
        ("gfx1031", "gfx1030"),  # Debian's rocBLAS takes it
    ],
)
def test_each_file_that_a_device_can_load_stays(pruned, devices, expected):
    assert names(pruned(KERNELS, devices)) == {f"k-{one}.hsaco" for one in expected.split()}


def test_an_older_cubin_and_ptx_stay(pruned):
    images = offbin.open(FIXTURES / "cuda/two_tus.so").images
    files = {f"k_{one.target}.{one.code}": one.payload.read() for one in images}
    assert names(pruned(files, "sm_86")) >= {"k_sm_80.elf", "k_sm_80.ptx"}


def test_cubins_of_other_generations_go(pruned):
    images = offbin.open(FIXTURES / "cuda/plain.fatbin").images
    files = {f"k_{one.target}.{one.code}": one.payload.read() for one in images}
    assert names(pruned(files, "sm_90")) == {"k_sm_90.elf", "k_sm_90.ptx"}


def test_a_family_without_the_device_keeps_one_file_for_check_to_fail(pruned):
    others = {f"gemm_{gpu}.co": hsaco(gpu, unit=SECOND) for gpu in ("gfx900", "gfx908")}
    out = pruned(KERNELS | others, "gfx906")
    assert names(out) == {"k-gfx906.hsaco", "gemm_gfx900.co"}
    assert failing(out, "gfx906")


def test_each_kernel_that_lacks_code_is_still_shown(pruned):
    files = {"k-gfx900.co": hsaco("gfx900"), "k-gfx908.co": hsaco("gfx908", unit=SECOND)}
    files["k-gfx1030.co"] = hsaco("gfx1030", unit=SECOND)
    assert names(pruned(files, "gfx900,gfx906")) > {"k-gfx900.co"}


def test_a_file_named_for_the_device_stays_whatever_its_code(pruned):
    files = {"gfx906/a.co": hsaco("gfx906"), "gfx906/old/a.co": hsaco("gfx900")}
    assert names(pruned(files | {"gfx900/a.co": hsaco("gfx900")}, "gfx906")) == set(files)


def test_a_file_with_host_code_stays(pruned):
    files = KERNELS | {"libtwo_gfx1100.so": UNSPLIT.read_bytes()}
    assert names(pruned(files, "gfx906")) == {"k-gfx906.hsaco", "libtwo_gfx1100.so"}


def tensile(gpu):
    stem = f"library/TensileLibrary_Type_SS_{gpu}"
    return {
        f"{stem}.co": hsaco(gpu),
        f"{stem}.dat": b"1",
        f"library/TensileLibrary_lazy_{gpu}.dat": b"2",
    }


def test_tensile_indexes_go_with_their_code(pruned):
    own = tensile("gfx906") | {
        "library/TensileLibrary_Type_SS_fallback.dat": b"3",
        "gfx908.dat": b"4",
    }
    assert names(pruned(own | tensile("gfx908"), "gfx906")) == set(own)


def test_tensile_indexes_stay_beside_one_that_names_them_all(pruned):
    files = tensile("gfx906") | tensile("gfx908") | {"library/TensileLibrary.dat": b"3"}
    lost = set(files) - names(pruned(files, "gfx906"))
    assert lost == {"library/TensileLibrary_Type_SS_gfx908.co"}


def test_miopen_and_aotriton_lose_the_files_of_other_gpus(pruned):
    own = ["miopen/db/gfx1100_48.kdb", "miopen/db/gfx908.tn.model", "other/db/gfx90878.db"]
    own += ["aotriton.images/amd-gfx11xx/f/a.aks2", "aotriton.images/amd-gfx110x/f/a.aks2"]
    others = ["miopen/db/gfx90878.kdb", "miopen/db/gfx942130.HIP.fdb.txt"]
    others += ["aotriton.images/amd-gfx115x/f/a.aks2", "aotriton.images/amd-gfx90a/f/a.aks2"]
    files = dict.fromkeys(own + others, b"data") | {"k-gfx1100.hsaco": hsaco("gfx1100")}
    assert names(pruned(files, "gfx1100")) == {*own, "k-gfx1100.hsaco"}


def test_without_the_option_a_note_gives_the_saving(tmp_path):
    given = folder(tmp_path / "in", tensile("gfx906") | tensile("gfx908"))
    outcome = offbin.prune(given, "gfx906", tmp_path / "out")
    (note,) = outcome.notes
    assert "3 files" in note
    assert "--remove-files" in note
    assert outcome.removable_size == sum(map(len, tensile("gfx908").values()))
    assert names(tmp_path / "out") == names(given)


def test_a_link_named_for_the_device_keeps_its_target(tmp_path):
    given = folder(tmp_path / "in", KERNELS)
    (given / "extra-gfx906.hsaco").symlink_to("k-gfx900.hsaco")
    offbin.prune(given, "gfx906", in_place=True, remove_files=True)
    assert names(given) == {"k-gfx906.hsaco", "k-gfx900.hsaco", "extra-gfx906.hsaco"}


def test_losing_every_file_is_refused(tmp_path):
    with pytest.raises(offbin.UsageError, match="would lose all its device code"):
        offbin.prune(folder(tmp_path, KERNELS), "sm_90", dry_run=True, remove_files=True)


def test_a_lack_is_named_though_another_device_keeps_the_kernel():
    outcome = offbin.prune(FIXTURES / "cuda/two_tus.so", "sm_75,sm_90", dry_run=True)
    assert sum("sm_75 has no code for scale" in note for note in outcome.notes) == 1
    assert [one.device for one in outcome.uncovered] == ["sm_75"]


ARCHIVES = {f".kpack/two_{gpu}.kpack": archive(code(gpu)) for gpu in ("gfx906", "gfx1100")}
LIBRARY = {"lib/libtwo.so": STUB.read_bytes()}
BOTH = {key: code("gfx906")[key] | code("gfx1100")[key] for key in (FIRST, SECOND)}


def own_digests(path, target):
    return list(digests([image for image in offbin.open(path).images if image.target == target]))


@pytest.mark.parametrize("library", [LIBRARY, {}])
def test_the_archives_of_other_gpus_go(pruned, library):
    out = pruned(ARCHIVES | library, "gfx906")
    assert names(out) == {".kpack/two_gfx906.kpack", *library}
    assert list(digests(offbin.open(out).images)) == own_digests(UNSPLIT, "gfx906")


def test_archives_stay_whole_without_the_option(pruned):
    assert len(offbin.open(pruned(ARCHIVES | LIBRARY, "gfx906", remove_files=False)).images) == 4


def test_an_archive_stays_that_alone_has_a_unit(pruned):
    half = {".kpack/two_gfx906.kpack": archive({FIRST: code("gfx906")[FIRST]})}
    out = pruned(ARCHIVES | LIBRARY | half, "gfx906")
    assert names(out) == {*ARCHIVES, *LIBRARY}
    assert failing(out, "gfx906")


@pytest.mark.parametrize("compress", [False, True])
def test_a_shared_archive_loses_the_entries_of_other_gpus(pruned, compress):
    path = b"../.kpack/two_@GFXARCH@.kpack"
    stub = STUB.read_bytes().replace(path, path.replace(b"@GFXARCH@", b"every-gpu"))
    out = pruned(
        {"lib/libtwo.so": stub, ".kpack/two_every-gpu.kpack": archive(BOTH, compress)}, "gfx906"
    )
    assert list(digests(offbin.open(out).images)) == own_digests(UNSPLIT, "gfx906")


@pytest.mark.parametrize("compress", [False, True])
def test_a_pruned_archive_is_what_the_writer_gives_for_fewer_entries(tmp_path, compress):
    given = folder(tmp_path, {"a.kpack": archive(BOTH, compress, gfx_arch_family="gfx906")})
    offbin.prune(given / "a.kpack", "gfx906", in_place=True)
    found, expected = (given / "a.kpack").read_bytes(), archive(code("gfx906"), compress)
    end = int.from_bytes(expected[8:16], "little")
    assert found[:end] == expected[:end]
    assert msgpack.unpackb(found[end:]) == msgpack.unpackb(expected[end:])


def test_an_archive_keeps_the_code_that_it_is_named_for(pruned):
    files = {"two_gfx906.kpack": archive(BOTH), "two_gfx1100.kpack": archive(code("gfx1100"))}
    assert len(offbin.open(pruned(files, "gfx1100")).images) == 6


def test_archives_of_one_unit_each_stay_different_sources(pruned):
    files = {
        f"two_{gpu}.kpack": archive({key: {gpu: hsaco(gpu, unit=key)} for key in keys})
        for gpu, keys in (("gfx900", [FIRST, SECOND]), ("gfx906", [FIRST]), ("gfx908", [SECOND]))
    }
    assert failing(pruned(files, "gfx906,gfx908"), "gfx906")


def test_an_archive_is_compressed_and_back(tmp_path):
    path = folder(tmp_path, {"a.kpack": archive(BOTH)}) / "a.kpack"
    before = list(digests(offbin.open(path).images))
    for job, compression in ((offbin.compress, "zstd"), (offbin.decompress, None)):
        job(path, in_place=True)
        assert {image.payload.compression for image in offbin.open(path).images} == {compression}
        assert list(digests(offbin.open(path).images)) == before


def test_a_library_alone_leaves_its_archives(tmp_path):
    root = folder(tmp_path, ARCHIVES | LIBRARY)
    outcome = offbin.prune(root / "lib", "gfx906", in_place=True, remove_files=True)
    assert "in kpack archives outside the input" in outcome.notes[0]
    assert len(offbin.open(root).images) == 4


def sharing_one_archive(tmp_path):
    path = b"../.kpack/two_@GFXARCH@.kpack"
    stub = STUB.read_bytes().replace(path, path.replace(b"@GFXARCH@", b"every-gpu"))
    files = {"lib/a.so": stub, "lib/b.so": stub, ".kpack/two_every-gpu.kpack": archive(BOTH)}
    return folder(tmp_path, files)


@pytest.mark.parametrize(("part", "index"), [("", 1), ("", 6), (".kpack/two_every-gpu.kpack", 1)])
def test_edit_removes_an_entry_through_any_library_that_has_it(tmp_path, part, index):
    path = sharing_one_archive(tmp_path) / part
    before = list(digests(offbin.open(path).images))
    offbin.edit(path, index=index, remove=True, in_place=True)
    assert list(digests(offbin.open(path).images)) == [x for x in before if x != before[index]]


def test_edit_leaves_no_source_of_a_library_without_code(tmp_path):
    root = sharing_one_archive(tmp_path)
    with pytest.raises(offbin.UsageError, match="no kpack archive would have any code"):
        offbin.edit(root, index=[0, 1], remove=True, in_place=True)
    assert len(offbin.open(root).images) == 8


def test_json_gives_the_saving(tmp_path, capsys):
    outcome = offbin.prune(folder(tmp_path, KERNELS), "gfx906", dry_run=True)
    print_outcome(outcome, json=True)
    others = sum(len(data) for name, data in KERNELS.items() if "gfx906" not in name)
    assert json.loads(capsys.readouterr().out)["removable_size"] == others


@pytest.mark.parametrize(("device", "stays"), [("sm_86", False), ("sm_86+PTX", True)])
def test_a_later_gpus_ptx_file_stays_if_ptx_is_wanted(pruned, device, stays):
    ptx = (FIXTURES / "cuda/axpy_sm80.ptx").read_bytes().replace(b"sm_80", b"sm_90")
    files = {"k_sm80.cubin": (FIXTURES / "cuda/axpy_sm80.cubin").read_bytes(), "k_sm90.ptx": ptx}
    assert ("k_sm90.ptx" in names(pruned(files, device))) == stays
