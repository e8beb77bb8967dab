"""`check` on code for some GPUs only, on per-GPU files, and on what `prune` leaves of them."""

import dataclasses
import random

import pytest

import offbin
from offbin.bundler.resolving import evidence
from offbin.bundler.resolving.coverage import witnesses
from offbin.bundler.resolving.intent import components
from offbin.bundler.resolving.loaded import loaded_images
from offbin.bundler.resolving.sources import kernel_family
from support import FIXTURES
from support.samples import EXPORTS, image, native_image, wheel

ALL = "75 80 90 100"
CUB = "_ZN3cub16_V_300200_SM_8006detail11EmptyKernelIvEEvv"


def gemm(number):
    return f"_Z4gemmILi{number}EEvv"


def library(*sources, name="lib.so"):
    """Each source is (targets, kernel, ...). `80` is sm_80, and `80p` its PTX."""

    def target(word):
        return word if "gfx" in word else f"compute_{word[:-1]}" if "p" in word else f"sm_{word}"

    images = (
        native_image(target(word), *kernels, group=number)
        for number, (targets, *kernels) in enumerate(sources)
        for word in targets.split()
    )
    numbered = [dataclasses.replace(one, index=number) for number, one in enumerate(images)]
    return offbin.FatBinary.of(numbered, name)


def failing(fats, device, **options):
    findings = offbin.check(fats, device, **options).findings
    return {kernel for finding in findings for kernel in finding.kernels}


TIERS = [("75", gemm(1)), ("80", gemm(2), CUB), ("90 100", gemm(3))]
SPECIALIZED = {
    "tiers": TIERS,
    "a or f targets": [("90a", "wgmma"), ("100f", "tcgen")],
    "newer GPUs only": [("90 100", "tma")],
}


@pytest.mark.parametrize("shown_by", SPECIALIZED)
def test_specialized_code_is_one_note(shown_by):
    fat = library((ALL, "plain", CUB), *SPECIALIZED[shown_by])
    result = offbin.check(fat, "sm_75,sm_80,sm_90")
    assert result.ok
    (note,) = result.notes
    assert shown_by in note
    assert not offbin.check(fat, "sm_75,sm_80,sm_90", strict=True).ok


@pytest.mark.parametrize("beside", [[], *SPECIALIZED.values()])
@pytest.mark.parametrize("dropped", ALL.split())
@pytest.mark.parametrize("kernels", [("own",), ("own", CUB), ("_Z4fillIdEvv", CUB), ("k_sm80",)])
def test_a_missed_target_fails(beside, dropped, kernels):
    short = " ".join(word for word in ALL.split() if word != dropped)
    fat = library((ALL, "_Z4fillIfEvv", CUB), (short, *kernels), *beside)
    assert failing(fat, f"sm_{dropped}") == set(kernels)


@pytest.mark.parametrize("beside", SPECIALIZED.values())
def test_a_stale_source_cannot_hide_in_a_tier(beside):
    fat = library((ALL, "plain", CUB), ("80", "stale", CUB), *beside)
    assert failing(fat, "sm_90") == {"stale", CUB}


def test_tiers_must_reach_the_device():
    assert failing(library((ALL, "plain"), *TIERS[:2]), "sm_90") == {gemm(1), gemm(2), CUB}


def test_two_sources_that_miss_different_targets_are_no_tiers():
    fat = library((ALL, "plain"), ("75 80 100", gemm(1)), ("75 90 100", gemm(2)))
    assert failing(fat, "sm_80,sm_90") == {gemm(1), gemm(2)}


def test_a_specific_target_can_be_missed_too():
    assert failing(library(("90a 100f", "a"), ("100f", "b")), "sm_90") == {"b"}


@pytest.mark.parametrize(("one", "other"), [("80", "90"), ("gfx90a", "gfx942")])
def test_kernels_named_after_their_gpus_are_tiers(one, other):
    names = [word if "gfx" in word else f"sm_{word}" for word in (one, other)]
    fat = library((f"{one} {other}", "plain"), (one, f"k_{names[0]}"), (other, f"k_{names[1]}"))
    assert offbin.check(fat, names).ok
    assert failing(library((one, "k0"), (other, "k1")), names) == {"k0", "k1"}


