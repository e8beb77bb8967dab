"""What `prune` keeps."""

import contextlib
import dataclasses
from collections import Counter

import pytest

import offbin
from offbin.bundler.resolving.index import SearchPath
from offbin.bundler.resolving.loaded import loaded_images
from support import FIXTURES
from support.samples import EXPORTS, REQUIREMENTS, digests, image, main_image, pair, words, wrapped

DEVICES = ["sm_75", "sm_86", "sm_90", "sm_120", "gfx906", "gfx90a", "gfx1100", "x86_64", "pvc"]
TEXT = (".md", ".json", ".hipi", ".ll", ".s", ".ptx")
FILES = sorted(
    str(path.relative_to(FIXTURES))
    for folder in ("cuda", "llvm", "sycl")
    for path in (FIXTURES / folder).iterdir()
    if path.is_file() and path.suffix not in TEXT
)
# What may refuse a change, and the words that it does so in.
REFUSED = {
    "coff.obj": "only ELF files",
    "pe.dll": "only ELF files",
    "host.bc": "only ELF files",
    "omp14_x86.so": "LLVM 14",
    ".syclbin": "would be empty",
    "packaged22.bin": "would be empty",
}


def answers(path, device):
    """Each kernel of each file, with the bytes of all that loads. Archives may lose members."""
    return Counter(
        (answer.kernel, *digests([i for i in answer.images if i.code != "archive"]))
        for file in offbin.open(path).parts()
        if SearchPath(file, ()).own.kernels
        for answer in offbin.resolve_all(file, device)
        if answer.images
    )


@pytest.mark.parametrize("name", FILES)
def test_every_kernel_resolves_to_the_same_bytes_afterwards(name, tmp_path):
    path, output, seen = FIXTURES / name, tmp_path / "out", set()
    fat = offbin.open(path)
    for device in DEVICES if fat.images else ():
        kept = frozenset(
            i for f in fat.parts() for i in loaded_images(f, offbin.Device.named(device))
        )
        if kept in seen or not kept:
            continue
        seen.add(kept)
        try:
            outcome = offbin.prune(path, device, output)
        except offbin.UnsupportedError as error:
            assert any(name.endswith(k) and v in str(error) for k, v in REFUSED.items()), error  # noqa: PT017
            continue
        assert outcome.new_size == output.stat().st_size
        assert outcome.files == offbin.prune(path, device, dry_run=True).files
        assert not answers(path, device) - answers(output, device)
        assert not offbin.prune(output, device, dry_run=True).files[0].changed


@pytest.mark.parametrize(
    "name",
    [
        "cuda/two_tus.so",
        "cuda/two_tus.a",
        "llvm/hip22_three_tus.so",
        "llvm/hip22_rdc.a",
        "llvm/hip22_rdc_coff.obj",
        "llvm/omp22_gpu.o",
        "llvm/omp19_x86.so",
        "llvm/omp22_x86.elf",
        "sycl/vadd.aotcpu",
        "sycl/shift.2targets.o",
    ],
)
def test_all_device_code_goes_only_when_allowed(name, tmp_path):
    output = tmp_path / "out"
    with pytest.raises(offbin.UsageError, match="would lose all its device code"):
        offbin.prune(FIXTURES / name, "gfx1030", output)
    assert not output.exists()
    offbin.prune(FIXTURES / name, "gfx1030", output, allow_empty=True)
    assert not offbin.open(output).images


def kept(images, device, drop_ir=False):
    numbered = [dataclasses.replace(one, index=n) for n, one in enumerate(images)]
    loaded = loaded_images(offbin.FatBinary.of(numbered), offbin.Device.named(device), drop_ir)
    return sorted(one.index for one in loaded)


def cuda(target, code="cubin", **fields):
    return image(target=target, kind="cuda", fields={"code": code, **fields} if code else fields)


def test_spirv_stays_beside_native_code_unless_it_is_dropped():
    twins = [image("k", target="spir64_x86_64"), image("k")]
    assert kept(twins, "x86_64") == [0, 1]
    assert kept(twins, "x86_64", drop_ir=True) == [0]


def test_spirv_is_not_dropped_where_one_of_its_kernels_has_no_native_code():
    images = [image("k", target="spir64_x86_64"), image("k", "other")]
    assert kept(images, "x86_64", drop_ir=True) == [0, 1]


