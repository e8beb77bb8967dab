from collections import Counter
from dataclasses import replace

import pytest

import offbin
from offbin.bundler.reports import diff_sides
from offbin.bundler.reports.diff_code import renumbered, without_places
from offbin.bundler.system import spread
from support import FIXTURES
from support.command import refusal, run
from support.samples import REQUIREMENTS, image, main_image, pair, wheel


def diff(old, new):
    return offbin.diff(offbin.FatBinary.of(old), offbin.FatBinary.of(new))


def test_order_and_compression_are_no_change():
    images = offbin.open(FIXTURES / "sycl/features.perkernel").images
    assert diff(images, images[::-1]).same
    assert run("diff", FIXTURES / "cuda/plain.fatbin", FIXTURES / "cuda/lz4.fatbin").status == 0


def test_added_removed_and_changed():
    result = diff([image("a"), image("b", code=b"1")], [image("b", code=b"22"), image("c")])
    assert (result.added, result.removed) == (["c"], ["a"])
    assert [change[1:] for change in result.changed["b"]] == [("code", 1, 2)]


def test_property_change_is_decoded():
    old, new = ([image("k", sets={REQUIREMENTS: {"aspects": name}})] for name in ("fp16", "fp64"))
    ((_, what, before, after),) = diff(old, new).changed["k"]
    assert (what, before, after) == (f"[{REQUIREMENTS}] aspects", ["fp16"], ["fp64"])


def test_add_ons_go_by_condition_and_not_by_id():
    def program(pair_id, condition):
        return [main_image({pair_id: condition}), *pair(pair_id)]

    assert diff(program("1", "fp16"), program("7", "fp16")).same
    assert [c.what for c in diff(program("1", "fp16"), program("1", "fp64")).changed["k"]] == [
        "add-ons"
    ]


def test_lost_target():
    result = run("diff", FIXTURES / "cuda/plain.fatbin", FIXTURES / "cuda/named.fatbin")
    assert result.status == 1
    assert "cuda sm_75 elf: removed" in result.out


def test_what_cannot_be_opened_is_not_called_the_same():
    path = FIXTURES / "sycl/postlink/wrapper.bc"
    result = run("diff", path, path, "--json")
    assert (result.status, result.json["same"]) == (1, False)
    assert result.json["not_compared"]


def test_libraries_that_swap_their_code_differ(tmp_path):
    one, other = ((FIXTURES / name).read_bytes() for name in ("cuda/axpy.o", "llvm/hip22.o"))
    old = offbin.open(wheel(tmp_path / "old.whl", {"a.so": one, "b.so": other}))
    swapped = offbin.open(wheel(tmp_path / "swapped.whl", {"a.so": other, "b.so": one}))
    renamed = offbin.open(wheel(tmp_path / "renamed.whl", {"a.so": one, "b-2.so": other}))
    assert not offbin.diff(old, swapped).same
    assert offbin.diff(old, renamed).same


@pytest.mark.parametrize("option", ["--kernel", "--target"])
def test_filter_that_matches_nothing_is_not_the_same(option):
    paths = FIXTURES / "cuda/plain.fatbin", FIXTURES / "cuda/named.fatbin"
    assert "passes the filters" in refusal("diff", *paths, option, "typo")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("_ZN31_GLOBAL__N__c1a55ad4_4_a_cu_tab1kEv", "_ZN31_GLOBAL__N__4731287a_4_a_cu_tab1kEv"),
        ("__omp_offloading_fe00_240429_f_l2", "__omp_offloading_803_1c_f_l2"),
    ],
)
def test_marks_of_the_build_are_no_change(old, new):
    before = [image(old, code=old.encode())]
    assert diff(before, [image(new, code=new.encode())]).same
    assert diff(before, [image(new, code=new.encode() + b"!")]).changed


