"""One result for each device: names, metadata and refusals."""

import os
import shutil
import zipfile

import pytest

import offbin
from offbin.bundler.editing import deflating, wheels
from offbin.bundler.editing.each import label_of
from support import FIXTURES
from support.releases import members_of, release, true_rows

LIBRARY = FIXTURES / "cuda/two_tus.so"
CODE = {"p/lib.so": LIBRARY.read_bytes()}


def metadata(path):
    return next(data for name, data in members_of(path).items() if name.endswith("/METADATA"))


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("sm_90", "sm90"),
        ("H100", "sm90"),
        ("sm_90a", "sm90a"),
        ("9.0+PTX", "sm90.ptx"),
        ("gfx90a:xnack+", "gfx90a.xnackon"),
        ("gfx90a:xnack-:sramecc+", "gfx90a.srameccon.xnackoff"),
        ("acm_g10", "acmg10"),
    ],
)
def test_labels(name, label):
    assert label_of(offbin.Device.named(name)) == label


@pytest.mark.parametrize(("name", "label"), [("a/My Card.toml", "mycard"), ("007", "device007")])
def test_a_device_of_no_known_architecture_goes_by_its_name(name, label):
    assert label_of(offbin.Device(name)) == label


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1.0", "1.0+sm90"),
        ("2.11.0+cu130", "2.11.0+cu130.sm90"),
        ("1!2.0.post1", "1!2.0.post1+sm90"),
        ("01.0RC1+Cu_13", "1.0rc1+cu.13.sm90"),
    ],
)
def test_the_version_changes_everywhere(old, new, tmp_path):
    extra = {f"p-{old}.data/scripts/\u00e9,x": b"#!python", "p/q-1.0.dist-info/METADATA": b"other"}
    wheel = release(tmp_path, "p", old, CODE | extra, tags="7b-py3-none-any")
    (variant,) = offbin.prune_each(wheel, "sm_90", tmp_path / "out")
    assert (variant.name, variant.version) == (f"p-{new}-7b-py3-none-any.whl", new)
    members = members_of(variant.outcome.output)
    info = [f"p-{new}.dist-info/{name}" for name in ("METADATA", "WHEEL", "RECORD")]
    data = f"p-{new}.data/scripts/\u00e9,x"
    assert list(members) == ["p/lib.so", data, "p/q-1.0.dist-info/METADATA", *info]
    assert members[info[0]] == members_of(wheel)[f"p-{old}.dist-info/METADATA"].replace(
        f"Version: {old}\n".encode(), f"Version: {new}\n".encode(), 1
    )
    assert members.pop(info[2]) == true_rows(members, info[2])
    assert variant.outcome.new_size == os.path.getsize(variant.outcome.output)
    assert any("no longer matches" in note for note in variant.outcome.notes) == ("+" in old)


def test_each_wheel_has_what_a_run_of_its_own_gives(tmp_path):
    wheel = release(tmp_path, "p", "1", CODE)
    dry = offbin.prune_each(wheel, "sm_80,H100,H200", tmp_path / "out", dry_run=True)
    assert not (tmp_path / "out").exists()
    variants = offbin.prune_each(wheel, "sm_80,H100,H200", tmp_path / "out")
    assert [one.devices for one in variants] == [("sm_80",), ("H100", "H200")]
    assert [one.outcome.files for one in dry] == [one.outcome.files for one in variants]
    for one in variants:
        offbin.prune(LIBRARY, one.devices, tmp_path / "alone.so")
        assert members_of(one.outcome.output)["p/lib.so"] == (tmp_path / "alone.so").read_bytes()


def test_a_wheel_that_loses_nothing_is_labelled_too(tmp_path):
    offbin.prune(wheel := release(tmp_path, "p", "1", CODE), "sm_90", in_place=True)
    (variant,) = offbin.prune_each(wheel, "sm_90", tmp_path)
    assert b"Version: 1+sm90\n" in metadata(variant.outcome.output)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("My.Lib==1.0+cu130", "My.Lib==1.0+cu130.sm90"),
        ("my-lib[x] (==1) ; extra == 'gpu'", "my-lib[x]==1.0+cu130.sm90; extra == 'gpu'"),
        ("my_lib>=1,\n ===1.0+cu130", "my_lib==1.0+cu130.sm90"),
        ("my-lib==2", None),
        ("my-lib==1.*", None),
        ("my-lib-extras==1.0", None),
    ],
)
def test_exact_pins_of_siblings_follow_them(old, new, tmp_path):
    given = [
        release(tmp_path, "my_lib", "1.0+cu130", CODE),
        release(tmp_path, "front", "3", {"front.py": b""}, requires=[old]),
    ]
    front = offbin.prune_each(given, "sm_90", tmp_path / "out")[1].outcome
    assert f"Requires-Dist: {new or old}\n".encode() in metadata(front.output)
    assert any("of any device" in note for note in front.notes) == old.endswith("*")