@pytest.mark.parametrize("drop_ir", [False, True])
@pytest.mark.parametrize(("target", "device"), [("spir64_x86_64", "x86_64"), ("nvptx64", "sm_80")])
def test_equal_images_all_stay(target, device, drop_ir):
    frozen = {"SYCL/misc properties": {"specConstsReplacedWithDefault": 1}}
    images = [image("k", target=target), image("k", target=target, sets=frozen)]
    assert kept(images, device, drop_ir) == [0, 1]


@pytest.mark.parametrize(("target", "device"), [("nvptx64", "sm_80"), ("amdgcn", "gfx90a")])
def test_embedded_ir_is_no_substitute_for_the_real_code(target, device):
    images = [image("k", target=f"llvm_{target}"), image("k", target=target)]
    assert kept(images, device) == [0, 1]
    assert kept(images, device, drop_ir=True) == [1]
    assert kept(images, "pvc") == []
    assert offbin.resolve(offbin.FatBinary.of(images[:1]), device).ok is False


def test_add_ons_stay_in_pairs(tmp_path):
    fat = wrapped(tmp_path, [main_image({"p": "fp16"}), *pair("p"), image("k", target="nvptx64")])
    offbin.prune(fat.name, "pvc", tmp_path / "out")
    assert [one.target for one in offbin.open(tmp_path / "out").images] == ["spir64"] * 3


def test_images_for_other_libraries_stay():
    exporter, variables = image("k", "f", sets={EXPORTS: {"f": 1}}), image()
    images = [image("k", target="spir64_x86_64"), exporter, variables]
    assert kept(images, "x86_64", drop_ir=True) == [0, 1, 2]


def test_the_only_holder_of_a_variable_stays():
    holder = image("k", sets={"SYCL/device globals": {"v": words(4, 0)}})
    images = [image("k", target="spir64_x86_64"), holder, image("k")]
    assert kept(images, "x86_64", drop_ir=True) == [0, 1]


def test_native_code_for_an_unrecorded_device_keeps_its_alternatives():
    unrecorded = [image("k", target="spir64_gen"), image("k", target="spir64_gen")]
    assert kept([*unrecorded, image("k")], "pvc", drop_ir=True) == [0, 1, 2]


def test_native_code_for_another_device_goes():
    other = image(
        "k", target="spir64_gen", sets={REQUIREMENTS: {"compile_target": b"intel_gpu_dg1"}}
    )
    assert kept([other, image("k")], "pvc") == [1]


def test_all_that_a_later_link_may_take_stays():
    targets = [("sm_75", "cubin"), ("sm_80", "cubin"), ("sm_86", "cubin"), ("sm_75", "ptx")]
    assert kept([cuda(*one) for one in targets], "sm_86") == [2]
    assert kept([cuda(*one, before_link=True) for one in targets], "sm_86") == [1, 2, 3]
    assert kept([cuda("sm_80"), cuda("sm_80", "lto"), cuda("sm_90", "lto")], "sm_86") == [0, 1]
    assert kept(offbin.open(FIXTURES / "sycl/shift.2targets.o").images, "x86_64") == [0, 1]


def test_what_is_unknown_stays():
    assert kept([image("k", target="generic"), image("k")], "sm_90") == [0]
    assert kept([cuda("sm_90", "", entry_kind=16), cuda("sm_90"), cuda("sm_80")], "sm_90") == [0, 1]
    assert kept([cuda("sm_90"), cuda("sm_90a"), cuda("sm_90", "ptx")], "sm_90") == [0, 1]
    assert kept([image(target="gfx14-generic", kind="hip")], "gfx906") == [0]


def test_each_setting_of_an_open_feature_keeps_its_image():
    images = [image(target=f"gfx90a:xnack{sign}", kind="hip") for sign in "+-"]
    assert kept(images, "gfx90a") == [0, 1]
    assert kept(images, "gfx90a:xnack-") == [1]


def test_a_bare_image_is_left_with_a_note(tmp_path):
    outcome = offbin.prune(FIXTURES / "cuda/axpy_sm80.cubin", "gfx906", tmp_path / "out")
    assert "bare image" in outcome.notes[0]
    assert not outcome.files[0].changed


