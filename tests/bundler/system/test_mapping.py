"""An opened file that is overwritten, replaced or closed; more files than descriptors; pickles."""

import os
import pickle
import resource
import shutil
import subprocess
import sys

import pytest

import offbin
from offbin.bundler.system import files, mapping
from support import FIXTURES
from support.samples import SYCL, contents, digests, image

NAMES = ["sycl/features.perkernel", "sycl/features.zstd", "cuda/two_tus.so", "cuda/lz4.fatbin"]
NAMES += ["sycl/libscale.a", "llvm/hip22_ccob3.hipfb"]
READINGS = {
    "read": lambda fat, out: fat.images[-1].payload.read(),
    "head": lambda fat, out: fat.images[-1].payload.head(8),
    "region": lambda fat, out: fat.images[-1].payload.region(),
    "kernels": lambda fat, out: fat.images[-1].kernels,
    "extract": lambda fat, out: offbin.extract(fat.images, out),
    "size": lambda fat, out: offbin.size(fat),
    "verify": lambda fat, out: offbin.verify(fat),
    "diff": lambda fat, out: offbin.diff(fat, fat),
    "report": lambda fat, out: offbin.report(fat, out),
    "resolve": lambda fat, out: offbin.resolve_all(fat, "x86_64"),
    "check": lambda fat, out: offbin.check(fat, "sm_90"),
    "pickle": lambda fat, out: pickle.dumps(fat.images[-1]),
}


@pytest.fixture(params=["with a descriptor", "by name"])
def mapped(request, monkeypatch):
    """Even the small fixtures are mapped."""
    monkeypatch.setattr(files, "_SMALL", 64)
    monkeypatch.setattr(mapping, "_MAX_HOLDERS", 1 << 20 if request.param != "by name" else 0)
    return request.param


@pytest.fixture
def copy(tmp_path):
    return shutil.copyfile(SYCL / "features.perkernel", tmp_path / "lib")


@pytest.mark.parametrize("name", NAMES)
def test_truncated_file_is_an_error(tmp_path, mapped, name):
    path = shutil.copyfile(FIXTURES / name, tmp_path / "lib")
    opened = [offbin.open(path) for _ in READINGS]
    os.truncate(path, 0)
    for fat, reading in zip(opened, READINGS.values(), strict=True):
        with pytest.raises(offbin.OffbinError, match="has changed"):
            reading(fat, tmp_path / "out")
    assert os.listdir(tmp_path) == ["lib"]


def test_overwritten_file_is_an_error_even_with_its_times_restored(copy, mapped):
    before, (first, second, *_) = copy.stat(), offbin.open(copy).images
    names = list(second.properties)
    with open(copy, "r+b") as file:
        file.write(bytes(before.st_size))
    os.utime(copy, ns=(before.st_atime_ns, before.st_mtime_ns))
    for read in (first.payload.read, first.properties.keys().__len__, first.symbols.__len__):
        with pytest.raises(offbin.FormatError, match="lib: has changed"):
            read()
    with pytest.raises(offbin.FormatError, match="lib: has changed"):
        second.properties[names[0]]


@pytest.mark.parametrize(("form", "compress"), [("sycl", False), ("sycl", True), ("bundle", True)])
def test_file_that_shrinks_between_two_chunks(tmp_path, mapped, form, compress):
    large = image(code=os.urandom(3 << 20))
    offbin.wrap([large], tmp_path / "lib", format=form, compress=compress)
    chunks = offbin.open(tmp_path / "lib").images[0].payload.chunks()
    next(chunks)
    os.truncate(tmp_path / "lib", 0)
    with pytest.raises(offbin.FormatError, match="has changed"):
        list(chunks)


