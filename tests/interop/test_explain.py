"""Why the kernels that icpx builds need their aspects."""

import pytest

import offbin
from support import FIXTURES
from support.command import run

SOURCE = FIXTURES / "explain/aspects.cpp"


@pytest.fixture(scope="module")
def why(dpcpp, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    (folder / "bare.toml").write_text('architecture = "x86_64"\naspects = ["cpu"]\n')
    for level in ("O0", "O2"):
        dpcpp.run(
            "icpx", "-fsycl", "-fPIC", "-g", f"-{level}", "-c", SOURCE, "-o", folder / f"{level}.o"
        )
    both = "-fsycl-targets=spir64_x86_64,spir64"
    dpcpp.run(
        "icpx", "-fsycl", "-fPIC", "-shared", "-g", "-O2", both, SOURCE, "-o", folder / "twin"
    )
    for level in ("O0", "O2"):
        dpcpp.run("icpx", "-fsycl", "-shared", "-g", folder / f"{level}.o", "-o", folder / level)
    offbin.wrap(offbin.split(folder / "O2.o"), folder / "ir")

    def uses(build, kernel):
        result = run(
            "resolve", folder / build, "-d", folder / "bare.toml", "--kernel", kernel, "--json"
        )
        (use,) = result.json["kernels"][0]["aspect_uses"]
        return use

    return uses


def own_lines(use):
    return [call["line"] for call in use["chain"] if (call["source"] or "").endswith(SOURCE.name)]


@pytest.mark.parametrize("build", ["O0", "O2", "twin", "ir"])
@pytest.mark.parametrize(
    ("kernel", "aspect", "lines"),
    [("Stray", "fp64", [14, 5, 4, 3]), ("Half", "fp16", [15, 6]), ("Atomic", "atomic64", [16, 9])],
)
def test_the_chain_leads_to_the_line_of_the_use(why, build, kernel, aspect, lines):
    use = why(build, kernel)
    assert (use["aspect"], use["basis"], own_lines(use)) == (aspect, "instruction", lines)


@pytest.mark.parametrize(("build", "inlined"), [("O0", False), ("O2", True), ("ir", True)])
def test_the_stray_constant_is_named(why, build, inlined):
    use = why(build, "Stray")
    last = use["chain"][-1]
    assert (use["constants"], last["demangled"], last["inlined"]) == ([0.1], "damp(float)", inlined)


def test_a_kernel_is_not_blamed_for_its_neighbour(why):
    use = why("O2", "Promised")
    assert use["basis"] == "elsewhere"
    assert "Stray in the same image, or from a device_has attribute" in use["reason"]
