"""Variables that a main image and its add-ons share."""

import re

import pytest

import offbin
from support.add_ons import load, sample
from support.conditional import (
    CPU,
    FP16,
    FP64,
    GPU,
    action,
    kernel,
    mains,
    program,
    split,
    store,
    when,
)
from support.ir import defined, linked, parse

pytestmark = [
    pytest.mark.filterwarnings("error::offbin.OffbinWarning"),
    pytest.mark.filterwarnings("ignore:.*collide"),
]


def variables(images):
    return defined(linked(images).global_variables)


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
