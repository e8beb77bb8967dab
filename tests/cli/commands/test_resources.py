"""`kernels --resources` and `show --kernel`."""

import pytest

import offbin
from support import FIXTURES
from support.command import refusal, run, run_on_terminal

CUBIN, HSACO, ZEBIN = (FIXTURES / f"resources/usage.{end}" for end in ("cubin", "hsaco", "zebin"))


def names(*arguments):
    return [row[-1].partition("(")[0] for row in run("kernels", *arguments).rows]


def test_each_vendor_has_the_same_columns():
    rows = run("kernels", "--resources", "--kernel", "sharing", CUBIN, HSACO, ZEBIN).rows
    assert [row[3:-1] for row in rows] == [
        ["10", "0", "0", "2048", "-"],  # from sm_90 on, a kilobyte is reserved
        ["4", "0", "0", "1024", "1024"],
        ["128", "0", "0", "1024", "128"],
    ]
    title = run_on_terminal("kernels", "--resources", CUBIN).splitlines()[0]
    assert "REGISTERS  SPILLS  STACK  SHARED  THREADS" in title


@pytest.mark.parametrize("path", [CUBIN, HSACO])
def test_a_stack_frame_is_no_spill(path):
    assert names(path, "--spills") == ["spilling"]
    assert names(path, "--where", "stack>0") == ["indexing", "spilling"]
    assert names(path, "--where", "stack>0", "--where", "spills = 0") == ["indexing"]


def test_what_may_spill_is_counted():
    result = run("kernels", "--spills", ZEBIN)
    assert not result.out
    assert "left out 1 build for which that is not known" in result.err
    assert run("kernels", "--spills", "--json", ZEBIN).json["undecided"] == 1
    assert "only IR" in run("kernels", "--spills", FIXTURES / "sycl/vadd.exe").err


def test_sorting_spans_the_files():
    rows = run("kernels", HSACO, CUBIN, "--sort", "shared", "--top", "2").rows
    assert [(row[0], row[6]) for row in rows] == [(str(CUBIN), "2048"), (str(HSACO), "1024")]


def test_json_has_an_entry_for_each_image_and_null_for_the_unknown():
    (kernel, *_) = run("kernels", "--resources", "--json", FIXTURES / "cuda/axpy.o").json["kernels"]
    assert [one["image"] for one in kernel["resources"]] == kernel["images"]
    assert {one["ir"] for one in kernel["resources"]} == {None, "ptx"}
    for one in kernel["resources"]:
        assert (one["registers"] is None) == (one["stack_bytes"] is None) == (one["ir"] == "ptx")


def test_members_of_an_archive_are_listed_and_chosen_apart():
    path = FIXTURES / "sycl/libshift.aotgpu2.so"
    targets = {row[1] for row in run("kernels", "--resources", path).rows}
    assert targets == {"intel_gpu_tgllp", "intel_gpu_dg1", "spir64_gen spirv"}
    chosen = run("kernels", "--resources", "--target", "dg1", path).rows
    assert {row[1] for row in chosen} == {"intel_gpu_dg1"}


@pytest.mark.parametrize(
    ("inner", "target"),
    [("cuda/zstd.fatbin", "nvptx64"), ("llvm/hip22_targetids.hipfb", "amdgcn")],
)
def test_a_container_inside_a_sycl_image_gives_what_it_does_alone(inner, target):
    from offbin.bundler.reports.resources import resources

    alone = resources(offbin.open(FIXTURES / inner).images)
    payload = offbin.Payload((FIXTURES / inner).read_bytes())
    image = offbin.Image(payload, target, list({one.kernel: None for one in alone}))
    assert [one[2:] for one in resources([image])] == [one[2:] for one in alone]
    assert any(one.resources.registers for one in alone)


def test_bad_queries_are_refused():
    assert "did you mean registers" in refusal("kernels", CUBIN, "--sort", "register")
    assert "is no condition" in refusal("kernels", CUBIN, "--where", "registers")


def test_show_gives_one_kernel_in_full():
    text = run("show", HSACO, "--kernel", "indexing").out
    assert "usage.cu:25" in text
    assert "Pair pair (16 bytes at 16)" in text
    assert "spilling" not in text
    assert "146 VGPRs" in run("show", HSACO, "--kernel", "spilling").out
    assert "int count (4 bytes at 40)" in run("show", ZEBIN, "--kernel", "spilling").out


def test_show_adds_to_the_json_of_the_chosen_kernel():
    (image,) = run("show", CUBIN, "--kernel", "indexing", "--json").json["images"]
    ((build,),) = (one["resources"] for one in image["kernels"] if "resources" in one)
    assert build["source"] == {"file": "/tmp/fixtures/resources/usage.cu", "line": 25}
    assert build["parameters"][2] == {"name": None, "type": "Pair", "size": 16, "offset": 16}
