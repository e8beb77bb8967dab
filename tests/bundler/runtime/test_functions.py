"""Dynamic functions, specialized arguments and transforms."""

import re

import pytest

import offbin
from support.loading import NEGATE, choose, dynamic, images, ints, load, output

TWO = NEGATE + b"\ndefine i32 @seven(i32 %x) {\n  ret i32 7\n}"


def text(fat, kernel=None, **bindings):
    return offbin.link(choose(fat, kernel), emit="text", **bindings).payload.read().decode()


def painted(definition):
    return output(load(dynamic(), "paint", functions={"shade": definition}), 3, 0)


@pytest.mark.parametrize("level", ["O0", "O2"])
def test_no_call_remains(level):
    code = text(dynamic(level), "step", functions={"update": ["add_one", "triple"]})
    assert not re.findall(r"call [^@\n]*@(?!llvm\.)", code)
    assert code.count("\ndefine ") == 1


def test_inferences_from_the_default_body_are_dropped():
    fat = images("""
        define internal spir_func void @f(ptr addrspace(1) writeonly %p) noinline {
          store i32 1, ptr addrspace(1) %p
          ret void
        }
        define spir_kernel void @k(ptr addrspace(1) writeonly %p) {
          call spir_func void @f(ptr addrspace(1) %p)
          ret void
        }""")
    code = text(fat, functions={"f": []})
    assert "writeonly" in text(fat)
    assert "writeonly" not in code


def test_placeholder_that_is_an_import():
    fat = dynamic(imports=True)
    with pytest.raises(offbin.UsageError, match=r"does not run on host: .* imports shade\(int\)"):
        load(fat, "paint")
    assert output(load(fat, "paint", functions={"shade": "twice"}), 2, 0) == [0, 2]


def test_last_definition_wins():
    for first, last, expected in [("twice", "square", 9), ("square", "twice", 6)]:
        functions = {"shade": first, "_Z5shadei": last}
        assert output(load(dynamic(), "paint", functions=functions), 4, 0)[3] == expected
        swapped = dict(reversed(functions.items()))
        assert output(load(dynamic(), "paint", functions=swapped), 4, 0)[3] == 15 - expected


def test_stored_address_leads_to_the_definition():
    fat = images("""
        define internal spir_func i32 @f(i32 %x) noinline {
          ret i32 50
        }
        define spir_kernel void @k(ptr addrspace(1) %out) {
          %slot = alloca ptr
          store ptr @f, ptr %slot
          %stored = load ptr, ptr %slot
          %old = call spir_func i32 %stored(i32 1)
          %new = call spir_func i32 @f(i32 1)
          %sum = add i32 %old, %new
          store i32 %sum, ptr addrspace(1) %out
          ret void
        }""")
    assert output(load(fat, functions={"f": offbin.Definition(NEGATE)}), 1) == [-2]


def test_plug_in_by_path_and_name(tmp_path):
    (one := tmp_path / "one.ll").write_bytes(NEGATE)
    (two := tmp_path / "two.ll").write_bytes(TWO)
    assert painted(one) == painted(str(one)) == painted(f"{two}:negate") == [0, -1, -2]
    assert painted(offbin.Definition(two, "seven")) == [7, 7, 7]
    assert painted(offbin.Definition(TWO.replace(b"seven", b"shade"))) == [7, 7, 7]


def test_plug_in_from_the_compiler():
    (exporter,) = (i for i in dynamic().images if "_Z6squarei" in i.properties.exports)
    assert painted(offbin.Definition(exporter.payload.read(), "square")) == [0, 1, 4]