@pytest.mark.parametrize("change", ["replace", "delete", "rename", "chmod"])
def test_file_that_keeps_its_bytes_can_still_be_read(copy, monkeypatch, change):
    monkeypatch.setattr(mapping, "_MAX_HOLDERS", 1 << 20)
    monkeypatch.setattr(os, "sysconf", lambda _: -1)
    fat, other = offbin.open(copy), copy.with_name("other")
    other.write_bytes(b"other")
    {
        "replace": lambda: other.replace(copy),
        "delete": copy.unlink,
        "rename": lambda: copy.replace(other),
        "chmod": lambda: copy.chmod(0o400),
    }[change]()
    assert contents(fat) == contents(offbin.open(SYCL / "features.perkernel"))


def test_file_that_is_renamed_and_then_truncated(copy, mapped):
    fat = offbin.open(copy)
    os.truncate(copy.rename(copy.with_name("other")), 0)
    with pytest.raises(offbin.FormatError, match="has changed"):
        fat.images[0].payload.read()


@pytest.mark.parametrize("name", [*NAMES, "sycl/vadd.exe"])
def test_closed_file_is_an_error(tmp_path, name):
    for reading in READINGS.values():
        with offbin.open(FIXTURES / name) as fat:
            pass
        with pytest.raises(offbin.UsageError, match="has been closed"):
            reading(fat, tmp_path / "out")
        fat.close()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_close_releases_the_file(copy, mapped):
    with offbin.open(copy) as fat:
        offbin.verify(fat), offbin.size(fat)
    held = [os.path.realpath(f"/proc/self/fd/{n}") for n in os.listdir("/proc/self/fd")]
    with open("/proc/self/maps") as maps:
        assert str(copy) not in [*held, *maps.read().split()]


def test_more_files_than_descriptors(tmp_path):
    for number in range(60):
        shutil.copyfile(SYCL / "features.perkernel", tmp_path / str(number))
    code = (
        "import offbin; fat = offbin.open('.'); assert offbin.verify(fat).ok;"
        "done = offbin.edit('.', kernel='Fp64', remove=True, in_place=True);"
        "print(len(fat.images), sum(file.removed for file in done.files))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
    )
    assert printed.split() == [b"480", b"60"]


@pytest.mark.parametrize("name", [*NAMES, "sycl/scale.object.syclbin", "sycl/postlink/spv.table"])
def test_pickled_image_is_whole(name):
    def described(one):
        facts = one.target, one.code, one.kernels, one.properties, dict(one.fields), one.origin
        return *facts, one.payload.read(), one.payload.compression, one.payload.stored_size

    images = offbin.open(FIXTURES / name).images
    assert list(map(described, pickle.loads(pickle.dumps(images)))) == list(map(described, images))


def test_pickled_image_leaves_its_file_behind(copy):
    assert len(pickle.dumps(offbin.open(copy).images[0])) < copy.stat().st_size // 10


@pytest.mark.parametrize("name", [*NAMES, "sycl/postlink/spv.table"])
def test_pickled_file_gives_the_same_answers(name):
    fat = offbin.open(FIXTURES / name)
    answers = offbin.size(fat), offbin.verify(fat)
    again = pickle.loads(pickle.dumps(fat))
    assert digests(again.images) == digests(fat.images)
    assert (str(offbin.size(again)), offbin.verify(again)) == (str(answers[0]), answers[1])


def test_results_can_be_pickled():
    fat, other = offbin.open(SYCL / "features.perkernel"), offbin.open(SYCL / "vadd.exe")
    values = [
        offbin.resolve_all(fat, "x86_64"),
        offbin.kernels(fat.images),
        offbin.check(fat, "sm_90"),
        offbin.diff(fat, other),
        offbin.size(fat),
        offbin.prune(SYCL / "vadd.aotcpu", ["x86_64"], dry_run=True),
        offbin.Device.named("sm_90"),
        offbin.parse_condition("fp64"),
        offbin.FormatError("damaged"),
    ]
    again = pickle.loads(pickle.dumps(values))
    assert list(map(type, again)) == list(map(type, values))
    assert [k.name for k in again[1]] == [k.name for k in values[1]]
    assert again[5:8] == values[5:8]