def test_other_inputs_keep_their_names_in_a_folder_for_each_device(tmp_path):
    (tmp_path / "lib").mkdir()
    shutil.copy(LIBRARY, tmp_path / "lib")
    offbin.prune_each([LIBRARY, f"{tmp_path}/lib/"], "sm_80,sm_90", tmp_path / "out")
    for device in ("sm_80", "sm_90"):
        offbin.prune(LIBRARY, device, tmp_path / "alone.so")
        for name in ("two_tus.so", "lib/two_tus.so"):
            found = tmp_path / "out" / device.replace("_", "") / name
            assert found.read_bytes() == (tmp_path / "alone.so").read_bytes()


@pytest.mark.parametrize("device", ["gfx942", "sm_50"])
@pytest.mark.parametrize("is_bare", [False, True])
def test_a_device_without_code_is_refused_and_nothing_is_written(device, is_bare, tmp_path):
    cubin = next(one for one in offbin.open(LIBRARY).images if one.target == "sm_90")
    wheel = release(tmp_path, "p", "1", {"k.cubin": cubin.payload.read()} if is_bare else CODE)
    with pytest.raises(offbin.UsageError, match=f"has no code for {device}, only for .*sm_90"):
        offbin.prune_each(wheel, ["sm_90", device], tmp_path / "new/out")
    assert list(tmp_path.iterdir()) == [wheel]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("p.whl", "is not named NAME-VERSION"),
        ("p-2-py3-none-any.whl", "name different releases"),
        ("q-1-py3-none-any.whl", "name different releases"),
    ],
)
def test_a_misnamed_wheel_is_refused(name, cause, tmp_path):
    wheel = release(tmp_path, "p", "1", CODE).rename(tmp_path / name)
    with pytest.raises(offbin.OffbinError, match=cause):
        offbin.prune_each(wheel, "sm_90", dry_run=True)


def test_metadata_of_another_version_is_refused(tmp_path):
    wheel = release(tmp_path, "p", "1", CODE | {"p-1.dist-info/METADATA": b"Version: 2\r\n"})
    with pytest.raises(offbin.FormatError, match="METADATA has 2"):
        offbin.prune_each(wheel, "sm_90", dry_run=True)


def test_shared_bytes_are_packed_once_and_give_the_same_wheels(tmp_path, monkeypatch):
    packed, deflate = [], deflating._deflate
    monkeypatch.setattr(wheels, "_BLOCK", 512)
    monkeypatch.setattr(deflating, "_deflate", lambda *a: packed.append(a) or deflate(*a))
    wheel = release(tmp_path, "p", "1", CODE)
    alone = [offbin.prune_each(wheel, one, tmp_path / "a")[0].name for one in ("sm_80", "sm_90")]
    apart = len(packed)
    offbin.prune_each(wheel, "sm_80,sm_90", tmp_path / "b")
    assert len(packed) - apart < 0.8 * apart
    for name in alone:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
        assert zipfile.ZipFile(tmp_path / "b" / name).testzip() is None


def test_a_pin_that_fits_two_builds_stays(tmp_path):
    given = [release(tmp_path, "lib", version, CODE) for version in ("1+cu128", "1+cu130")]
    given.append(release(tmp_path, "front", "3", {"front.py": b""}, requires=["lib==1"]))
    front = offbin.prune_each(given, "sm_90", tmp_path / "out")[2].outcome
    assert b"Requires-Dist: lib==1\n" in metadata(front.output)
    assert any("of any device" in note for note in front.notes)


def test_only_the_largest_streams_are_remembered(monkeypatch):
    monkeypatch.setattr(deflating, "_MAX_STREAMS", 1)
    deflater, large, small = deflating.Deflater(), bytes(range(256)), b"x"
    streams = [deflater.stream([part]).read() for part in (large, small)]
    packed, deflate = [], deflating._deflate
    monkeypatch.setattr(deflating, "_deflate", lambda *a: packed.append(a[0]) or deflate(*a))
    assert [deflater.stream([part]).read() for part in (large, small)] == streams
    assert list(filter(None, packed)) == [small]
