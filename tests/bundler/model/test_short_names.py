import pytest

import offbin
from offbin.bundler.model.names import demangle, family, shortened
from support.command import run, run_on_terminal
from support.samples import image


def template(*arguments):
    """The mangled `void ns::kernel<outer::A, outer::B, ...>(int)`."""
    listed = "".join(f"N5outer{len(one)}{one}E" for one in arguments)
    return f"_ZN2ns6kernelIJ{listed}EEEvi"


COMMON = [f"SharedArgument{number}" for number in range(20)]
KIN = [template(*COMMON, last) for last in ("Add", "Multiply")]


def test_what_tells_instances_apart_is_kept():
    first, second = shortened(KIN, 60).values()
    assert (len(first) <= 60, "Add" in first, "Multiply" in second) == (True, True, True)
    assert first.startswith("kernel<...")


def test_generated_names_keep_the_words_that_differ():
    names = [f"sm90_{'gemm_tile_' * 12}{kind}_{'end_' * 9}" for kind in ("f16", "bf16")]
    assert ["bf16" in text for text in shortened(names, 50).values()] == [False, True]


def test_a_short_name_stays_unless_two_symbols_share_it():
    twins = [f"__nv_static_22__ee3b053d_4_{source}_cu__Z1fv__Z2stPf" for source in "ab"]
    assert list(shortened(twins[:1]).values()) == ["st(float*)"]
    assert len(set(shortened(twins).values())) == 2


@pytest.mark.parametrize("width", [20, 60, 100])
def test_what_is_printed_selects_that_kernel_alone(width):
    images = [image(*KIN, "x" * 300)]
    for name, text in shortened(images[0].kernels, width).items():
        assert [kernel.name for kernel in offbin.kernels(images, text)] == [name]


def test_nvccs_static_names():
    name = "__nv_static_22__ee3b053d_4_k_cu__Z1fv__ZN33_GLOBAL__N__ee3b053d_4_k_cu__Z1fv2anEPi"
    assert demangle(name) == "(anonymous namespace)::an(int*)"
    assert demangle("__nv_static_99_short") == "__nv_static_99_short"


@pytest.mark.parametrize("test", ["bits<T>::value >= 8", "(N > 1)", "N < 4"])
def test_a_comparison_is_no_bracket(test):
    assert family(f"enable_if<{test}, void>::type ns::prune<8>(long, long)") == "ns::prune<>"


def test_a_methods_qualifier_is_not_its_name():
    assert family("void ns::Step<4>::run(int) const") == "ns::Step<>::run"


def test_size_shortens_names_on_a_terminal_only(tmp_path):
    (tmp_path / "k.ptx").write_text(
        f".version 8.0\n.target sm_80\n.entry {KIN[0]}()\n{{\nret;\n}}\n"
    )
    command = "size", tmp_path / "k.ptx", "--by", "kernel"
    assert shortened(KIN[:1])[KIN[0]] in run_on_terminal(*command)
    assert demangle(KIN[0]) in run(*command).out
