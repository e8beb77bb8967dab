"""Conditional calls as main, real and stub images."""

import ctypes
import json
import re
from functools import cache

import llvmlite.binding as llvm
import pytest

import offbin
from offbin.bundler.system.isolate import isolated
from support.conditional import (
    AND,
    CALLER,
    CPU,
    DEVICES,
    FP16,
    FP64,
    GPU,
    NOT,
    OR,
    PVC,
    SM_90,
    action,
    call,
    kernel,
    mains,
    packed,
    program,
    reached,
    reals,
    split,
    store,
    when,
)
from support.ir import CONDITIONAL, defined, linked, parse

pytestmark = [
    pytest.mark.filterwarnings("error::offbin.OffbinWarning"),
    pytest.mark.filterwarnings("ignore:.*collide"),
]

PAIRS = {"chain": 4, "captures": 2, "nested": 6, "state": 1, "needs_fp16": 3, "devices": 6}
SAMPLES = sorted(path.name for name in PAIRS for path in CONDITIONAL.glob(f"{name}.O?.*"))
EXPORTED = '"sycl-module-id"="a.cpp"'


@cache
def sample(name):
    return packed(split(CONDITIONAL / name))


def load(images, device="cpu", name="k"):
    return offbin.resolve(packed(images), DEVICES[device], name)


def called(images, device="cpu", name="k"):
    return reached(load(images, device, name).images, name)


def variables(images):
    return defined(linked(images).global_variables)


@pytest.mark.parametrize("name", SAMPLES)
def test_sample_has_a_pair_for_each_condition_and_aspects(name):
    roles = [image.properties.add_on for image in sample(name).images]
    real, stub = ([r.id for r in roles if r and r.real is half] for half in (True, False))
    assert real == stub
    assert len(set(real)) == len(real) == PAIRS[name.partition(".")[0]]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", SAMPLES)
def test_chosen_add_ons_define_every_action_once(name, device):
    for resolution in offbin.resolve_all(sample(name), DEVICES[device]):
        chosen = resolution.images[1:]
        exports = sorted(symbol for image in chosen for symbol in image.properties.exports)
        wanted = {f.name for i in resolution.images for f in parse(i).functions if f.is_declaration}
        assert exports == sorted(name for name in wanted if name.startswith("__offbin_"))
        assert set(exports) <= set(defined(linked(resolution.images).functions))
        assert not [name for name in wanted if CALLER in name]


def run_on_host(images, name, leading, count):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    text = re.sub(r"\bspir_(func|kernel) |\ntarget .*", "", str(linked(images)))
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
    engine.finalize_object()
    out = (ctypes.c_int * count)()
    ctypes.CFUNCTYPE(None)(engine.get_function_address(name))(*leading, out)
    return " ".join(map(str, out))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("level", ["O0", "O2"])
@pytest.mark.parametrize(("name", "leading", "count"), [("chain", [], 1), ("captures", [7], 8)])
def test_chosen_images_compute_what_the_device_did(name, leading, count, level, device):
    chosen = offbin.resolve(sample(f"{name}.{level}.bc"), DEVICES[device])
    result = isolated(lambda: run_on_host(chosen.images, chosen.kernel, leading, count))
    assert result == json.loads((CONDITIONAL / "expected.json").read_text())[name][device]


@pytest.mark.parametrize("name", SAMPLES)
def test_main_image_needs_no_aspect_of_an_action(name):
    assert {main.properties.requirements.aspects for main in mains(sample(name).images)} == {()}


@pytest.mark.parametrize("name", ["nested.O0.bc", "nested.O2.bc"])
def test_each_aspect_is_required_by_the_one_add_on_that_uses_it(name):
    needs = [image.properties.requirements.aspects for image in sample(name).images]
    assert sorted(filter(None, needs)) == [("fp16",), ("fp64",)]