def sample(name):
    return (FIXTURES / name).read_bytes()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("lib/libk.so.1.2", "lib/libk.so.2"),
        ("p.libs/libk-0123abcd.so.1", "p.libs/libk-89abcdef.so.2"),
        ("p/_C.cpython-311-x86_64-linux-gnu.so", "p/_C.abi3.so"),
        ("bin/k64_12.dll", "bin/k64_13.dll"),
        ("p-1.0/libk.so", "p-2.0/libk.so"),
    ],
)
def test_library_pairs_with_its_next_release(tmp_path, old, new):
    other = {"other.so": sample("llvm/hip22.o")}
    before = wheel(tmp_path / "1.whl", {old: sample("cuda/plain.fatbin"), **other})
    after = wheel(tmp_path / "2.whl", {new: sample("cuda/named.fatbin"), **other})
    summary = offbin.diff(offbin.open(before), offbin.open(after)).summary
    assert [(one.name, bool(one.old and one.new)) for one in summary.libraries] == [
        (new, True),
        ("other.so", True),
    ]
    assert "cuda sm_75" in summary.libraries[0].lost
    assert (summary.old_size, summary.new_size) == (before.stat().st_size, after.stat().st_size)


def test_summary_names_what_was_gained_and_lost(tmp_path):
    kept = {"a.so": sample("cuda/axpy.o")}
    old = wheel(tmp_path / "1.whl", {**kept, "b.so": sample("llvm/hip22.o")})
    new = wheel(tmp_path / "2.whl", {**kept, "c.so": sample("cuda/two_tus.so")})
    out = run("diff", old, new).out
    assert "libraries: 1 gained, 1 lost, 1 in both\n  lost    b.so" in out
    assert "gained  c.so" in out
    assert "lost    hip gfx" in out
    summary = run("diff", old, new, "--json").json["summary"]
    assert [one["name"] for one in summary["libraries"] if one["new"] is None] == ["b.so"]
    assert summary["new"]["kernels"] == len(offbin.kernels(offbin.open(new).images))


def test_default_output_fits_two_screens(tmp_path):
    def release(name, numbers):
        files = {
            f"k{n}.ptx": f".version 8.0\n.target sm_{n}\n.entry k{n}()\n{{\n}}\n" for n in numbers
        }
        return wheel(tmp_path / name, {path: text.encode() for path, text in files.items()})

    old, new = release("1.whl", range(100, 200)), release("2.whl", range(200, 300))
    assert len(run("diff", old, new).out.splitlines()) < 80
    lines = run("diff", old, new, "--verbose").out.splitlines()
    assert {f"- k{n}" for n in range(100, 200)} <= set(lines)


def test_each_image_is_read_once(monkeypatch):
    reads, region = Counter(), offbin.Payload.region
    monkeypatch.setattr(offbin.Payload, "region", lambda self: reads.update([self]) or region(self))
    old, new = (offbin.open(FIXTURES / f"cuda/{name}.fatbin") for name in ("zstd", "lz4"))
    assert offbin.diff(old, new).same
    assert set(reads.values()) == {1}


def test_regression_gate_passes_other_changes_and_not_unread_code():
    paths = FIXTURES / "cuda/plain.fatbin", FIXTURES / "cuda/named.fatbin"
    assert run("diff", *paths, "--fail-on-regression").status == 0
    unread = FIXTURES / "sycl/postlink/wrapper.bc"
    assert run("diff", unread, unread, "--fail-on-regression").status == 2
    assert "there is no resource" in refusal("diff", *paths, "--resource", "heat")


def test_kernel_shows_its_changed_ptx(tmp_path):
    def ptx(name, place, operation):
        body = f"$L__BB{place}_1:\n\t{operation}.f32 %f1, %f2, %f3;\n\tbra $L__BB{place}_1;\n"
        (tmp_path / name).write_text(f".version 8.0\n.target sm_80\n.entry k()\n{{\n{body}}}\n")
        return tmp_path / name

    paths = ptx("1.ptx", 0, "add"), ptx("2.ptx", 7, "mul")
    lines = run("diff", *paths, "--kernel", "k").out.splitlines()
    changed = [line for line in lines if line.startswith(("+", "-")) and line[1] not in "+-"]
    assert changed == ["-add.f32 %f1, %f2, %f3;", "+mul.f32 %f1, %f2, %f3;"]
    (code,) = run("diff", *paths, "--kernel", "k", "--json").json["changed"][0]["code"]
    assert set(changed) < set(code["diff"])


