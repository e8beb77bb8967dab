"""`--kernel` means the same everywhere."""

import pytest

import offbin
from support import FIXTURES
from support.command import run
from support.samples import image

NAMES = {
    "ramp": "_ZTSZ6launchRN4sycl3_V15queueEE4Ramp",  # launch(sycl::_V1::queue&)::Ramp
    "in_template": "_ZTSZ6launchIiEvT_E4Step",  # launch<int>(int)::Step
    "fill_int": "_ZN2ns4fillIiEEvPT_",  # void ns::fill<int>(int*)
    "fill_half": "_ZN2ns4fillIN4sycl4halfEEEvPT_",  # void ns::fill<sycl::half>(sycl::half*)
    "hidden": "_ZN12_GLOBAL__N_14stepEv",  # (anonymous namespace)::step()
    "free": "_Z18__sycl_kernel_copyPii",
    "inner": "_ZTSN2ns5ScaleE",
    "outer": "_ZTS5Scale",
}
FAT = offbin.FatBinary.of([image(name, index=n) for n, name in enumerate(NAMES.values())])


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("Ramp", "ramp"),
        ("launch(sycl::_V1::queue&)::Ramp", "ramp"),
        (NAMES["ramp"], "ramp"),
        ("*::Ra?p", "ramp"),
        ("Step", "in_template"),
        ("fill", "fill_int fill_half"),
        ("ns::fill", "fill_int fill_half"),
        ("fill<int>", "fill_int"),
        ("fill<sycl::half>(sycl::half*)", "fill_half"),
        ("copy", "free"),
        ("copy(int*, int)", "free"),
        ("__sycl_kernel_copy", "free"),
        ("step", "hidden"),
        ("Scale", "outer"),  # an exact name shuts out a last name
        ("*Scale", "inner outer"),
    ],
)
def test_every_interface_finds_the_same_kernels(pattern, expected):
    wanted = sorted(NAMES[key] for key in expected.split())
    assert [one.kernel for one in offbin.resolve_all(FAT, "pvc", pattern)] == wanted
    assert [one.name for one in offbin.kernels(FAT.images, pattern)] == wanted
    assert sorted(one.kernels[0] for one in offbin.select(FAT.images, kernel=pattern)) == wanted
    if len(wanted) == 1:
        assert offbin.resolve(FAT, "pvc", pattern).kernel == wanted[0]


@pytest.mark.parametrize("pattern", ["launch", "half", "int", "ns"])
def test_a_scope_or_an_argument_is_no_name(pattern):
    assert offbin.select(FAT.images, kernel=pattern) == []


@pytest.mark.parametrize("pattern", ["Nested", "main::Nested", "*::Nest?d"])
def test_every_command_takes_a_last_name_and_a_glob(tmp_path, pattern):
    assert run("split", FIXTURES / "conditional/nested.O2.bc", "-o", tmp_path / "i").status == 0
    commands = [
        ["ls"],
        ["kernels"],
        ["show"],
        ["props"],
        ["extract", "-o", tmp_path / "x"],
        ["resolve", "--device", "x86_64"],
        ["link", "--device", "x86_64", "--emit", "text", "-o", tmp_path / "k.ll"],
        ["run", "--items", 4, "--arg", "i32[4]"],
        ["diff", tmp_path / "i/images.table"],
    ]
    for name, *options in commands:
        status, _, err = run(name, tmp_path / "i/images.table", *options, "--kernel", pattern)
        assert (name, status, err) == (name, 0, "")