@pytest.mark.parametrize(
    ("device", "name", "runs"),
    [
        ("cpu", "Guarded", True),
        ("cpu", "Unguarded", True),
        ("fpga_emu", "Guarded", True),
        ("fpga_emu", "Unguarded", False),
    ],
)
def test_unmet_aspect_stops_only_its_own_kernel(device, name, runs):
    assert offbin.resolve(sample("needs_fp16.O2.bc"), DEVICES[device], name).ok is runs


@pytest.mark.parametrize(
    ("second", "shared"),
    [
        (when(CPU, "half_too"), True),
        (when((NOT, NOT, *CPU), "half_too"), True),
        (when(GPU, "half_too"), False),
        (when(CPU, "plain"), False),
        (when(CPU, "nesting"), False),
    ],
    ids=["same", "equivalent", "other condition", "other aspects", "nested"],
)
def test_kernels_share_an_image_if_their_conditional_aspects_agree(second, shared):
    ir = program(
        kernel("k", when(CPU, "half")),
        kernel("other", second),
        action("half", uses=["fp16"]),
        action("half_too", uses=["fp16"]),
        action("plain"),
        action("nesting", when(GPU, "half")),
    )
    assert len(mains(split(ir))) == (1 if shared else 2)


def test_aspect_that_its_condition_implies_keeps_no_kernel_apart():
    ir = program(kernel("k", when(FP16, "a")), kernel("other"), action("a", uses=["fp16"]))
    assert [list(main.symbols) for main in mains(split(ir))] == [["k", "other"]]


@pytest.mark.parametrize(
    ("first", "second", "pairs"),
    [
        ((AND, *CPU, *FP16), (AND, *FP16, *CPU), 1),
        ((NOT, OR, *CPU, *GPU), (AND, NOT, *CPU, NOT, *GPU), 1),
        ((AND, NOT, *PVC, *SM_90), SM_90, 1),
        ((AND, *CPU, *FP16), (OR, *CPU, *FP16), 2),
        (CPU, (NOT, *CPU), 2),
    ],
)
def test_only_equivalent_conditions_share_a_pair(first, second, pairs):
    ir = program(kernel("k", when(first, "a"), when(second, "b")), action("a"), action("b"))
    assert len(reals(split(ir))) == pairs


def test_actions_with_different_aspects_share_no_pair():
    ir = program(
        kernel("k", when(CPU, "a"), when(CPU, "b")), action("a", uses=["fp64"]), action("b")
    )
    needs = [real.properties.requirements.aspects for real in reals(split(ir))]
    assert sorted(needs) == [(), ("fp64",)]


@pytest.mark.parametrize("linkage", ["internal", "linkonce_odr", ""])
@pytest.mark.parametrize(("device", "taken"), [("cpu", 2), ("h100", 1), ("fpga_emu", 0)])
def test_action_under_several_conditions_runs_for_each_that_holds(linkage, device, taken):
    ir = program(kernel("k", when(CPU, "a"), when(FP16, "a")), action("a", linkage=linkage))
    chosen = load(split(ir), device).images
    assert sum("a" in defined(parse(image).functions) for image in chosen) == taken
    assert reached(chosen, "k") == ({"a"} if taken else set())


@pytest.mark.parametrize("device", ["cpu", "h100"])
def test_action_that_is_also_called_directly_always_runs(device):
    ir = program(kernel("k", when(CPU, "a"), call("a")), action("a", linkage=""))
    assert called(split(ir), device) == {"a"}


@pytest.mark.parametrize(
    ("device", "expected"),
    [("cpu", {"helper", "outer", "inner"}), ("h100", {"helper"}), ("fpga_emu", {"helper"})],
)
def test_nested_action_needs_every_condition_around_it(device, expected):
    ir = program(
        kernel("k", call("helper")),
        action("helper", when(CPU, "outer")),
        action("outer", when(FP16, "inner"), when(GPU, "never")),
        action("inner"),
        action("never"),
    )
    assert called(split(ir), device) == expected