def test_sequence_of_plug_ins_with_equal_names():
    def adding(amount):
        return offbin.Definition(
            b"""define void @f(ptr addrspace(4) %%p) {
              %%old = load i32, ptr addrspace(4) %%p
              %%new = add i32 %%old, %d
              store i32 %%new, ptr addrspace(4) %%p
              ret void
            }"""
            % amount
        )

    data = ints(0)
    load(dynamic(), "step", functions={"update": [adding(1), "triple", adding(10)]}).launch(1, data)
    assert data[0] == 13


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("nothing", "cannot be defined as nothing, which is not in the device code"),
        ("triple", r"has the type i32 \(i32\), but its definition has void \(ptr addrspace\(4\)\)"),
        (offbin.Definition(NEGATE.replace(b"i32", b"i64")), r"its definition has i64 \(i64\)"),
        (["twice", "square"], "returns a value, so it cannot be a call sequence"),
        (offbin.Definition(TWO), "does not define shade"),
        (offbin.Definition(TWO, "sevn"), "did you mean seven"),
        (offbin.Definition(b"define junk"), "<bytes>: line 1"),
    ],
)
def test_wrong_definition(definition, message):
    with pytest.raises(offbin.OffbinError, match=message):
        painted(definition)


def test_structures_by_value_must_have_one_size():
    fat = images("""
        declare spir_func void @f(ptr byval([2 x i32]))
        define spir_kernel void @k(ptr byval([2 x i32]) %p) {
          call spir_func void @f(ptr byval([2 x i32]) %p)
          ret void
        }""")
    wider = offbin.Definition(b"define void @f(ptr byval([3 x i32]) %p) { ret void }")
    with pytest.raises(offbin.UsageError, match=r"its definition has .*\[3 x i32\]"):
        load(fat, functions={"f": wider})


def test_overloaded_name_is_ambiguous():
    fat = images("""
        declare spir_func void @_Z1fi(i32)
        declare spir_func void @_Z1ff(float)
        define spir_kernel void @k() {
          call spir_func void @_Z1fi(i32 0)
          call spir_func void @_Z1ff(float 0.0)
          ret void
        }""")
    with pytest.raises(offbin.UsageError, match=r"choose one of f\(float\), f\(int\)"):
        load(fat, functions={"f": "g"})


def test_specialized_argument_is_folded_in_and_checked():
    bindings = {"functions": {"shade": "twice"}, "arguments": {1: 1234}}
    assert ", 1234" in text(dynamic(), "paint", **bindings)
    with pytest.raises(offbin.UsageError, match="argument 1: differs from the value"):
        output(load(dynamic(), "paint", **bindings), 1, 5)


def test_specialized_floats():
    program = load(images("load/kernels.O2.bc"), "maths", arguments={1: 4, 2: 0.5})
    found = output(program, 18, 4.0, 0.5, 1, items=1, kind=float)
    assert (found[4], found[11]) == (2, 0.75)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({0: 1}, "only numbers can be specialized"),
        ({2: 1}, "has no argument 2"),
        ({-1: 1}, "has no argument -1"),
        ({"offset": 1}, "by its position"),
        ({1: 0.5}, "cannot hold 0.5"),
    ],
)
def test_wrong_specialization(arguments, message):
    with pytest.raises(offbin.UsageError, match=message):
        load(dynamic(), "paint", functions={"shade": "twice"}, arguments=arguments)


def test_transform_edits_in_place_and_runs_every_time():
    calls = []

    def keep_the_call(module):
        calls.append(module.get_function("_Z5twicei").add_function_attribute("noinline"))

    bindings = {"functions": {"shade": "twice"}, "transform": keep_the_call}
    assert re.search("call .*@_Z5twicei", text(dynamic(), "paint", **bindings))
    assert load(dynamic(), "paint", **bindings) is not load(dynamic(), "paint", **bindings)
    assert len(calls) == 3


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda module: "junk", "the transformed module: line 1"),
        (lambda module: "declare void @f()", "does not define the kernel"),
        (lambda module: "define void @__sycl_kernel_step() { ret void }", "changed the kernel's"),
    ],
)
def test_wrong_transform(transform, message):
    with pytest.raises(offbin.OffbinError, match=message):
        load(dynamic(), "step", transform=transform)
