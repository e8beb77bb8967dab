"""Ten times the input takes at most twelve times the work, which is counted in calls."""

import cProfile
import random
from dataclasses import replace

import pytest

import offbin
from offbin import Device
from offbin.bundler.reports.check import judge
from offbin.bundler.reports.check_library import Options
from offbin.bundler.resolving.tables import Tables
from offbin.bundler.system.mapping import CopiedFile
from support import shapes
from support.samples import ADD_ON_IMAGE, REQUIREMENTS, image, wrapped
from support.shapes import kernel, sycl

SMALL, LARGE, MOST = 12, 120, 12
JOBS = {
    "check": offbin.check,
    "verify": lambda fat, _: offbin.verify(fat),
    "resolve": offbin.resolve_all,
    "report": lambda fat, device: offbin.report(fat, None, device),
}


def calls(job, *arguments):
    profile = cProfile.Profile()
    profile.runcall(job, *arguments)
    return sum(entry.callcount for entry in profile.getstats())


def assert_linear(work):
    work(2)  # what is imported or cached on first use would hide the growth
    assert work(LARGE) <= MOST * work(SMALL)


@pytest.mark.parametrize("shape", shapes.SYCL | shapes.CUDA)
def test_work_follows_the_size_of_the_file(shape, tmp_path):
    device = "sm_80" if shape in shapes.CUDA else "x86_64"
    for count in (2, SMALL, LARGE):
        (shapes.SYCL | shapes.CUDA)[shape](tmp_path / str(count), count)
    for name in ("check", "verify") if shape in shapes.SQUARE_LINKS else JOBS:
        assert_linear(lambda n, job=JOBS[name]: calls(job, offbin.open(tmp_path / str(n)), device))


@pytest.mark.parametrize("job", ["check", "resolve", "report"])
@pytest.mark.parametrize("device", ["sm_80", "sm_60"])
@pytest.mark.parametrize(
    "sources",
    [
        lambda n: [list(map(kernel, range(n)))],
        lambda n: [[kernel(i)] for i in range(n)],
        lambda n: [[kernel(i), "shared"] for i in range(n)],
    ],
    ids=["one source", "a source each", "a kernel in every source"],
)
def test_work_follows_the_number_of_cuda_kernels(sources, device, job):
    assert_linear(
        lambda n: calls(JOBS[job], offbin.FatBinary.of(shapes.cuda_sources(sources(n))), device)
    )


def test_work_follows_the_number_of_devices(tmp_path):
    fat = wrapped(tmp_path, shapes.IMAGES["chain with kernels"](5), sycl_abi=8)
    cpus = [Device(f"cpu{n}", "x86_64", frozenset({"cpu"})) for n in range(LARGE)]
    assert_linear(lambda n: calls(offbin.check, fat, cpus[:n]))


@pytest.mark.parametrize("job", ["check", "resolve"])
def test_work_follows_the_number_of_libraries(job, tmp_path):
    def work(count):
        names = [f"f{n}" for n in range(count)]
        libraries = [offbin.FatBinary.of([sycl(exports=[name])], name) for name in names]
        fat = offbin.FatBinary.of(sycl(kernel(n), imports=[names[n]]) for n in range(count))
        return calls(lambda: JOBS[job](fat, "x86_64", libraries=libraries))

    assert_linear(work)


def test_kernels_of_one_image_share_their_answer(tmp_path):
    fat = wrapped(tmp_path, shapes.IMAGES["kernels that share pairs"](3), sycl_abi=8)
    first, second, _ = offbin.resolve_all(fat, "x86_64")
    assert (first.kernel, second.kernel) == (kernel(0), kernel(1))
    assert len(first.add_ons) == 3
    assert second.add_ons is first.add_ons


def test_each_kernel_of_a_chain_fails_for_the_import_at_its_end(tmp_path):
    fat = wrapped(tmp_path, shapes.IMAGES["chain that misses an import"](4), sycl_abi=8)
    (finding,) = offbin.check(fat, "x86_64").findings
    (detail,) = finding.details
    assert detail.cause == "image 3 imports absent, which no image for this device exports"
    assert detail.kernels == tuple(map(kernel, range(4)))


