"""`offbin run` with arguments by name, and with buffers of several dimensions."""

import pytest

import offbin
from support.command import refusal, run
from support.loading import LOAD, images

PRINTED = dict(line.split(" ", 1) for line in (LOAD / "source.txt").read_text().splitlines())


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    fat, path = images("load/source.named.bc", "source"), tmp_path_factory.mktemp("run") / "a.o"
    offbin.wrap(fat.images, path)

    def words(name, items, arguments):
        (kernel,) = (k for k in fat.images[0].kernels if k.endswith(name))
        options = [word for one in arguments for word in ("--arg", one)]
        return "run", path, "--kernel", kernel, "--items", items, *options

    return words


@pytest.mark.parametrize(
    ("name", "items", "arguments"),
    [
        ("Functor", "2", ["stream=7", "to=i32[2]"]),
        ("Plane", "2,3", ["i32[2,3]=0,1,2,3,4,5"]),
        ("Line", "4", ["out=i32[]=0,1,2,3", "scale=2.5"]),
    ],
)
def test_result_is_the_sycl_programs(command, name, items, arguments):
    assert run(*command(name, items, arguments)).out.strip() == PRINTED[name]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["scale=1", "i32[4]"], "an argument without a name follows scale"),
        (["i32[4]", "scale=1", "scale=2"], "argument scale: is given twice"),
        (["scale=1", "out=f32[4]"], "argument out: is a buffer of i32"),
    ],
)
def test_wrong_names(command, arguments, cause):
    assert cause in refusal(*command("Line", "4", arguments))