def test_a_launchers_first_argument_tells_its_kernels_apart():
    ell, array = (f"_ZN7cutlass6KernelINS_4gemm{one}IfEEEEvv" for one in ("3Ell", "5Array"))
    assert kernel_family(ell) == ("cutlass::Kernel", "gemm::Ell")
    assert kernel_family(CUB) == ("cub::detail::EmptyKernel", "")
    assert offbin.check(library(("80 90", array), ("80", ell), ("90", ell)), "sm_80,sm_90").ok
    assert failing(library(("80 90", array), ("80", array + "x"), ("90", ell)), "sm_90")


def test_a_kernel_that_its_source_compiles_for_some_targets():
    def source(*on_sm_75):
        images = [native_image("sm_75", *on_sm_75), native_image("sm_80", "half", "bfloat")]
        return offbin.FatBinary.of(images)

    assert "1 kernel on sm_75 (conditional" in offbin.check(source("half"), "sm_75").notes[0]
    assert failing(source("half"), "sm_75", strict=True) == {"bfloat"}
    assert failing(source(), "sm_75") == {"half", "bfloat"}


def test_a_library_with_nothing_for_the_device_needs_a_neighbours_word():
    extra = library(("90a", "fa3"), name="pkg/attention/fa3.so")
    plain = library((ALL, "plain"), name="pkg/main.so")
    with_own = [(ALL, "plain"), ("90a", "wgmma")]
    assert failing(extra, "sm_80") == failing([extra, plain], "sm_80") == {"fa3"}
    assert failing([extra, library(*with_own, name="other/main.so")], "sm_80") == {"fa3"}
    assert offbin.check([extra, library(*with_own, name="pkg/main.so")], "sm_80").ok


def test_one_finding_for_all_sources():
    fat = library(("80 86 90", "plain"), *(("80 86", f"k{n}") for n in range(12)))
    (finding,) = offbin.check(fat, "sm_90").findings
    assert finding.cause == "12 sources have sm_80, sm_86: nothing for sm_90, and no PTX"
    assert (finding.file, finding.problem, len(finding.kernels)) == ("lib.so", "no-code", 12)
    assert len(finding.details) == 12
    assert finding.details[0].cause.startswith("the container of images 3 to 4 ")


def test_ptx_for_later_gpus():
    fat = library(("90 90p", "a"), ("90 80p", "b"), ("90", "c"), ("90 90ap", "d"), ("90 120p", "e"))
    assert offbin.check(fat, "sm_90").ok
    (finding,) = offbin.check(fat, "sm_90+PTX").findings
    assert (finding.kind, finding.kernels) == ("ptx", ("c", "d", "e"))
    assert "code=compute_90" in finding.remedy
    assert offbin.check(library(("90 90p", "a"), ("90a", "b")), "sm_90+PTX").ok
    assert failing(library(("90a 90ap", "b")), "sm_90+PTX") == {"b"}


def test_prune_keeps_the_ptx_that_is_asked_for(tmp_path):
    path = FIXTURES / "cuda/plain.fatbin"
    for device in ("sm_90", "sm_90+PTX"):
        offbin.prune(path, device, tmp_path / device)
        assert offbin.check(offbin.open(tmp_path / device), "sm_90+PTX").ok == ("PTX" in device)


def files(*names):
    """A file for each name, which ends in its target. Each has kernels of its own."""
    return [
        library((name.partition("_")[2].replace("-", ":", 1), name), name=f"lib/{name}.co")
        for name in names
    ]


def test_each_device_needs_its_own_file_of_each_family():
    names = ["gemm_gfx90a", "gemm_gfx1030", "trsm_gfx90a", "trsm_gfx1030"]
    assert offbin.check(files(*names), "gfx90a,gfx1030").ok
    (finding,) = offbin.check(files(*names[:3]), "gfx90a,gfx1030").findings
    assert (finding.file, finding.device, finding.kernels) == ("lib", "gfx1030", ("trsm_gfx90a",))
    (finding,) = offbin.check(files(*names), "gfx942").findings
    assert finding.cause == "2 sources have gfx1030, gfx90a: nothing for gfx942"