@pytest.mark.parametrize("odd", [0, 10, 29])
def test_one_other_body_is_found_among_many_copies(odd, tmp_path):
    copies = [sycl(kernel(0), group=n) for n in range(30)]
    assert offbin.check(wrapped(tmp_path, copies, sycl_abi=8), "x86_64").ok
    copies[odd] = image(kernel(0), code=b"another", group=odd)
    (finding,) = offbin.check(wrapped(tmp_path, copies, sycl_abi=8), "x86_64").findings
    assert "whose code may do something else" in finding.cause


def test_a_device_may_be_made_of_sets_and_lists(tmp_path):
    fat = wrapped(tmp_path, shapes.IMAGES["chain with kernels"](2), sycl_abi=8)
    device = Device("mine", "x86_64", {"cpu"}, {"gpu"}, sub_group_sizes=[8])
    assert offbin.resolve(fat, device, kernel(0)).ok


def tangle(seed):
    """Images that import from each other at random, of which a few are faulty or call add-ons."""
    dice = random.Random(seed)
    names = [f"f{n}" for n in range(8)]

    def rarely(*values):
        return list(values) if dice.random() < 0.08 else []

    def made(kernels, exports, sets=()):
        return sycl(
            *kernels,
            exports=[*exports, *rarely(dice.choice(names))],
            imports=[*dice.sample(names, dice.choice([0, 1, 1, 2])), *rarely("absent")],
            calls=rarely("p") or rarely("p"),
            sets=dict([*sets, *rarely((REQUIREMENTS, {"aspects": "gpu"}))]),
        )

    images = [made([kernel(n)], [name]) for n, name in enumerate(names)]
    images += [made([kernel(n)], []) for n in range(10, 13)]
    images += [sycl(kernel(n), calls=["p"]) for n in range(20, 23)]
    return images + [made([], ["g"], [(ADD_ON_IMAGE, {"p": half})]) for half in ("real", "stub")]


@pytest.mark.parametrize("seed", range(60))
def test_shortcuts_change_no_finding(seed, tmp_path):
    fat = wrapped(tmp_path, tangle(seed), sycl_abi=8)
    rules, devices = Options(False, False, []), Device.each("x86_64")
    in_full = judge(devices, rules, False, (), [fat], watch=lambda *_: None)
    assert offbin.check(fat, devices) == in_full


def test_tables_answer_alike_before_and_after_they_are_merged():
    tables = Tables([{"a": 1, "b": 2}, {}, {"a": 3}])
    for _ in range(5):
        assert [list(tables.get(key)) for key in "abc"] == [[1, 3], [2], []]


@pytest.mark.parametrize("shape", ["images that share a ring", "kernels that share pairs"])
def test_diff_follows_shared_add_ons_once(shape, tmp_path):
    def work(count):
        shapes.SYCL[shape](path := tmp_path / str(count), count)
        return calls(offbin.diff, offbin.open(path), offbin.open(path))

    assert_linear(work)


@pytest.mark.parametrize("shape", ["chain of imports", "copies of a SYCL object"])
def test_work_of_diff_targets_and_compress_follows_the_size(shape, tmp_path):
    for count in (2, SMALL, LARGE):
        shapes.SYCL[shape](tmp_path / str(count), count)
    for job in (
        lambda path: offbin.diff(offbin.open(path), offbin.open(path)),
        lambda path: offbin.targets(offbin.open(path)),
        lambda path: offbin.compress(path, f"{path}.out", runtimes={"dpcpp": "2025.3"}),
    ):
        assert_linear(lambda n, job=job: calls(job, tmp_path / str(n)))


def test_diff_sees_a_change_at_the_end_of_a_deep_nest(tmp_path):
    images = shapes.IMAGES["pairs in a ring"](1200)
    changed = [*images[:-1], replace(images[-1], payload=offbin.Payload(b"another"))]
    old, new = (wrapped(tmp_path, one, sycl_abi=8) for one in (images, changed))
    assert [change.what for change in offbin.diff(old, new).changed[kernel(0)]] == ["add-ons"]


def test_diff_looks_at_each_file_of_a_folder_a_fixed_number_of_times(tmp_path, monkeypatch):
    looks = []
    monkeypatch.setattr(CopiedFile, "check", lambda _: looks.append(1))

    def work(count):
        shapes.SYCL["copies of a SYCL object"](path := tmp_path / str(count), count)
        looks.clear()
        assert not offbin.diff(offbin.open(path), offbin.open(path)).changed
        return len(looks)

    assert_linear(work)
