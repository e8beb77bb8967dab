import os
from dataclasses import replace
from itertools import pairwise

import pytest

import offbin
from offbin.bundler.reports.explain import explain
from support import FIXTURES, conditional
from support.command import run
from support.conditional import packed
from support.ir import module_text

FP64 = "!sycl_used_aspects !0"
MARKS = "\n!0 = !{i32 6}\n"
DOUBLE = "%x = load double, ptr %p\n%y = fmul double %x, 0.25\nstore double %y, ptr %p\n"


def function(name, body, marks=FP64, kind="spir_func"):
    return (
        f'define {kind} void @{name}(ptr %p) "sycl-module-id"="a" {marks} {{\n{body}ret void\n}}\n'
    )


def call(name):
    return f"call spir_func void @{name}(ptr %p)\n"


def kernel(name, body, marks=FP64):
    return function(name, body, marks, "spir_kernel")


def images(*entities, **options):
    return offbin.split(module_text("".join(entities) + MARKS), sycl_abi=8, **options)


def why(fat, name="k", **options):
    (use,) = explain(offbin.resolve(fat, "tgllp", name, **options))
    return use.basis, [one.function for one in use.chain]


def test_a_deep_and_cyclic_chain_is_followed():
    names = [f"f{number}" for number in range(1500)]
    links = [function(a, call("f0") + call(b)) for a, b in pairwise(names)]
    fat = packed(images(kernel("k", call("f0")), *links, function(names[-1], DOUBLE)))
    assert why(fat) == ("instruction", ["k", *names])


def test_an_instruction_tells_more_than_a_variable():
    body = "%v = alloca double\n" + call("f")
    assert why(packed(images(kernel("k", body), function("f", DOUBLE)))) == (
        "instruction",
        ["k", "f"],
    )
    assert why(packed(images(kernel("k", body), function("f", "")))) == ("variable", ["k"])


def test_an_attribute_is_named():
    promised = function("f", "", f"{FP64} !sycl_declared_aspects !0")
    assert why(packed(images(kernel("k", call("f")), promised))) == ("attribute", ["k", "f"])


def test_the_deepest_function_with_the_compilers_mark_is_named():
    fat = packed(
        images(kernel("k", call("g") + call("f")), function("f", ""), function("g", "", ""))
    )
    assert why(fat) == ("record", ["k", "f"])


def test_another_kernel_of_the_image_is_named():
    (needy,) = images(kernel("j", DOUBLE))
    code = module_text(kernel("j", DOUBLE) + kernel("k", "", "") + MARKS)
    both = replace(needy, payload=offbin.Payload(code), symbols=["j", "k"])
    assert why(packed([both])) == ("elsewhere", ["j"])


def test_the_chain_goes_into_an_exporter_that_was_refused():
    user = images(kernel("k", call("f"), ""), "declare spir_func void @f(ptr)\n", imports=True)
    library = images(
        function("f", call("g")),
        function("g", DOUBLE).replace("define", "define internal"),
        exports=True,
    )
    assert why(packed([*user, *library])) == ("instruction", ["k", "f", "g"])


def test_code_that_cannot_be_read_leaves_the_verdict():
    (image,) = images(kernel("k", DOUBLE))
    fat = packed([replace(image, payload=offbin.Payload(b"native"))])
    assert why(fat) == ("unknown", [])


def test_spirv_is_explained_without_a_process(monkeypatch):
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("forked"))
    out = run("resolve", FIXTURES / "sycl/features.perkernel", "-d", "tgllp").out
    assert "uses a double" in out
    assert "remedy   look for a stray double, such as 0.1" in out


def test_the_chain_goes_into_an_add_on():
    needy = conditional.action("act", "store double 0.5, ptr addrspace(4) %this", uses=["fp64"])
    source = conditional.program(
        conditional.kernel("k", conditional.when(conditional.FP16, "act")), needy
    )
    (use,) = explain(offbin.resolve(packed(conditional.split(source)), "tgllp", "k"))
    assert (use.basis, use.constants, use.chain[0].function) == ("instruction", (0.5,), "k")
    assert use.image.properties.add_on
    assert use.chain[-1].image is use.image
