"""What `prune` keeps inside Intel's multi-device images."""

import pytest
import zstandard

import offbin
from offbin.formats.base.region import Region
from offbin.formats.code import intel_gpu
from offbin.formats.hosts import archive as ar
from support import FIXTURES
from support.samples import archive, image, wrapped

LIBRARY = FIXTURES / "sycl/libshift.aotgpu2.so"
CODE = offbin.open(LIBRARY).images[0].payload.region()
ZEBIN, IR = intel_gpu.binaries(CODE)[0].read(), intel_gpu.ir(CODE).read()
GPUS = "12.0.0 12.1.0 12.10.0 12.55.8 12.56.5 12.60.3 12.60.7 12.61.7 20.1.4 20.4.4 30.0.4"


def packed(names, ir=True):
    members = {f"64.{name}/": ZEBIN + b"\0" * n for n, name in enumerate(names.split())}
    return archive(members | ({"generic_ir/": IR} if ir else {}))


def names(code):
    return " ".join(intel_gpu.member_names(code))


def pruned(tmp_path, data, devices):
    (path := tmp_path / "kernels.bin").write_bytes(data)
    outcome = offbin.prune(path, devices.split(), in_place=True)
    return offbin.open(path).images[0].payload.region(), outcome


@pytest.mark.parametrize(
    ("members", "devices", "kept"),
    [
        (GPUS, "pvc", "12.60.3 12.60.7"),  # every stepping
        (GPUS, "tgllp dg1 sm_90", "12.0.0 12.10.0"),
        (GPUS, "acm_g11", "12.55.8 12.56.5"),  # and a compatible GPU
        (GPUS, "lnl_m", "20.1.4 20.4.4"),
        (GPUS, "nvl_s", "30.0.4"),
        (GPUS, "rkl", "12.1.0 12.10.0"),  # the driver compares only the start of a name
        (GPUS, "mtl_h", "12.0.0"),  # the smallest, which names the kernels
        (GPUS, "40.1", GPUS),  # what an unknown GPU takes is not known
        ("pvc.3 dg2 mtl tgllp.0", "pvc_vg", "pvc.3"),  # by its platform
        ("pvc dg2 mtl bmg", "acm_g12 mtl_h", "dg2 mtl"),
        ("pvc arl-h bmg", "arl_s", "arl-h"),
        ("12.0.0 12.60.7 12.99.0 future", "pvc", "12.60.7 12.99.0 future"),
    ],
)
def test_what_the_driver_would_open_stays_with_the_ir(tmp_path, members, devices, kept):
    code, _ = pruned(tmp_path, packed(members), devices)
    assert names(code) == kept
    assert intel_gpu.ir(code).read() == IR
    before = dict(ar.parse(Region(packed(members))))
    for name, data in ar.parse(code):
        assert name.startswith("pad_") or data.read() == before[name].read()


def test_each_member_is_aligned(tmp_path):
    code, _ = pruned(tmp_path, packed(GPUS), "pvc rkl lnl_m")
    starts = [data.start for name, data in ar.parse(code) if not name.startswith("pad_")]
    assert [(start - code.start) % 8 for start in starts] == [0] * 7


def test_an_image_that_serves_none_of_the_devices_stays_whole(tmp_path):
    code, outcome = pruned(tmp_path, packed(GPUS, ir=False), "mtl_h")
    assert names(code) == GPUS
    assert "no member for these devices" in outcome.notes[0]


def test_a_member_with_a_kernel_of_its_own_stays(tmp_path):
    other = ZEBIN.replace(b"_ZTS5Shift", b"_ZTS5Other")
    data = archive({"64.12.0.0/": ZEBIN, "64.12.10.0/": other, "64.12.60.7/": ZEBIN})
    assert names(pruned(tmp_path, data, "pvc")[0]) == "12.10.0 12.60.7"


def test_a_compressed_file_stays_compressed(tmp_path):
    code, outcome = pruned(tmp_path, zstandard.compress(packed(GPUS), 1), "dg1")
    assert names(code) == "12.10.0"
    assert (tmp_path / "kernels.bin").read_bytes().startswith(zstandard.FRAME_HEADER)
    assert not outcome.notes


@pytest.mark.parametrize("compress", [False, True])
def test_a_descriptor_keeps_its_form(tmp_path, compress):
    own = image("_ZTS5Shift", code=packed(GPUS), target="spir64_gen", fields={"format": 1})
    fat = wrapped(tmp_path, [own], compress=compress, runtimes={"dpcpp": "2025.3"})
    offbin.prune(fat.name, "dg1", tmp_path / "out.o")
    (old,), (new,) = fat.images, offbin.open(tmp_path / "out.o").images
    assert names(new.payload.region()) == "12.10.0"
    assert (new.payload.compression, new.fields) == (old.payload.compression, old.fields)


@pytest.mark.parametrize("device", ["tgllp", "dg1", "pvc"])
def test_resolve_answers_as_before(tmp_path, device):
    offbin.prune(LIBRARY, device, output := tmp_path / "out.so")
    assert len(intel_gpu.binaries(offbin.open(output).images[0].payload.region())) == 1
    old, new = (offbin.resolve(offbin.open(p), device, "_ZTS5Shift") for p in (LIBRARY, output))
    assert (new.ok, new.is_rebuilt) == (old.ok, old.is_rebuilt) == (True, device == "pvc")


@pytest.mark.parametrize(("members", "noted"), [(GPUS, True), ("12.10.0", False)])
def test_an_image_in_an_offload_binary_stays_with_a_note(tmp_path, members, noted):
    own = image("_ZTS5Shift", code=packed(members), target="spir64_gen")
    offbin.wrap([own], path := tmp_path / "kernels.bin", format="offload-binary")
    outcome = offbin.prune(path, "dg1", dry_run=True)
    assert not outcome.files[0].changed
    assert any("in an offload binary" in note for note in outcome.notes) == noted