@pytest.mark.parametrize(
    ("in_a", "in_b", "expected"),
    [
        (when(CPU, "a"), "", {"a"}),
        (when(FP16, "a"), "", {"a"}),
        (when(FP16, "b"), when(CPU, "a"), {"a", "b"}),
        (when(GPU, "b"), when(CPU, "a"), {"a"}),
        (call("b"), when(FP64, "a"), {"a", "b"}),
    ],
    ids=["itself", "other condition", "mutual", "broken by a stub", "through a call"],
)
def test_recursion_through_a_condition_links(in_a, in_b, expected):
    ir = program(kernel("k", when(CPU, "a")), action("a", in_a), action("b", in_b))
    assert called(split(ir)) == expected


def test_endless_nesting_is_refused():
    chain = [action(f"a{n}", when(CPU, f"a{n + 1}")) for n in range(250)]
    with pytest.raises(offbin.UnsupportedError, match="nested more than"):
        split(program(kernel("k", when(CPU, "a0")), *chain, action("a250")))


@pytest.mark.parametrize("linkage", ["private", "internal", "linkonce_odr", "weak", ""])
@pytest.mark.parametrize("name", ["v", "0", '"two words"'])
@pytest.mark.parametrize("in_kernel", [True, False], ids=["kernel too", "actions only"])
def test_mutable_variable_exists_once(linkage, name, in_kernel):
    ir = program(
        f"@{name} = {linkage} addrspace(1) global i32 7",
        kernel("k", store(name) * in_kernel, when(CPU, "a"), when(FP16, "b")),
        action("a", store(name)),
        action("b", store(name)),
    )
    (variable,) = linked(load(split(ir)).images).global_variables
    assert "global i32 7" in str(variable)


def test_local_variables_of_two_files_stay_apart():
    def images(name):
        lines = kernel(name, store("v"), when(CPU, "a")), action("a", store("v"))
        return load(split(program("@v = internal addrspace(1) global i32 0", *lines)), name=name)

    assert len(variables([*images("k").images, *images("other").images])) == 2


def test_shared_variable_gets_a_name_that_ptx_allows():
    ir = program(
        "@v.1 = internal addrspace(1) global i32 0",
        kernel("k", store("v.1"), when(CPU, "a")),
        action("a", store("v.1")),
    )
    (name,) = variables(load(split(ir)).images)
    assert re.fullmatch(r"[A-Za-z]\w*", name)


def test_variable_behind_a_shared_one_exists_once():
    ir = program(
        "@v = internal addrspace(1) global i32 0",
        '@g = internal addrspace(1) global ptr addrspace(1) @v "sycl-device-global-size"="8"',
        kernel("k", when(CPU, "a")),
        action("a", store("g"), store("v")),
    )
    assert len(variables(load(split(ir)).images)) == 2


def test_conditional_call_behind_a_shared_variable_is_refused():
    ir = program(
        "@table = internal addrspace(1) global ptr @f",
        kernel("k", when(CPU, "a"), when(FP16, "a")),
        action("a", store("table")),
        action("f", when(FP64, "b")),
        action("b", uses=["fp64"]),
    )
    with pytest.raises(offbin.UnsupportedError, match="f has a conditional call"):
        split(ir)


def test_alias_of_a_shared_variable_is_refused():
    ir = program(
        "@v = addrspace(1) global i32 0",
        "@other = alias i32, ptr addrspace(1) @v",
        kernel("k", when(CPU, "a")),
        action("a", store("other")),
    )
    with pytest.raises(offbin.UnsupportedError, match="alias other"):
        split(ir)


def test_device_global_belongs_to_the_main_image():
    main, real, stub = sample("state.O2.bc").images
    assert "counter" in defined(parse(main).global_variables)
    assert parse(real).get_global_variable("counter").is_declaration
    assert [len(image.properties.device_globals) for image in (main, real, stub)] == [1, 0, 0]


def test_device_global_of_an_action_alone_exists_without_the_action():
    ir = program(
        '@g = internal addrspace(1) global i32 0 "sycl-device-global-size"="4" '
        '"sycl-unique-id"="id"',
        kernel("k", when(GPU, "a")),
        action("a", store("g")),
    )
    assert list(load(split(ir)).main.properties.device_globals) == ["id"]