@pytest.mark.parametrize(
    ("device", "targets", "expected"),
    [
        ("sm_87", "sm_75 sm_80 sm_86 compute_80 compute_75", "sm_80 sm_86 compute_80"),
        ("sm_87", "sm_80 sm_87 compute_80", "sm_87"),
        ("sm_89", "sm_80 sm_86 sm_87", "sm_86 sm_87"),
        ("sm_103", "compute_90 compute_101", "compute_101"),
        ("sm_101", "compute_90 compute_103", "compute_90 compute_103"),
    ],
)
def test_cuda_code_that_only_some_drivers_load_stays(device, targets, expected):
    names = targets.split()
    images = [cuda(n.replace("compute", "sm"), "ptx" if "compute" in n else "cubin") for n in names]
    assert [names[index] for index in kept(images, device)] == expected.split()


def test_ptx_that_older_drivers_read_stays():
    images = [cuda(f"sm_{sm}", "ptx", code_version=v) for sm, v in [(75, [7, 0]), (80, [9, 1])]]
    assert kept(images, "sm_90") == [0, 1]


def test_spirv_stays_where_hip_may_not_know_the_generic_processor():
    images = [image("k", target=name, kind="hip") for name in ("gfx11-generic", "amdgcnspirv")]
    assert kept(images, "gfx1154") == [0, 1]
    assert kept(images, "gfx1100") == [0]
    assert offbin.resolve(offbin.FatBinary.of(images[:1]), "gfx1154").ok is None


def test_openmp_keeps_the_first_compatible_image():
    images = [image("k", target=name, kind="openmp") for name in ("sm_75", "sm_80", "sm_86")]
    assert kept(images, "sm_86") == [1, 2]
    assert offbin.resolve(offbin.FatBinary.of(images), "sm_86").main is images[1]


def failures(path, devices, **options):
    findings = offbin.check(offbin.open(path), devices, **options).findings
    return {(f.kind, f.device, kernel) for f in findings for kernel in f.kernels or [""]}


@pytest.mark.parametrize("name", FILES)
def test_what_failed_the_check_still_fails_it(name, tmp_path):
    path, output = FIXTURES / name, tmp_path / "out"
    for devices in [*([device] for device in DEVICES), ["sm_75", "gfx906"], ["pvc", "dg1"]]:
        if before := failures(path, devices):
            with contextlib.suppress(offbin.UsageError, offbin.UnsupportedError):
                offbin.prune(path, devices, output)
                assert failures(output, devices) == before


def test_a_kernel_without_code_is_named_and_stays_visible(tmp_path):
    outcome = offbin.prune(FIXTURES / "cuda/two_tus.so", "sm_75", tmp_path / "out")
    assert [(one.device, one.names) for one in outcome.uncovered] == [("sm_75", ("_Z5scalePf",))]
    assert "sm_75 has no code for scale(float*)" in outcome.notes[-1]
    assert failures(tmp_path / "out", "sm_75") == {("kernel", "sm_75", "_Z5scalePf")}
    assert len(offbin.select(offbin.open(tmp_path / "out").images, kernel="scale*")) == 1


def test_a_kernel_that_only_another_target_has_stays_visible(tmp_path):
    def ptx(sm, *kernels):
        entries = "".join(f".visible .entry {name}() {{ ret; }}\n" for name in kernels)
        (tmp_path / f"{sm}.ptx").write_text(f".version 8.0\n.target sm_{sm}\n{entries}")
        return offbin.open(tmp_path / f"{sm}.ptx").images[0]

    images = [ptx(75, "both"), ptx(80, "both"), ptx(90, "both", "new")]
    offbin.wrap(images, tmp_path / "in.fatbin", format="fatbin")
    offbin.prune(tmp_path / "in.fatbin", "sm_80", tmp_path / "out")
    assert [one.target for one in offbin.open(tmp_path / "out").images] == ["sm_80", "sm_90"]
    assert failures(tmp_path / "out", "sm_80", strict=True) == {("kernel", "sm_80", "new")}


def test_a_library_without_code_still_fails_beside_a_good_one(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name in ("plain.fatbin", "named.fatbin"):
        (folder / name).write_bytes((FIXTURES / "cuda" / name).read_bytes())
    before = failures(folder, "sm_75")
    offbin.prune(folder, "sm_75", tmp_path / "out", allow_empty=True)
    assert failures(tmp_path / "out", "sm_75") == before != set()