def test_renumbering_hides_new_numbers_and_not_other_operands():
    old = ["%1 = load a", "%2 = load b", "%3 = sub %1, %2"]
    assert renumbered(old, ["%7 = load a", "%8 = load b", "%9 = sub %7, %8"]) == old
    swapped = renumbered(old, ["%7 = load a", "%8 = load b", "%9 = sub %8, %7"])
    assert swapped == [*old[:2], "%3 = sub %2, %1"]


def test_amd_branch_goes_by_its_target_and_not_by_its_distance():
    listing = """
    s_nop 0               // 000000001B00: BF800000
    s_cbranch_execz 1     // 000000001B04: BF880001 <k+0xc>
    s_branch 65533        // 000000001B08: BF82FFFD <k>
    s_endpgm              // 000000001B0C: BF810000
    """
    expected = ["L1:", "s_nop 0", "s_cbranch_execz L0", "s_branch L1", "L0:", "s_endpgm"]
    assert without_places(listing) == expected


def anonymous(path_hash, export, body):
    """The image of one of several sources named `a.cu`, with a kernel in an anonymous namespace."""
    name = f"_ZN31_GLOBAL__N__{path_hash}_4_a_cu_{export}1kEv"
    return image(name, code=name.encode() + body)


HERE, ELSEWHERE = ("11111111", "22222222"), ("33333333", "44444444")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("exports", "hashes"),
    [(("foo", "bar"), HERE), (("foo", "bar"), ELSEWHERE), (("foo", "foo"), HERE)],
)
def test_sources_of_one_name_that_swap_their_kernels_differ(exports, hashes, order):
    old = list(map(anonymous, HERE, exports, (b"+", b"-")))
    kept = list(map(anonymous, hashes, exports, (b"+", b"-")))
    swapped = list(map(anonymous, hashes, exports, (b"-", b"+")))
    assert diff(old, kept[::order]).same
    (changes,) = diff(old, swapped[::order]).changed.values()
    assert [change.what for change in changes] == ["code", "code"]


def test_sources_that_cannot_be_told_apart_are_the_same_only_in_their_order():
    def build(hashes, bodies):
        return list(map(anonymous, hashes, ("foo", "foo"), bodies))

    old = build(HERE, (b"+", b"-"))
    assert diff(old, build(ELSEWHERE, (b"+", b"-"))).same
    result = diff(old, build(ELSEWHERE, (b"-", b"+")))
    assert not result.changed
    assert "several sources define" in result.not_compared[0]


def test_equal_properties_are_not_decoded_and_equal_code_is_not_read(monkeypatch):
    old, new = (offbin.open(FIXTURES / "sycl/features.perkernel") for _ in range(2))
    changed = replace(new.images[0], payload=offbin.Payload(b"other"))
    reads, region = Counter(), offbin.Payload.region
    monkeypatch.setattr(offbin.Payload, "region", lambda self: reads.update([self]) or region(self))
    monkeypatch.setattr(diff_sides, "describe", lambda *_, **__: pytest.fail("decoded"))
    assert list(diff(old.images, [changed, *new.images[1:]]).changed) == list(changed.kernels)
    assert set(reads) == {old.images[0].payload, changed.payload}


def test_workers_find_the_one_property_that_differs(monkeypatch):
    monkeypatch.setattr(spread, "_WORTH_FORKING", 1)
    old = [image(name, sets={REQUIREMENTS: {"aspects": "fp16"}}) for name in "abc"]
    new = [old[0], image("b", sets={REQUIREMENTS: {"aspects": "fp64"}}), old[2]]
    assert list(diff(old, new).changed) == ["b"]