def test_users_of_a_variable_with_image_scope_share_the_one_image_that_has_it():
    ir = program(
        '@g = addrspace(1) global i32 0 "sycl-device-global-size"="4" "sycl-unique-id"="id" '
        '"sycl-device-image-scope"="true"',
        kernel("direct", store("g")),
        kernel("in_branch", when(CPU, "a")),
        action("a", store("g"), uses=["fp64"]),
        kernel("apart", when(CPU, "b")),
        action("b", uses=["fp16"]),
    )
    found = {tuple(i.symbols): list(i.properties.device_globals) for i in mains(split(ir))}
    assert found == {("direct", "in_branch"): ["id"], ("apart",): []}


def test_function_with_its_address_taken_may_be_on_both_sides():
    ir = program(
        kernel("k", call("f"), when(CPU, "a")),
        action("a", call("f")),
        action("f", linkage="", attributes='"referenced-indirectly"'),
    )
    assert called(split(ir)) == {"a", "f"}


def test_imported_function_brings_its_own_add_ons():
    ir = program(
        kernel("k", call("f")),
        action("f", when(CPU, "a"), linkage="", attributes=EXPORTED),
        action("a"),
    )
    images = split(ir, "kernel", imports=True)
    assert len(reals(images)) == 1
    assert called(images) == {"a", "f"}


def test_virtual_function_with_a_conditional_call_is_not_discardable():
    virtual = '"indirectly-callable"="set"'
    ir = program(
        action("f", when(CPU, "a"), linkage="linkonce_odr", attributes=virtual), action("a")
    )
    (main,) = mains(split(ir))
    assert parse(main).get_function("f").linkage.name == "external"


@pytest.mark.parametrize(
    "definition",
    [
        "define internal spir_func void @a() {\nret void\n}",
        "define internal spir_func void @a(ptr %this) {\nret void\n}",
        "define internal spir_func noundef i32 @a(ptr addrspace(4) %this) {\nret i32 1\n}",
        "define internal fastcc void @a(ptr addrspace(4) %this) {\nret void\n}",
    ],
    ids=["no closure", "private closure", "scalar result", "fastcc"],
)
def test_usable_signature_is_called(definition):
    assert called(split(program(kernel("k", when(CPU, "a")), definition))) == {"a"}


@pytest.mark.parametrize("cause", ["ReturnsStruct returns a struct", "DefaultArgument takes an"])
def test_unusable_signature_is_refused_with_its_kernel(cause):
    with pytest.raises(offbin.UnsupportedError, match=cause):
        split(CONDITIONAL / "hazards.O2.bc")


def test_colliding_architectures_are_warned_of():
    with (
        pytest.warns(offbin.OffbinWarning, match="Collision .*x86_64.*intel_gpu_tgllp"),
        pytest.raises(offbin.UnsupportedError),
    ):
        split(CONDITIONAL / "hazards.O2.bc")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (when((AND, *CPU), "a"), "ends early"),
        (when((*CPU, *CPU), "a"), "left over"),
        (when((7, 7), "a"), "no operator"),
        ("%n = load i32, ptr %closure\n" + when((-1, "%n"), "a"), "no constant"),
        (when(CPU, "a").replace("@a", "null"), "no known function"),
    ],
    ids=["short", "long", "operator", "variable", "null"],
)
def test_malformed_call_is_refused_with_its_function(line, cause):
    with pytest.raises(offbin.OffbinError, match=f"k: .*{cause}"):
        split(program(kernel("k", line), action("a")))


@pytest.mark.parametrize("device", DEVICES)
def test_pairs_of_two_splits_stay_apart_in_one_object(device):
    first = split(program(kernel("k", when(CPU, "a")), action("a")))
    second = split(program(kernel("other", when(GPU, "b")), action("b")))
    assert called(first + second, device) == ({"a"} if device == "cpu" else set())
    assert called(first + second, device, "other") == ({"b"} if device == "h100" else set())