def test_files_for_both_settings_of_a_feature():
    assert offbin.check(files("k_gfx90a-xnack+", "k_gfx90a-xnack-", "k_gfx1030"), "gfx90a").ok
    assert not offbin.check(files("k_gfx90a-xnack+", "k_gfx1030"), "gfx90a").ok


def test_bare_images_with_the_same_kernels_are_alternatives(tmp_path):
    cubins = [
        one for one in offbin.open(FIXTURES / "cuda/plain.fatbin").images if one.code == "elf"
    ]
    for number, cubin in enumerate(cubins):
        (tmp_path / f"{number}.cubin").write_bytes(cubin.payload.read())
    devices = [cubin.target for cubin in cubins]
    assert len(devices) > 1
    assert offbin.check(offbin.open(tmp_path), devices, strict=True).ok
    assert all(answer.ok for answer in offbin.resolve_all(offbin.open(tmp_path), devices[0]))


def test_named_input_without_device_code(tmp_path):
    good = offbin.open(FIXTURES / "cuda/two_tus.so")
    empty = wheel(tmp_path / "cpu.whl", {"a.py": b"pass"})
    result = offbin.check([good, offbin.open(empty)], "sm_90")
    assert [(one.kind, one.file) for one in result.findings] == [("empty", str(empty))]
    result = offbin.check([good, offbin.FatBinary.of([], "cpu.so")], "sm_90")
    assert (result.ok, result.notes) == (True, ("cpu.so: not judged: it has no device code",))


def test_code_without_kernels_is_code(tmp_path):
    (tmp_path / "v.ptx").write_text(".version 8.0\n.target sm_80\n.visible .global .u32 table;\n")
    assert offbin.check(offbin.open(tmp_path / "v.ptx"), "sm_90").ok
    assert not offbin.check(offbin.open(tmp_path / "v.ptx"), "sm_75").ok
    functions = offbin.FatBinary.of([image(sets={EXPORTS: {"f": 1}})])
    assert offbin.check(functions, "pvc").ok
    assert not offbin.check(functions, "gfx90a").ok


def test_a_device_library_is_code(tmp_path):
    text = 'target triple = "nvptx64-nvidia-cuda"\ndefine void @f() {\n  ret void\n}\n'
    (tmp_path / "libdevice.ll").write_text(text)
    result = offbin.check(offbin.open(tmp_path), "sm_90")
    assert result.ok
    assert "only device libraries" in result.notes[0]
    assert not offbin.check(offbin.open(tmp_path), "gfx90a").ok


def test_libraries_of_another_kind_share_a_note():
    others = [library(("gfx90a", "k"), name=f"{name}.so") for name in "abc"]
    assert offbin.check([library(("90", "k")), *others], "sm_90").notes == (
        "a.so: not judged, like 2 more: none of the devices is of its kind",
    )


def pruned(fat, devices):
    loaded = {one for device in devices for one in loaded_images(fat, device)}
    kept = loaded | {w.image for one in devices for w in witnesses(fat, one, {"cuda"}, loaded)}
    kept |= evidence.needed(components([fat]), devices, kept)
    return offbin.FatBinary.of((one for one in fat.images if one in kept), fat.name)


def test_pruning_changes_no_verdict():
    chance = random.Random(1)
    lists = [ALL, ALL, "75", "80", "90", "90 100", "75 80", "80 90 100", "90a", "90a 100f", "75p"]
    outcomes = set()
    for _ in range(300):
        sources = [
            (chance.choice(lists), chance.choice([gemm(n), gemm(n), f"k{n}", f"k{n}_sm80"]))
            for n in range(chance.randint(2, 7))
        ]
        fat = library(*sources)
        devices = offbin.Device.each(
            chance.sample(["sm_75", "sm_80", "sm_90"], chance.randint(1, 2))
        )
        after = pruned(fat, devices)
        for device in devices:
            outcomes.add(bool(before := failing(fat, device)))
            assert failing(after, device) == before, (sources, devices)
    assert outcomes == {True, False}
