"""Edits that would break a program are refused."""

import pytest

import offbin
from support import FIXTURES
from support.samples import image, wrapped

VIRTUAL = "SYCL/virtual functions"


@pytest.fixture
def virtual(tmp_path):
    provider = image("f", sets={VIRTUAL: {"virtual-functions-set": b"b"}})
    user = image("k", sets={VIRTUAL: {"uses-virtual-functions-set": b"a,b"}})
    other = image("g", sets={VIRTUAL: {"virtual-functions-set": b"a"}})
    return wrapped(tmp_path, [provider, user, other, image("plain")])


@pytest.mark.parametrize("change", [{"remove": True}, {"unset": "virtual functions"}])
def test_virtual_functions_stay_while_an_image_uses_their_set(virtual, change):
    with pytest.raises(offbin.UsageError, match="image 0 holds virtual functions that image 1"):
        offbin.edit(virtual.name, index=0, dry_run=True, **change)


def test_virtual_functions_go_with_their_user(virtual):
    outcome = offbin.edit(virtual.name, index=[0, 1], remove=True, dry_run=True)
    assert outcome.notes == ("other files can no longer import f",)


def test_virtual_functions_are_linked_and_are_no_kernels(virtual):
    assert [kernel.name for kernel in offbin.kernels(virtual.images)] == ["k", "plain"]
    assert [one.index for one in offbin.resolve(virtual, "pvc", "k").images] == [1, 2, 0]
    assert offbin.resolve(offbin.FatBinary.of(virtual.images[1:]), "pvc", "k").ok is None


def test_the_image_whose_constants_can_be_set_stays_with_its_frozen_twin(tmp_path):
    (native,) = offbin.select(
        offbin.open(FIXTURES / "sycl/features.perkernel").images, kernel="Spec"
    )
    frozen = image(
        *native.kernels, sets={"SYCL/misc properties": {"specConstsReplacedWithDefault": 1}}
    )
    name = wrapped(tmp_path, [native, frozen]).name
    with pytest.raises(offbin.UsageError, match="image 1 has the defaults compiled in"):
        offbin.edit(name, index=0, remove=True, dry_run=True)
    assert offbin.edit(name, index=1, remove=True, dry_run=True).files[0].removed == 1


@pytest.mark.parametrize("name", ["index", "kernel", "target"])
def test_an_empty_filter_removes_nothing(name):
    filters = {"target": "sm_80", name: []}
    with pytest.raises(offbin.UsageError, match=r"empty list|passes the filters"):
        offbin.edit(FIXTURES / "cuda/two_tus.so", remove=True, dry_run=True, **filters)


def test_an_image_has_one_number_in_every_command(tmp_path):
    """An Intel GPU archive is one image, though it starts like an archive of files."""
    (folder := tmp_path / "in").mkdir()
    (gpus,) = offbin.open(FIXTURES / "sycl/libshift.aotgpu2.so").images
    (folder / "a.ar").write_bytes(gpus.payload.read())
    (folder / "b.so").write_bytes((FIXTURES / "cuda/two_tus.so").read_bytes())
    before = [(one.target, one.code) for one in offbin.open(folder).images]
    offbin.edit(folder, tmp_path / "out", index=2, remove=True)
    after = [(one.target, one.code) for one in offbin.open(tmp_path / "out").images]
    assert after == before[:2] + before[3:]
